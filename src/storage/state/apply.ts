/** The fold. It reads no clock, opens no file and cannot fail: an edit that no longer fits does nothing. */

import { unionOfSlots } from '../../base/model/slot-set.js';
import { partOfRecord } from '../parts/part.js';
import { applyAttach, applyBackfill, mayBackfill } from './apply-attachments.js';
import { applyColumns } from './apply-columns.js';
import { applyClose, applyDrop, applyErase, applyPurge, mayDrop } from './apply-deletion.js';
import { applyDamage, replaceSections } from './apply-parts.js';
import { applyVoid, mayVoid } from './apply-void.js';
import { editCatalog, hasSection } from './catalog.js';
import { findMeters } from './counting-meters.js';
import type {
  Edit,
  Entry,
  FlushEntry,
  LossEntry,
  NamespaceDefinition,
  RecordsEntry,
  RollupEntry,
  RowsEntry,
} from './entry.js';
import { recordsAfterLoss } from './gaps.js';
import { DEFAULT_DEDUP_WINDOW, type Namespace } from './namespace.js';
import { counterValue, withRecords } from './records.js';
import type { DraftMap } from './sorted-map.js';
import type { State } from './state.js';
import { isSystemNamespace } from './system-namespaces.js';
import { ROLLUP_WEIGHTS, type Watermark } from './watermarks.js';

const POLICY_KEYS = ['retention', 'minRetention', 'weight', 'holds'] as const;

/** The state after the next entry of the log. */
export function applyEntry(state: State, entry: Entry): State {
  const appliedIndex = state.appliedIndex + 1;
  const lastRowsIndex = entry.blocks?.length ? appliedIndex : state.lastRowsIndex;
  const format1Through = entry.isFormat1 ? appliedIndex : state.format1Through;
  const next = applyKind({ ...state, appliedIndex, lastRowsIndex, format1Through }, entry);
  // If every row is in a part, a restart need replay none of the entries so far.
  return next.lastRowsIndex <= next.flushedThrough ? { ...next, flushedThrough: next.appliedIndex } : next;
}

/** Whether an edit would take effect. */
export function editFits(state: State, edit: Edit): boolean {
  if (edit.kind === 'rollup') return mayRollUp(state, edit);
  if (edit.kind === 'backfill') return mayBackfill(state, edit);
  if (!('removed' in edit)) return true;
  return (
    edit.removed.every((id) => hasSection(state.catalog, id)) &&
    (edit.kind !== 'drop' || mayDrop(state, edit)) &&
    (edit.kind !== 'void' || mayVoid(state, edit))
  );
}

/** A rollup that began before a void may have counted its rows. */
function mayRollUp({ watermarks }: State, entry: RollupEntry): boolean {
  return entry.watermarks.every(({ id, after }) => {
    const watermark = watermarks.get(id);
    return watermark?.through === after && (watermark.voidedIndex ?? 0) <= entry.through;
  });
}

function applyKind(state: State, entry: Entry): State {
  switch (entry.kind) {
    case 'rows':
      return applyRows(
        countCreated(state, defineNamespaces(state, entry.definitions, entry.time), entry),
        entry,
      );
    case 'namespace':
      return countCreated(state, defineNamespaces(state, [entry.definition], entry.time), entry);
    case 'columns':
      return applyColumns(defineNamespaces(state, entry.definitions, entry.time), entry);
    case 'flush':
      return applyFlush(state, entry);
    case 'merge':
      return replaceSections(state, entry.removed, entry.parts) ?? state;
    case 'close':
      return applyClose(state, entry);
    case 'drop':
      return applyDrop(state, entry);
    case 'erase':
      return applyErase(state, entry);
    case 'purge':
      return applyPurge(state, entry);
    case 'rollup':
      return applyRollup(state, entry);
    case 'void':
      return applyVoid(state, entry);
    case 'attach':
      return applyAttach(defineNamespaces(state, entry.definitions, entry.time), entry);
    case 'backfill':
      return applyBackfill(state, entry);
    case 'damage':
      return applyDamage(state, entry);
    case 'records':
      return applyRecords(state, entry);
    case 'note':
      return state;
    case 'loss':
      return applyLoss(state, entry);
  }
}

/** A meter's groups depend on when a column came: see `Label` in bind-columns.ts. */
function noteAddedSlots(
  state: State,
  before: Omit<Namespace, 'columns'>,
  types: Namespace['types'] = {},
): Pick<Namespace, 'addedAt'> {
  const added = Object.keys(types).filter(
    (slot) => before.types?.[slot] === undefined && types[slot]?.type !== 'text',
  );
  if (added.length === 0 || findMeters(state, before.name).length === 0) return {};
  const indexes = Object.fromEntries(added.map((slot) => [slot, state.appliedIndex]));
  return { addedAt: { ...before.addedAt, ...indexes } };
}

/** With a spread, V8 would give each namespace a layout of its own, and every read of one would be slow. */
function withChanges<Before extends object, Changes>(before: Before, changes: Changes): Before & Changes {
  return Object.assign({}, before, changes);
}

function defineNamespaces(state: State, definitions: readonly NamespaceDefinition[], time: number): State {
  if (definitions.length === 0) return state;
  const namespaces = state.namespaces.clone();
  const namespaceIds = state.namespaceIds.clone();
  let { nextNamespaceId } = state;
  for (const { id, name, columns, ...settings } of definitions) {
    const created = { id, name, createdAt: time, usedSlots: 0, dedupWindow: DEFAULT_DEDUP_WINDOW };
    const changesPolicy = POLICY_KEYS.some((key) => key in settings);
    // Days that a sweep closed to writes under the old policy take writes again.
    const policy = changesPolicy && { policyVersion: state.appliedIndex, closedBefore: undefined };
    const before: Omit<Namespace, 'columns'> = namespaces.get(id) ?? created;
    const changes = {
      columns: new Map(columns),
      ...settings,
      ...policy,
      ...noteAddedSlots(state, before, settings.types),
    };
    namespaces.set(id, withChanges(before, changes));
    namespaceIds.set(name, id);
    nextNamespaceId = Math.max(nextNamespaceId, id + 1);
  }
  return { ...state, namespaces, namespaceIds, nextNamespaceId };
}

function applyRows(state: State, entry: RowsEntry): State {
  let changed: DraftMap<number, Namespace> | undefined;
  for (const block of entry.blocks) {
    if (isSystemNamespace(block.namespaceId)) continue;
    const namespace = (changed ?? state.namespaces).get(block.namespaceId) as Namespace;
    const usedSlots = unionOfSlots(namespace.usedSlots, block.slots);
    const hasIndexedIds = namespace.hasIndexedIds ?? entry.hasIndexedIds;
    const hasCountedRows = entry.countedBy !== undefined || namespace.hasCountedRows;
    const hasSameFlags =
      hasIndexedIds === namespace.hasIndexedIds && hasCountedRows === namespace.hasCountedRows;
    if (usedSlots === namespace.usedSlots && hasSameFlags) continue;
    changed ??= state.namespaces.clone();
    const flags = { ...(hasIndexedIds && { hasIndexedIds }), ...(hasCountedRows && { hasCountedRows }) };
    changed.set(namespace.id, withChanges(namespace, { usedSlots, ...flags }));
  }
  return changed === undefined ? state : { ...state, namespaces: changed };
}

/** Counts the namespaces that a write created against its token. */
function countCreated(before: State, after: State, { creator }: Pick<RowsEntry, 'creator'>): State {
  const token = creator === undefined ? undefined : before.tokens.get(creator);
  if (token === undefined) return after;
  const namespacesCreated = token.namespacesCreated + after.namespaces.size - before.namespaces.size;
  return withRecords(after, { put: { tokens: [{ ...token, namespacesCreated }] } });
}

/**
 * Only a rollup entry moves a watermark forward. Say a salvage loses the rollup that moved one from 10 to 20, and a
 * later records entry carries a copy that says 20. It must stay at 10, so that those rows are rolled up again.
 */
function applyRecords(state: State, entry: RecordsEntry): State {
  const watermarks = entry.put?.watermarks?.map((watermark) => {
    const old = state.watermarks.get(watermark.id);
    return old !== undefined && old.through < watermark.through ? old : watermark;
  });
  return withRecords(
    state,
    watermarks === undefined ? entry : { ...entry, put: { ...entry.put, watermarks } },
  );
}

function applyLoss(state: State, entry: LossEntry): State {
  const defined = defineNamespaces(state, entry.definitions, entry.time);
  const paused = withRecords(defined, { put: recordsAfterLoss(state, entry) });
  if (entry.removed.length > 0) return replaceSections(paused, entry.removed, []) ?? defined;
  // The lost entry may have had rows, and a later flush that holds them must still fit.
  return { ...paused, lastRowsIndex: state.appliedIndex };
}

function applyFlush(state: State, entry: FlushEntry): State {
  if (entry.after !== state.flushedThrough) return state;
  const catalog = editCatalog(state.catalog, [], entry.parts.map(partOfRecord));
  return catalog === undefined ? state : { ...state, catalog, flushedThrough: entry.through };
}

function applyRollup(state: State, entry: RollupEntry): State {
  const next = editFits(state, entry) ? replaceSections(state, [], entry.parts) : undefined;
  if (next === undefined) return state;
  const watermarks = entry.watermarks.map(({ id, skippedRows }) => {
    const old = state.watermarks.get(id) as Watermark;
    return { ...old, through: entry.through, skippedRows: old.skippedRows + skippedRows };
  });
  const weights = new Map<string, number>();
  for (const { namespaceId, weight } of entry.watermarks.filter((each) => each.weight > 0)) {
    const id = ROLLUP_WEIGHTS + namespaceId;
    weights.set(id, (weights.get(id) ?? counterValue(state, id)) + weight);
  }
  return withRecords(next, {
    put: { watermarks, counters: [...weights].map(([id, last]) => ({ id, last })) },
  });
}
