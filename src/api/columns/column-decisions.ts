/** Renaming and dropping a column. Each is one entry of the log, with the changes to the meters, alerts and views that name it. */

import { hash } from 'node:crypto';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { type AnySlot, isSlot } from '../../base/model/columns.js';
import { isPattern } from '../../base/model/globs.js';
import {
  listDroppedSlots,
  listRenames,
  type MendedColumns,
  withoutColumns,
  withRenames,
} from '../../base/model/mend-columns.js';
import type { Actor } from '../../db/access/actor.js';
import { columnsIn } from '../../features/attach/records.js';
import { dropFromMeters, renameInMeters } from '../../features/billing/meters/meter-columns.js';
import { citeHold, requireTenantNamespace } from '../../features/retention/holds.js';
import type { Decision } from '../../storage/decision.js';
import { stillAttachedOf } from '../../storage/state/attachments.js';
import type { ColumnsEntry, NamespaceDefinition } from '../../storage/state/entry.js';
import { namespacesOfMeter } from '../../storage/state/meter-scope.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { State } from '../../storage/state/state.js';
import { requireOwnColumns } from '../team-bounds.js';
import { renameInQueries, requireNoQueryReads } from './saved-queries.js';

/** One entry lists all their columns. */
const RENAMED_NAMESPACES_MAX = 2000;
/** Every query of the namespace checks each of these until it is purged. */
const UNPURGED_DROPS_MAX = 1000;

const conflict = (message: string): TallyhouseError => new TallyhouseError('conflict', message);

const define = ({ id, name }: Namespace, { columns, ...rest }: MendedColumns): NamespaceDefinition => ({
  id,
  name,
  columns: [...columns],
  ...rest,
});

/** `target` is a namespace, or a pattern for those that exist. */
const findTargets = (state: State, target: string): Namespace[] =>
  isPattern(target)
    ? namespacesOfMeter(state, { namespace: target })
    : [requireTenantNamespace(state, target)];

export type ColumnsDecision = Decision & { readonly entry: Omit<ColumnsEntry, 'time'> };

export function decideRename(
  state: State,
  actor: Actor,
  target: string,
  from: string,
  to: string,
): ColumnsDecision {
  requireOwnColumns(state, actor, target, [from, to]);
  const scope = findTargets(state, target);
  const owners = isPattern(target) ? scope.filter(({ columns }) => columns.has(from)) : scope;
  if (owners.length === 0)
    throw new TallyhouseError('not-found', `No namespace of ${shown(target)} has a column ${shown(from)}.`);
  if (owners.length > RENAMED_NAMESPACES_MAX)
    throw new TallyhouseError(
      'too-large',
      `A column may be renamed in ${count(RENAMED_NAMESPACES_MAX, 'namespace')} at once.`,
    );
  const renames = owners.map((namespace) => listRenames(namespace, from, to));
  const all = new Map(renames.flatMap((each) => [...each]));
  const meters = renameInMeters(state, scope, all);
  const { alerts, views } = renameInQueries(state, actor, scope, all);
  // A writer that still sent the old name would start a new column, and its usage would be free.
  const definitions = owners.map((namespace, at) =>
    define(namespace, withRenames(namespace, renames[at] as Map<string, string>, meters.length > 0)),
  );
  return {
    entry: { kind: 'columns', definitions, put: { meters, alerts, views } },
    acts: [{ action: 'column.rename', target, details: { from, to } }],
  };
}

function requireDroppable(state: State, actor: Actor, namespace: Namespace, slots: readonly AnySlot[]): void {
  const { name, holds: [hold] = [], tombstones = [], droppedValues = [] } = namespace;
  if (hold !== undefined) throw conflict(`${citeHold(actor, hold)} on ${shown(name)} keeps all its columns.`);
  if (tombstones.some(({ values = [] }) => values.some(({ slot }) => slots.includes(slot))))
    throw conflict('An erasure by that column is not purged yet. Drop it after the purge.');
  if (droppedValues.length >= UNPURGED_DROPS_MAX)
    throw new TallyhouseError(
      'overloaded',
      `${count(UNPURGED_DROPS_MAX, 'dropped column')} of ${shown(name)} are still being purged. Try again.`,
    );
  const attached = stillAttachedOf(state, namespace);
  const attachment = state.attachments.get(attached?.attachment ?? '');
  if (
    attached &&
    attachment &&
    columnsIn(attachment, attached).some(({ slot }) => slots.includes(slot as AnySlot))
  )
    throw conflict(
      `The attached table ${shown(attachment.id)} has that column. Finish the backfill, or detach it, first.`,
    );
}

export function decideDrop(
  state: State,
  actor: Actor,
  target: string,
  column: string,
  reason: string,
  nowMs: number,
): ColumnsDecision {
  requireOwnColumns(state, actor, target, [column]);
  const namespace = requireTenantNamespace(state, target);
  const slots = listDroppedSlots(namespace, column);
  requireDroppable(state, actor, namespace, slots);
  const meters = dropFromMeters(state, namespace, slots);
  const names = [...namespace.columns].flatMap(([name, slot]) => (slots.includes(slot) ? name : []));
  requireNoQueryReads(state, actor, namespace, [...names, ...slots.filter(isSlot)]);
  const id = hash('sha256', `${namespace.id} ${state.appliedIndex} ${nowMs}`).slice(0, 16);
  const erasure = { id, namespaceId: namespace.id, namespace: target, column, reason, requestedAt: nowMs };
  return {
    entry: {
      kind: 'columns',
      definitions: [define(namespace, withoutColumns(namespace, slots))],
      put: { meters },
      drop: { erasure, slots },
    },
    acts: [{ action: 'column.drop', target, details: { id, column, reason } }],
  };
}
