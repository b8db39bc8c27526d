/**
 * The second half of planning: which rows each table of a draft reads in a snapshot. Its cost grows with the number of
 * parts that it finds, so it runs in slices.
 */

import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import { unwrittenNamespace, withErasuresBefore } from '../../storage/state/namespace.js';
import { findNamespace } from '../../storage/state/state.js';
import type { ViewColumns } from '../views/view.js';
import type { Draft, StoredTableDraft } from './draft.js';
import type { HeadSelection } from './head-source.js';
import { type PartSelection, printPartsSelect } from './part-source.js';
import { narrowToTopRows } from './pushdown/count-top-rows.js';
import { prepareNameSql } from './scan-select.js';
import type { StatementContext } from './statement-context.js';
import type { SystemQuery } from './system-query.js';
import { systemTableSql } from './system-tables.js';
import type { AttachedSelection, TableScan, TableSource } from './table-source.js';

/**
 * A table's SELECT may be printed in several places, so the budget pays for its length. The price is low because on a full
 * disk the SELECT holds the head's rows themselves, and a full head must fit the budget.
 */
const TABLE_BYTES_PER_STEP = 32;

export interface TableSources {
  readonly parts: TableSource<PartSelection>;
  readonly head: TableSource<HeadSelection>;
  readonly attached: TableSource<AttachedSelection>;
}

/** One use of a stored table, with the rows that it reads from each source. */
export interface Scan extends TableScan {
  readonly parts: PartSelection;
  readonly head: HeadSelection;
  readonly attached: AttachedSelection;
}

export interface Plan {
  readonly scans: readonly Scan[];
  /** Prints the whole query for the engine, given the way to print the SELECT of a scan. */
  print(scanSql: (scan: Scan) => Sliced<string>): Sliced<string>;
}

export interface PlanContext extends StatementContext {
  readonly snapshot: Snapshot;
  readonly sources: TableSources;
  readonly nowMs: number;
  readonly hints?: SystemQuery['hints'];
  readonly viewColumns?: ViewColumns;
}

/** The draft must have been made from the same snapshot's state. */
export function* planQuery(draft: Draft, context: PlanContext): Sliced<Plan> {
  const { system, pieces } = draft;
  const { snapshot, nowMs, hints } = context;
  const stored = hints === undefined ? yield* narrowToTopRows(draft, snapshot, nowMs) : draft.stored;
  const scans: Scan[] = [];
  for (const table of stored) scans.push(yield* planScan(table, context));
  return {
    scans,
    *print(scanSql: (scan: Scan) => Sliced<string>): Sliced<string> {
      const selects: string[] = [];
      for (const scan of scans) selects.push(yield* scanSql(scan));
      for (const { table, columns, names, database } of system)
        selects.push(yield* systemTableSql(table, columns, { ...context, names, database }));
      let sql = '';
      for (const piece of pieces) {
        const text = typeof piece === 'number' ? (selects[piece] as string) : piece;
        if (typeof piece === 'number') context.budget.spend(text.length / TABLE_BYTES_PER_STEP);
        sql += text;
      }
      return sql;
    },
  };
}

function* planScan({ namespaceIds, ...draft }: StoredTableDraft, context: PlanContext): Sliced<Scan> {
  const { table } = draft;
  const { snapshot, sources, nowMs, visible, budget } = context;
  const { state } = snapshot;
  const hint = context.hints?.[table.alias ?? ''];
  const namespaces = yield* slicedMap(namespaceIds, (id) => {
    const namespace =
      state.namespaces.get(id) ?? findNamespace(state, table.name) ?? unwrittenNamespace(table.name);
    return hint?.erasedBefore === undefined ? namespace : withErasuresBefore(namespace, hint.erasedBefore);
  });
  const scan: TableScan = {
    ...draft,
    namespaces,
    erased: yield* slicedFilter(namespaces, (each) => (each.tombstones ?? each.droppedValues) !== undefined),
    limited: yield* slicedFilter(namespaces, ({ limits }) => limits !== undefined),
    onlyIndex: visible.actor.index,
    hint,
  };
  const parts = yield* sources.parts.select(scan, snapshot, nowMs);
  const head = yield* sources.head.select(scan, snapshot, nowMs);
  budget.spend(parts.chunks.length + head.chunks.length);
  const attached = yield* sources.attached.select(scan, snapshot, nowMs);
  return { ...scan, parts, head, attached };
}

/** Prints the SELECT that stands for a table. Its sources must be open. */
export function* printScan(scan: Scan): Sliced<string> {
  const selections = [scan.parts, scan.head, scan.attached];
  const nameSql = yield* prepareNameSql(scan, selections);
  const selects: string[] = [];
  for (const selection of selections) selects.push(...(yield* selection.printSelects(nameSql)));
  return selects.length > 0 ? selects.join(' UNION ALL ') : yield* printPartsSelect(scan, nameSql, []);
}

/** Prints a SELECT with the table's columns and no rows, for a statement that only describes a query. */
export function* printScanWithoutRows(scan: Scan): Sliced<string> {
  return yield* printPartsSelect(scan, yield* prepareNameSql(scan, [scan.attached]), []);
}
