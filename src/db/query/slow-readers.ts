import type { Output } from '../../base/engine/statement.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import { groupBy } from '../../base/jobs/group-by.js';
import type { ActiveQuery } from './active-query.js';

/** A query steps aside once it has waited this long for its reader, in all. */
const WAIT_MS_MAX = 100;

/**
 * The queries that go at their readers' pace. They have given their places at the engine to others, and run on in their
 * tenants' own processes. Each still takes memory there, so past a limit the tenant with the most loses its slowest.
 */
export class SlowReaders {
  readonly #clock: Clock;
  readonly #queriesMax: number;
  /** The one whose reader took a piece last is at the end. */
  readonly #queries = new Set<ActiveQuery>();

  constructor(clock: Clock, queriesMax: number) {
    this.#clock = clock;
    this.#queriesMax = queriesMax;
  }

  /** Runs `produce`, and calls `stepAside` if `output` keeps it waiting. */
  async watch(
    query: ActiveQuery,
    output: Output,
    stepAside: () => void,
    produce: (output: Output) => Promise<void>,
  ): Promise<void> {
    let waitedMs = 0;
    let isSlow = false;
    let cancelTimer = (): void => {};
    const markSlow = (): void => {
      isSlow = true;
      this.#add(query);
      stepAside();
    };
    const waitFor = async (room: Promise<void>): Promise<void> => {
      const start = this.#clock.micros();
      cancelTimer();
      if (!isSlow) cancelTimer = this.#clock.after(Math.max(0, WAIT_MS_MAX - waitedMs), markSlow);
      await room;
      cancelTimer();
      waitedMs += (this.#clock.micros() - start) / 1000;
      if (this.#queries.delete(query)) this.#queries.add(query);
    };
    try {
      await produce((piece) => {
        const room = output(piece);
        return room && waitFor(room);
      });
    } finally {
      cancelTimer();
      this.#queries.delete(query);
    }
  }

  #add(query: ActiveQuery): void {
    this.#queries.add(query);
    if (this.#queries.size <= this.#queriesMax) return;
    const byTenant = [...groupBy(this.#queries, ({ actor }) => actor.tenant).values()];
    const slowest = byTenant.reduce((most, own) => (own.length > most.length ? own : most))[0] as ActiveQuery;
    this.#queries.delete(slowest);
    slowest.stop(
      new TallyhouseError(
        'overloaded',
        'Too many results are being read slowly, and this one was the slowest. Try again, and read it as it comes.',
      ),
    );
  }
}
