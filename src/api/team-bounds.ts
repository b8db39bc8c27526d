/** What a manager may change of its namespaces. It may not get a greater share, or change what it is billed. */

import { isDeepStrictEqual } from 'node:util';
import { invalidField } from '../base/errors/checked-object.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import { isDroppedBy } from '../base/model/mend-columns.js';
import { retentionMs, retentionOf } from '../base/model/retention.js';
import type { Columns, Schema } from '../base/model/schema.js';
import { type Actor, requireManaged } from '../db/access/actor.js';
import { ceilingsOf } from '../db/access/teams.js';
import { requireTokenMayCreate } from '../db/ingest/rows-entry.js';
import { buildNamespaceDefinition, type NamespaceChanges } from '../db/namespaces/namespace-changes.js';
import { findMetered, requireMeteredNamesKept } from '../features/billing/meters/meter-columns.js';
import type { NamespaceDefinition } from '../storage/state/entry.js';
import { namespacesOfMeter } from '../storage/state/meter-scope.js';
import { explicitDedupWindowMs, type Namespace, weightOf } from '../storage/state/namespace.js';
import { startOfNamespace } from '../storage/state/namespace-defaults.js';
import { storagePolicyOf } from '../storage/state/records.js';
import { findNamespace, type State } from '../storage/state/state.js';

type Settings = Omit<NamespaceDefinition, 'id' | 'name' | 'columns'>;

/** Each decides a share of the store, or how often an event is billed. */
const SETTINGS_OF_ADMINS: Readonly<Record<string, (settings: Settings) => unknown>> = {
  limits: ({ limits = {} }) => limits,
  weight: weightOf,
  minRetention: ({ minRetention }) => minRetention ?? null,
  dedupWindow: explicitDedupWindowMs,
};

const forbidden = (message: string): TallyhouseError => new TallyhouseError('forbidden', message);

function requireUnmetered(
  state: State,
  name: string,
  schema: Pick<Schema, keyof Columns | 'formerNames'>,
  columns: readonly string[],
): void {
  const column = findMetered(state, name, schema, columns);
  if (column !== undefined)
    throw forbidden(`${shown(column)} of ${shown(name)} is metered, so only an admin may change it.`);
}

/** Refuses changes to a namespace that the actor may not make, or that would take a name from a meter. */
export function requireAllowedChanges(
  state: State,
  actor: Actor,
  name: string,
  changes: NamespaceChanges,
): void {
  if (actor.admin) {
    requireMeteredNamesKept(state, name, changes);
    return;
  }
  requireManaged(actor, name);
  const existing = findNamespace(state, name);
  if (existing === undefined) requireTokenMayCreate(actor, state, 1);
  const start = startOfNamespace(state, name);
  const before = existing ?? { ...start.schema, ...start.settings };
  const definition = buildNamespaceDefinition(state, name, changes);
  const after = { ...before, ...definition, columns: new Map(definition.columns) };
  for (const [field, read] of Object.entries(SETTINGS_OF_ADMINS))
    if (!isDeepStrictEqual(read(before), read(after)))
      throw invalidField(field, 'only an admin may change it.', 'forbidden');

  const most = ceilingsOf(state, actor).retention;
  const retention = retentionOf(after, storagePolicyOf(state).defaultRetention);
  const isChanged = (before.retention ?? null) !== (after.retention ?? null);
  if (isChanged && retentionMs(retention) > retentionMs(most))
    throw invalidField('retention', `this team may set up to ${most}.`, 'forbidden');

  const describe = ({ columns, types }: Columns, column: string): unknown[] => {
    const slot = columns.get(column);
    return [slot, slot && types?.[slot]];
  };
  const changed = Object.keys(changes.columns ?? {}).filter(
    (column) => !isDeepStrictEqual(describe(before, column), describe(after, column)),
  );
  for (const schema of [before, after]) requireUnmetered(state, name, schema, changed);
}

/** Refuses a manager's rename or drop that touches a meter. */
export function requireOwnColumns(
  state: State,
  actor: Actor,
  target: string,
  given: readonly string[],
): void {
  if (actor.admin) return;
  requireManaged(actor, target);
  const scope = namespacesOfMeter(state, { namespace: target });
  const namesIn = ({ columns }: Namespace): string[] =>
    [...columns].flatMap((pair) =>
      given.some((each) => isDroppedBy(each, pair[0]) || each === pair[1]) ? pair : [],
    );
  for (const namespace of scope)
    requireUnmetered(state, namespace.name, namespace, [...given, ...namesIn(namespace)]);
}
