import { setImmediate as nextTurn } from 'node:timers/promises';
import { cutIntoRuns, inBatches } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { inSlices, slicedMap } from '../../base/jobs/slices.js';
import { dayOf } from '../../base/model/time.js';
import { sharedBytesOf } from '../disk/disk-budget.js';
import { withSnapshot } from '../interfaces.js';
import { type Part, type PartFile, type PartRecord, rawBytesIn, type Section } from '../parts/part.js';
import { namespacePartsOf, sectionsOf } from '../state/catalog.js';
import type { Entry } from '../state/entry.js';
import type { State } from '../state/state.js';
import {
  chooseLayers,
  type Layer,
  layersByDay,
  liveBytesOf,
  overdueBytes,
  soundSharedParts,
} from './layers.js';
import {
  inLayer,
  isResting,
  layoutOf,
  type Pace,
  planCombines,
  planLayerMerge,
  planSplit,
  type Rewrite,
} from './layout.js';
import { type CompactedStore, Rewriter, totalOf } from './rewriter.js';

const NAMESPACES_PER_TURN = 256;
/** A day's layers all turn cold at once. A round splits about this much of them, so that other merges get their turn. */
const ROUND_SPLIT_BYTES_MAX = 1024 * 1024 * 1024;
/** Each pass at least halves what it merges, so this is reached only while new parts keep coming. */
const COMPACT_PASSES_MAX = 32;

/** The namespace up to which one round splits these parts. At least one of them ends there. */
function lastNamespaceOfRound(parts: readonly Part[]): number {
  const lastIdOf = ({ sections }: Part): number => (sections.at(-1) as Section).namespaceId;
  const inOrder = parts.toSorted((a, b) => lastIdOf(a) - lastIdOf(b));
  const last = cutIntoRuns(inOrder, liveBytesOf, ROUND_SPLIT_BYTES_MAX)[0]?.at(-1);
  return last === undefined ? 0 : lastIdOf(last);
}

/** Splits shared parts, merges layers and combines small parts. Its runs must not overlap. */
export class Merger {
  readonly #store: CompactedStore;
  /** The namespaces whose unshared parts have changed since they were last looked at. */
  readonly #changed = new Set<number>();
  /** The namespaces whose queries have read a layer, until they have left all shared parts. */
  readonly #queried = new Set<number>();
  #surveyedDay: number | undefined;
  #combiningBytes = 0;

  constructor(store: CompactedStore) {
    this.#store = store;
  }

  /** The raw size of the rows that are known to need merging, and the namespaces that are yet to be looked at. */
  debt(state: State): { readonly bytes: number; readonly namespaces: number } {
    const layout = layoutOf(this.#store);
    const passing = soundSharedParts(state).filter((part) => !isResting(part, layout));
    const crowded = this.#layersToMerge(state).flatMap((layers) => layers.flatMap(({ parts }) => parts));
    const bytes = [...passing, ...crowded].reduce(
      (sum, part) => sum + liveBytesOf(part),
      this.#combiningBytes,
    );
    return { bytes, namespaces: this.#changed.size };
  }

  noteQueried(namespaceId: number): void {
    this.#queried.add(namespaceId);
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
    const due = this.#partsToSplit();
    await this.#splitParts(due, lastNamespaceOfRound(due));
    await this.#splitQueried();
    await this.#mergeLayers();
    await this.#combine(() => (this.#isBehind() ? 'busy' : 'usual'));
    return this.#isBehind();
  }

  /** Splits every shared part there is now, and combines until nothing similar is left. */
  async compact(): Promise<void> {
    this.#noteAll();
    await this.split();
    for (let pass = 0; pass < COMPACT_PASSES_MAX && this.#changed.size > 0; pass++)
      await this.#combine(() => 'eager');
  }

  /** Splits these shared parts by namespace, or by default all. */
  split(parts: readonly Part[] = soundSharedParts(this.#state)): Promise<void> {
    return this.#splitParts(parts, Number.POSITIVE_INFINITY);
  }

  /** The parts go together, so that each namespace gets few new ones. Namespaces after `lastId` stay. */
  async #splitParts(parts: readonly Part[], lastId: number): Promise<void> {
    const rewriter = new Rewriter(this.#store, 'merge');
    const isTaken = ({ namespaceId }: Section): boolean => namespaceId <= lastId;
    const sound = await this.#keepSound(
      rewriter,
      parts.filter(({ sections }) => sections.some(isTaken)),
    );
    await this.#splitSections(
      rewriter,
      sound.flatMap(({ sections }) => sections.filter(isTaken)),
    );
  }

  /** A query is quickest on parts of its own, so they are worth their cost for a namespace that has queries. */
  async #splitQueried(): Promise<void> {
    const { catalog, damagedParts } = this.#state;
    const today = dayOf(layoutOf(this.#store).nowMs);
    const listing = slicedMap([...this.#queried], (id) => {
      const { days } = namespacePartsOf(catalog, id);
      const layered = [today - 1, today]
        .flatMap((day) => days.get(day) ?? [])
        .filter(({ file }) => file.layer !== undefined && !damagedParts.has(file.key));
      if (layered.length === 0) this.#queried.delete(id);
      return layered.some(({ file }) => this.#isOld(file)) ? layered : [];
    });
    const sections = (await inSlices(this.#store.env.host.clock, listing)).flat();
    await this.#splitSections(new Rewriter(this.#store, 'merge'), sections);
  }

  async #splitSections(rewriter: Rewriter, sections: readonly Section[]): Promise<void> {
    const inOrder = [...groupBy(sections, ({ namespaceId }) => namespaceId)].sort(([a], [b]) => a - b);
    const layout = layoutOf(this.#store);
    const planning = slicedMap(inOrder, ([, inputs]) => planSplit(inputs, layout));
    await this.#rewrite(rewriter, await inSlices(this.#store.env.host.clock, planning));
  }

  async #mergeLayers(): Promise<void> {
    for (const layers of this.#layersToMerge(this.#state)) {
      const rewriter = new Rewriter(this.#store, 'merge');
      const layout = layoutOf(this.#store);
      const sound = await this.#keepSound(
        rewriter,
        layers.flatMap(({ parts }) => parts),
      );
      const rewrites = await inSlices(this.#store.env.host.clock, planLayerMerge(sound, layout));
      // The result takes an input's number. So if the merge stops halfway, there are no more layers than before.
      const id = Math.max(...layers.map((layer) => layer.id));
      await this.#rewrite(rewriter, rewrites, (part) => inLayer(id, part, layout));
    }
  }

  /** Checks the files. Returns the parts that are sound, with the sections that they have now. */
  #keepSound(rewriter: Rewriter, parts: readonly Part[]): Promise<Part[]> {
    return withSnapshot(this.#store.metastore, async ({ state }) => {
      const sound: Part[] = [];
      for (const part of parts.flatMap(({ file }) => state.catalog.parts.get(file.key) ?? []))
        if (await rewriter.isSound(state, part.file)) sound.push(part);
      return sound;
    });
  }

  /** The applied state, for planning, which reads no file. It throws once the store is closing. */
  get #state(): State {
    this.#store.env.signal.throwIfAborted();
    return this.#store.metastore.applied;
  }

  #noteAll(): void {
    for (const id of this.#state.catalog.holdings.keys()) this.#changed.add(id);
  }

  /** A part from the future means that the clock was set back, and waiting for it could take for ever. */
  #isOld({ writtenAt }: PartFile): boolean {
    const { host, settings } = this.#store.env;
    return Math.abs(host.clock.now() - writtenAt) >= settings.sharedPartAgeMsMax;
  }

  #partsToSplit(): Part[] {
    const state = this.#state;
    const layout = layoutOf(this.#store);
    const { settings } = layout;
    const shared = soundSharedParts(state);
    if (sharedBytesOf(state) > this.#store.budget.headroomBytes / 4) return shared;
    const passing = shared.filter((part) => !isResting(part, layout));
    const isDue =
      passing.length > settings.sharedPartsMax ||
      overdueBytes(state, settings) >= settings.mergeDebtBytesMax / 2 ||
      passing.some(({ file }) => this.#isOld(file));
    return isDue ? passing : [];
  }

  /** For each day that has too many layers, those that are to become one. */
  #layersToMerge(state: State): (readonly Layer[])[] {
    const layout = layoutOf(this.#store);
    return layersByDay(soundSharedParts(state).filter((part) => isResting(part, layout)))
      .map((layers) => chooseLayers(layers, layout.settings.sharedLayersMax))
      .filter((layers) => layers.length > 0);
  }

  #isBehind(): boolean {
    return this.#partsToSplit().length > 0 || this.#layersToMerge(this.#state).length > 0;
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

  #rewrite(
    rewriter: Rewriter,
    rewrites: readonly Rewrite[],
    place = (part: PartRecord): PartRecord => part,
  ): Promise<void> {
    const { host, settings, instruments } = this.#store.env;
    return forEachFewAtOnce(rewriter.cutIntoBatches(rewrites), settings.mergesAtOnce, (batch) =>
      instruments.time('merge', () =>
        rewriter.rewrite(batch, ({ removed, parts }) =>
          this.#store.metastore.commitEdit({
            kind: 'merge',
            time: host.clock.now(),
            removed,
            parts: parts.map(place),
          }),
        ),
      ),
    );
  }
}
