/**
 * The first half of planning: all that needs the statement's tree. It knows the namespaces' names and columns, and nothing
 * of their rows. It is pure and its result is plain data, so it runs the same on any thread.
 */

import { type Bytes, bytesOf } from '../../base/engine/quote.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { State } from '../../storage/state/state.js';
import { type Actor, requireAdmin } from '../access/actor.js';
import type { Budget } from '../sql/budget.js';
import { findIntegerNames } from '../sql/integer-sums.js';
import type { Outline, Reference } from '../sql/outline.js';
import { printQuery } from '../sql/printer.js';
import { resolveColumns, type TableColumns } from '../sql/resolve-columns.js';
import type { Dialect, Identifier, Query, TableName } from '../sql/syntax.js';
import { call, namesOfIdentifier, stringLiteral, withoutAlias } from '../sql/syntax.js';
import { type ConstantsAnswer, constantsToAsk, learnConstants } from './ask-constants.js';
import { type Bounds, deriveBounds, type NameTest } from './bounds.js';
import { type ColumnOf, conditionsOn } from './conditions.js';
import { Constants } from './constants.js';
import { UNSURE } from './inliner.js';
import {
  type SystemSelect,
  showSql,
  TIMEZONE_SQL,
  tableCommandSql,
  viewCommandSql,
} from './introspection.js';
import { type Lifted, liftTerms, mayFilter, NOTHING_LIFTED, withoutNamesIn } from './lifted-terms.js';
import { findIntegerColumns, type NamedColumn } from './named-column.js';
import type { ParsedStatement } from './parsed-statement.js';
import { isNameCondition } from './pushdown/name-test.js';
import { type ChosenTable, namespacesWithin, narrowBounds } from './pushdown/narrow-bounds.js';
import { findTopRows, type TopRows } from './pushdown/top-rows.js';
import { coarsened, type RangeSet } from './range-set.js';
import { ALL_TABLE, requireNamespace, type StatementContext } from './statement-context.js';
import { namespacesOfTables } from './system-databases.js';
import { columnsOfSystemTable, requireSystemTable } from './system-tables.js';
import { builtInColumnOf, slotsNamed, TableSchema } from './table-schema.js';
import { VisibleNamespaces } from './visible.js';

/** The tables of a statement share so many ranges of each kind. More are joined with their neighbours. */
const RANGES_MAX = 10_000;
/** Marks the place of a table in the printed SQL. It cannot come from the statement, since the printer escapes it. */
const TABLE_MARK = '\0';
const PRINTED_BYTES_PER_STEP = 2;
const INDEX: Identifier = { kind: 'identifier', parts: ['index1'], at: 0 };

/** One use of a namespace, or of `_all`. */
export interface StoredTableDraft {
  readonly table: TableName;
  /** No row outside these can count. A source may give such rows or not. */
  readonly bounds: Bounds;
  /** A source must give no row outside these. They stand for the terms that were lifted out of the SQL. */
  readonly filter: Bounds;
  /** The positions of those terms among all in its WHERE. */
  readonly liftedTerms: readonly number[];
  /** False if the printed SQL has no condition at all, which the engine could move into the table's SELECT. */
  readonly isFiltered: boolean;
  readonly namespaceIds: Uint32Array;
  /** The names that the query needs from it, each with the built-in, automatic or declared column that it stands for. */
  readonly columns: readonly (readonly [name: string, column: string | NamedColumn])[];
  /** Set if this many rows are enough, whichever they are. */
  readonly firstRows: number | undefined;
}

export interface SystemTableDraft {
  readonly table: TableName;
  readonly columns: readonly string[];
  /** The namespaces that the query can be about. */
  readonly names: RangeSet<Bytes>;
  /** The database whose tables it lists. Undefined for `default`. */
  readonly database?: string;
}

export interface Draft {
  readonly stored: readonly StoredTableDraft[];
  readonly system: readonly SystemTableDraft[];
  readonly topRows: readonly TopRows[];
  /** The SQL for the engine. A number stands for the SELECT of a table: it counts through `stored`, then `system`. */
  readonly pieces: readonly (string | number)[];
}

/** The bounds need constants that only the engine can compute. The draft is to be made again, with its answer. */
export interface Wanted {
  readonly constants: readonly string[];
}

export interface DraftRequest {
  readonly actor: Actor;
  readonly dialect: Dialect;
  readonly nowMs: number;
  readonly answer: ConstantsAnswer | undefined;
  /** Without it, each table has every column that the statement names, the bounds of its own SELECT, and no filter. */
  readonly liftsTerms?: boolean;
}

function draftCommand(sql: string | SystemSelect): Draft {
  if (typeof sql === 'string') return { stored: [], system: [], topRows: [], pieces: [sql] };
  const { items, table: name, columns, names, database, clauses } = sql;
  const table: TableName = { kind: 'table', database: 'system', name, alias: undefined, at: 0 };
  const pieces = [`SELECT ${items} FROM (`, 0, `)${clauses}`];
  return { stored: [], system: [{ table, columns, names, database }], topRows: [], pieces };
}

export function draftStatement(
  { command, outline, settings, viewSql }: ParsedStatement,
  request: DraftRequest,
  state: State,
  budget: Budget,
): Draft | Wanted {
  const context = {
    visible: new VisibleNamespaces(state, request.actor, budget),
    dialect: request.dialect,
    budget,
    mentions: outline && mentionsIn(outline),
  };
  if (command.kind === 'show') return draftCommand(showSql(command, request.dialect));
  if (command.kind === 'show-timezone') return draftCommand(TIMEZONE_SQL);
  if ('table' in command && viewSql !== undefined) return draftCommand(viewCommandSql(command, viewSql));
  if ('table' in command) return draftCommand(tableCommandSql(command, context));
  // The engine's counts of rows include other tenants' rows in a shared part.
  if (command.kind === 'analyze') requireAdmin(request.actor);
  return draftQuery(command.query, outline as Outline, request, context, settings);
}

/** Tests whether a name is written in the statement, with a table's name before it or without. */
function mentionsIn({ identifiers }: Outline): (name: string) => boolean {
  let names: Set<string> | undefined;
  return (name) => {
    names ??= new Set(identifiers.flatMap(({ node }) => namesOfIdentifier(node)));
    return names.has(name);
  };
}

function draftQuery(
  query: Query,
  outline: Outline,
  { nowMs, answer, liftsTerms }: DraftRequest,
  context: StatementContext,
  settings: ParsedStatement['settings'],
): Draft | Wanted {
  const { budget } = context;
  const constants = new Constants(nowMs, budget, settings);
  if (answer !== undefined) learnConstants(constants, answer);
  const system = outline.storedTables.filter(({ node }) => node.database === 'system');
  const chosen = outline.storedTables
    .filter(({ node }) => node.database !== 'system')
    .map((table) => chooseNamespaces(table, outline, context, constants));
  if (answer === undefined && constants.wanted.size > 0) return { constants: constantsToAsk(constants) };
  // This may need a second question, since a name test lists the namespaces that the first has left.
  const choices = liftsTerms ? narrowBounds(chosen, outline, constants) : chosen;
  if (liftsTerms && answer?.earlier === undefined && constants.wanted.size > 0)
    return { constants: constantsToAsk(constants) };
  // The catalog counts the rows of every `index1`, which a token for one must not learn of.
  const seesAllRows = context.visible.actor.index === undefined;

  const tables = new Map<TableName, TableColumns>([
    ...choices.map(({ table, schema }) => [table, schema] as const),
    ...system.map(({ node }) => [node, columnsOfSystemTable(requireSystemTable(node))] as const),
  ]);
  const lifts = choices.map(({ reference, namespaces, schema }) => {
    const columnOf: ColumnOf = (name) => schema.columnOf(name);
    return liftsTerms ? liftTerms({ reference, namespaces, columnOf }, outline, constants) : NOTHING_LIFTED;
  });
  const lifted = new Set(lifts.flatMap(({ terms }) => terms));
  const { columnsOf, hiddenFrom, wideStars } = resolveColumns(
    withoutNamesIn(lifted, outline),
    tables,
    budget,
  );
  const order = [...choices.map(({ table }) => table), ...system.map(({ node }) => node)];
  const tableSql = (table: TableName): string => `${TABLE_MARK}${order.indexOf(table)}${TABLE_MARK}`;
  const { commonTableOf } = outline;
  const columns = choices.map(({ table, schema }): StoredTableDraft['columns'] =>
    (columnsOf.get(table) ?? []).map((name) => [name, schema.sourceOf(name) as string | NamedColumn]),
  );
  const integerNames = findIntegerNames(query, findIntegerColumns(columns.flat()));
  const printed = printQuery(query, {
    nowMs,
    commonTableOf,
    hiddenFrom,
    wideStars,
    tableSql,
    lifted,
    integerNames,
  });
  budget.spend(printed.length / PRINTED_BYTES_PER_STEP);

  const rangesMax = Math.floor(RANGES_MAX / order.length);
  return {
    stored: choices.map(({ table, bounds, namespaces }, position) => ({
      table,
      bounds: {
        namespace: coarsened(bounds.namespace, rangesMax),
        time: coarsened(bounds.time, rangesMax),
        index1: coarsened(bounds.index1, rangesMax),
      },
      filter: (lifts[position] as Lifted).filter,
      liftedTerms: (lifts[position] as Lifted).positions,
      isFiltered: mayFilter(query, outline, lifted),
      namespaceIds: new Uint32Array(namespaces.map(({ id }) => id)),
      columns: columns[position] ?? [],
      firstRows: findFirstRows(query, table),
    })),
    system: system.map((reference) => ({
      table: reference.node,
      columns: columnsOf.get(reference.node) ?? [],
      names: namespacesOfTables(
        settings?.database,
        coarsened(namesIn(reference, outline, constants), rangesMax),
      ),
      database: settings?.database,
    })),
    topRows: liftsTerms && seesAllRows ? findTopRows(choices, outline, constants) : [],
    pieces: printed.split(TABLE_MARK).map((piece, position) => (position % 2 === 0 ? piece : Number(piece))),
  };
}

/** The bounds on the column of a system table that holds a namespace's name. */
function namesIn(reference: Reference<TableName>, outline: Outline, constants: Constants): RangeSet<Bytes> {
  const { nameColumn } = requireSystemTable(reference.node);
  const columnOf: ColumnOf = (name) => (name.toLowerCase() === nameColumn ? 'namespace' : UNSURE);
  return deriveBounds(conditionsOn(reference, outline, columnOf, constants.budget), constants).namespace;
}

function chooseNamespaces(
  reference: Reference<TableName>,
  outline: Outline,
  context: StatementContext,
  constants: Constants,
): ChosenTable {
  const table = reference.node;
  const { visible, budget } = context;
  const { index } = visible.actor;
  const allowed = index === undefined ? [] : [call('equals', [INDEX, stringLiteral(bytesOf(index), 0)], 0)];
  let needsNameTest = false;
  const noteNameTest: NameTest = (condition) => {
    needsNameTest ||= isNameCondition(condition);
    return undefined;
  };
  const boundsBy = (columnOf: ColumnOf): Bounds =>
    deriveBounds(
      [...allowed, ...conditionsOn(reference, outline, columnOf, budget)],
      constants,
      noteNameTest,
    );

  if (table.name !== ALL_TABLE) {
    const only = [requireNamespace(table, context)];
    const schema = TableSchema.of(only, context);
    const bounds = boundsBy((name) => schema.columnOf(name));
    return {
      reference,
      table,
      bounds,
      namespaces: namespacesWithin(only, bounds),
      schema,
      needsNameTest: false,
    };
  }

  // What a name means depends on the namespaces, so they are first chosen by the built-in columns alone.
  let hasUserNames = false;
  let bounds = boundsBy((name) => {
    hasUserNames ||= builtInColumnOf(name) === undefined;
    return builtInColumnOf(name) ?? UNSURE;
  });
  const candidates = visible.within(bounds.namespace);
  if (hasUserNames) bounds = boundsBy(columnAmong(candidates, budget));
  const namespaces = namespacesWithin(candidates, bounds);
  const schema =
    namespaces.length > 0
      ? TableSchema.of(namespaces, context)
      : TableSchema.ofAny(() => (candidates.length > 0 ? candidates : visible.within()), context);
  return { reference, table, bounds, namespaces, schema, needsNameTest };
}

const isBounded = (slot: string): boolean => ['namespace', 'timestamp', 'index1'].includes(slot);

function columnAmong(candidates: readonly Namespace[], budget: Budget): ColumnOf {
  const known = new Map<string, readonly string[]>();
  return (name) => {
    const builtIn = builtInColumnOf(name);
    if (builtIn !== undefined) return builtIn;
    const slots = known.get(name) ?? slotsNamed(candidates, name, budget);
    known.set(name, slots);
    return slots.length > 1 ? (slots.find((slot) => !isBounded(slot)) ?? UNSURE) : slots[0];
  };
}

/** The 10 in `SELECT * FROM web LIMIT 10`, where any rows will do. Undefined for a query that filters, sorts or computes. */
function findFirstRows(query: Query, table: TableName): number | undefined {
  if (query.kind !== 'select' || query.from !== table) return undefined;
  const { items, joins, orderBy, limit, isDistinct, where, groupBy, having, qualify, limitBy } = query;
  const isPreview =
    query.with.length + joins.length + orderBy.length === 0 &&
    !(isDistinct || where || groupBy || having || qualify || limitBy || limit?.offset) &&
    items
      .map(withoutAlias)
      .every((item) => item.kind === 'identifier' || (item.kind === 'star' && !item.transform));
  const count = limit?.count?.kind === 'number' ? limit.count.text : '';
  return isPreview && /^[1-9]\d{0,8}$/.test(count) ? Number(count) : undefined;
}
