/** Carries out a plan: closes the days, waits until the head has none of their rows, and drops them, each whole. */

import { isDiskFull, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { atOnce } from '../../base/jobs/slices.js';
import { retentionOf } from '../../base/model/retention.js';
import { dayOf } from '../../base/model/time.js';
import { layoutOf, planWithout } from '../../storage/compaction/layout.js';
import type { CompactedStore } from '../../storage/compaction/rewriter.js';
import { Rewriter } from '../../storage/compaction/rewriter.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { withSnapshot } from '../../storage/interfaces.js';
import type { PartRecord, Section } from '../../storage/parts/part.js';
import { partitionKey } from '../../storage/parts/part-plan.js';
import { droppableIn, plannedNamespace } from '../../storage/state/apply-deletion.js';
import type { SectionId } from '../../storage/state/catalog.js';
import { holdingOf, idOfSection } from '../../storage/state/catalog.js';
import type { CloseEntry, Planned } from '../../storage/state/entry.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import { dayReader } from './stored-days.js';
import type { DropReason, SweepPlan, Tenant } from './sweep-plan.js';
import type { Fate } from './sweep-result.js';
import { fatesOf, summarizeFates } from './sweep-result.js';

type DroppingStore = CompactedStore & StoreWith<'maintenance'>;

/** An entry of this size holds the main thread for a few milliseconds. */
const DAYS_PER_ENTRY = 128;
/** A checkpoint finds what has changed in one go, on the main thread too. */
const DAYS_PER_CHECKPOINT = 2048;
const NAMESPACES_PER_ENTRY = 512;

const NO_ROOM_TO_REWRITE =
  'The disk is too full to finish the sweep. The days that are left share files with rows that stay, and those must be copied out first. ' +
  'Free a few MiB, or shorten a retention until whole files go.';

type Doomed = Fate<DropReason>;

/** Returns what went. Whatever has become protected meanwhile stays. */
export async function dropDays(
  store: DroppingStore,
  tokenId: string,
  { tenants }: SweepPlan,
): Promise<Doomed[]> {
  const involved = tenants.filter(
    ({ namespace, going }) =>
      going.retention.length + going.budget.length > 0 || namespace.closedBefore !== undefined,
  );
  for (const some of cutIntoRuns(involved, () => 1, NAMESPACES_PER_ENTRY))
    await store.metastore.administer(tokenId, () => ({
      entry: { kind: 'close', closed: some.map(closingOf) },
      acts: [],
    }));

  const headDays = (): Promise<Set<number>> =>
    withSnapshot(store.metastore, ({ head }) => {
      const blocks = involved.flatMap((tenant) => {
        const { namespaceId, before } = closingOf(tenant);
        return head.blocksOf(namespaceId).filter(({ day }) => day < before);
      });
      return new Set(blocks.map(({ namespaceId, day }) => partitionKey(namespaceId, day)));
    });
  const dropper = new Dropper(store, tokenId);
  // What needs no writing goes first, so that a full disk can free itself.
  let inHead = await headDays();
  const isInHead = ({ namespace, stored }: Doomed): boolean =>
    inHead.has(partitionKey(namespace.id, stored.day));
  let left: Doomed[] = [];
  let checkpointed = 0;
  for (const batch of dayBatches(involved)) {
    left.push(...batch.filter(isInHead), ...(await dropper.unlink(batch.filter((each) => !isInHead(each)))));
    if (dropper.dropped.length - checkpointed < DAYS_PER_CHECKPOINT) continue;
    await store.maintenance.checkpoint();
    checkpointed = dropper.dropped.length;
  }
  if (dropper.dropped.length > checkpointed) await store.maintenance.checkpoint();
  if (left.length === 0) return dropper.dropped;

  try {
    if (left.some(isInHead)) await store.maintenance.flush();
    inHead = await headDays();
    left = left.filter((each) => !isInHead(each));
    await store.maintenance.inTurn('merge', () => dropper.rewrite(left));
  } catch (error) {
    throw isDiskFull(error) ? new TallyhouseError('disk-full', NO_ROOM_TO_REWRITE, {}, error) : error;
  }
  await store.maintenance.checkpoint();
  return dropper.dropped;
}

export const plannedOf = ({ id, policyVersion = 0 }: Namespace): Planned => ({
  namespaceId: id,
  policyVersion,
});

function closingOf({ namespace, going }: Tenant): CloseEntry['closed'][number] {
  const last = going.budget.at(-1) ?? going.retention.at(-1);
  return { ...plannedOf(namespace), before: last === undefined ? 0 : last.day + 1 };
}

/** The days of one pack stay together. */
function* dayBatches(tenants: readonly Tenant[]): Generator<Doomed[]> {
  const batch: Doomed[] = [];
  for (const tenant of tenants) {
    let packedThrough = 0;
    for (const doomed of fatesOf(tenant)) {
      if (batch.length >= DAYS_PER_ENTRY && doomed.stored.day > packedThrough) yield batch.splice(0);
      batch.push(doomed);
      for (const { timeMax } of doomed.stored.sections)
        packedThrough = Math.max(packedThrough, dayOf(timeMax));
    }
  }
  if (batch.length > 0) yield batch;
}

const sectionsIn = (doomed: readonly Doomed[]): Section[] => [
  ...new Set(doomed.flatMap(({ stored }) => stored.sections)),
];

function byNamespace(all: readonly Doomed[]): [Namespace, Doomed[]][] {
  return [...groupBy(all, ({ namespace }) => namespace.id).values()].map((own) => [
    (own[0] as Doomed).namespace,
    own,
  ]);
}

class Dropper {
  readonly dropped: Doomed[] = [];
  readonly #store: DroppingStore;
  readonly #tokenId: string;

  constructor(store: DroppingStore, tokenId: string) {
    this.#store = store;
    this.#tokenId = tokenId;
  }

  /** Drops the days whose files have no day that stays, and returns the others. */
  async unlink(planned: readonly Doomed[]): Promise<Doomed[]> {
    const [going, left] = [[] as Doomed[], [] as Doomed[]];
    for (const doomed of this.#asOfNow(planned)) {
      const days = new Set(doomed.map(({ stored }) => stored.day));
      const isWhole = sectionsIn(doomed).every(({ slices }) => slices.every(({ day }) => days.has(day)));
      for (const each of doomed)
        (isWhole || each.stored.sections.every(({ slices }) => slices.length === 1) ? going : left).push(
          each,
        );
    }
    if (going.length > 0) await this.#commit(going, sectionsIn(going).map(idOfSection), []);
    return left;
  }

  /** Copies the days that stay out of the files of those that go. */
  async rewrite(planned: readonly Doomed[]): Promise<void> {
    const layout = layoutOf(this.#store);
    const rewrites = this.#asOfNow(planned).map((doomed) => ({
      ...planWithout(sectionsIn(doomed), new Set(doomed.map(({ stored }) => stored.day)), layout),
      doomed,
    }));
    const rewriter = new Rewriter(this.#store, 'sweep');
    for (const batch of rewriter.batchesOf(rewrites))
      await rewriter.rewrite(batch, ({ rewrites: done, removed, parts }) =>
        this.#commit(
          done.flatMap(({ doomed }) => doomed),
          removed,
          parts,
        ),
      );
  }

  /** By namespace: those that may still go, with the sections that hold them now. */
  #asOfNow(planned: readonly Doomed[]): Doomed[][] {
    const state = this.#store.metastore.decided;
    return byNamespace(planned)
      .map(([old, doomed]) => {
        const namespace = plannedNamespace(state, plannedOf(old));
        const [{ days }, read] = [holdingOf(state.catalog, old.id), dayReader()];
        const mayGo = namespace && droppableIn(state, namespace);
        return doomed.flatMap(({ reason, stored: { day } }) => {
          const sections = days.get(day);
          return namespace && sections && mayGo?.(day)
            ? [{ namespace, reason, stored: read(day, sections) }]
            : [];
        });
      })
      .filter((doomed) => doomed.length > 0);
  }

  async #commit(
    going: readonly Doomed[],
    removed: readonly SectionId[],
    parts: readonly PartRecord[],
  ): Promise<void> {
    const { host } = this.#store.env;
    const state = this.#store.metastore.decided;
    const { defaultRetention, diskBudget } = storagePolicyOf(state);
    const groups = byNamespace(going);
    const dropped = groups.map(([namespace, doomed]) => ({
      ...plannedOf(namespace),
      days: doomed.map(({ stored }) => stored.day),
    }));
    const acts = groups.flatMap(([namespace, doomed]) =>
      atOnce(summarizeFates(doomed)).map(({ namespace: target, reason, rows, bytes, ...days }) => {
        const why =
          reason === 'budget' ? { diskBudget } : { retention: retentionOf(namespace, defaultRetention) };
        return { action: `drop.${reason}`, target, rows, bytes, details: { ...days, ...why } };
      }),
    );
    const edit = { kind: 'drop', time: host.clock.now(), dropped, removed, parts } as const;
    if (await this.#store.metastore.commitEdit(edit, { tokenId: this.#tokenId, acts }))
      for (const each of going) this.dropped.push(each);
  }
}
