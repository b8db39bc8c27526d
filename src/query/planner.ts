import type { Engine } from '../engine/engine.js';
import { nearestName, shown } from '../errors/wording.js';
import { type Outline, outlineOf, type Reference } from '../sql/outline.js';
import { printQuery } from '../sql/printer.js';
import { resolveColumns } from '../sql/resolve-columns.js';
import { SqlError } from '../sql/sql-error.js';
import type { Query, TableName } from '../sql/syntax.js';
import type { Namespace } from '../state/namespace.js';
import { findNamespace, type State } from '../state/state.js';
import type { Snapshot } from '../store/workshop.js';
import { askForConstants } from './ask-constants.js';
import { type Bounds, boundsOf } from './bounds.js';
import { conditionsOn } from './conditions.js';
import { Constants } from './constants.js';
import { namespacesWithin, prune, type Reading } from './prune.js';
import { overlaps, TEXTS } from './range-set.js';
import { builtInColumnOf, slotsNamed, TableSchema } from './table-schema.js';

export const ALL_TABLE = '_all';

interface Choice {
  readonly table: TableName;
  readonly bounds: Bounds;
  readonly namespaces: readonly Namespace[];
  readonly schema: TableSchema;
}

/** One use of a stored table in a query. */
export interface Scan extends Choice, Reading {
  /** The names that the query needs from it. */
  readonly columns: readonly string[];
}

export interface Plan {
  readonly scans: readonly Scan[];
  /** The whole query for the engine, given the SELECT of each scan. */
  print(scanSql: (scan: Scan) => string): string;
}

export interface PlanContext {
  readonly snapshot: Snapshot;
  readonly nowMs: number;
  readonly engine: Pick<Engine, 'select'>;
  readonly signal: AbortSignal;
}

/** Checks a query against a snapshot, and finds what each of its tables must read. */
export async function planQuery(
  query: Query,
  { snapshot, nowMs, engine, signal }: PlanContext,
): Promise<Plan> {
  const outline = outlineOf(query);
  const constants = new Constants(nowMs);
  const chooseAll = (): Choice[] =>
    outline.storedTables.map((table) => choose(table, outline, snapshot.state, constants));
  let choices = chooseAll();
  if (constants.wanted.size > 0) {
    await askForConstants(engine, constants, signal);
    choices = chooseAll();
  }

  const { columnsOf, hiddenFrom } = resolveColumns(
    outline,
    new Map(choices.map(({ table, schema }) => [table, schema])),
  );
  const scans = choices.map((choice) => ({
    ...choice,
    ...prune(snapshot, choice.namespaces, choice.bounds),
    columns: columnsOf.get(choice.table) ?? [],
  }));
  return {
    scans,
    print(scanSql: (scan: Scan) => string): string {
      const tableSql = (table: TableName): string =>
        scanSql(scans.find((scan) => scan.table === table) as Scan);
      return printQuery(query, { nowMs, commonTableOf: outline.commonTableOf, hiddenFrom, tableSql });
    },
  };
}

export function requireNamespace(state: State, table: TableName): Namespace {
  const namespace = findNamespace(state, table.name);
  if (namespace !== undefined) return namespace;
  const suggestion = nearestName(table.name, [ALL_TABLE, ...state.namespaceIds.keys()]);
  throw new SqlError(`Unknown namespace ${shown(table.name)}.`, table.at, suggestion);
}

function choose(
  reference: Reference<TableName>,
  outline: Outline,
  state: State,
  constants: Constants,
): Choice {
  const table = reference.node;
  const within = (candidates: readonly Namespace[], { namespace: names }: Bounds): Namespace[] =>
    candidates.filter(({ name }) => overlaps(names, name, name));

  if (table.name !== ALL_TABLE) {
    const only = [requireNamespace(state, table)];
    const schema = TableSchema.of(only);
    const conditions = conditionsOn(reference, outline, (name) => schema.columnOf(name));
    const bounds = boundsOf(conditions, constants);
    return { table, bounds, namespaces: within(only, bounds), schema };
  }

  // What a name means depends on the namespaces, so they are first chosen by the built-in columns alone.
  let hasOwnNames = false;
  const builtInOnly = conditionsOn(reference, outline, (name) => {
    hasOwnNames ||= builtInColumnOf(name) === undefined;
    return builtInColumnOf(name) ?? UNSURE;
  });
  let bounds = boundsOf(builtInOnly, constants);
  const candidates = namespacesWithin(state, bounds.namespace);
  if (hasOwnNames) bounds = boundsOf(conditionsOn(reference, outline, columnAmong(candidates)), constants);
  const namespaces = within(candidates, bounds);
  const schema =
    namespaces.length > 0
      ? TableSchema.of(namespaces)
      : TableSchema.ofAny(() => (candidates.length > 0 ? candidates : namespacesWithin(state, TEXTS.all)));
  return { table, bounds, namespaces, schema };
}

/** Stands for a name that may be a column, but not one that bounds anything. */
const UNSURE = '?';

function columnAmong(candidates: readonly Namespace[]): (name: string) => string | undefined {
  const known = new Map<string, readonly string[]>();
  return (name) => {
    const builtIn = builtInColumnOf(name);
    if (builtIn !== undefined) return builtIn;
    const slots = known.get(name) ?? slotsNamed(candidates, name);
    known.set(name, slots);
    return slots.length > 1 ? UNSURE : slots[0];
  };
}
