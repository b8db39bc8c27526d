/** Folds an entry of very many rows into the state ahead of its commit, in slices, while other entries go on. */

import type { Sliced } from '../../base/jobs/slices.js';
import { applyEntry } from './apply.js';
import type { RowsEntry } from './entry.js';
import { withRecords } from './records.js';
import { forEachChange } from './sorted-map.js';
import type { State } from './state.js';

const FOLDED_AT_ONCE = 500;

export interface FoldedRows {
  readonly entry: RowsEntry;
  /** The names of the namespaces that the entry depends on. */
  readonly names: ReadonlySet<string>;
  /** The state that the entry was built from. `after` adds the entry's changes to namespaces and to its token. */
  readonly before: State;
  readonly after: State;
}

export function* foldRows(before: State, entry: RowsEntry, names: ReadonlySet<string>): Sliced<FoldedRows> {
  let after = before;
  for (let start = 0; start < entry.definitions.length; start += FOLDED_AT_ONCE) {
    const definitions = entry.definitions.slice(start, start + FOLDED_AT_ONCE);
    after = applyEntry(after, { ...entry, definitions, blocks: [] });
    yield;
  }
  for (let start = 0; start < entry.blocks.length; start += FOLDED_AT_ONCE) {
    const blocks = entry.blocks.slice(start, start + FOLDED_AT_ONCE);
    after = applyEntry(after, { ...entry, definitions: [], blocks });
    yield;
  }
  return { entry, names, before, after };
}

/**
 * What `applyEntry(current, entry)` gives, at the cost of what has changed since the entry was decided. Undefined if that
 * bears on the entry: one of its namespaces has changed, or the ids that it gave to new ones are taken.
 */
export function stateAfterFolded(
  { entry, names, before, after }: FoldedRows,
  current: State,
): State | undefined {
  const creates = after.nextNamespaceId !== before.nextNamespaceId;
  const { creator } = entry;
  if (creates && current.nextNamespaceId !== before.nextNamespaceId) return undefined;
  if (creator !== undefined && current.tokens.get(creator) !== before.tokens.get(creator)) return undefined;

  const namespaces = after.namespaces.clone();
  const namespaceIds = after.namespaceIds.clone();
  let isStale = false;
  forEachChange(before.namespaces, current.namespaces, (id, namespace) => {
    isStale ||= [namespace, before.namespaces.get(id)].some((each) => each && names.has(each.name));
    if (namespace === undefined) namespaces.delete(id);
    else namespaces.set(id, namespace);
  });
  forEachChange(before.namespaceIds, current.namespaceIds, (name, id) => {
    isStale ||= names.has(name);
    if (id === undefined) namespaceIds.delete(name);
    else namespaceIds.set(name, id);
  });
  if (isStale) return undefined;

  const { nextNamespaceId } = creates ? after : current;
  // Most writes change no namespace. The maps then stay the same objects, which caches go by.
  const merged =
    after.namespaces === before.namespaces
      ? current
      : { ...current, namespaces, namespaceIds, nextNamespaceId };
  const token = creator === undefined ? undefined : after.tokens.get(creator);
  const counted = token === undefined ? merged : withRecords(merged, { put: { tokens: [token] } });
  // One block is enough to move the indexes as all of them would.
  return applyEntry(counted, { ...entry, definitions: [], blocks: entry.blocks.slice(0, 1) });
}
