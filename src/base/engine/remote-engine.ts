import { text } from 'node:stream/consumers';
import { type ClickHouseClient, ClickHouseError, ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { closedError, codeOf, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Host } from '../host/host.js';
import { unlessAborted } from '../host/pause.js';
import type { Engine, RunOptions } from './engine.js';
import type { EngineAddress } from './engine-address.js';
import { EngineError } from './engine-error.js';
import { baseSettings, buildRunSettings, SMALL_SETTINGS } from './engine-settings.js';
import { type Output, PIECE_BYTES } from './output.js';
import { WHOLE_ANSWER_SETTINGS } from './whole-answers.js';

/** The first ClickHouse version that knows every setting that we send. */
const VERSION_MIN = '25.8';
/** A server that answers more slowly counts as down. The store starts all the same. */
const START_MS_MAX = 10_000;
/** Errors that mean that the server's configuration forbids one of our settings. */
const REFUSED_SETTING = ['READONLY', 'UNKNOWN_SETTING', 'SETTING_CONSTRAINT_VIOLATION'];

const SETTINGS = {
  // Otherwise a failure may come as text in the middle of a result that began with 200.
  wait_end_of_query: 1,
  http_write_exception_in_output_format: 0,
  session_timezone: 'UTC',
  // Every statement overrules the server's profile in these, or rows could go missing unseen.
  ...WHOLE_ANSWER_SETTINGS,
  s3_skip_empty_files: 0,
};

/** Errors that the server or its configuration is to blame for, and not the query. */
const SERVER_FAULTS =
  `AUTHENTICATION_FAILED REQUIRED_PASSWORD WRONG_PASSWORD UNKNOWN_USER USER_EXPIRED IP_ADDRESS_NOT_ALLOWED ACCESS_DENIED
  READONLY UNKNOWN_SETTING SETTING_CONSTRAINT_VIOLATION UNACCEPTABLE_URL DNS_ERROR CLUSTER_DOESNT_EXIST
  NO_REMOTE_SHARD_AVAILABLE TOO_MANY_SIMULTANEOUS_QUERIES SERVER_OVERLOADED QUOTA_EXCEEDED QUERY_WAS_CANCELLED ABORTED
  TIMEOUT_EXCEEDED`.split(/\s+/);

interface RemoteEngineOptions {
  readonly address: EngineAddress;
  readonly sessions: number;
  readonly memoryBytesMax: number;
  /** The server stops a statement by itself after so long, should this process die. */
  readonly statementMsMax: number;
  readonly host: Host;
}

/** A ClickHouse server, over its HTTP interface. It sees no file of ours. */
export class RemoteEngine implements Engine {
  readonly #options: RemoteEngineOptions;
  readonly #client: ClickHouseClient;
  readonly #settings: Readonly<Record<string, string | number>>;
  #isClosed = false;

  constructor(options: RemoteEngineOptions) {
    const { address, sessions, memoryBytesMax, statementMsMax } = options;
    const { url, username, password } = address;
    this.#options = options;
    this.#client = createClient({
      url,
      username,
      password,
      application: 'tallyhouse',
      // A cancellation needs a connection of its own.
      max_open_connections: 2 * sessions,
      request_timeout: 2 * statementMsMax,
      log: { level: ClickHouseLogLevel.OFF },
    });
    this.#settings = {
      ...baseSettings(memoryBytesMax),
      ...SETTINGS,
      max_execution_time: Math.ceil(statementMsMax / 1000) + 1,
    };
  }

  /** Fails as `invalid-argument` if the server could never answer a query, and as `unavailable` if it cannot now. */
  async start(): Promise<void> {
    const signal = AbortSignal.timeout(START_MS_MAX);
    const outcome = await this.#askVersion(this.#settings, signal).catch((error: Error) => error);
    // An old server refuses the settings, and only gives its version without them.
    const version = outcome instanceof Error ? await this.#askVersion({}, signal).catch(() => '') : outcome;
    if (typeof version === 'string' && isTooOld(version))
      throw new TallyhouseError(
        'invalid-argument',
        `The engine at ${this.#options.address.url} is ClickHouse ${version}. Upgrade it to ${VERSION_MIN} or newer, or leave out --engine.`,
      );
    if (typeof outcome === 'string') return;
    const isSetUpWrongly = outcome instanceof ClickHouseError && REFUSED_SETTING.includes(outcome.type ?? '');
    throw new TallyhouseError(
      isSetUpWrongly ? 'invalid-argument' : 'unavailable',
      this.#explainError(outcome).message,
    );
  }

  select(sql: string, format: string, output: Output, options: RunOptions = {}): Promise<void> {
    return this.#run(`${sql}\nFORMAT ${format}`, output, options);
  }

  execute(sql: string, options: RunOptions = {}): Promise<void> {
    return this.#run(sql, () => undefined, options);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#client.close();
  }

  async #askVersion(
    settings: Readonly<Record<string, string | number>>,
    signal: AbortSignal,
  ): Promise<string> {
    const query = 'SELECT version()\nFORMAT TSV';
    const { stream } = await this.#client.exec({
      query,
      clickhouse_settings: settings,
      abort_signal: signal,
    });
    return (await text(stream)).trim();
  }

  async #run(query: string, output: Output, options: RunOptions): Promise<void> {
    const { host, memoryBytesMax } = this.#options;
    const { signal, onCost } = options;
    if (this.#isClosed) throw closedError();
    signal?.throwIfAborted();
    const id = `tallyhouse-${host.random.bytes(16).toString('hex')}`;
    // A server goes on with a statement whose client has gone.
    const kill = (): void =>
      void this.#client.command({ query: `KILL QUERY WHERE query_id = '${id}' ASYNC` }).catch(() => {});
    signal?.addEventListener('abort', kill, { once: true });
    try {
      const { stream, summary } = await this.#client.exec({
        query,
        query_id: id,
        abort_signal: signal,
        clickhouse_settings: {
          ...this.#settings,
          ...(options.isSmall && SMALL_SETTINGS),
          ...buildRunSettings(options, memoryBytesMax),
        },
      });
      onCost?.({ micros: Number(summary?.elapsed_ns ?? 0) / 1000, cpuMicros: 0 });
      await forwardOutput(stream, output, signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw this.#explainError(error);
    } finally {
      signal?.removeEventListener('abort', kill);
    }
  }

  #explainError(error: unknown): Error {
    const { url } = this.#options.address;
    if (this.#isClosed) return closedError();
    if (!(error instanceof ClickHouseError))
      return new TallyhouseError(
        'unavailable',
        `The engine at ${url} failed: ${(messageOf(error) || codeOf(error))?.slice(0, 200).trim()}.`,
      );
    if (!SERVER_FAULTS.includes(error.type ?? ''))
      return new EngineError(`Code: ${error.code}. DB::Exception: ${error.message.trim()} (${error.type})`);
    const reason = /^[^\n]{0,200}/.exec(error.message)?.[0].replace(/[.\s]+$/, '');
    const advice = REFUSED_SETTING.includes(error.type ?? '')
      ? ` It must be ClickHouse ${VERSION_MIN} or newer, with a user that is free to change settings.`
      : '';
    return new TallyhouseError(
      'unavailable',
      `The engine at ${url} refused: ${reason} (${error.type}).${advice}`,
    );
  }
}

const isTooOld = (version: string): boolean =>
  /^\d+(\.\d+)+$/.test(version) && version.localeCompare(VERSION_MIN, 'en', { numeric: true }) < 0;

async function forwardOutput(
  stream: AsyncIterable<Buffer>,
  output: Output,
  signal?: AbortSignal,
): Promise<void> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    signal?.throwIfAborted();
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes <= PIECE_BYTES) continue;
    bytes = 0;
    await unlessAborted(Promise.resolve(output(Buffer.concat(chunks.splice(0)))), signal);
  }
  if (bytes > 0) void output(Buffer.concat(chunks));
}
