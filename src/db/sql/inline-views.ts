/** Puts each view's SELECT in the place of its name. From there on it is checked, authorised and pruned as if typed. */

import { nearestName, shown } from '../../base/errors/wording.js';
import { type Budget, STEPS_PER_BYTE } from './budget.js';
import { requireTreeSize } from './limits.js';
import { buildOutline, type Outline } from './outline.js';
import { listParameters, ParameterBinder, type QueryParameters } from './parameters.js';
import { parseView, type StatementSettings } from './parse.js';
import { SqlError } from './sql-error.js';
import type { DerivedTable, Query, TableName } from './syntax.js';
import { descendantsOf } from './walk.js';

export const VIEW_DEPTH_MAX = 8;

export interface Inlining {
  /** The texts of views, by name. */
  readonly views: ReadonlyMap<string, string>;
  /** The statement's own, for the parameters that it gives a view no argument for. */
  readonly params: QueryParameters;
  readonly isEscaped: boolean;
  readonly budget: Budget;
  readonly settings?: StatementSettings;
}

/** Changes the outline's tree, so the outline must be built again. */
export function inlineViews({ storedTables }: Outline, inlining: Inlining, depth = 1): void {
  for (const { node } of storedTables) {
    const sql = (node.database ?? 'default') === 'default' ? inlining.views.get(node.name) : undefined;
    // A table of a view is never the common table of a query around it.
    if (sql === undefined) Object.assign(node, depth > 1 && { database: node.database ?? 'default' });
    else {
      const query = readView(node, sql, inlining, depth);
      const { name, alias = name, at } = node;
      Object.assign(node, { kind: 'derived', query, alias, at } satisfies DerivedTable);
    }
  }
}

function readView(table: TableName, sql: string, inlining: Inlining, depth: number): Query {
  const { name, at, viewArguments } = table;
  const { params, isEscaped, budget, settings } = inlining;
  if (depth > VIEW_DEPTH_MAX)
    throw new SqlError(`Views may read one another only ${VIEW_DEPTH_MAX} deep.`, at);
  budget.spend(sql.length * STEPS_PER_BYTE);
  try {
    const names = listParameters(sql).map((parameter) => parameter.name);
    const stray = [...(viewArguments?.keys() ?? [])].find((given) => !names.includes(given));
    if (stray !== undefined)
      throw new SqlError(`It has no parameter ${shown(stray)}.`, at, nearestName(stray, names));
    const query = parseView(
      sql,
      new ParameterBinder(params, sql.length, isEscaped, budget, viewArguments),
      budget,
      settings,
    );
    requireTreeSize(query, budget);
    const outline = buildOutline(query, budget);
    // Its offsets are those of a text that the writer of the statement does not see.
    const tables = outline.storedTables.map(({ node }) => node);
    for (const node of [...tables, ...descendantsOf(query)]) Object.assign(node, { at });
    inlineViews(outline, { ...inlining, params: {} }, depth + 1);
    return query;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    throw new SqlError(`In the view ${shown(name)}: ${error.message}`, at, error.suggestion);
  }
}
