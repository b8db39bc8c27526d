/** The second half of planning: what each table of a draft reads in a snapshot. It costs what it finds, so it runs in slices. */

import { nearestName, shown } from '../../base/errors/wording.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { isNamespaceName } from '../../base/model/row.js';
import type { OldRead } from '../../features/attach/upstream/old-read.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { unwrittenNamespace, withErasuresBefore } from '../../storage/state/namespace.js';
import { findNamespace } from '../../storage/state/state.js';
import type { Snapshot } from '../../storage/workshop.js';
import type { Budget } from '../sql/budget.js';
import { SqlError } from '../sql/sql-error.js';
import type { Dialect, TableName } from '../sql/syntax.js';
import { attachedReadsOf } from './attached-reads.js';
import type { Draft, StoredTableDraft } from './draft.js';
import type { OwnQuery } from './own-query.js';
import { type Reading, slicedPrune } from './prune.js';
import { systemTableSql } from './system-tables.js';
import type { Viewpoint } from './table-schema.js';
import type { Visible } from './visible.js';

export const ALL_TABLE = '_all';
/** A table's SELECT may stand in several places. On a full disk it holds the head's rows, and a full head must fit the budget. */
const TABLE_BYTES_PER_STEP = 32;

export interface Choice extends Pick<StoredTableDraft, 'table' | 'bounds' | 'columns'> {
  readonly namespaces: readonly Namespace[];
  /** The one `index1` whose rows the actor may see. */
  readonly onlyIndex: string | undefined;
}

/** One use of a stored table in a query. */
export interface Scan extends Choice, Reading {
  /** Those of its namespaces that have tombstones. */
  readonly erased: readonly Namespace[];
  /** Those that have limits. */
  readonly limited: readonly Namespace[];
  /** What it reads in attached tables. Undefined if none of its namespaces has one. */
  readonly attached: readonly OldRead[] | undefined;
}

export interface Plan {
  readonly scans: readonly Scan[];
  /** The whole query for the engine, given the SELECT of each scan. */
  print(scanSql: (scan: Scan) => Sliced<string>): Sliced<string>;
}

export interface Asker {
  readonly visible: Visible;
  readonly dialect: Dialect;
  readonly budget: Budget;
}

export interface PlanContext extends Asker {
  readonly snapshot: Snapshot;
  readonly nowMs: number;
  readonly reaches?: OwnQuery['reaches'];
}

export const viewpointOf = ({ visible, dialect, budget }: Asker): Viewpoint => ({
  isAdmin: visible.actor.admin,
  dialect,
  budget,
});

/** The draft must be of the same snapshot's namespaces. */
export function* planQuery({ stored, system, pieces }: Draft, context: PlanContext): Sliced<Plan> {
  const { snapshot, visible, budget } = context;
  const scans: Scan[] = [];
  for (const table of stored) scans.push(yield* planScan(table, context));
  return {
    scans,
    *print(scanSql: (scan: Scan) => Sliced<string>): Sliced<string> {
      const viewpoint = viewpointOf(context);
      const selects: string[] = [];
      for (const scan of scans) selects.push(yield* scanSql(scan));
      for (const { table, columns, names } of system)
        selects.push(yield* systemTableSql(table, columns, { visible, snapshot, viewpoint, names }));
      let sql = '';
      for (const piece of pieces) {
        const text = typeof piece === 'number' ? (selects[piece] as string) : piece;
        if (typeof piece === 'number') budget.spend(text.length / TABLE_BYTES_PER_STEP);
        sql += text;
      }
      return sql;
    },
  };
}

function* planScan(draft: StoredTableDraft, context: PlanContext): Sliced<Scan> {
  const { table, bounds, columns } = draft;
  const { snapshot, nowMs, visible, budget } = context;
  const { state } = snapshot;
  const reach = context.reaches?.[table.alias ?? ''];
  const namespaces = yield* slicedMap(draft.namespaceIds, (id) => {
    const namespace =
      state.namespaces.get(id) ?? findNamespace(state, table.name) ?? unwrittenNamespace(table.name);
    return reach?.erasedBefore === undefined ? namespace : withErasuresBefore(namespace, reach.erasedBefore);
  });
  const choice = { table, bounds, columns, namespaces, onlyIndex: visible.actor.index };
  const reading = yield* slicedPrune(snapshot, namespaces, bounds, reach?.seqAfter);
  budget.spend(reading.sections.length + reading.blocks.length);
  const mayBeAttached = reach === undefined && state.attachments.size > 0;
  return {
    ...choice,
    ...reading,
    erased: yield* slicedFilter(namespaces, ({ tombstones }) => tombstones !== undefined),
    limited: yield* slicedFilter(namespaces, ({ limits }) => limits !== undefined),
    attached: mayBeAttached ? yield* attachedReadsOf(state, choice, nowMs, draft.firstRows) : undefined,
  };
}

export function requireNamespace({ name, at }: TableName, { visible, dialect }: Asker): Namespace {
  const namespace = visible.find(name);
  if (namespace !== undefined) return namespace;
  // There a dataset is made by its first write, and dashboards are opened before that.
  if (dialect === 'analytics-engine' && isNamespaceName(name)) return unwrittenNamespace(name);
  const suggestion = nearestName(name, [ALL_TABLE, ...visible.within().map((other) => other.name)]);
  throw new SqlError(`Unknown namespace ${shown(name)}.`, at, suggestion);
}
