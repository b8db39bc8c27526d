import { groupBy } from '../../base/jobs/group-by.js';
import { Job } from '../../base/jobs/job.js';
import { DAY_MS } from '../../base/model/time.js';
import { mayHaveRowsOf } from '../../storage/compaction/layers.js';
import type { CompactedStore } from '../../storage/compaction/rewriter.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { requireSound } from '../../storage/parts/damage.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { isStillMetered, meteredDeletedIds } from '../../storage/state/deleted-namespaces.js';
import type { Erasure } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { billedThrough } from '../../storage/state/watermarks.js';
import { purgeParts } from './purge-parts.js';

type PurgedStore = CompactedStore & StoreWith<'marks' | 'maintenance'>;

/** An erasure stays listed this long after its purge. */
const PURGED_KEPT_MS = 90 * DAY_MS;
/** Then it is retired. Beyond this many of those, the oldest are forgotten. */
const RETIRED_MAX = 100_000;
/** The first round may leave the erasure's own entry in the log's last file. */
const ROUNDS_MAX = 3;

const isPending = ({ purgedAt }: Erasure): boolean => purgedAt === undefined;

/** A retired erasure keeps only what finds its rows, and goes with its namespace. */
function planRetirement(state: State, nowMs: number): Record<'retired' | 'forgotten', Erasure[]> {
  const old = [...state.erasures.values()].filter(
    ({ purgedAt = nowMs }) => purgedAt + PURGED_KEPT_MS < nowMs,
  );
  const kept = new Set(
    old
      .filter(({ namespaceId }) => state.namespaces.has(namespaceId))
      .sort((a, b) => b.requestedAt - a.requestedAt)
      .slice(0, RETIRED_MAX),
  );
  return {
    retired: [...kept]
      .filter(({ isRetired }) => !isRetired)
      .map((each) => ({ ...each, reason: '', isRetired: true })),
    forgotten: old.filter((each) => !kept.has(each)),
  };
}

export interface PurgeSteps {
  /** Rolls up the unbilled rows of these namespaces, as far as that succeeds. */
  rollUp(namespaces: ReadonlySet<string>): Promise<void>;
  clearScratch(): Promise<void>;
}

/** Takes erased rows out of the parts, then waits until the log and the replaced files are gone too. */
export class Purger {
  readonly #store: PurgedStore;
  readonly #steps: PurgeSteps;
  readonly #job: Job;

  constructor(store: PurgedStore, steps: PurgeSteps) {
    const { settings, instruments } = store.env;
    this.#store = store;
    this.#steps = steps;
    const purge = async (): Promise<number | undefined> => {
      for (let round = 0; round < ROUNDS_MAX && this.#pending().length > 0; round++)
        await instruments.time('purge', () => this.#round());
      return this.#pending().length > 0 ? settings.purgeIntervalMs : undefined;
    };
    this.#job = new Job('purge of erased rows', store.env, purge, ['purge', 'merge', 'rollup']);
    if (this.#pending().length > 0) this.schedule();
  }

  schedule(): void {
    this.#job.schedule(this.#store.env.settings.purgeIntervalMs);
  }

  /** An erasure may still be pending afterwards, while a query or a backup reads what it has replaced. */
  run(): Promise<void> {
    return this.#job.run();
  }

  close(): Promise<void> {
    return this.#job.close();
  }

  #pending(): Erasure[] {
    return [...this.#store.metastore.applied.erasures.values()].filter(isPending);
  }

  /**
   * Whether the meters have counted the erased rows. Meters ignore tombstones, so usage is billed even though it is
   * erased.
   */
  #isBilled({ id, namespaceId, namespace }: Erasure): boolean {
    const { namespaces, watermarks } = this.#store.metastore.applied;
    const tombstone = namespaces.get(namespaceId)?.tombstones?.find((each) => each.id === id);
    return tombstone === undefined || tombstone.through <= billedThrough(watermarks, namespace);
  }

  async #round(): Promise<void> {
    const store = this.#store;
    const hidden = this.#pending().filter(({ unlistedIndex }) => unlistedIndex === undefined);
    const unbilled = hidden.filter((erasure) => !this.#isBilled(erasure));
    if (unbilled.length > 0) await this.#steps.rollUp(new Set(unbilled.map(({ namespace }) => namespace)));
    const listed = hidden.filter((erasure) => this.#isBilled(erasure));
    // Flush only while the log may have erased rows. If just the bucket is awaited, flushes would only fill it with
    // small parts.
    const isLogged = ({ unlistedIndex }: Erasure): boolean =>
      unlistedIndex === undefined || !store.maintenance.hasForgotten(unlistedIndex);
    if (this.#pending().some(isLogged)) await store.maintenance.flush();
    const failures =
      listed.length === 0 ? [] : await store.maintenance.inTurn('merge', () => this.#unlist(listed));
    if (listed.length > 0) await store.maintenance.flush();
    const forgotten = this.#pending().filter(
      (erasure) =>
        !isLogged(erasure) && store.maintenance.hasForgottenElsewhere(erasure.unlistedIndex as number),
    );
    if (forgotten.length > 0) await this.#finish(forgotten);
    if (failures.length > 0) throw failures[0];
  }

  /**
   * Takes the erased rows out of the catalog. It returns the failures, so that one namespace's damaged part stops no
   * other's purge.
   */
  async #unlist(erasures: readonly Erasure[]): Promise<unknown[]> {
    const store = this.#store;
    // A shared part's file still has the rows of sections that were removed from it, so each that may have had one of
    // these namespaces is split first.
    const ids = erasures.map(({ namespaceId }) => namespaceId);
    const shared = [...store.metastore.applied.catalog.sharedParts.values()].filter(({ file }) =>
      mayHaveRowsOf(file, ids),
    );
    await store.maintenance.splitSharedParts(shared);
    const { catalog, damagedParts } = store.metastore.applied;
    const left = shared.flatMap(({ file }) => catalog.parts.get(file.key)?.sections ?? []);
    requireSound(store.metastore.applied, left, damagedParts);
    const failures: unknown[] = [];
    for (const group of left.length > 0 ? [] : groupBy(erasures, ({ namespaceId }) => namespaceId).values())
      await purgeParts(store, group).catch((error: unknown) => failures.push(error));
    return failures;
  }

  async #finish(erasures: readonly Erasure[]): Promise<void> {
    const store = this.#store;
    await this.#steps.clearScratch();
    // A meter that has counted a deleted namespace's rows must not count them again.
    const metered = meteredDeletedIds(store.metastore.applied);
    const deleted = erasures.filter(
      ({ deletesNamespace, namespaceId }) => deletesNamespace && !metered.has(namespaceId),
    );
    if (deleted.length > 0) await store.marks.forget(deleted.map(({ namespaceId }) => namespaceId));
    await store.metastore.administer(SYSTEM_ID, (state, nowMs) => {
      const { retired, forgotten } = planRetirement(state, nowMs);
      const put = { erasures: [...retired, ...erasures.map((erasure) => ({ ...erasure, purgedAt: nowMs }))] };
      const unmetered = [...state.deletedNamespaces.values()].filter((each) => !isStillMetered(state, each));
      const remove = {
        erasures: forgotten.map(({ id }) => id),
        deletedNamespaces: unmetered.map(({ id }) => id),
      };
      return {
        entry: { kind: 'records', put, remove },
        acts: erasures.map(({ id, namespace }) => ({
          action: 'purge.done',
          target: namespace,
          details: { id },
        })),
      };
    });
  }
}
