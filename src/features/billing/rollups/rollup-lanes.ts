/**
 * Keeps one tenant's meters from holding up another's statements, retention and purges.
 *
 * Small rollups are made within the billing job's turn. A *share* is one namespace's meters that plans price, or its
 * others. A share that has much to read, or needs a search for bad rows, is rolled up *aside*: outside the turn, on an
 * engine of its own. It takes the turn only to commit.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { Gate } from '../../../base/jobs/gate.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { Job } from '../../../base/jobs/job.js';
import { reasonOf } from '../../../db/query/own-reader.js';
import type { State } from '../../../storage/state/state.js';
import type { Store } from '../../../storage/store.js';
import type { Snapshot } from '../../../storage/workshop.js';
import { withSnapshot } from '../../../storage/workshop.js';
import type { Desk } from '../desk.js';
import { namesOfPricedMeters, watermarkOf } from '../meters/meters.js';
import type { Meter } from '../records.js';
import type { Failure } from './roll-up.js';
import { Rollup } from './roll-up.js';
import { newBytesByDay } from './rollup-batches.js';

/** What a share may read within the turn, all its meters together. That takes a second or two. */
const SHARE_BYTES_MAX = 64 * 1024 * 1024;
/** So many priced shares are rolled up aside at once, and as many others. */
const ASIDE_AT_ONCE = 2;
/** It bounds the time that one entry takes on the main thread. */
const METERS_PER_ENTRY = 2000;
/** For a rollup that changes of its meter, or closing periods, keep overtaking. */
const ATTEMPTS_MAX = 5;

export interface Share {
  readonly namespace: string;
  readonly isPriced: boolean;
  /** Their names. */
  readonly meters: readonly string[];
  /** The same, in the groups that are rolled up together if it goes aside. A change of one meter undoes only its group. */
  readonly groups: readonly (readonly string[])[];
  readonly rawBytes: number;
}

export interface Rolled {
  readonly rows: number;
  readonly failures: readonly Failure[];
}

/** Work in the job's turn, or aside for meters that are priced or not. */
export type Lane = 'turn' | 'priced' | 'unpriced';

/** Gives `work` a desk with a new engine. */
export type AtDesk = <T>(work: (desk: Desk) => Promise<T>, lane: Lane) => Promise<T>;

export const sumOfRolled = (all: readonly Rolled[]): Rolled => ({
  rows: all.reduce((sum, { rows }) => sum + rows, 0),
  failures: all.flatMap(({ failures }) => failures),
});

function newBytesOf(snapshot: Snapshot, meter: Meter): number {
  const days = newBytesByDay(snapshot, [meter], watermarkOf(snapshot.state, meter).through);
  return [...days.values()].reduce((sum, bytes) => sum + bytes, 0);
}

const namesOf = (meters: readonly Meter[]): string[] => meters.map(({ id }) => id);

const keyOf = (namespace: string, isPriced: boolean): string => `${namespace} ${isPriced}`;

export class RollupLanes {
  readonly #store: Store;
  readonly #job: Job;
  readonly #atDesk: AtDesk;
  readonly #pricedPlaces = new Gate(ASIDE_AT_ONCE);
  readonly #otherPlaces = new Gate(ASIDE_AT_ONCE);
  /** The last rollup aside of each share, until it ends. */
  readonly #aside = new Map<string, Promise<Rolled>>();
  /** The log's index when accounts were last settled. */
  #settledIndex = 0;

  constructor(store: Store, job: Job, atDesk: AtDesk) {
    this.#store = store;
    this.#job = job;
    this.#atDesk = atDesk;
  }

  /** Within the turn. It leaves the shares that must go aside, smallest first. */
  async rollUpSmall(desk: Desk, meters: readonly Meter[]): Promise<Rolled & { readonly left: Share[] }> {
    const shares = await this.#weigh(meters);
    const small = shares
      .filter(({ rawBytes }) => rawBytes <= SHARE_BYTES_MAX)
      .flatMap((share) => share.meters);
    const rolled = await this.rollUpNow(desk, small, { maySearch: false });
    const large = shares.filter(({ rawBytes }) => rawBytes > SHARE_BYTES_MAX);
    const left = [...(await this.#weigh(rolled.deferred)), ...large].sort((a, b) => a.rawBytes - b.rawBytes);
    return { rows: rolled.rows, failures: rolled.failures, left };
  }

  /** Within the turn, however long it takes. */
  async rollUpNow(
    desk: Desk,
    meters: readonly string[],
    options?: { readonly maySearch: boolean },
  ): Promise<Rolled & { readonly deferred: Meter[] }> {
    const rollups: Rollup[] = [];
    for (const some of cutIntoRuns(meters, () => 1, METERS_PER_ENTRY)) {
      const rollup = await Rollup.gather(desk, some, options);
      if (!(await rollup.commit()))
        throw new TallyhouseError('conflict', 'A meter changed during its rollup.');
      rollups.push(rollup);
    }
    return { ...sumOfRolled(rollups), deferred: rollups.flatMap(({ deferred }) => deferred) };
  }

  /** Never wait for the result within the turn, since it needs the turn to commit. It does not reject. */
  rollUpAside(share: Share): Promise<Rolled> {
    const key = keyOf(share.namespace, share.isPriced);
    const places = share.isPriced ? this.#pricedPlaces : this.#otherPlaces;
    const before = this.#aside.get(key);
    const rolling = (async (): Promise<Rolled> => {
      await before;
      return places.run(() =>
        this.#atDesk((desk) => this.#rollUpEach(desk, share), share.isPriced ? 'priced' : 'unpriced'),
      );
    })().finally(() => this.#aside.get(key) === rolling && this.#aside.delete(key));
    this.#aside.set(key, rolling);
    return rolling;
  }

  isAside({ namespace, isPriced }: Share): boolean {
    return this.#aside.has(keyOf(namespace, isPriced));
  }

  /** Waits for the rollups that are aside now, and says whether there were any. Never within the turn. */
  async settle(): Promise<boolean> {
    return (await Promise.all(this.#aside.values())).length > 0;
  }

  /** Within the turn: runs work that may settle accounts. */
  async settling<T>(work: () => Promise<T>): Promise<T> {
    const { accounts } = this.#store.applied;
    try {
      return await work();
    } finally {
      if (this.#store.applied.accounts !== accounts) this.#settledIndex = this.#store.applied.appliedIndex;
    }
  }

  async #weigh(meters: readonly Meter[]): Promise<Share[]> {
    const priced = namesOfPricedMeters(this.#store.applied);
    const bytes = new Map<Meter, number>();
    for (const some of cutIntoRuns(meters, () => 1, METERS_PER_ENTRY)) {
      await withSnapshot(this.#store, (snapshot) => {
        for (const meter of some) bytes.set(meter, newBytesOf(snapshot, meter));
      });
      if (some.length === METERS_PER_ENTRY) await nextTurn();
    }
    const bytesOf = (meter: Meter): number => bytes.get(meter) ?? 0;
    return [...groupBy(meters, ({ id, namespace }) => keyOf(namespace, priced.has(id))).values()].map(
      (own) => {
        const { id, namespace } = own[0] as Meter;
        return {
          namespace,
          isPriced: priced.has(id),
          meters: namesOf(own),
          groups: cutIntoRuns(own, bytesOf, SHARE_BYTES_MAX, METERS_PER_ENTRY).map(namesOf),
          rawBytes: own.reduce((sum, meter) => sum + bytesOf(meter), 0),
        };
      },
    );
  }

  async #rollUpEach(desk: Desk, { groups }: Share): Promise<Rolled> {
    const all: Rolled[] = [];
    for (const meters of groups) {
      const failed = (error: unknown): Rolled => ({
        rows: 0,
        failures: meters.map((meter) => ({ meter, message: reasonOf(error) })),
      });
      all.push(await this.#rollUpGroup(desk, meters).catch(failed));
    }
    return sumOfRolled(all);
  }

  async #rollUpGroup(desk: Desk, meters: readonly string[]): Promise<Rolled> {
    for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
      const rollup = await Rollup.gather(desk, meters);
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
   * An account that is settled at some index takes every rollup with a lower `_seq` as billed. So a priced meter's
   * rollup that began before then must not come after: its usage would be on no statement.
   */
  #isOvertaken(began: State, meters: readonly string[]): boolean {
    const priced = namesOfPricedMeters(this.#store.applied);
    return this.#settledIndex > began.appliedIndex && meters.some((meter) => priced.has(meter));
  }
}
