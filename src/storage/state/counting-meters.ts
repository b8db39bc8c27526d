/**
 * Which meters must pass over rows that were gone and are sent again. Such rows are new to the log. They carry these
 * meters' serials in the column `_counted_by`, and every other meter counts them like any row.
 */

import { groupBy } from '../../base/jobs/group-by.js';
import type { RecordMaps } from './records.js';
import type { MeterScope } from './watermarks.js';

/** What is remembered of rows that are gone. */
export interface Counted {
  /** The index of the salvage or the deletion. */
  readonly goneAt: number;
  /** The serials of the meters that had counted them. Without it, all that were made by then. */
  readonly countedBy?: readonly number[];
}

const METERS_BY_NAMESPACE = new WeakMap<RecordMaps['meters'], Map<string, MeterScope[]>>();

function findMeters({ meters }: RecordMaps, name: string): readonly MeterScope[] {
  const byName = METERS_BY_NAMESPACE.get(meters) ?? groupBy([...meters.values()], (each) => each.namespace);
  METERS_BY_NAMESPACE.set(meters, byName);
  return byName.get(name) ?? [];
}

/** A later meter without a backfill is among them, since the events are from before its start. */
export function findCountingMeters(state: RecordMaps, name: string, counted: Counted): number[] {
  const { goneAt, countedBy } = counted;
  return findMeters(state, name)
    .filter(({ serial, seqAfter }) => seqAfter > goneAt || (countedBy?.includes(serial) ?? serial <= goneAt))
    .map(({ serial }) => serial);
}

/** Gives one of the two lists itself, if that has the other's serials. */
export function uniteSerials(a: readonly number[], b: readonly number[]): readonly number[] {
  if (a === b || b.length === 0) return a;
  if (a.length === 0) return b;
  const all = new Set([...a, ...b]);
  return all.size === a.length ? a : [...all];
}
