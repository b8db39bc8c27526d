/** What entries do to attachments. */

import { unionOfSlots } from '../../base/model/slot-set.js';
import { replaceSections } from './apply-parts.js';
import { attachedOf, COUNTED_PARTITIONS_MAX, stillAttachedOf } from './attachments.js';
import type { AttachEntry, BackfillEntry, CopiedNamespace } from './entry.js';
import type { Namespace } from './namespace.js';
import { type Erasure, type PartitionRows, type RecordTypes, withRecords } from './records.js';
import type { State } from './state.js';

/** The caller has already applied the entry's namespace definitions. */
export function applyAttach(state: State, { usedSlots, put }: AttachEntry): State {
  const namespaces = state.namespaces.clone();
  for (const [id, slots] of usedSlots) {
    const namespace = namespaces.get(id) as Namespace;
    namespaces.set(id, { ...namespace, usedSlots: unionOfSlots(namespace.usedSlots, slots) });
  }
  return withRecords({ ...state, namespaces }, { put });
}

/** Notes an erasure on the namespace's attached table, whose rows can be hidden but never purged. */
export function withAttachedErasure(state: State, namespace: Namespace, erasure: Erasure): State {
  const { indexSha256, fromMs, toMs, deletesNamespace } = erasure;
  const old = (deletesNamespace ? attachedOf : stillAttachedOf)(state, namespace);
  if (old === undefined) return state;
  const next = deletesNamespace
    ? { ...old, erasures: [], isDeleted: true }
    : { ...old, erasures: [...old.erasures, { indexSha256, fromMs, toMs }] };
  return withRecords(state, { put: { attachedNamespaces: [next] } });
}

/** Whether a backfill's copy is still right: no erasure or change of policy has come since it read the rows. */
export function isCopyCurrent(
  state: State,
  { namespaceId, policyVersion, erasures }: CopiedNamespace,
): boolean {
  const namespace = state.namespaces.get(namespaceId);
  return (
    namespace !== undefined &&
    (namespace.policyVersion ?? 0) === policyVersion &&
    attachedOf(state, namespace)?.erasures.length === erasures
  );
}

export function mayBackfill(state: State, entry: BackfillEntry): boolean {
  const attachment = state.attachments.get(entry.attachment);
  return (
    attachment?.serial === entry.serial &&
    attachment.cutoverMs === entry.toMs &&
    entry.copied.every((copied) => isCopyCurrent(state, copied))
  );
}

function addPartitionRows(earlier: PartitionRows, added: PartitionRows): PartitionRows {
  const sums = new Map(earlier);
  for (const [id, rows] of added)
    if (sums.has(id) || sums.size < COUNTED_PARTITIONS_MAX) sums.set(id, (sums.get(id) ?? 0) + rows);
  return [...sums];
}

/** Adds the copied parts and moves the cut-over in one step, so that no state has a row twice or not at all. */
export function applyBackfill(state: State, entry: BackfillEntry): State {
  const next = mayBackfill(state, entry) ? replaceSections(state, [], entry.parts) : undefined;
  if (next === undefined) return state;
  const old = state.attachments.get(entry.attachment) as RecordTypes['attachments'];
  const moved = {
    ...old,
    cutoverMs: entry.fromMs,
    backfilledRows: old.backfilledRows + entry.rows,
    settledRows: addPartitionRows(old.settledRows, entry.settledRows),
  };
  return withRecords(next, { put: { attachments: [moved] } });
}
