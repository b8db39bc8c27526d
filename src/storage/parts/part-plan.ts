import { type Sliced, slicedSort } from '../../base/jobs/slices.js';
import { type SlotSet, unionOfSlots } from '../../base/model/slot-set.js';
import { combineFills, type Fill } from './fill.js';
import type { Slice } from './part.js';

/** All the rows of one namespace and day that a flush or merge takes, and the pieces that hold them now. */
export interface PlannedSlice<Input> extends Slice {
  readonly namespaceId: number;
  readonly inputs: readonly Input[];
}

/** The slices that are to become one part. */
export type PartPlan<Input> = readonly PlannedSlice<Input>[];

/** Some of the rows of one namespace and day, and what holds them. */
export interface Piece<Input> {
  readonly namespaceId: number;
  readonly slice: Slice;
  readonly input: Input;
}

/** Adds up pieces by namespace and day, and returns them in that order. */
export function* gatherSlices<Input>(pieces: Iterable<Piece<Input>>): Sliced<PlannedSlice<Input>[]> {
  type Draft = { -readonly [Key in keyof Slice]: Slice[Key] } & { namespaceId: number; inputs: Input[] };
  const drafts = new Map<number, Draft>();
  const gathered = new Map<Draft, Slice[]>();
  for (const { namespaceId, slice, input } of pieces) {
    yield;
    const key = partitionKey(namespaceId, slice.day);
    const draft = drafts.get(key);
    if (draft === undefined) {
      const { day, rows, rawBytes, slots, fill, seqMin, seqMax } = slice;
      drafts.set(key, { day, rows, rawBytes, slots, fill, seqMin, seqMax, namespaceId, inputs: [input] });
      continue;
    }
    if (draft.fill !== undefined || slice.fill !== undefined) {
      const slices = gathered.get(draft) ?? [{ ...draft }];
      slices.push(slice);
      gathered.set(draft, slices);
      draft.fill ??= slice.fill;
    }
    draft.rows += slice.rows;
    draft.rawBytes += slice.rawBytes;
    draft.slots = unionOfSlots(draft.slots, slice.slots);
    draft.seqMin = Math.min(draft.seqMin, slice.seqMin);
    draft.seqMax = Math.max(draft.seqMax, slice.seqMax);
    draft.inputs.push(input);
  }
  for (const [draft, slices] of gathered) {
    draft.fill = combineFills(slices) as Fill;
    yield;
  }
  return yield* slicedSort([...drafts.values()], (a, b) => a.namespaceId - b.namespaceId || a.day - b.day);
}

/** More days than a DateTime can count. */
export const DAYS_PER_NAMESPACE = 65_536;

/** One number for a (namespace, day) pair. */
export function partitionKey(namespaceId: number, day: number): number {
  return namespaceId * DAYS_PER_NAMESPACE + day;
}

export function rawBytesOf(slices: readonly Slice[]): number {
  return slices.reduce((sum, slice) => sum + slice.rawBytes, 0);
}

export function slotsOf(slices: readonly Slice[]): SlotSet {
  return slices.reduce((slots, slice) => unionOfSlots(slots, slice.slots), 0);
}
