import type { Output } from '../../base/engine/output.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import { groupBy } from '../../base/jobs/group-by.js';
import type { ActiveQuery } from './active-query.js';

/** A query steps aside once it has waited this long for its reader, in all. */
const WAIT_MS_MAX = 100;
/** A reader that leaves one piece of its result untaken for so long has stopped. */
const STOPPED_MS = 1000;

interface Reader {
  readonly query: ActiveQuery;
  /** Set while the query waits for it. */
  waitingSinceMs: number | undefined;
}

/**
 * The queries that go at their readers' pace. They have given their places at the engine to others, and run on in their
 * tenants' dedicated processes. Each still takes memory there, so their number is limited. Past the limit a reader that has
 * stopped loses its query. If all are reading, the newcomer keeps its place at the engine.
 */
export class SlowReaders {
  readonly #clock: Clock;
  readonly #readersMax: number;
  /** The one that took a piece last is at the end. */
  readonly #readers = new Set<Reader>();

  constructor(clock: Clock, readersMax: number) {
    this.#clock = clock;
    this.#readersMax = readersMax;
  }

  /** Runs `produce`, and calls `stepAside` if `output` keeps it waiting. */
  async watch(
    query: ActiveQuery,
    output: Output,
    stepAside: () => void,
    produce: (output: Output) => Promise<void>,
  ): Promise<void> {
    const reader: Reader = { query, waitingSinceMs: undefined };
    let waitedMs = 0;
    let hasSteppedAside = false;
    let cancelTimer = (): void => {};
    const tryToStepAside = (): void => {
      hasSteppedAside = this.#admit(reader);
      if (hasSteppedAside) stepAside();
      else cancelTimer = this.#clock.after(WAIT_MS_MAX, tryToStepAside);
    };
    const waitFor = async (room: Promise<void>): Promise<void> => {
      const startMs = this.#nowMs;
      reader.waitingSinceMs = startMs;
      cancelTimer();
      if (!hasSteppedAside)
        cancelTimer = this.#clock.after(Math.max(0, WAIT_MS_MAX - waitedMs), tryToStepAside);
      await room;
      cancelTimer();
      reader.waitingSinceMs = undefined;
      waitedMs += this.#nowMs - startMs;
      if (this.#readers.delete(reader)) this.#readers.add(reader);
    };
    try {
      await produce((piece) => {
        const room = output(piece);
        return room && waitFor(room);
      });
    } finally {
      cancelTimer();
      this.#readers.delete(reader);
    }
  }

  get #nowMs(): number {
    return this.#clock.micros() / 1000;
  }

  /** False if there is no room for it, and none can be made. */
  #admit(reader: Reader): boolean {
    if (this.#readers.size < this.#readersMax) {
      this.#readers.add(reader);
      return true;
    }
    const loser = this.#chooseLoser([...this.#readers, reader]);
    if (loser === undefined) return false;
    this.#readers.add(reader).delete(loser);
    loser.query.stop(
      new TallyhouseError(
        'overloaded',
        'Too many results are being read slowly, and this one was the slowest. Try again, and read it as it comes.',
      ),
    );
    return true;
  }

  /** Among those that have stopped, the slowest of the tenant that has the most slow readers. */
  #chooseLoser(readers: readonly Reader[]): Reader | undefined {
    const hasStopped = ({ waitingSinceMs }: Reader): boolean =>
      waitingSinceMs !== undefined && this.#nowMs - waitingSinceMs >= STOPPED_MS;
    const byTenant = [...groupBy(readers, ({ query }) => query.actor.tenant).values()];
    return byTenant
      .sort((a, b) => b.length - a.length)
      .flat()
      .find(hasStopped);
  }
}
