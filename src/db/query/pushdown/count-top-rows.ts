/**
 * The catalog knows how many rows each day of a part has. So it can name a time after which a SELECT of top rows finds
 * enough of them, and nothing before that time is read.
 */

import { type Bytes, bytesOf } from '../../../base/engine/quote.js';
import { type Sliced, slicedFilter, slicedMap } from '../../../base/jobs/slices.js';
import { DAY_MS } from '../../../base/model/time.js';
import type { Snapshot } from '../../../storage/interfaces.js';
import type { Namespace } from '../../../storage/state/namespace.js';
import { type Bounds, isEmpty } from '../bounds.js';
import type { Draft, StoredTableDraft } from '../draft.js';
import { pruneHead, pruneParts } from '../prune.js';
import { overlaps, type Range, TEXTS, TIMES } from '../range-set.js';
import type { TopRows } from './top-rows.js';

/** Rows are counted by the minute, which keeps the list of times short. It is whole seconds, so ties stay together. */
const STEP_MS = 60_000;
/** The newest rows are first sought in these last days, so that a long history is seldom visited. */
const RECENT_DAYS = [1, 8, 64];

/** The draft's tables, less the times that cannot matter to its SELECTs of top rows. */
export function* narrowToTopRows(
  { stored, topRows }: Draft,
  snapshot: Snapshot,
  nowMs: number,
): Sliced<StoredTableDraft[]> {
  const tables = [...stored];
  const narrow = (position: number, times: Range<number>): void => {
    const table = tables[position] as StoredTableDraft;
    tables[position] = { ...table, bounds: during(table.bounds, times) };
  };
  for (const top of topRows) {
    const times = yield* findEnoughTime(top, stored[top.position] as StoredTableDraft, snapshot, nowMs);
    if (times === undefined) continue;
    narrow(top.position, times);
    for (const { position, lagMs } of top.followers) narrow(position, [times[0] - lagMs, TIMES.beyond]);
  }
  return tables;
}

function during(bounds: Bounds, [from, to]: Range<number>): Bounds {
  const times = TIMES.of([[Math.max(from, TIMES.least), Math.min(to, TIMES.beyond)]]);
  return { ...bounds, time: TIMES.intersection([bounds.time, times]) };
}

function* findEnoughTime(
  top: TopRows,
  { namespaceIds, bounds }: StoredTableDraft,
  snapshot: Snapshot,
  nowMs: number,
): Sliced<Range<number> | undefined> {
  const all = yield* slicedMap(namespaceIds, (id) => snapshot.state.namespaces.get(id));
  // The catalog still counts the rows that a tombstone hides.
  const namespaces = (yield* slicedFilter(
    all,
    (each) => each !== undefined && !each.tombstones,
  )) as Namespace[];
  const starts = top.isNewest ? RECENT_DAYS.map((days) => nowMs - days * DAY_MS) : [];
  for (const from of [...starts, TIMES.least]) {
    const rowsByStep = yield* countPassing(top, snapshot, namespaces, during(bounds, [from, TIMES.beyond]));
    const steps = Float64Array.from(rowsByStep.keys()).sort();
    let rows = 0;
    for (const step of top.isNewest ? steps.reverse() : steps) {
      rows += rowsByStep.get(step) as number;
      if (rows >= top.count)
        return top.isNewest ? [step * STEP_MS, TIMES.beyond] : [TIMES.least, (step + 1) * STEP_MS];
    }
  }
  return undefined;
}

/** Counts only the rows that surely pass WHERE, each at the step furthest from the top at which it may lie. */
function* countPassing(
  { isNewest, failing }: TopRows,
  snapshot: Snapshot,
  namespaces: readonly Namespace[],
  bounds: Bounds,
): Sliced<Map<number, number>> {
  const rowsByStep = new Map<number, number>();
  const add = (namespaceId: number, rows: number, [min, max]: Range<number>, indexes: Range<Bytes>): void => {
    const { name } = snapshot.state.namespaces.get(namespaceId) as Namespace;
    const mayFail = (each: Bounds): boolean =>
      !isEmpty(each) &&
      overlaps(each.namespace, name, name) &&
      overlaps(each.time, min, max) &&
      overlaps(each.index1, ...indexes);
    if (failing.some(mayFail)) return;
    const step = Math.floor((isNewest ? min : max) / STEP_MS);
    rowsByStep.set(step, (rowsByStep.get(step) ?? 0) + rows);
  };

  for (const block of (yield* pruneHead(snapshot, namespaces, bounds)).blocks) {
    add(block.namespaceId, block.rows, [block.timeMin, block.timeMax], [TEXTS.least, TEXTS.beyond]);
    yield;
  }
  for (const section of (yield* pruneParts(snapshot, namespaces, bounds)).sections) {
    const indexes = [bytesOf(section.indexMin), bytesOf(section.indexMax)] as const;
    for (const { day, rows } of section.slices) {
      const min = Math.max(section.timeMin, day * DAY_MS);
      const max = Math.min(section.timeMax, (day + 1) * DAY_MS - 1);
      add(section.namespaceId, rows, [min, max], indexes);
    }
    yield;
  }
  return rowsByStep;
}
