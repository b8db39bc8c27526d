/** Which rows go into which part. Pure decisions, for flushes and for merges. */

import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { atOnce, type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { COUNTED_BY_SET, hasFlag, TAILS_SET } from '../../base/model/slot-set.js';
import { dayOf } from '../../base/model/time.js';
import type { StoreWith } from '../interfaces.js';
import { measureFill } from '../parts/fill.js';
import type { LoggedBlock } from '../parts/logged-block.js';
import { type Part, type PartRecord, rawBytesIn, type Section, type Slice } from '../parts/part.js';
import { gatherSlices, type PartPlan, type Piece, type PlannedSlice } from '../parts/part-plan.js';
import { isShared } from '../parts/write-sql.js';
import type { Settings } from '../settings.js';
import { isSystemNamespace, MONITOR_NAMESPACES } from '../state/system-namespaces.js';
import { dayOfLayered } from './layers.js';

/** Today and yesterday still get rows and most queries, so they are never packed. */
const HOT_DAYS = 2;
/** Parts of a day that is still growing wait for this many of their size; cold ones merge in pairs. */
const HOT_FAN_IN = 4;
/** While splits are behind, rows are rewritten less often, at the price of more files. */
const BUSY_FAN_IN = 16;
const MERGE_INPUTS_MAX = 256;
/** Each step on one part, from its writing to its record in the checkpoint, holds the main thread in proportion to its slices. */
const SHARED_SLICES_MAX = 10_000;
/** A layer is cut into small parts, since each query reads a part's whole footer, and one edit merges a part of each layer. */
const LAYERED_PART_BYTES_MAX = 16 * 1024 * 1024;
const LAYERED_SLICES_MAX = 1000;
/** A part is rewritten only with others that weigh at least half as much together. */
const SIMILAR_RATIO = 2;
/** Below this, the cost of a part is its file and not its rows, so all such parts weigh the same. */
const WEIGHT_BYTES_MIN = 32 * 1024;

/** Sections, and the parts that are to replace them. */
export interface Rewrite {
  readonly inputs: readonly Section[];
  readonly plans: readonly PartPlan<Section>[];
}

export interface Layout {
  readonly settings: Settings;
  readonly nowMs: number;
  /** The size on disk of what one edit may copy, so that all concurrent merges fit the disk budget's headroom. */
  readonly rewriteBytesMax: number;
}

/** Dropping a day rewrites its pack, and that must fit into the headroom of a small disk budget. */
export function layoutOf({ env, budget }: StoreWith<'env' | 'budget'>): Layout {
  const { settings, host } = env;
  const packBytesMax = Math.min(settings.packBytesMax, budget.headroomBytes / 2);
  return {
    settings: { ...settings, packBytesMax },
    nowMs: host.clock.now(),
    rewriteBytesMax: budget.headroomBytes / (2 * settings.mergesAtOnce),
  };
}

const rawBytes = (slice: Slice): number => slice.rawBytes;

function isCold(day: number, { nowMs }: Layout): boolean {
  return day <= dayOf(nowMs) - HOT_DAYS;
}

/** Whether small slices of this day rest in layers. */
function hasLayers(day: number, layout: Layout): boolean {
  return layout.settings.sharedLayersMax > 0 && !isCold(day, layout) && day <= dayOf(layout.nowMs);
}

/** Whether a shared part may stay as it is. No retention ends on a hot day, so it keeps no expired rows on the disk. */
export function isResting(part: Part, layout: Layout): boolean {
  return part.file.layer !== undefined && hasLayers(dayOfLayered(part), layout);
}

/** Puts a new part into the layer, if it is of the kind that rests in one. */
export function inLayer(id: number, part: PartRecord, layout: Layout): PartRecord {
  const first = part.sections[0] as Section;
  const last = part.sections.at(-1) as Section;
  if (!part.isShared || !hasLayers((first.slices[0] as Slice).day, layout)) return part;
  return { ...part, layer: { id, namespaceMin: first.namespaceId, namespaceMax: last.namespaceId } };
}

/** The days of the monitoring tables are never packed, so that dropping one needs no rewrite. */
function isPackable(namespaceId: number, slice: Slice, layout: Layout): boolean {
  const { ownPartBytesMin, packBytesMax } = layout.settings;
  return (
    !MONITOR_NAMESPACES.some(({ id }) => id === namespaceId) &&
    isCold(slice.day, layout) &&
    slice.rawBytes < Math.min(ownPartBytesMin, packBytesMax)
  );
}

/** Parts for the slices of one namespace: packs of its small cold days, and one for each other day. */
function planDedicatedParts<Input>(
  slices: readonly PlannedSlice<Input>[],
  layout: Layout,
): PartPlan<Input>[] {
  const packable = slices.filter((slice) => isPackable(slice.namespaceId, slice, layout));
  const others = slices.filter((slice) => !isPackable(slice.namespaceId, slice, layout));
  return [
    ...cutIntoRuns(packable, rawBytes, layout.settings.packBytesMax),
    ...others.map((slice) => [slice]),
  ];
}

/**
 * Large slices get a part each. The others share a few, so writing costs little more for many namespaces. A day with
 * layers shares no part with another day.
 */
function* planParts<Input>(
  slices: readonly PlannedSlice<Input>[],
  layout: Layout,
): Sliced<PartPlan<Input>[]> {
  const { ownPartBytesMin, sharedPartBytesMax } = layout.settings;
  const isApart = (slice: PlannedSlice<Input>): boolean =>
    slice.rawBytes >= ownPartBytesMin || isSystemNamespace(slice.namespaceId);
  const large = yield* slicedFilter(slices, isApart);
  const small = yield* slicedFilter(slices, (slice) => !isApart(slice));
  const layered = yield* slicedFilter(small, ({ day }) => hasLayers(day, layout));
  const others = yield* slicedFilter(small, ({ day }) => !hasLayers(day, layout));
  const layeredBytesMax = Math.min(sharedPartBytesMax, LAYERED_PART_BYTES_MAX);
  const runs = [...groupBy(layered, ({ day }) => day).values()]
    .flatMap((ofDay) => cutIntoRuns(ofDay, rawBytes, layeredBytesMax, LAYERED_SLICES_MAX))
    .concat(cutIntoRuns(others, rawBytes, sharedPartBytesMax, SHARED_SLICES_MAX))
    .flatMap((run) => (isShared(run) ? [run] : planDedicatedParts(run, layout)));
  return [...large.map((slice) => [slice]), ...runs];
}

function* piecesOfBlocks(blocks: readonly LoggedBlock[]): Generator<Piece<LoggedBlock>> {
  for (const block of blocks) {
    const { namespaceId, day, rows, seq } = block;
    const slots = block.countedBy === undefined ? block.slots : block.slots + COUNTED_BY_SET;
    const slice = { day, rows, rawBytes: block.data.length, slots, seqMin: seq, seqMax: seq };
    yield { namespaceId, slice, input: block };
  }
}

export function* planFlush(blocks: readonly LoggedBlock[], layout: Layout): Sliced<PartPlan<LoggedBlock>[]> {
  const slices = yield* gatherSlices(piecesOfBlocks(blocks));
  for (const [position, slice] of slices.entries()) {
    if (hasFlag(slice.slots, TAILS_SET))
      slices[position] = { ...slice, fill: yield* measureFill(slice.inputs) };
  }
  return yield* planParts(slices, layout);
}

function* piecesOf(sections: readonly Section[]): Generator<Piece<Section>> {
  for (const input of sections)
    for (const slice of input.slices) yield { namespaceId: input.namespaceId, slice, input };
}

export function planSlices(sections: readonly Section[]): PlannedSlice<Section>[] {
  return atOnce(gatherSlices(piecesOf(sections)));
}

/** Makes one layer of the parts of several. A slice that has grown large leaves for a part of its own. */
export function* planLayerMerge(parts: readonly Part[], layout: Layout): Sliced<Rewrite[]> {
  const slices = yield* gatherSlices(piecesOf(parts.flatMap(({ sections }) => sections)));
  return yield* slicedMap(yield* planParts(slices, layout), (plan) => ({
    inputs: plan.flatMap(({ inputs }) => inputs),
    plans: [plan],
  }));
}

/** Moves one namespace's sections out of shared parts. */
export function planSplit(inputs: readonly Section[], layout: Layout): Rewrite {
  return { inputs, plans: planDedicatedParts(planSlices(inputs), layout) };
}

/** Keeps the other days of one namespace's sections. */
export function planWithout(inputs: readonly Section[], days: ReadonlySet<number>, layout: Layout): Rewrite {
  return {
    inputs,
    plans: planDedicatedParts(
      planSlices(inputs).filter(({ day }) => !days.has(day)),
      layout,
    ),
  };
}

/** `eager` merges pairs on any day. */
export type Pace = 'eager' | 'usual' | 'busy';

/**
 * Combines the parts that a namespace has to itself where they are of similar size: those of one day, and its packs and small
 * cold days in order of time. No two of the results hold the same day.
 */
export function planCombines(inOrder: readonly Section[], layout: Layout, pace: Pace): Rewrite[] {
  const { packBytesMax, partBytesMax } = layout.settings;
  const packable: Section[] = [];
  const byDay = new Map<number, Section[]>();
  for (const section of inOrder) {
    const first = section.slices[0] as Slice;
    if (section.file.isShared) continue;
    if (section.slices.length > 1 || isPackable(section.namespaceId, first, layout)) packable.push(section);
    else if (byDay.has(first.day)) byDay.get(first.day)?.push(section);
    else byDay.set(first.day, [section]);
  }
  const runs = findSimilarRuns(packable, 2, packBytesMax, layout);
  for (const [day, sections] of byDay) {
    sections.sort((a, b) => rawBytesIn(a) - rawBytesIn(b));
    const fanIn = pace === 'busy' ? BUSY_FAN_IN : pace === 'eager' || isCold(day, layout) ? 2 : HOT_FAN_IN;
    runs.push(...findSimilarRuns(sections, fanIn, partBytesMax, layout));
  }

  const takenDays = new Set<number>();
  return runs.flatMap((inputs) => {
    const plan = planSlices(inputs);
    if (plan.some((slice) => takenDays.has(slice.day))) return [];
    for (const slice of plan) takenDays.add(slice.day);
    return [{ inputs, plans: [plan] }];
  });
}

/** The longest runs of neighbours in which no section dwarfs the others: sizes 4, 3 and 2 are merged, but 9, 1 and 1 are not. */
function findSimilarRuns(
  sections: readonly Section[],
  countMin: number,
  bytesMax: number,
  layout: Layout,
): Section[][] {
  const sizes = sections.map(rawBytesIn);
  const runs: Section[][] = [];
  for (let start = 0; start < sections.length - 1; ) {
    let bytes = 0;
    let fileBytes = 0;
    let weight = 0;
    let heaviest = 0;
    let bestEnd = start;
    for (let end = start + 1; end <= Math.min(sections.length, start + MERGE_INPUTS_MAX); end++) {
      const size = sizes[end - 1] as number;
      bytes += size;
      fileBytes += (sections[end - 1] as Section).file.bytes;
      if (bytes > bytesMax || fileBytes > layout.rewriteBytesMax) break;
      weight += Math.max(size, WEIGHT_BYTES_MIN);
      heaviest = Math.max(heaviest, size, WEIGHT_BYTES_MIN);
      if (end - start >= countMin && heaviest <= SIMILAR_RATIO * (weight - heaviest)) bestEnd = end;
    }
    if (bestEnd > start) runs.push(sections.slice(start, bestEnd));
    start = Math.max(bestEnd, start + 1);
  }
  return runs;
}
