/** What becomes of alerts and views when a column that their SQL names is renamed or dropped. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { type Actor, mayRead } from '../../db/access/actor.js';
import { actorOfOwner, type Owned, owns } from '../../db/access/teams.js';
import { type Draft, draftStatement, type StoredTableDraft } from '../../db/query/draft.js';
import { parseAndCheck, summarize } from '../../db/query/parsed-statement.js';
import { ALL_TABLE } from '../../db/query/statement-context.js';
import { SYSTEM_ACTOR } from '../../db/query/system-reader.js';
import { Budget, limitWork, PLANNING_STEPS_MAX, UNBROKEN_STEPS_MAX } from '../../db/sql/budget.js';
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

const SEARCHED_BYTES_PER_STEP = 256;

interface SavedQuery {
  readonly noun: 'alert' | 'view';
  readonly record: Owned & { readonly sql: string };
}

interface PlannedQuery extends SavedQuery {
  readonly budget: Budget;
  readonly outline: Outline;
  readonly tables: readonly StoredTableDraft[];
  /** The offsets of the views that it reads. All that they put into the tree has those. */
  readonly viewPlaces: ReadonlySet<number>;
}

const refusal = ({ noun, record }: SavedQuery, why: string): TallyhouseError =>
  new TallyhouseError('conflict', `The ${noun} ${shown(record.id)} ${why}`);

const readerOf = (state: State, { record: { owner } }: SavedQuery): Actor =>
  owner === undefined ? SYSTEM_ACTOR : actorOfOwner(state, owner);

/** The message tells a manager nothing of whose it is. */
function requireOwnReader(actor: Actor, { record }: SavedQuery, column: string): void {
  if (owns(actor, record)) return;
  const message = `Someone else's alert or view reads ${shown(column)}, so only an admin may change it.`;
  throw new TallyhouseError('forbidden', message);
}

/**
 * The queries are planned in one piece, while the log waits for the decision. So all that a manager's change looks at share one
 * limit. In an admin's change, each team's queries share one.
 */
function budgetMaker(actor: Actor): (saved: SavedQuery) => Budget {
  const limits = new Map<string, (steps: number) => void>();
  const tooLarge = (why: string): TallyhouseError => new TallyhouseError('conflict', why);
  const ofManager = limitWork(UNBROKEN_STEPS_MAX, () =>
    tooLarge('The alerts and views that may read the column take too long to check. Ask an admin.'),
  );
  return ({ record: { owner } }) => {
    if (!actor.admin) return new Budget(PLANNING_STEPS_MAX, ofManager);
    if (owner === undefined) return new Budget();
    const why = `The alerts and views of ${shown(owner.manage[0])} take too long to check. Shorten or delete some first.`;
    const limit = limits.get(owner.tenant) ?? limitWork(PLANNING_STEPS_MAX, () => tooLarge(why));
    limits.set(owner.tenant, limit);
    return new Budget(PLANNING_STEPS_MAX, limit);
  };
}

function plan(state: State, saved: SavedQuery, budget: Budget): PlannedQuery | undefined {
  const { sql } = saved.record;
  const actor = readerOf(state, saved);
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
      budget,
      outline: statement.outline as Outline,
      tables: (draftStatement(statement, request, state, budget) as Draft).stored,
      viewPlaces: new Set(named.map(({ node }) => node.at)),
    };
  } catch (error) {
    if (error instanceof SqlError || (error instanceof TallyhouseError && error.type !== 'conflict'))
      return undefined;
    throw error;
  }
}

/** Those whose text has one of the names, and that may read some of `scope`. One that fails already is left out. */
function* planQueries(
  state: State,
  actor: Actor,
  scope: readonly Namespace[],
  names: readonly string[],
): Generator<PlannedQuery> {
  const all: SavedQuery[] = [
    ...[...state.alerts.values()].flatMap((record) =>
      record.kind === 'sql' ? { noun: 'alert' as const, record } : [],
    ),
    ...Array.from(state.views.values(), (record) => ({ noun: 'view' as const, record })),
  ];
  const lastParts = names.map((name) => name.slice(name.lastIndexOf('.') + 1));
  const tables = new Set([ALL_TABLE, ...scope.map(({ name }) => name)]);
  const isTable = (word: string): boolean => tables.has(word) || state.views.has(word);
  const makeBudget = budgetMaker(actor);
  for (const ofOwner of groupBy(all, ({ record }) => record.owner?.manage.join()).values()) {
    const reader = readerOf(state, ofOwner[0] as SavedQuery);
    if (!scope.some(({ name }) => mayRead(reader, name))) continue;
    for (const saved of ofOwner) {
      const { sql } = saved.record;
      // A bare name may have a comment straight after it.
      if (![/[^\w-]+/, /\W+/].some((gap) => sql.split(gap).some(isTable))) continue;
      const budget = makeBudget(saved);
      budget.spendTime((lastParts.length * sql.length) / SEARCHED_BYTES_PER_STEP);
      const planned = lastParts.some((part) => sql.includes(part)) && plan(state, saved, budget);
      if (planned) yield planned;
    }
  }
}

/** The places in the query's own text that name this column of these tables. */
function findReferences(
  { outline, viewPlaces, budget }: PlannedQuery,
  tables: readonly StoredTableDraft[],
  name: string,
): ColumnReference[] {
  const references = findColumnReferences(outline, new Set(tables.map(({ table }) => table)), name, budget);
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
  actor: Actor,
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
    requireOwnReader(actor, query, from);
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
  actor: Actor,
  scope: readonly Namespace[],
  renames: ReadonlyMap<string, string>,
): { alerts: Alert[]; views: View[] } {
  const ids = new Set(scope.map(({ id }) => id));
  const changed: Record<SavedQuery['noun'], SavedQuery['record'][]> = { alert: [], view: [] };
  for (const query of planQueries(state, actor, scope, [...renames.keys()])) {
    const sql = renameIn(state, actor, query, ids, renames);
    if (sql !== query.record.sql) changed[query.noun].push({ ...query.record, sql });
  }
  return { alerts: changed.alert as Alert[], views: changed.view as View[] };
}

export function requireNoQueryReads(
  state: State,
  actor: Actor,
  namespace: Namespace,
  names: readonly string[],
): void {
  for (const query of planQueries(state, actor, [namespace], names)) {
    const own = query.tables.filter(({ namespaceIds }) => namespaceIds.includes(namespace.id));
    for (const name of names.filter((each) => findReferences(query, own, each).length > 0)) {
      requireOwnReader(actor, query, name);
      // A table of several namespaces still has the column if another of them does.
      const losing = own.filter((table) =>
        findOwners(state, table, name).every(({ id }) => id === namespace.id),
      );
      if (findReferences(query, losing, name).length > 0)
        throw refusal(query, `reads ${shown(name)}. Change or delete it first.`);
    }
  }
}
