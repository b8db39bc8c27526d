/** The fold. It reads no clock, opens no file and cannot fail: an edit that no longer fits does nothing. */
import { unionOfSlots } from '../events/slot-set.js';
import { partOfRecord } from '../parts/part.js';
import { editCatalog } from './catalog.js';
import type { Entry, FlushEntry, MergeEntry, NamespaceDefinition, RowsEntry } from './entry.js';
import type { DraftMap } from './sorted-map.js';
import type { Namespace, State } from './state.js';

/** The state after the next entry of the log. */
export function applyEntry(state: State, entry: Entry): State {
  const next = applyKind({ ...state, appliedIndex: state.appliedIndex + 1 }, entry);
  // With an empty head, no earlier entry is needed to rebuild it.
  return next.lastRowsIndex <= next.flushedThrough ? { ...next, flushedThrough: next.appliedIndex } : next;
}

function applyKind(state: State, entry: Entry): State {
  switch (entry.kind) {
    case 'rows':
      return applyRows(define(state, entry.definitions, entry.time), entry);
    case 'namespace':
      return define(state, [entry.definition], entry.time);
    case 'flush':
      return applyFlush(state, entry);
    case 'merge':
      return applyMerge(state, entry);
  }
}

function define(state: State, definitions: readonly NamespaceDefinition[], time: number): State {
  if (definitions.length === 0) return state;
  const namespaces = state.namespaces.clone();
  const namespaceIds = state.namespaceIds.clone();
  let { nextNamespaceId } = state;
  for (const { id, name, columns } of definitions) {
    const existing = namespaces.get(id) ?? { id, name, createdAt: time, usedSlots: 0 };
    namespaces.set(id, { ...existing, columns: new Map(columns) });
    namespaceIds.set(name, id);
    nextNamespaceId = Math.max(nextNamespaceId, id + 1);
  }
  return { ...state, namespaces, namespaceIds, nextNamespaceId };
}

function applyRows(state: State, entry: RowsEntry): State {
  let changed: DraftMap<number, Namespace> | undefined;
  for (const block of entry.blocks) {
    const namespace = (changed ?? state.namespaces).get(block.namespaceId) as Namespace;
    const usedSlots = unionOfSlots(namespace.usedSlots, block.slots);
    if (usedSlots === namespace.usedSlots) continue;
    changed ??= state.namespaces.clone();
    changed.set(namespace.id, { ...namespace, usedSlots });
  }
  const lastRowsIndex = entry.blocks.length > 0 ? state.appliedIndex : state.lastRowsIndex;
  return { ...state, namespaces: changed ?? state.namespaces, lastRowsIndex };
}

function applyFlush(state: State, entry: FlushEntry): State {
  if (entry.after !== state.flushedThrough) return state;
  const catalog = editCatalog(state.catalog, [], entry.parts.map(partOfRecord));
  return catalog === undefined ? state : { ...state, catalog, flushedThrough: entry.through };
}

function applyMerge(state: State, entry: MergeEntry): State {
  const catalog = editCatalog(state.catalog, entry.removed, entry.parts.map(partOfRecord));
  return catalog === undefined ? state : { ...state, catalog };
}
