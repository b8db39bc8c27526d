import { setImmediate as nextTurn } from 'node:timers/promises';
import { inBatches } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { inSlices, slicedMap } from '../../base/jobs/slices.js';
import { dayOf } from '../../base/model/time.js';
import { sharedBytesOf } from '../disk/disk-budget.js';
import { withSnapshot } from '../interfaces.js';
import { type Part, type PartFile, rawBytesIn } from '../parts/part.js';
import { namespacePartsOf, sectionsOf } from '../state/catalog.js';
import type { Entry } from '../state/entry.js';
import { type State, splittableBytes } from '../state/state.js';
import { layoutOf, type Pace, planCombines, planSplit, type Rewrite } from './layout.js';
import { type CompactedStore, Rewriter, totalOf } from './rewriter.js';

const NAMESPACES_PER_TURN = 256;
/** Each pass at least halves what it merges, so this is reached only while new parts keep coming. */
const COMPACT_PASSES_MAX = 32;

/** Splits shared parts and combines small ones. Its runs must not overlap. */
export class Merger {
  readonly #store: CompactedStore;
  /** The namespaces whose unshared parts have changed since they were last looked at. */
  readonly #changed = new Set<number>();
  #surveyedDay: number | undefined;
  #combiningBytes = 0;

  constructor(store: CompactedStore) {
    this.#store = store;
  }

  /** The raw size of the rows that are known to need merging, and the namespaces that are yet to be looked at. */
  debt(state: State): { readonly bytes: number; readonly namespaces: number } {
    return { bytes: splittableBytes(state) + this.#combiningBytes, namespaces: this.#changed.size };
  }

  noteEntry(entry: Entry): void {
    if (!('parts' in entry)) return;
    for (const { isShared, sections } of entry.parts) {
      if (!isShared) for (const { namespaceId } of sections) this.#changed.add(namespaceId);
    }
  }

  /** Does what is due, and says whether more is due already. */
  async merge(): Promise<boolean> {
    const today = dayOf(layoutOf(this.#store).nowMs);
    // At midnight a day turns cold in every namespace, so all must be looked at again.
    if (today !== this.#surveyedDay) this.#noteAll();
    this.#surveyedDay = today;
    if (this.#isSplitDue()) await this.split();
    await this.#combine(() => (this.#isSplitDue() ? 'busy' : 'usual'));
    return this.#isSplitDue();
  }

  /** Splits every shared part there is now, and combines until nothing similar is left. */
  async compact(): Promise<void> {
    this.#noteAll();
    await this.split();
    for (let pass = 0; pass < COMPACT_PASSES_MAX && this.#changed.size > 0; pass++)
      await this.#combine(() => 'eager');
  }

  /** All sound shared parts go together, so that each namespace gets few new parts. */
  async split(): Promise<void> {
    const rewriter = new Rewriter(this.#store, 'merge');
    const sound: Part[] = [];
    await withSnapshot(this.#store.metastore, async ({ state }) => {
      for (const part of state.catalog.sharedParts.values())
        if (await rewriter.isSound(state, part.file)) sound.push(part);
    });
    const byNamespace = groupBy(
      sound.flatMap(({ sections }) => sections),
      ({ namespaceId }) => namespaceId,
    );
    const inOrder = [...byNamespace].sort(([a], [b]) => a - b);
    const layout = layoutOf(this.#store);
    const planning = slicedMap(inOrder, ([, sections]) => planSplit(sections, layout));
    await this.#rewrite(rewriter, await inSlices(this.#store.env.host.clock, planning));
  }

  /** The applied state, for planning, which reads no file. It throws once the store is closing. */
  get #state(): State {
    this.#store.env.signal.throwIfAborted();
    return this.#store.metastore.applied;
  }

  #noteAll(): void {
    for (const id of this.#state.catalog.holdings.keys()) this.#changed.add(id);
  }

  #isSplitDue(): boolean {
    const state = this.#state;
    const { settings, nowMs } = layoutOf(this.#store);
    const files = [...state.catalog.sharedParts.values()]
      .map((part) => part.file)
      .filter((file) => !state.damagedParts.has(file.key));
    // A part from the future means that the clock was set back, and waiting for it could take for ever.
    const isOld = (file: PartFile): boolean =>
      Math.abs(nowMs - file.writtenAt) >= settings.sharedPartAgeMsMax;
    const isHeavy = files.length > 0 && splittableBytes(state) >= settings.mergeDebtBytesMax / 2;
    const isBulky = files.length > 0 && sharedBytesOf(state) > this.#store.budget.headroomBytes / 4;
    return files.length > settings.sharedPartsMax || isHeavy || isBulky || files.some(isOld);
  }

  async #combine(paceNow: () => Pace): Promise<void> {
    for (const ids of inBatches([...this.#changed], NAMESPACES_PER_TURN)) {
      await nextTurn();
      try {
        await this.#combineSome(ids, paceNow());
      } catch (error) {
        for (const id of ids) this.#changed.add(id);
        throw error;
      } finally {
        this.#combiningBytes = 0;
      }
    }
  }

  async #combineSome(ids: readonly number[], pace: Pace): Promise<void> {
    const { catalog, damagedParts } = this.#state;
    // A busy pass merges less than it could, so its namespaces stay on the list.
    if (pace !== 'busy') for (const id of ids) this.#changed.delete(id);
    const rewrites = ids.flatMap((id) => {
      const sections = [...sectionsOf(namespacePartsOf(catalog, id))];
      return planCombines(
        sections.filter(({ file }) => !damagedParts.has(file.key)),
        layoutOf(this.#store),
        pace,
      );
    });
    this.#combiningBytes = rewrites.reduce((sum, rewrite) => sum + totalOf(rewrite, rawBytesIn), 0);
    await this.#rewrite(new Rewriter(this.#store, 'merge'), rewrites);
    // The sound parts beside one that has turned out damaged can still be combined.
    const found = this.#state.damagedParts;
    if (found === damagedParts) return;
    for (const { file, namespaceId } of rewrites.flatMap(({ inputs }) => inputs))
      if (found.has(file.key)) this.#changed.add(namespaceId);
  }

  #rewrite(rewriter: Rewriter, rewrites: readonly Rewrite[]): Promise<void> {
    const { host, settings, instruments } = this.#store.env;
    return forEachFewAtOnce(rewriter.cutIntoBatches(rewrites), settings.mergesAtOnce, (batch) =>
      instruments.time('merge', () =>
        rewriter.rewrite(batch, ({ removed, parts }) =>
          this.#store.metastore.commitEdit({ kind: 'merge', time: host.clock.now(), removed, parts }),
        ),
      ),
    );
  }
}
