/** Which rows go into which part. Pure decisions, for flushes and for merges. */

import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { atOnce, type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { COUNTED_BY_SET, hasFlag, TAILS_SET } from '../../base/model/slot-set.js';
import { dayOf } from '../../base/model/time.js';
import type { StoreWith } from '../interfaces.js';
import { measureFill } from '../parts/fill.js';
import type { LoggedBlock } from '../parts/logged-block.js';
import { rawBytesIn, type Section, type Slice } from '../parts/part.js';
import { gatherSlices, type PartPlan, type PlannedSlice } from '../parts/part-plan.js';
import type { Settings } from '../settings.js';
import { isSystemNamespace, MONITOR_NAMESPACES } from '../state/system-namespaces.js';

/** Today and yesterday still get rows and most queries, so they are never packed. */
const HOT_DAYS = 2;
/** Parts of a day that is still growing wait for this many of their size; cold ones merge in pairs. */
const HOT_FAN_IN = 4;
/** While splits are behind, rows are rewritten less often, at the price of more files. */
const BUSY_FAN_IN = 16;
const MERGE_INPUTS_MAX = 256;
/** Each step on one part, from its writing to its record in the checkpoint, holds the main thread in proportion to its slices. */
const SHARED_SLICES_MAX = 10_000;
/** A part is rewritten only with others that weigh at least half as much together. */
const SIMILAR_RATIO = 2;
/** Below this, the cost of a part is its file and not its rows, so all such parts weigh the same. */
const WEIGHT_BYTES_MIN = 32 * 1024;

/** Sections of one namespace, and the parts that are to replace them. */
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

/** Large slices get a part each. The others share a few, so a flush costs little more for many namespaces. */
export function* planFlush(blocks: readonly LoggedBlock[], layout: Layout): Sliced<PartPlan<LoggedBlock>[]> {
  const { ownPartBytesMin, sharedPartBytesMax } = layout.settings;
  const slices = yield* gatherSlices(
    yield* slicedMap(blocks, (block) => {
      const { namespaceId, day, rows, seq } = block;
      const slots = block.countedBy === undefined ? block.slots : block.slots + COUNTED_BY_SET;
      const slice = { day, rows, rawBytes: block.data.length, slots, seqMin: seq, seqMax: seq };
      return { namespaceId, slice, input: block };
    }),
  );
  for (const [position, slice] of slices.entries()) {
    if (hasFlag(slice.slots, TAILS_SET))
      slices[position] = { ...slice, fill: yield* measureFill(slice.inputs) };
  }
  const isApart = (slice: PlannedSlice<LoggedBlock>): boolean =>
    slice.rawBytes >= ownPartBytesMin || isSystemNamespace(slice.namespaceId);
  const large = yield* slicedFilter(slices, isApart);
  const small = yield* slicedFilter(slices, (slice) => !isApart(slice));
  const runs = cutIntoRuns(small, rawBytes, sharedPartBytesMax, SHARED_SLICES_MAX).flatMap((run) =>
    run[0]?.namespaceId === run.at(-1)?.namespaceId ? planDedicatedParts(run, layout) : [run],
  );
  return [...large.map((slice) => [slice]), ...runs];
}

export function planSlices(sections: readonly Section[]): PlannedSlice<Section>[] {
  const pieces = sections.flatMap((input) =>
    input.slices.map((slice) => ({ namespaceId: input.namespaceId, slice, input })),
  );
  return atOnce(gatherSlices(pieces));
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
