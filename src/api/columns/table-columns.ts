/**
 * What CREATE TABLE and ADD COLUMN do, for any token that may write. They add the columns that a namespace lacks, and
 * change none that it has, so a shipper may send them at each start.
 */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { changeColumns } from '../../base/model/column-editor.js';
import type { ColumnType } from '../../base/model/column-types.js';
import { NAMESPACE_KEYS, needsOtherName, SENT_ID_COLUMN, unreservedName } from '../../base/model/columns.js';
import { outOfScope } from '../../base/model/globs.js';
import { requireNamespaceName } from '../../base/model/row.js';
import { type Columns, hasDeclaredColumns, type Schema, type SlotTypes } from '../../base/model/schema.js';
import { findTarget } from '../../base/model/target.js';
import { listTimeKeys } from '../../base/model/time-key.js';
import { type Actor, mayManage, mayWrite } from '../../db/access/actor.js';
import { findCreator, requireTokenMayCreate } from '../../db/ingest/rows-entry.js';
import { buildNamespaceDefinition } from '../../db/namespaces/namespace-changes.js';
import type { Context } from '../../db/operation.js';
import { MILLISECONDS_KEY } from '../../formats/clickhouse/coerce.js';
import { isInsideText, requireMayAddColumns } from '../../formats/writers-names.js';
import type { Decision } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { findMeters } from '../../storage/state/counting-meters.js';
import { schemaForWrites } from '../../storage/state/namespace-defaults.js';
import { findNamespace, type State } from '../../storage/state/state.js';

export interface TableColumn {
  readonly name: string;
  readonly type: ColumnType;
  readonly isNullable: boolean;
}

export interface TableChange {
  readonly kind: 'create' | 'alter';
  readonly namespace: string;
  readonly columns: readonly TableColumn[];
}

export async function addTableColumns(
  { store, actor }: Context<{ readonly store: StoreWith<'metastore'> }>,
  change: TableChange,
): Promise<void> {
  requireNamespaceName(change.namespace);
  if (!mayWrite(actor, change.namespace)) throw outOfScope('write', change.namespace);
  await store.metastore.administer(actor.id, (state) => decide(state, actor, change));
}

function decide(state: State, actor: Actor, { kind, namespace, columns }: TableChange): Decision | undefined {
  const isNew = findNamespace(state, namespace) === undefined;
  if (isNew && kind === 'alter')
    throw new TallyhouseError('not-found', `There is no namespace ${shown(namespace)}.`);
  const schema = schemaForWrites(state, namespace);
  const timeName = isNew ? findTimeColumn(schema, columns) : undefined;
  const added = columns
    .map(({ name, type }) => [columnNameOf(name), name === timeName ? 'timestamp' : type] as const)
    .filter(([name]) => !hasPlaceFor(schema, name))
    // The writers of a namespace that exists may rely on its ids.
    .filter(([name]) => isNew || name !== SENT_ID_COLUMN);
  if (added.length > 0) requireMayAddColumns(actor);
  else if (!isNew) return undefined;
  requireTokenMayCreate(actor, state, Number(isNew));
  const changed = changeColumns(schema, added, mayDeclare(state, actor, namespace) ? 'add' : 'suggest');
  const definition = {
    ...buildNamespaceDefinition(state, namespace, {}),
    columns: [...changed.columns],
    types: markNullableTexts(schema, changed, columns),
  };
  const action = isNew ? 'namespace.create' : 'namespace.change';
  return {
    entry: { kind: 'namespace', definition, creator: isNew ? findCreator(actor, state) : undefined },
    acts: [{ action, target: namespace, details: { columns: Object.fromEntries(added) } }],
  };
}

/** Where an INSERT puts the values of this key. */
const columnNameOf = (key: string): string =>
  needsOtherName(key) || NAMESPACE_KEYS.includes(key) || key === 'event_id' ? unreservedName(key) : key;

/** The old name of a renamed column counts, since a new column of that name would take its rows from the meters. */
const hasPlaceFor = (schema: Schema, name: string): boolean =>
  name === MILLISECONDS_KEY ||
  findTarget(schema, name) !== undefined ||
  Object.hasOwn(schema.formerNames ?? {}, name) ||
  isInsideText(schema, name);

/** Only those that are new. */
function markNullableTexts(before: Columns, after: Columns, given: readonly TableColumn[]): SlotTypes {
  const types = { ...after.types };
  for (const { name, isNullable } of given) {
    const slot = after.columns.get(columnNameOf(name)) ?? '';
    const column = types[slot];
    if (isNullable && column?.type === 'text' && before.types?.[slot] === undefined)
      types[slot] = { ...column, takesNull: true };
  }
  return types;
}

/** The column that gives the event's time, chosen as among the keys of a row. */
function findTimeColumn(schema: Schema, columns: readonly TableColumn[]): string | undefined {
  if (columns.some(({ name }) => findTarget(schema, name)?.kind === 'timestamp')) return undefined;
  return listTimeKeys(columns.flatMap(({ name, type }) => (type === 'time' ? name : [])))[0];
}

/**
 * A declared column refuses rows, and a namespace's first one makes INSERTs skip unknown keys. Where that could cost a
 * meter its usage, or someone else's writer its keys, the columns are automatic, as a write would have made them.
 */
function mayDeclare(state: State, actor: Actor, name: string): boolean {
  if (actor.admin) return true;
  if (findMeters(state, name).length > 0) return false;
  const existing = findNamespace(state, name);
  return existing === undefined || hasDeclaredColumns(existing) || mayManage(actor, name);
}
