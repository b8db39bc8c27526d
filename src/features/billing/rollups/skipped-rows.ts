import { count, shown } from '../../../base/errors/wording.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { watermarkIdOf } from '../../../storage/state/watermarks.js';
import { namesOfPricedMeters } from '../meters/meters.js';
import type { Meter, Run } from '../records.js';

/** How many subjects a run's record names. `_rollups` has them all. */
const SKIPPED_KEPT = 100;
const SUBJECTS_PER_METER = 20;

export function describeSkipped({ meter, subject, rows }: NonNullable<Run['skipped']>[number]): string {
  const whose = subject === '' ? 'without a usable subject' : `of ${shown(subject)}`;
  return `The meter ${meter} could not count ${count(rows, 'row')} ${whose}.`;
}

/** The meters that have skipped rows between two states. Those that plans price come first. */
export function findSkippingMeters(before: State, after: State): Meter[] {
  const priced = namesOfPricedMeters(after);
  const skippedIn = ({ watermarks }: State, meter: Meter): number =>
    watermarks.get(watermarkIdOf(meter))?.skippedRows ?? 0;
  return [...after.meters.values()]
    .filter((meter) => skippedIn(after, meter) > skippedIn(before, meter))
    .sort((a, b) => Number(priced.has(b.id)) - Number(priced.has(a.id)))
    .slice(0, SKIPPED_KEPT);
}

/** Whose rows these meters have skipped in the rollups that began at an index or later. The most come first. */
export async function listSkippedRows(
  reader: SystemReader,
  meters: readonly Meter[],
  sinceIndex: number,
): Promise<NonNullable<Run['skipped']>> {
  const place = `indexOf([${meters.map(({ serial }) => serial)}], toUInt64(meter))`;
  const sql =
    `SELECT toUInt32(${place}) AS place, subject, sum(skipped) AS skipped_rows FROM _rollups AS _new ` +
    `WHERE _seq >= ${sinceIndex} AND skipped > 0 AND place > 0 GROUP BY place, subject ` +
    `ORDER BY place, skipped_rows DESC, subject LIMIT ${SUBJECTS_PER_METER} BY place LIMIT ${SKIPPED_KEPT}`;
  const found = await reader.rows<[number, string, number]>(sql, { _new: { seqAfter: sinceIndex - 1 } });
  return found.map(([at, subject, rows]) => ({ meter: (meters[at - 1] as Meter).id, subject, rows }));
}
