/**
 * Keeps one tenant's meters from holding up another's statements, retention and purges.
 *
 * The billing job does one thing at a time, and whatever it is doing has its *turn*. Meters are rolled up in
 * *shares*: those of one namespace that plans price, or those of one namespace that none does. A small share is
 * rolled up within the turn. One that has much to read, or needs a search for bad rows, runs in the background on
 * its own engine, and takes the turn only to commit.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { Job } from '../../../base/jobs/job.js';
import { Semaphore } from '../../../base/jobs/semaphore.js';
import { reasonOf } from '../../../db/query/system-reader.js';
import { type Snapshot, withSnapshot } from '../../../storage/interfaces.js';
import type { State } from '../../../storage/state/state.js';
import type { JobEngine } from '../job/job-engine.js';
import { namesOfPricedMeters, watermarkOf } from '../meters/meters.js';
import type { Meter } from '../records.js';
import { Rollup, type RollupFailure, type RollupStore } from './roll-up.js';
import { newBytesByDay } from './rollup-batches.js';

/** What a share may read within the turn, all its meters together. That takes a second or two. */
const SHARE_BYTES_MAX = 64 * 1024 * 1024;
/** How many priced shares run in the background at once. As many unpriced ones may run beside them. */
const BACKGROUND_SHARES_AT_ONCE = 2;
/** Bounds the time that applying one entry takes on the main thread. */
const METERS_PER_ENTRY = 2000;
/**
 * A background rollup starts again if its meter changes or periods close meanwhile. It fails after this many
 * tries.
 */
const ATTEMPTS_MAX = 5;

export interface Share {
  readonly namespace: string;
  readonly isPriced: boolean;
  /** The names of its meters. */
  readonly meters: readonly string[];
  /**
   * The same names, in groups that are committed together in the background. A change of one meter restarts only
   * its group.
   */
  readonly groups: readonly (readonly string[])[];
  readonly rawBytes: number;
}

export interface RollupResult {
  readonly rows: number;
  readonly failures: readonly RollupFailure[];
}

/** Where work runs: in the job's turn, or in the background for priced or unpriced meters. */
export type Lane = 'turn' | 'priced' | 'unpriced';

/** Starts an engine for a lane, runs `work` on it, and closes it. */
export type WithEngine = <T>(work: (engine: JobEngine) => Promise<T>, lane: Lane) => Promise<T>;

export const sumResults = (all: readonly RollupResult[]): RollupResult => ({
  rows: all.reduce((sum, { rows }) => sum + rows, 0),
  failures: all.flatMap(({ failures }) => failures),
});

function countNewBytes(snapshot: Snapshot, meter: Meter): number {
  const days = newBytesByDay(snapshot, [meter], watermarkOf(snapshot.state, meter).through);
  return [...days.values()].reduce((sum, bytes) => sum + bytes, 0);
}

const namesOf = (meters: readonly Meter[]): string[] => meters.map(({ id }) => id);

const keyOf = (namespace: string, isPriced: boolean): string => `${namespace} ${isPriced}`;

export class RollupLanes {
  readonly #store: RollupStore;
  readonly #job: Job;
  readonly #withEngine: WithEngine;
  readonly #pricedGate = new Semaphore(BACKGROUND_SHARES_AT_ONCE);
  readonly #unpricedGate = new Semaphore(BACKGROUND_SHARES_AT_ONCE);
  /** The latest background rollup of each share, until it ends. */
  readonly #background = new Map<string, Promise<RollupResult>>();
  /** The log's index when accounts last changed by closing periods or resuming. */
  #settledIndex = 0;

  constructor(store: RollupStore, job: Job, withEngine: WithEngine) {
    this.#store = store;
    this.#job = job;
    this.#withEngine = withEngine;
  }

  /** Rolls up the small shares, within the turn. `left` has those that must run in the background, smallest first. */
  async rollUpSmall(
    engine: JobEngine,
    meters: readonly Meter[],
  ): Promise<RollupResult & { readonly left: Share[] }> {
    const shares = await this.#cutIntoShares(meters);
    // The engine starts while the queries are planned. If it cannot, they report that.
    if (shares.some(({ rawBytes }) => rawBytes > 0)) engine.raw.start().catch(() => {});
    const small = shares
      .filter(({ rawBytes }) => rawBytes <= SHARE_BYTES_MAX)
      .flatMap((share) => share.meters);
    const rolled = await this.rollUpNow(engine, small, { maySearch: false });
    const large = shares.filter(({ rawBytes }) => rawBytes > SHARE_BYTES_MAX);
    const left = [...(await this.#cutIntoShares(rolled.deferred)), ...large].sort(
      (a, b) => a.rawBytes - b.rawBytes,
    );
    return { rows: rolled.rows, failures: rolled.failures, left };
  }

  /** Rolls up these meters within the turn, however long it takes. */
  async rollUpNow(
    engine: JobEngine,
    meters: readonly string[],
    options?: { readonly maySearch: boolean },
  ): Promise<RollupResult & { readonly deferred: Meter[] }> {
    const rollups: Rollup[] = [];
    for (const some of cutIntoRuns(meters, () => 1, METERS_PER_ENTRY)) {
      const rollup = await Rollup.gather(this.#store, engine, some, options);
      if (!(await rollup.commit()))
        throw new TallyhouseError('conflict', 'A meter changed during its rollup.');
      rollups.push(rollup);
    }
    return { ...sumResults(rollups), deferred: rollups.flatMap(({ deferred }) => deferred) };
  }

  /** Never await the result within the turn: it needs the turn to commit, so that would deadlock. */
  rollUpInBackground(share: Share): Promise<RollupResult> {
    const key = keyOf(share.namespace, share.isPriced);
    const gate = share.isPriced ? this.#pricedGate : this.#unpricedGate;
    const before = this.#background.get(key);
    const rolling = (async (): Promise<RollupResult> => {
      await before;
      return gate.run(() =>
        this.#withEngine((engine) => this.#rollUpEach(engine, share), share.isPriced ? 'priced' : 'unpriced'),
      );
    })().finally(() => this.#background.get(key) === rolling && this.#background.delete(key));
    this.#background.set(key, rolling);
    return rolling;
  }

  isInBackground({ namespace, isPriced }: Share): boolean {
    return this.#background.has(keyOf(namespace, isPriced));
  }

  /**
   * Waits for the background rollups that are running now, and says whether there were any. Never call it within
   * the turn.
   */
  async waitForBackground(): Promise<boolean> {
    return (await Promise.all(this.#background.values())).length > 0;
  }

  /** Runs work that may settle accounts, within the turn, and records whether it did. See `#isOvertaken`. */
  async trackSettlement<T>(work: () => Promise<T>): Promise<T> {
    const { accounts } = this.#store.metastore.applied;
    try {
      return await work();
    } finally {
      if (this.#store.metastore.applied.accounts !== accounts)
        this.#settledIndex = this.#store.metastore.applied.appliedIndex;
    }
  }

  /** Groups meters into shares, and finds how much each has to read. */
  async #cutIntoShares(meters: readonly Meter[]): Promise<Share[]> {
    const priced = namesOfPricedMeters(this.#store.metastore.applied);
    const bytes = new Map<Meter, number>();
    for (const some of cutIntoRuns(meters, () => 1, METERS_PER_ENTRY)) {
      await withSnapshot(this.#store.metastore, (snapshot) => {
        for (const meter of some) bytes.set(meter, countNewBytes(snapshot, meter));
      });
      if (some.length === METERS_PER_ENTRY) await nextTurn();
    }
    const bytesOf = (meter: Meter): number => bytes.get(meter) ?? 0;
    return [...groupBy(meters, ({ id, namespace }) => keyOf(namespace, priced.has(id))).values()].map(
      (members) => {
        const { id, namespace } = members[0] as Meter;
        return {
          namespace,
          isPriced: priced.has(id),
          meters: namesOf(members),
          groups: cutIntoRuns(members, bytesOf, SHARE_BYTES_MAX, METERS_PER_ENTRY).map(namesOf),
          rawBytes: members.reduce((sum, meter) => sum + bytesOf(meter), 0),
        };
      },
    );
  }

  async #rollUpEach(engine: JobEngine, { groups }: Share): Promise<RollupResult> {
    const all: RollupResult[] = [];
    for (const meters of groups) {
      const failed = (error: unknown): RollupResult => ({
        rows: 0,
        failures: meters.map((meter) => ({ meter, message: reasonOf(error) })),
      });
      all.push(await this.#rollUpGroup(engine, meters).catch(failed));
    }
    return sumResults(all);
  }

  async #rollUpGroup(engine: JobEngine, meters: readonly string[]): Promise<RollupResult> {
    for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
      const rollup = await Rollup.gather(this.#store, engine, meters);
      let isHandedOver = false;
      const commit = async (): Promise<boolean> => {
        if (this.#isOvertaken(rollup.state, meters)) return false;
        isHandedOver = true;
        return rollup.commit();
      };
      if (await this.#job.inTurn(commit).finally(() => isHandedOver || rollup.discard())) return rollup;
    }
    throw new TallyhouseError('conflict', 'The meter or the accounts kept changing during its rollup.');
  }

  /**
   * Whether accounts were settled after a priced meter's rollup began, so that it must not be committed.
   *
   * Say it began at index 100, so its rollups have `_seq` 100, and an account was settled at 105. That account
   * takes every rollup up to 105 as billed. If this one were committed now, its usage would never reach a
   * statement.
   */
  #isOvertaken(began: State, meters: readonly string[]): boolean {
    const { applied } = this.#store.metastore;
    // A meter's history says that its new expressions count every row above the watermark.
    if (meters.some((name) => applied.meters.get(name)?.history !== began.meters.get(name)?.history))
      return true;
    const priced = namesOfPricedMeters(applied);
    return this.#settledIndex > began.appliedIndex && meters.some((meter) => priced.has(meter));
  }
}
