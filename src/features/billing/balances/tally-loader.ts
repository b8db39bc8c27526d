/** Reads the tallies that are wanted from the store, many in one go. */

import type { Engine } from '../../../base/engine/engine.js';
import { closedError, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count } from '../../../base/errors/wording.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import type { QueryRunner } from '../../../db/query/query-runner.js';
import { SYSTEM_ACTOR, SystemReader } from '../../../db/query/system-reader.js';
import { type StoreWith, withSnapshot } from '../../../storage/interfaces.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { termsAt } from '../customers/dated-terms.js';
import { isFaultOfMeter } from '../meters/usage-sql.js';
import type { Reading } from '../reading.js';
import { readTallies } from './read-tallies.js';
import { type Arrival, TALLIES_MAX, type Tallies } from './tallies.js';
import type { Tally } from './tally.js';

/** A load takes the same few queries for any number of customers. */
export const TALLIES_PER_LOAD = 5000;
/** So many customers' readers may wait for their turn. */
const AWAITED_MAX = 10_000;
/** A few may run at once for readers who wait, so that one large customer does not hold up the others. */
const LOADS_AT_ONCE = { now: 3, ahead: 1 };

/** Another begins only once the last has run for so long. So a burst of readers shares few loads. */
const SLOW_LOAD_MS = 500;
const RETRY_MS = 2000;

type Urgency = keyof typeof LOADS_AT_ONCE;

interface Waiter {
  resolve(tally: Tally | undefined): void;
  reject(error: unknown): void;
}

/** The customers of one urgency whose load has not begun, each with those who wait for it. */
interface Lane {
  readonly wanted: Map<string, Waiter[]>;
  readonly running: Set<Promise<void>>;
  startedAtMicros: number;
}

interface Listeners {
  /** There is something for `start` to do. */
  onWanted(urgency: Urgency): void;
  onLoaded(tallies: readonly Tally[]): Promise<void>;
  /** Whether to read the customer again after the machine has failed a load, though nobody asks. */
  mustRetry(customer: string): boolean;
}

export class TallyLoader {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #queries: QueryRunner;
  readonly #engine: Pick<Engine, 'select'>;
  readonly #tallies: Tallies;
  readonly #listeners: Listeners;
  readonly #lanes: Record<Urgency, Lane> = {
    now: { wanted: new Map(), running: new Set(), startedAtMicros: 0 },
    ahead: { wanted: new Map(), running: new Set(), startedAtMicros: 0 },
  };
  readonly #waitersOf = new WeakMap<Arrival, Waiter[]>();
  readonly #failed = new Set<string>();
  #failedAtMicros = 0;
  #waiters = 0;
  #isClosed = false;

  constructor(
    store: StoreWith<'env' | 'metastore'>,
    queries: QueryRunner,
    engine: Pick<Engine, 'select'>,
    tallies: Tallies,
    listeners: Listeners,
  ) {
    this.#store = store;
    this.#queries = queries;
    this.#engine = engine;
    this.#tallies = tallies;
    this.#listeners = listeners;
  }

  get isAwaited(): boolean {
    return this.#waiters > 0;
  }

  /** Undefined if the customer has no running period. */
  async load(customer: string, urgency: Urgency): Promise<Tally | undefined> {
    if (this.#isClosed) throw closedError();
    if (urgency === 'now' && this.#lanes.now.wanted.size >= AWAITED_MAX)
      throw new TallyhouseError(
        'overloaded',
        `${count(AWAITED_MAX, 'balance')} are waiting already. Try again.`,
      );
    this.#waiters++;
    try {
      return await new Promise((resolve, reject) => this.#want(customer, urgency).push({ resolve, reject }));
    } finally {
      this.#waiters--;
    }
  }

  /** Does nothing if there would be no room for it. */
  loadAhead(customer: string): void {
    if (this.#lanes.ahead.wanted.size < TALLIES_MAX) this.#want(customer, 'ahead');
  }

  *loadMissingAhead(customers: Iterable<string>): Sliced {
    const nowMs = this.#store.env.host.clock.now();
    for (const customer of customers) {
      if (this.#tallies.size + this.#lanes.ahead.wanted.size >= TALLIES_MAX) return;
      if (this.#tallies.find(customer, nowMs) === undefined) this.#want(customer, 'ahead');
      yield;
    }
  }

  /** Begins the loads that there is room for. Call it in the tick in which a round takes its snapshot. */
  start(nowMs: number): void {
    const { metastore, env } = this.#store;
    if (env.host.clock.micros() - this.#failedAtMicros >= 1000 * RETRY_MS) {
      for (const customer of this.#failed) this.loadAhead(customer);
      this.#failed.clear();
    }
    for (const urgency of ['now', 'ahead'] as const) {
      const { wanted, running } = this.#lanes[urgency];
      if (wanted.size === 0 || !this.#hasRoom(urgency)) continue;
      this.#lanes[urgency].startedAtMicros = env.host.clock.micros();
      const arrivals = this.#take(wanted, metastore.applied.appliedIndex);
      // As tenants of their own, neither lane waits behind the other, or behind the admins' queries.
      const actor = { ...SYSTEM_ACTOR, tenant: `tallies ${urgency}` };
      // In the queue, a large load's queries would be cut off, and run again at a priority that starves on a busy machine.
      const engine = urgency === 'ahead' ? this.#engine : undefined;
      const load = withSnapshot(metastore, (snapshot) => {
        const reader = new SystemReader(this.#queries, actor, { snapshot, engine }, env.signal);
        return this.#load({ reader, state: snapshot.state, nowMs }, arrivals);
      })
        .catch((error: unknown) => {
          this.#fail(arrivals, error);
          for (const customer of arrivals.keys())
            if (this.#listeners.mustRetry(customer)) this.#failed.add(customer);
          this.#failedAtMicros = env.host.clock.micros();
          if (!this.#isClosed) env.logger.error({ err: error }, 'Some balances could not be read');
        })
        .finally(() => {
          running.delete(load);
          if (wanted.size > 0) this.#listeners.onWanted(urgency);
        });
      running.add(load);
    }
  }

  /** Call it only while nobody waits. */
  clear(): void {
    this.#lanes.ahead.wanted.clear();
    this.#failed.clear();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const lanes = Object.values(this.#lanes);
    for (const { wanted } of lanes)
      for (const waiters of wanted.values()) for (const { reject } of waiters) reject(closedError());
    await Promise.all(lanes.flatMap(({ running }) => [...running]));
  }

  #hasRoom(urgency: Urgency): boolean {
    const { running, startedAtMicros } = this.#lanes[urgency];
    if (running.size === 0) return true;
    const runMicros = this.#store.env.host.clock.micros() - startedAtMicros;
    return running.size < LOADS_AT_ONCE[urgency] && runMicros >= 1000 * SLOW_LOAD_MS;
  }

  /** Returns the list of those who wait for the customer's tally. */
  #want(customer: string, urgency: Urgency): Waiter[] {
    const { now, ahead } = this.#lanes;
    const arrival = this.#tallies.findArrival(customer);
    const known = arrival === undefined ? now.wanted.get(customer) : this.#waitersOf.get(arrival);
    if (known !== undefined) return known;
    const waiters = ahead.wanted.get(customer) ?? [];
    if (urgency === 'now') ahead.wanted.delete(customer);
    this.#lanes[urgency].wanted.set(customer, waiters);
    if (this.#hasRoom(urgency)) this.#listeners.onWanted(urgency);
    return waiters;
  }

  #take(wanted: Lane['wanted'], index: number): Map<string, Arrival> {
    const arrivals = new Map<string, Arrival>();
    for (const [customer, waiters] of wanted) {
      const arrival = { index, missed: [] };
      wanted.delete(customer);
      this.#waitersOf.set(arrival, waiters);
      this.#tallies.expect(customer, arrival);
      if (arrivals.set(customer, arrival).size >= TALLIES_PER_LOAD) break;
    }
    return arrivals;
  }

  /** If a meter fails, each plan's customers are tried by themselves, so that only those who need it fail. */
  async #load(reading: Reading, arrivals: ReadonlyMap<string, Arrival>): Promise<void> {
    const { reader, state, nowMs } = reading;
    const planOf = ([customer]: readonly [string, Arrival]): string | undefined => {
      const period = billingPeriodAt(state, customer, nowMs);
      return period && termsAt(period.subscription, nowMs).plan;
    };
    try {
      const tallies = await readTallies(reading, [...arrivals.keys()], this.#tallies.roomForValues);
      await this.#listeners.onLoaded(await reader.inSlices(this.#deliver(arrivals, tallies)));
    } catch (error) {
      if (!isFaultOfMeter(error)) throw error;
      const byPlan = groupBy(arrivals, planOf);
      if (byPlan.size === 1) return this.#fail(arrivals, error);
      for (const alike of byPlan.values()) await this.#load(reading, new Map(alike));
    }
  }

  /** Returns those that are kept. */
  *#deliver(arrivals: ReadonlyMap<string, Arrival>, tallies: ReadonlyMap<string, Tally>): Sliced<Tally[]> {
    const kept: Tally[] = [];
    for (const [customer, arrival] of arrivals) {
      const tally = tallies.get(customer);
      if (this.#tallies.receive(customer, arrival, tally)) kept.push(tally as Tally);
      tally?.price();
      for (const { resolve } of this.#waitersOf.get(arrival) ?? []) resolve(tally);
      yield;
    }
    return kept;
  }

  #fail(arrivals: ReadonlyMap<string, Arrival>, error: unknown): void {
    for (const [customer, arrival] of arrivals) {
      this.#tallies.receive(customer, arrival, undefined);
      for (const { reject } of this.#waitersOf.get(arrival) ?? []) reject(error);
    }
  }
}
