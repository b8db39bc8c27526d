/** What becomes of alerts and views when a column that their SQL names is renamed or dropped. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { mayRead } from '../../db/access/actor.js';
import { actorOfOwner, type Owned } from '../../db/access/teams.js';
import { type Draft, draftStatement, type StoredTableDraft } from '../../db/query/draft.js';
import { parseAndCheck, summarize } from '../../db/query/parsed-statement.js';
import { SYSTEM_ACTOR } from '../../db/query/system-reader.js';
import { Budget } from '../../db/sql/budget.js';
import { type ColumnReference, findColumnReferences } from '../../db/sql/column-references.js';
import type { Outline } from '../../db/sql/outline.js';
import { replaceNames, writeName } from '../../db/sql/replace-names.js';
import { SqlError } from '../../db/sql/sql-error.js';
import type { Identifier } from '../../db/sql/syntax.js';
import { descendantsOf } from '../../db/sql/walk.js';
import type { View } from '../../db/views/view.js';
import { sampleValuesOf } from '../../db/views/view-definition.js';
import { findViewTexts } from '../../db/views/visible-views.js';
import type { Alert } from '../../features/alerts/records.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { State } from '../../storage/state/state.js';

interface SavedQuery {
  readonly noun: 'alert' | 'view';
  readonly record: Owned & { readonly sql: string };
}

interface PlannedQuery extends SavedQuery {
  readonly outline: Outline;
  readonly tables: readonly StoredTableDraft[];
  /** The offsets of the views that it reads. All that they put into the tree has those. */
  readonly viewPlaces: ReadonlySet<number>;
}

const refusal = ({ noun, record }: SavedQuery, why: string): TallyhouseError =>
  new TallyhouseError('conflict', `The ${noun} ${shown(record.id)} ${why}`);

function plan(state: State, saved: SavedQuery, scope: readonly Namespace[]): PlannedQuery | undefined {
  const { sql, owner } = saved.record;
  const actor = owner === undefined ? SYSTEM_ACTOR : actorOfOwner(owner);
  if (!scope.some(({ name }) => mayRead(actor, name))) return undefined;
  const budget = new Budget();
  const params = saved.noun === 'view' ? sampleValuesOf(saved.record as View) : {};
  const text = { sql, params, dialect: 'native' } as const;
  // With an answer that knows no constant, the draft asks for none.
  const request = { actor, dialect: 'native', nowMs: 0, answer: { asked: [], text: undefined } } as const;
  try {
    const plain = parseAndCheck(text, budget);
    const views = findViewTexts(state, actor, summarize(plain).tables);
    const statement = views === undefined ? plain : parseAndCheck({ ...text, views }, budget);
    const named = (plain.outline as Outline).storedTables.filter(({ node }) => views?.has(node.name));
    return {
      ...saved,
      outline: statement.outline as Outline,
      tables: (draftStatement(statement, request, state, budget) as Draft).stored,
      viewPlaces: new Set(named.map(({ node }) => node.at)),
    };
  } catch (error) {
    if (error instanceof SqlError || error instanceof TallyhouseError) return undefined;
    throw error;
  }
}

/** Those whose text has one of the names, and that may read some of `scope`. One that fails already is left out. */
function planQueries(state: State, scope: readonly Namespace[], names: readonly string[]): PlannedQuery[] {
  const lastParts = names.map((name) => name.slice(name.lastIndexOf('.') + 1));
  const all: SavedQuery[] = [
    ...[...state.alerts.values()].flatMap((record) =>
      record.kind === 'sql' ? { noun: 'alert' as const, record } : [],
    ),
    ...Array.from(state.views.values(), (record) => ({ noun: 'view' as const, record })),
  ];
  return all
    .filter(({ record }) => lastParts.some((part) => record.sql.includes(part)))
    .flatMap((saved) => plan(state, saved, scope) ?? []);
}

/** The places in the query's own text that name this column of these tables. */
function findReferences(
  { outline, viewPlaces }: PlannedQuery,
  tables: readonly StoredTableDraft[],
  name: string,
): ColumnReference[] {
  const references = findColumnReferences(outline, new Set(tables.map(({ table }) => table)), name);
  return references.filter(({ identifier }) => !viewPlaces.has(identifier.at));
}

/** The namespaces of a table that have this column, if the query reads it there. */
function findOwners(state: State, { columns, namespaceIds }: StoredTableDraft, name: string): Namespace[] {
  if (!columns.some(([read]) => read === name)) return [];
  return Array.from(namespaceIds)
    .flatMap((id) => state.namespaces.get(id) ?? [])
    .filter((each) => each.columns.has(name));
}

function hasOwnName({ allAliases, scopes }: Outline, name: string): boolean {
  const nodes = [...scopes.keys()].slice(0, 1).flatMap((select) => [...descendantsOf(select)]);
  return (
    allAliases.has(name) || nodes.some((node) => node.kind === 'lambda' && node.parameters.includes(name))
  );
}

function renameIn(
  state: State,
  query: PlannedQuery,
  ids: ReadonlySet<number>,
  renames: ReadonlyMap<string, string>,
): string {
  const replacements = [...renames].flatMap(([from, to]) => {
    const affected = query.tables.filter((table) =>
      findOwners(state, table, from).some(({ id }) => ids.has(id)),
    );
    const references = findReferences(query, affected, from);
    if (references.length === 0) return [];
    const other = affected.flatMap((table) => findOwners(state, table, from)).find(({ id }) => !ids.has(id));
    if (other !== undefined)
      throw refusal(
        query,
        `reads ${shown(from)} in ${other.name} too. Rename it in both at once, or change the ${query.noun}.`,
      );
    if (hasOwnName(query.outline, to))
      throw refusal(query, `gives the name ${shown(to)} to something else. Change that first.`);
    return references.map(({ identifier, qualifier, isResult }): [Identifier, string] => {
      const column = (qualifier === undefined ? '' : `${writeName(qualifier)}.`) + writeName(to);
      return [identifier, isResult ? `${column} AS ${writeName(from, from.includes('.'))}` : column];
    });
  });
  return replaceNames(query.record.sql, replacements);
}

/** The alerts and views that name a column, with its new name. Their results keep the old one. */
export function renameInQueries(
  state: State,
  scope: readonly Namespace[],
  renames: ReadonlyMap<string, string>,
): { alerts: Alert[]; views: View[] } {
  const ids = new Set(scope.map(({ id }) => id));
  const planned = planQueries(state, scope, [...renames.keys()]);
  const changed = (noun: SavedQuery['noun']): SavedQuery['record'][] =>
    planned.flatMap((query) => {
      const sql = query.noun === noun ? renameIn(state, query, ids, renames) : query.record.sql;
      return sql === query.record.sql ? [] : { ...query.record, sql };
    });
  return { alerts: changed('alert') as Alert[], views: changed('view') as View[] };
}

export function requireNoQueryReads(state: State, namespace: Namespace, names: readonly string[]): void {
  for (const query of planQueries(state, [namespace], names)) {
    const own = query.tables.filter(({ namespaceIds }) => namespaceIds.includes(namespace.id));
    // A table of several namespaces still has the column if another of them does.
    const loses = (name: string) => (table: StoredTableDraft) =>
      findOwners(state, table, name).every(({ id }) => id === namespace.id);
    const read = names.find((name) => findReferences(query, own.filter(loses(name)), name).length > 0);
    if (read !== undefined) throw refusal(query, `reads ${shown(read)}. Change or delete it first.`);
  }
}

/** The alerts and views that read one of these columns in any of these namespaces. */
export function listReaders(state: State, scope: readonly Namespace[], names: readonly string[]): Owned[] {
  const ids = new Set(scope.map(({ id }) => id));
  return planQueries(state, scope, names).flatMap((query) => {
    const tables = query.tables.filter(({ namespaceIds }) => namespaceIds.some((id) => ids.has(id)));
    return names.some((name) => findReferences(query, tables, name).length > 0) ? query.record : [];
  });
}
