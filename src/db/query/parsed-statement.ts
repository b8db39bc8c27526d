import { QUERIES_NAMESPACE, TRACES_NAMESPACE } from '../../storage/state/system-namespaces.js';
import type { Budget } from '../sql/budget.js';
import { buildOutline, type Outline } from '../sql/outline.js';
import type { QueryParameters } from '../sql/parameters.js';
import { parseStatement } from '../sql/parse.js';
import type { Command, Dialect, Statement } from '../sql/syntax.js';
import { isRepeatable } from './reuse/repeatable.js';

/** A statement as it arrives. */
export interface StatementText {
  readonly sql: string;
  readonly params: QueryParameters;
  readonly dialect: Dialect;
}

/** A statement that has passed every check that needs no table. */
export interface ParsedStatement extends Statement {
  /** Of its query, if it has one. */
  readonly outline: Outline | undefined;
}

/** What running a statement must know of its tree. The tree itself may be too large to pass between threads. */
export interface Summary extends Pick<Statement, 'format'> {
  readonly kind: Command['kind'];
  /** Whether any of its SELECTs has a LIMIT. */
  readonly hasLimit: boolean;
  /** Whether it names `_queries` or `_traces`. */
  readonly readsQueryLog: boolean;
  /** Whether it is a query that gives one result for one set of rows. */
  readonly isRepeatable: boolean;
}

export function parseAndCheck({ sql, params, dialect }: StatementText, budget: Budget): ParsedStatement {
  const { command, format } = parseStatement(sql, params, dialect, budget);
  const outline = 'query' in command ? buildOutline(command.query, budget) : undefined;
  return { command, format, outline };
}

export function summarize({ command, format, outline }: ParsedStatement): Summary {
  const selects = [...(outline?.scopes.keys() ?? [])];
  const names = (outline?.storedTables ?? []).map(({ node }) => node.name);
  return {
    kind: command.kind,
    format,
    hasLimit: selects.some(({ limit }) => limit !== undefined),
    readsQueryLog: names.includes(QUERIES_NAMESPACE.name) || names.includes(TRACES_NAMESPACE.name),
    isRepeatable: 'query' in command && isRepeatable(command.query),
  };
}
