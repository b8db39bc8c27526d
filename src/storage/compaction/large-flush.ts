/** The entry of a flush of very many slices is encoded and folded ahead of its commit, a part at a time. */

import type { Sliced } from '../../base/jobs/slices.js';
import type { Folded } from '../committer.js';
import { partOfRecord } from '../parts/part.js';
import { applyEntry } from '../state/apply.js';
import { type Catalog, editCatalog } from '../state/catalog.js';
import type { Edit, FlushEntry } from '../state/entry.js';
import { slicedDecodeEntry, slicedEncodeEntry } from '../state/entry-codec.js';
import type { State } from '../state/state.js';

/** Up to here, committing it in one tick takes about twenty milliseconds. */
const TICK_SLICES_MAX = 5000;

export interface PreparedFlush {
  readonly entry: FlushEntry;
  /** Undefined if the catalog of `state` is no longer the one that it was prepared on. */
  foldInto(state: State): Folded | undefined;
}

export function isLargeFlush(edit: Edit): edit is FlushEntry {
  if (edit.kind !== 'flush') return false;
  let slices = 0;
  for (const { sections } of edit.parts) for (const section of sections) slices += section.slices.length;
  return slices > TICK_SLICES_MAX;
}

export function* prepareFlush(draft: FlushEntry, before: Catalog): Sliced<PreparedFlush> {
  const bytes = yield* slicedEncodeEntry(draft);
  const entry = (yield* slicedDecodeEntry(bytes)) as FlushEntry;
  const stateAfterFlush = yield* foldFlush(entry, before);
  return {
    entry,
    foldInto(state) {
      const stateAfter = stateAfterFlush(state);
      return stateAfter && { bytes, stateAfter };
    },
  };
}

/** Its result gives what `applyEntry` would, or undefined for a state whose catalog is not `before`. */
export function* foldFlush(entry: FlushEntry, before: Catalog): Sliced<(state: State) => State | undefined> {
  let catalog: Catalog | undefined = before;
  for (const record of entry.parts) {
    catalog &&= editCatalog(catalog, [], [partOfRecord(record)]);
    yield;
  }
  return (state) => {
    if (catalog === undefined || state.catalog !== before || state.flushedThrough !== entry.after)
      return undefined;
    return applyEntry({ ...state, catalog }, { ...entry, parts: [] });
  };
}
