import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { closedError, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Host, Logger } from '../host/host.js';
import { Semaphore } from '../jobs/semaphore.js';
import type { Engine, RunOptions } from './engine.js';
import { EngineLost } from './engine-error.js';
import { EngineProcess } from './engine-process.js';
import {
  baseSettings,
  buildRunSettings,
  CACHE_SETTINGS,
  SMALL_FILE_SETTINGS,
  SMALL_SETTINGS,
} from './engine-settings.js';
import type { Output } from './output.js';
import { DEFAULT_STALL_POLICY, type StallPolicy, watchForStalls } from './stall-check.js';

/** Some functions never look for a cancellation. After this long, their child is killed instead. */
const CANCEL_GRACE_MS = 1500;
const ATTEMPTS_MAX = 5;
const MIB = 1024 * 1024;
/** What a child needs beside its statements: the engine's code, its caches, and Node. */
const BASE_RESIDENT_BYTES = 768 * MIB;

export interface EngineSize {
  readonly sessions: number;
  /** What one statement may use. The child is killed when all together use about twice that. */
  readonly memoryBytesMax: number;
  /** Its Unix niceness: a higher value gives it less processor time. */
  readonly niceness: number;
  readonly stalls?: StallPolicy;
}

interface ChildEngineOptions extends EngineSize {
  /** Relative paths in SQL start here. */
  readonly workingDirectory: string;
  /** Where each child keeps its spilled sorts, in a folder that goes with it. */
  readonly scratchDirectory: string;
  /** The region that `s3()` signs for. It is asked for as each child starts. */
  readonly s3Region?: () => string | undefined;
  readonly host: Host;
  readonly logger: Logger;
}

/** Embedded ClickHouse in a child process, which starts on first use and is replaced when it dies or stalls. */
export class ChildEngine implements Engine {
  readonly #options: ChildEngineOptions;
  readonly #stallPolicy: StallPolicy;
  readonly #sessions: Semaphore;
  /**
   * Statements that were running when a child died are retried one at a time, so only the one that caused it
   * fails.
   */
  readonly #suspects = new Semaphore(1);
  #current: Promise<EngineProcess> | undefined;
  #isClosed = false;

  constructor(options: ChildEngineOptions) {
    this.#options = options;
    this.#stallPolicy = options.stalls ?? DEFAULT_STALL_POLICY;
    this.#sessions = new Semaphore(options.sessions);
  }

  async start(): Promise<void> {
    await this.#liveProcess();
  }

  async select(sql: string, format: string, output: Output, options: RunOptions = {}): Promise<void> {
    let hasOutput = false;
    const attempt = (): Promise<void> =>
      this.#run(sql, format, options, (piece) => {
        hasOutput = true;
        return output(piece);
      });
    let isSuspect = false;
    for (let attempts = 1; ; attempts++) {
      try {
        return await (isSuspect ? this.#suspects.run(attempt) : attempt());
      } catch (error) {
        if (!(error instanceof EngineLost)) throw error;
        const mayBeCause = error.lossCause !== 'runaway';
        if (hasOutput || attempts === ATTEMPTS_MAX || (isSuspect && mayBeCause)) throw explainLoss(error);
        isSuspect ||= mayBeCause;
      }
    }
  }

  async execute(sql: string, options: RunOptions = {}): Promise<void> {
    try {
      await this.#run(sql, undefined, options, undefined);
    } catch (error) {
      throw error instanceof EngineLost ? explainLoss(error) : error;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const child = await this.#current?.catch(() => undefined);
    child?.kill('closed');
    await child?.ended;
  }

  async #run(
    sql: string,
    format: string | undefined,
    options: RunOptions,
    output: Output | undefined,
  ): Promise<void> {
    const { signal, onCost, isSmall = false } = options;
    await this.#sessions.enter(signal);
    let watchdog: NodeJS.Timeout | undefined;
    let stop = (): void => {};
    try {
      const child = await this.#liveProcess();
      signal?.throwIfAborted();
      const settings = buildRunSettings(options, this.#options.memoryBytesMax);
      const execution = child.run({ tag: this.#uniqueName(), sql, format, isSmall, settings }, output);
      stop = (): void => {
        child.cancel(execution);
        watchdog = setTimeout(() => child.kill('runaway'), CANCEL_GRACE_MS);
      };
      signal?.addEventListener('abort', stop, { once: true });
      await execution.finished.finally(() => {
        if (execution.cost !== undefined) onCost?.(execution.cost);
        signal?.throwIfAborted();
      });
      this.#stallPolicy.onProgress?.();
    } finally {
      signal?.removeEventListener('abort', stop);
      clearTimeout(watchdog);
      this.#sessions.leave();
    }
  }

  async #liveProcess(): Promise<EngineProcess> {
    for (;;) {
      if (this.#isClosed) throw closedError();
      this.#current ??= this.#startProcess();
      const current = this.#current;
      let child: EngineProcess | undefined;
      try {
        child = await current;
        if (child.isAlive) return child;
        await child.ended;
      } finally {
        if (child?.isAlive !== true && this.#current === current) this.#current = undefined;
      }
    }
  }

  async #startProcess(): Promise<EngineProcess> {
    const { workingDirectory, scratchDirectory, sessions, memoryBytesMax, niceness, logger } = this.#options;
    const settings = { ...baseSettings(memoryBytesMax), ...CACHE_SETTINGS };
    const smallSettings = { ...SMALL_SETTINGS, ...SMALL_FILE_SETTINGS };
    const residentBytesMax = BASE_RESIDENT_BYTES + 2 * memoryBytesMax;
    const startIn = (parent: string): Promise<EngineProcess> => {
      const directory = join(parent, `tallyhouse-engine-${this.#uniqueName()}`);
      return EngineProcess.start(
        { directory, sessions, settings, smallSettings, residentBytesMax, niceness },
        workingDirectory,
        this.#options.s3Region?.(),
      );
    };
    try {
      // A child writes a few bytes as it starts, and a full disk must not stop queries.
      const child = await startIn(scratchDirectory).catch(async (error: unknown) => {
        if ((await this.#options.host.disk.space(scratchDirectory)).freeBytes > MIB) throw error;
        return startIn(tmpdir());
      });
      watchForStalls(child, this.#stallPolicy, () => this.#sessions.hasWaiting);
      void child.ended.then(() => {
        if (!this.#isClosed)
          logger.warn(
            { enginePid: child.pid, cause: child.lossCause },
            'An engine process ended; another will start',
          );
      });
      return child;
    } catch (error) {
      throw new TallyhouseError(
        'unavailable',
        'The SQL engine could not start.',
        {},
        new Error(messageOf(error)),
      );
    }
  }

  #uniqueName(): string {
    return this.#options.host.random.bytes(16).toString('hex');
  }
}

function explainLoss(lost: EngineLost): TallyhouseError {
  if (lost.lossCause === 'closed') return closedError();
  if (lost.lossCause === 'memory') {
    return new TallyhouseError(
      'query-memory',
      'The SQL engine ran out of memory under this query.',
      {},
      lost,
    );
  }
  if (lost.lossCause === 'stall') {
    const message = 'The SQL engine made no progress, and was replaced. Try again.';
    return new TallyhouseError('unavailable', message, {}, lost);
  }
  return new TallyhouseError('unavailable', 'The SQL engine stopped under this query. Try again.', {}, lost);
}
