import { groupBy } from '../../base/jobs/group-by.js';
import { Job } from '../../base/jobs/job.js';
import { DAY_MS } from '../../base/model/time.js';
import { requireSound } from '../../storage/parts/damage.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { isStillMetered, meteredDeletedIds } from '../../storage/state/deleted-namespaces.js';
import type { Erasure } from '../../storage/state/records.js';
import { billedThrough } from '../../storage/state/watermarks.js';
import type { Store } from '../../storage/store.js';
import { purgeParts } from './purge-parts.js';

/** An erasure stays listed this long after its purge. */
const PURGED_KEPT_MS = 90 * DAY_MS;
/** The first round may leave the erasure's own entry in the log's last file. */
const ROUNDS_MAX = 3;

const isPending = ({ purgedAt }: Erasure): boolean => purgedAt === undefined;

export interface PurgeSteps {
  /** Rolls up the unbilled rows of these namespaces, as far as that succeeds. */
  rollUp(namespaces: ReadonlySet<string>): Promise<void>;
  clearScratch(): Promise<void>;
}

/** Takes erased rows out of the parts, then waits until the log and the replaced files are gone too. */
export class Purger {
  readonly #store: Store;
  readonly #steps: PurgeSteps;
  readonly #job: Job;

  constructor(store: Store, steps: PurgeSteps) {
    const { settings, instruments } = store.workshop;
    this.#store = store;
    this.#steps = steps;
    const purge = async (): Promise<number | undefined> => {
      for (let round = 0; round < ROUNDS_MAX && this.#pending().length > 0; round++)
        await instruments.time('purge', () => this.#round());
      return this.#pending().length > 0 ? settings.purgeIntervalMs : undefined;
    };
    this.#job = new Job('purge of erased rows', store.workshop, purge, ['purge', 'merge', 'rollup']);
    if (this.#pending().length > 0) this.schedule();
  }

  schedule(): void {
    this.#job.schedule(this.#store.workshop.settings.purgeIntervalMs);
  }

  /** An erasure may still be pending afterwards, while a query or a backup reads what it has replaced. */
  run(): Promise<void> {
    return this.#job.run();
  }

  close(): Promise<void> {
    return this.#job.close();
  }

  #pending(): Erasure[] {
    return [...this.#store.applied.erasures.values()].filter(isPending);
  }

  /** A meter reads past a tombstone, so what was used is billed although it is erased. */
  #isBilled({ id, namespaceId, namespace }: Erasure): boolean {
    const { namespaces, watermarks } = this.#store.applied;
    const tombstone = namespaces.get(namespaceId)?.tombstones?.find((each) => each.id === id);
    return tombstone === undefined || tombstone.through <= billedThrough(watermarks, namespace);
  }

  async #round(): Promise<void> {
    const store = this.#store;
    const hidden = this.#pending().filter(({ unlistedIndex }) => unlistedIndex === undefined);
    const unbilled = hidden.filter((erasure) => !this.#isBilled(erasure));
    if (unbilled.length > 0) await this.#steps.rollUp(new Set(unbilled.map(({ namespace }) => namespace)));
    const listed = hidden.filter((erasure) => this.#isBilled(erasure));
    // While only the bucket is waited for, flushes would just fill it with small parts.
    const isLogged = ({ unlistedIndex }: Erasure): boolean =>
      unlistedIndex === undefined || !store.hasForgotten(unlistedIndex);
    if (this.#pending().some(isLogged)) await store.upkeep.flush();
    const failures =
      listed.length === 0 ? [] : await store.upkeep.inTurn('merge', () => this.#unlist(listed));
    if (listed.length > 0) await store.upkeep.flush();
    const forgotten = this.#pending().filter(
      (erasure) => !isLogged(erasure) && store.hasForgottenElsewhere(erasure.unlistedIndex as number),
    );
    if (forgotten.length > 0) await this.#finish(forgotten);
    if (failures.length > 0) throw failures[0];
  }

  /** One namespace's damaged part must not keep the others' rows. */
  async #unlist(erasures: readonly Erasure[]): Promise<unknown[]> {
    const store = this.#store;
    // A shared part keeps rows that are no longer listed in it, so all of them must go.
    const shared = [...store.applied.catalog.sharedParts.keys()];
    await store.upkeep.splitSharedParts();
    const { catalog, damagedParts } = store.applied;
    const left = shared.flatMap((key) => catalog.parts.get(key)?.sections ?? []);
    requireSound(store.applied, left, damagedParts);
    const failures: unknown[] = [];
    for (const own of left.length > 0 ? [] : groupBy(erasures, ({ namespaceId }) => namespaceId).values())
      await purgeParts(store, own).catch((error: unknown) => failures.push(error));
    return failures;
  }

  async #finish(erasures: readonly Erasure[]): Promise<void> {
    const store = this.#store;
    await this.#steps.clearScratch();
    // A meter that has counted a deleted namespace's rows must not count them again.
    const metered = meteredDeletedIds(store.applied);
    const deleted = erasures.filter(
      ({ deletesNamespace, namespaceId }) => deletesNamespace && !metered.has(namespaceId),
    );
    for (const { namespaceId } of deleted) await store.workshop.marks.forget(namespaceId);
    if (deleted.length > 0) await store.workshop.marks.reclaim();
    await store.administer(SYSTEM_ID, (state, nowMs) => {
      const old = [...state.erasures.values()].filter(
        ({ purgedAt = nowMs }) => purgedAt + PURGED_KEPT_MS < nowMs,
      );
      const put = { erasures: erasures.map((erasure) => ({ ...erasure, purgedAt: nowMs })) };
      const unmetered = [...state.deletedNamespaces.values()].filter((each) => !isStillMetered(state, each));
      const remove = { erasures: old.map(({ id }) => id), deletedNamespaces: unmetered.map(({ id }) => id) };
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
