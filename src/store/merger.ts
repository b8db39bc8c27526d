import { setImmediate as nextTurn } from 'node:timers/promises';
import { dayOf } from '../events/time.js';
import { forEachFewAtOnce } from '../jobs/gate.js';
import { bytesIn, type PartFile, rawBytesIn, recordOfPart, type Section } from '../parts/part.js';
import { cutIntoRuns } from '../parts/part-plan.js';
import { holdingOf, sectionsOf } from '../state/catalog.js';
import type { Entry } from '../state/entry.js';
import type { State } from '../state/state.js';
import { splittableBytes } from '../state/state.js';
import { checkParts } from './damage.js';
import type { Pace } from './layout.js';
import { type Layout, planCombines, planSplit, type Rewrite } from './layout.js';
import { type Workshop, withSnapshot } from './workshop.js';

/** One edit takes about this much work, so that its parts show up, and its inputs go, in good time. */
const EDIT_RAW_BYTES_MAX = 128 * 1024 * 1024;
const EDIT_REWRITES_MAX = 128;
const NAMESPACES_PER_TURN = 256;
/** Each pass at least halves what it merges, so this is reached only while new parts keep coming. */
const COMPACT_PASSES_MAX = 32;

/** Splits shared parts and combines small ones. Its runs must not overlap. */
export class Merger {
  readonly #workshop: Workshop;
  /** The namespaces whose own parts have changed since they were last looked at. */
  readonly #changed = new Set<number>();
  #surveyedDay: number | undefined;
  #combiningBytes = 0;

  constructor(workshop: Workshop) {
    this.#workshop = workshop;
  }

  /** The raw size of the rows that are known to need merging, and the namespaces that are yet to be looked at. */
  debt(state: State): { readonly bytes: number; readonly namespaces: number } {
    return { bytes: splittableBytes(state) + this.#combiningBytes, namespaces: this.#changed.size };
  }

  noteEntry(entry: Entry): void {
    if (entry.kind !== 'flush' && entry.kind !== 'merge') return;
    for (const { isShared, sections } of entry.parts) {
      if (!isShared) for (const { namespaceId } of sections) this.#changed.add(namespaceId);
    }
  }

  /** Does what is due, and says whether more is due already. */
  async merge(): Promise<boolean> {
    await withSnapshot(this.#workshop, async ({ state }) => {
      const today = dayOf(this.#layout().nowMs);
      // Each midnight turns a day cold everywhere.
      if (today !== this.#surveyedDay) for (const id of state.catalog.holdings.keys()) this.#changed.add(id);
      this.#surveyedDay = today;
      if (this.#isSplitDue(state)) await this.#split(state);
    });
    const isBehind = (): Promise<boolean> =>
      withSnapshot(this.#workshop, ({ state }) => this.#isSplitDue(state));
    await this.#combine(async () => ((await isBehind()) ? 'busy' : 'usual'));
    return isBehind();
  }

  /** Splits every shared part there is now, and combines until nothing similar is left. */
  async compact(): Promise<void> {
    await withSnapshot(this.#workshop, async ({ state }) => {
      for (const id of state.catalog.holdings.keys()) this.#changed.add(id);
      await this.#split(state);
    });
    for (let pass = 0; pass < COMPACT_PASSES_MAX && this.#changed.size > 0; pass++)
      await this.#combine(async () => 'eager');
  }

  #isSplitDue(state: State): boolean {
    const { catalog, damagedParts } = state;
    const { settings, nowMs } = this.#layout();
    const files = [...catalog.sharedParts.values()]
      .map((part) => part.file)
      .filter((file) => !damagedParts.has(file.key));
    // A part from the future means that the clock was set back, and waiting for it could take for ever.
    const isOld = (file: PartFile): boolean =>
      Math.abs(nowMs - file.writtenAt) >= settings.sharedPartAgeMsMax;
    const isHeavy = files.length > 0 && splittableBytes(state) >= settings.mergeDebtBytesMax / 2;
    return files.length > settings.sharedPartsMax || isHeavy || files.some(isOld);
  }

  /** All shared parts go together, so that each namespace gets few new parts. */
  async #split(state: State): Promise<void> {
    const shared = [...state.catalog.sharedParts.values()].filter(
      ({ file }) => !state.damagedParts.has(file.key),
    );
    // A merge would give damaged rows a fresh checksum, so a damaged part is left where it is.
    const damaged = await checkParts(
      this.#workshop,
      state,
      shared.map((part) => part.file),
    );
    const byNamespace = new Map<number, Section[]>();
    for (const section of shared
      .filter(({ file }) => !damaged.has(file.key))
      .flatMap((part) => part.sections)) {
      if (byNamespace.get(section.namespaceId)?.push(section) === undefined)
        byNamespace.set(section.namespaceId, [section]);
    }
    const inOrder = [...byNamespace].sort(([a], [b]) => a - b);
    await this.#rewrite(inOrder.map(([, sections]) => planSplit(sections, this.#layout())));
  }

  async #combine(paceNow: () => Promise<Pace>): Promise<void> {
    for (const ids of cutIntoRuns([...this.#changed], () => 1, NAMESPACES_PER_TURN)) {
      await nextTurn();
      const pace = await paceNow();
      try {
        await withSnapshot(this.#workshop, ({ state }) => this.#combineSome(state, ids, pace));
      } catch (error) {
        for (const id of ids) this.#changed.add(id);
        throw error;
      } finally {
        this.#combiningBytes = 0;
      }
    }
  }

  async #combineSome(state: State, ids: readonly number[], pace: Pace): Promise<void> {
    // What a busy pass leaves must be looked at again.
    if (pace !== 'busy') for (const id of ids) this.#changed.delete(id);
    const rewrites = ids.flatMap((id) => {
      const sections = [...sectionsOf(holdingOf(state.catalog, id))];
      return planCombines(
        sections.filter(({ file }) => !state.damagedParts.has(file.key)),
        this.#layout(),
        pace,
      );
    });
    const inputs = rewrites.flatMap((rewrite) => rewrite.inputs);
    this.#combiningBytes = inputs.reduce((sum, input) => sum + rawBytesIn(input), 0);
    const damaged = await checkParts(
      this.#workshop,
      state,
      inputs.map((section) => section.file),
    );
    const isSound = (section: Section): boolean => !damaged.has(section.file.key);
    for (const section of inputs) if (!isSound(section)) this.#changed.add(section.namespaceId);
    await this.#rewrite(rewrites.filter((rewrite) => rewrite.inputs.every(isSound)));
  }

  #rewrite(rewrites: readonly Rewrite[]): Promise<void> {
    const { settings, instruments } = this.#workshop;
    const bytesOf = ({ inputs }: Rewrite): number =>
      inputs.reduce((sum, input) => sum + rawBytesIn(input), 0);
    const batches = cutIntoRuns(rewrites, bytesOf, EDIT_RAW_BYTES_MAX, EDIT_REWRITES_MAX);
    return forEachFewAtOnce(batches, settings.mergesAtOnce, (batch) =>
      instruments.time('merge', () => this.#edit(batch)),
    );
  }

  async #edit(batch: readonly Rewrite[]): Promise<void> {
    const { host, writer, room, signal } = this.#workshop;
    const inputs = batch.flatMap((rewrite) => rewrite.inputs);
    await room.requireFree(inputs.reduce((sum, input) => sum + bytesIn(input), 0));
    const parts = await writer.rewriteSections(
      batch.flatMap((rewrite) => rewrite.plans),
      signal,
    );
    await this.#workshop.commitEdit({
      kind: 'merge',
      time: host.clock.now(),
      removed: inputs.map((input) => [input.file.key, input.namespaceId] as const),
      parts: parts.map(recordOfPart),
    });
  }

  #layout(): Layout {
    return { settings: this.#workshop.settings, nowMs: this.#workshop.host.clock.now() };
  }
}
