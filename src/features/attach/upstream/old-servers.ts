/**
 * The way to the old servers. Requests take fair turns at each. A long statement may send nothing for minutes, so silence
 * alone proves nothing: a silent server is asked for `SELECT 1`, and if that gets no answer either, all its requests fail.
 */

import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { byteSize, shown } from '../../../base/errors/wording.js';
import type { Clock } from '../../../base/host/host.js';
import { onAbort } from '../../../base/host/on-abort.js';
import { readAtLeast } from '../../../base/host/read-at-least.js';
import type { Ticket } from '../../../base/jobs/fair-queue.js';
import { FairQueue } from '../../../base/jobs/fair-queue.js';
import type { Endpoint } from '../../../storage/state/attachments.js';
import { requireWholeAnswers } from './old-profile.js';
import type { OldRead } from './old-read.js';
import { ROW_END } from './old-read.js';
import { answerOf, MESSAGE_BYTES_MAX, OldServerError, post, refusalIn } from './old-request.js';
import { columnsThatMayRound, fetchSql } from './old-sql.js';

const REQUESTS_AT_ONCE = 8;
const REQUESTS_WAITING_MAX = 1000;
const PROBE_AFTER_MS = 1000;
const TABLE_BYTES_MAX = 64 * 1024 * 1024;
/** ClickHouse's code for a `throwIf` that was true. */
const THROW_IF_CODE = 395;

export type Caller = Pick<Ticket, 'tenant' | 'leavesRoom'> & { readonly signal: AbortSignal };

/** Gives the whole result of a statement whose values are all text. */
export type Ask = (endpoint: Endpoint, sql: string) => Promise<string[][]>;

/** One server, while it has requests. */
interface Line {
  readonly turns: FairQueue;
  /** With those that wait. */
  readonly requests: Set<AbortController>;
  wasHeard: boolean;
  stopWatching: () => void;
}

export class OldServers {
  readonly #clock: Clock;
  readonly #silenceMsMax: number;
  readonly #lines = new Map<string, Line>();

  /** `silenceMsMax` is how long a server may answer nothing at all, as one does while it wakes. */
  constructor(clock: Clock, silenceMsMax: number) {
    this.#clock = clock;
    this.#silenceMsMax = silenceMsMax;
  }

  /** The rows as they come, in pieces of any size. It fails at their end unless they are all there, and exact. */
  async *fetch(read: OldRead, caller: Caller): AsyncGenerator<Buffer> {
    try {
      yield* this.#fetchWhole(read, caller);
    } catch (error) {
      const wasThrown = error instanceof OldServerError && error.serverCode === THROW_IF_CODE;
      throw wasThrown && columnsThatMayRound(read).length > 0 ? wouldRoundError(read) : error;
    }
  }

  async *#fetchWhole(read: OldRead, caller: Caller): AsyncGenerator<Buffer> {
    let tail: Buffer = Buffer.alloc(0);
    for await (const piece of this.#stream(read.attachment, fetchSql(read), caller)) {
      tail = Buffer.concat([tail, piece.subarray(-MESSAGE_BYTES_MAX)]).subarray(-MESSAGE_BYTES_MAX);
      yield piece;
    }
    if (tail.length > 0 && tail.at(-1) !== ROW_END)
      throw (
        refusalIn(read.attachment, String(tail.subarray(tail.lastIndexOf(ROW_END) + 1))) ??
        new OldServerError(read.attachment, 'broke off its answer')
      );
  }

  asking(caller: Caller): Ask {
    return (endpoint, sql) => readTable(endpoint, this.#stream(endpoint, asTableSql(sql), caller));
  }

  async *#stream(endpoint: Endpoint, sql: string, caller: Caller): AsyncGenerator<Buffer> {
    caller.signal.throwIfAborted();
    const [line, request] = [this.#lineTo(endpoint), new AbortController()];
    const stopListening = onAbort([caller.signal], () => request.abort(caller.signal.reason));
    line.requests.add(request);
    try {
      const turn = await line.turns.enter({ ...caller, signal: request.signal });
      try {
        for await (const piece of wholeAnswerOf(endpoint, sql, request.signal)) {
          line.wasHeard = true;
          yield piece;
        }
      } finally {
        turn.leave();
      }
    } catch (error) {
      throw request.signal.aborted ? request.signal.reason : error;
    } finally {
      stopListening();
      line.requests.delete(request);
      if (line.requests.size === 0) {
        line.stopWatching();
        this.#lines.delete(endpoint.server);
      }
    }
  }

  #lineTo(endpoint: Endpoint): Line {
    let line = this.#lines.get(endpoint.server);
    if (line === undefined) {
      const turns = new FairQueue(REQUESTS_AT_ONCE, REQUESTS_WAITING_MAX);
      line = { turns, requests: new Set(), wasHeard: false, stopWatching(): void {} };
      this.#lines.set(endpoint.server, line);
      this.#watch(line, endpoint);
    }
    return line;
  }

  #watch(line: Line, endpoint: Endpoint): void {
    line.wasHeard = false;
    line.stopWatching = this.#clock.after(PROBE_AFTER_MS, async () => {
      const isThere = line.wasHeard || (await this.#probe(line, endpoint)) || line.wasHeard;
      const seconds = this.#silenceMsMax / 1000;
      for (const request of isThere ? [] : line.requests)
        request.abort(new OldServerError(endpoint, `has not answered for ${seconds} s`));
      if (line.requests.size > 0) this.#watch(line, endpoint);
    });
  }

  async #probe(line: Line, endpoint: Endpoint): Promise<boolean> {
    const probe = new AbortController();
    line.stopWatching = () => probe.abort();
    const cancelTimer = this.#clock.after(this.#silenceMsMax - PROBE_AFTER_MS, line.stopWatching);
    try {
      (await post(endpoint, 'SELECT 1', probe.signal)).on('error', () => {}).resume();
      return true;
    } catch {
      // A server that refuses new connections, as when it shuts down, may still finish what it has.
      return !probe.signal.aborted;
    } finally {
      cancelTimer();
    }
  }
}

function wouldRoundError(read: OldRead): TallyhouseError {
  const names = columnsThatMayRound(read).map(({ name }) => shown(name));
  return new TallyhouseError(
    'conflict',
    `In the attached table, ${names.join(' or ')} has a value that a double would change. ` +
      'Detach the table, and attach it again with a slot for that column: a blob keeps it, and a double rounds it.',
  );
}

const asTableSql = (sql: string): string => `${sql} FORMAT JSONCompact`;

/** A profile may change at any time, so it is checked on both sides of each statement. */
async function* wholeAnswerOf(endpoint: Endpoint, sql: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const ask = (check: string): Promise<string[][]> =>
    readTable(endpoint, answerOf(endpoint, asTableSql(check), signal));
  await requireWholeAnswers(endpoint, ask);
  yield* answerOf(endpoint, sql, signal);
  await requireWholeAnswers(endpoint, ask);
}

async function readTable(endpoint: Endpoint, answer: AsyncIterable<Buffer>): Promise<string[][]> {
  const bytes = await readAtLeast(answer, TABLE_BYTES_MAX + 1);
  if (bytes.length > TABLE_BYTES_MAX)
    throw new OldServerError(endpoint, `sent over ${byteSize(TABLE_BYTES_MAX)}`);
  const text = String(bytes);
  const { data, exception } = jsonIn(text);
  if (Array.isArray(data) && exception === undefined) return data;
  throw (
    refusalIn(endpoint, String(exception ?? text.slice(-MESSAGE_BYTES_MAX))) ??
    new OldServerError(endpoint, 'does not answer as ClickHouse does')
  );
}

function jsonIn(text: string): { readonly data?: unknown; readonly exception?: unknown } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
