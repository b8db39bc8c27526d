import { nearestName, shown } from '../../base/errors/wording.js';
import { isNamespaceName } from '../../base/model/row.js';
import { type Namespace, unwrittenNamespace } from '../../storage/state/namespace.js';
import type { Budget } from '../sql/budget.js';
import { SqlError } from '../sql/sql-error.js';
import type { Dialect, TableName } from '../sql/syntax.js';
import type { VisibleNamespaces } from './visible.js';

/** The table that has the rows of every namespace that the actor may read. */
export const ALL_TABLE = '_all';

/** What gives a statement's names their meaning, and the budget that pays for looking them up. */
export interface StatementContext {
  readonly visible: VisibleNamespaces;
  readonly dialect: Dialect;
  readonly budget: Budget;
  /** Whether the statement itself has this name. */
  readonly mentions?: (name: string) => boolean;
}

export function requireNamespace(table: TableName, { visible, dialect }: StatementContext): Namespace {
  const { name, at, viewArguments } = table;
  if (viewArguments !== undefined)
    throw new SqlError(`Table functions are not allowed, and there is no view ${shown(name)}.`, at);
  const namespace = visible.find(name);
  if (namespace !== undefined) return namespace;
  // Analytics Engine creates a dataset at its first write, and its users open their dashboards before that.
  if (dialect === 'analytics-engine' && isNamespaceName(name)) return unwrittenNamespace(name);
  const suggestion = nearestName(name, [ALL_TABLE, ...visible.within().map((other) => other.name)]);
  throw new SqlError(`Unknown namespace ${shown(name)}.`, at, suggestion);
}
