/** Which runs to merge next. Each run costs every id a probe of its filter, and each merge writes its marks again. */

import { groupBy } from '../../../base/jobs/group-by.js';
import type { Run } from './run.js';
import { fileBytesOf } from './run-format.js';

const MERGE_FAN_IN = 6;
/** A merge holds the filter of its marks in memory. That of so many takes 192 MiB. */
const MERGED_MARKS_MAX = 128 * 1024 * 1024;
/** A run with this share of dropped marks is written anew. */
const DEAD_SHARE = 1 / 4;

/** How many bytes a merge may write. */
export interface Room {
  /** One that saves time keeps within the disk budget. */
  readonly forSpeed: number;
  /** One that drops dead marks may pass it while it runs, or rows would be evicted in their place. */
  readonly forSpace: number;
}

/** The generations that have ended by `endedMs` get no more marks, so their runs are merged whatever their sizes. */
export function planMerge(runs: readonly Run[], endedMs: number, room: Room): Run[] | undefined {
  const erased = runs.find(({ hasErased }) => hasErased);
  if (erased !== undefined) return [erased];
  const ascending = runs.toSorted((a, b) => a.info.marks - b.info.marks);
  for (const [generation, ofGeneration] of groupBy(ascending, ({ info }) => info.generation)) {
    for (let first = 0; first < ofGeneration.length; first++) {
      const candidates = ofGeneration.slice(first, first + MERGE_FAN_IN);
      const inputs = takeWhileFitting(candidates, room.forSpeed);
      if (inputs.length < 2) break;
      const isFull = inputs.length === MERGE_FAN_IN || inputs.length < candidates.length;
      // A mark is only rewritten into a run of twice the size.
      const areSimilar = 2 * (inputs.at(-1) as Run).info.marks <= countMarksIn(inputs);
      if (generation <= endedMs || (isFull && areSimilar)) return inputs;
    }
  }
  const wasteful = runs.find(
    ({ liveMarks, info }) =>
      liveMarks <= (1 - DEAD_SHARE) * info.marks &&
      (liveMarks / info.marks) * fileBytesOf(info) <= room.forSpace,
  );
  return wasteful && [wasteful];
}

export function countMarksIn(runs: readonly Run[]): number {
  return runs.reduce((sum, { info }) => sum + info.marks, 0);
}

function takeWhileFitting(runs: readonly Run[], roomBytes: number): Run[] {
  let marks = 0;
  let bytes = 0;
  return runs.filter(({ info }) => {
    marks += info.marks;
    bytes += fileBytesOf(info);
    return marks <= MERGED_MARKS_MAX && bytes <= roomBytes;
  });
}
