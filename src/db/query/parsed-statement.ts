import { QUERIES_NAMESPACE, TRACES_NAMESPACE } from '../../storage/state/system-namespaces.js';
import { guardStates } from '../sql/aggregate-states.js';
import type { Budget } from '../sql/budget.js';
import { inlineViews } from '../sql/inline-views.js';
import { requireTreeSize } from '../sql/limits.js';
import { buildOutline, type Outline } from '../sql/outline.js';
import type { QueryParameters } from '../sql/parameters.js';
import { parseStatement, type StatementSettings } from '../sql/parse.js';
import {
  type Command,
  type Dialect,
  plainSelect,
  type Query,
  type Statement,
  type TableName,
} from '../sql/syntax.js';
import type { QuerySettings } from './query-settings.js';
import { isRepeatable } from './reuse/repeatable.js';

/** A statement as it arrives. */
export interface StatementText {
  readonly sql: string;
  readonly params: QueryParameters;
  readonly dialect: Dialect;
  /** The texts of the views that it reads, by name. */
  readonly views?: ReadonlyMap<string, string>;
  readonly settings?: QuerySettings;
}

/** A statement that has passed every check that needs no table. */
export interface ParsedStatement extends Statement {
  readonly settings?: StatementSettings;
  /** Of its query, if it has one. */
  readonly outline: Outline | undefined;
  /** Set if it asks about one table, and that is a view. */
  readonly viewSql: string | undefined;
}

/** What running a statement must know of its tree. The tree itself may be too large to pass between threads. */
export interface Summary extends Pick<Statement, 'format'> {
  readonly kind: Command['kind'];
  /** The names that it reads or describes, each of which may be a view's. */
  readonly tables: readonly string[];
  /** Whether any of its SELECTs has a LIMIT. */
  readonly hasLimit: boolean;
  /** Whether it names `_queries` or `_traces`. */
  readonly readsQueryLog: boolean;
  /** Whether it is a query that gives one result for one set of rows. */
  readonly isRepeatable: boolean;
}

const isInDefault = ({ database = 'default' }: TableName): boolean => database === 'default';

const describesTable = (command: Command): command is Extract<Command, { table: TableName }> =>
  command.kind === 'describe-table' || command.kind === 'describe-insert';

/** A view is described as the query that reads all of it. */
function describingView(table: TableName): Command {
  const { at } = table;
  return {
    kind: 'describe-query',
    query: plainSelect([{ kind: 'star', qualifier: undefined, except: [], at }], table, at),
  };
}

function outlineSafely(query: Query, budget: Budget): Outline {
  const outline = buildOutline(query, budget);
  if (!outline.hasStates) return outline;
  guardStates(query, outline);
  return buildOutline(query, budget);
}

export function parseAndCheck(text: StatementText, budget: Budget): ParsedStatement {
  const { sql, params, dialect, views, settings } = text;
  const { command: given, format } = parseStatement(sql, params, dialect, budget, settings);
  const command = views !== undefined && describesTable(given) ? describingView(given.table) : given;
  if (views !== undefined && 'query' in command) {
    const isEscaped = dialect === 'clickhouse';
    inlineViews(buildOutline(command.query, budget), { views, params, isEscaped, budget, settings });
    requireTreeSize(command.query, budget);
  }
  const outline = 'query' in command ? outlineSafely(command.query, budget) : undefined;
  const viewSql = 'table' in command ? views?.get(command.table.name) : undefined;
  return { command, format, outline, settings, viewSql };
}

export function summarize({ command, format, outline }: ParsedStatement): Summary {
  const selects = [...(outline?.scopes.keys() ?? [])];
  const tables = (outline?.storedTables ?? []).map(({ node }) => node);
  const names = ('table' in command ? [command.table] : tables).filter(isInDefault).map(({ name }) => name);
  return {
    kind: command.kind,
    format,
    tables: names,
    hasLimit: selects.some(({ limit }) => limit !== undefined),
    readsQueryLog: names.includes(QUERIES_NAMESPACE.name) || names.includes(TRACES_NAMESPACE.name),
    isRepeatable: 'query' in command && isRepeatable(command.query),
  };
}
