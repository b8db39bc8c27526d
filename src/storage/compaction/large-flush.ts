/** The entry of a flush of very many slices is encoded and folded ahead of its commit, with pauses, so that it never blocks the main thread. */

import type { Sliced } from '../../base/jobs/slices.js';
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
  readonly bytes: Buffer;
  /** The state after the flush. Undefined if the catalog has changed since it was prepared. */
  foldInto(state: State): State | undefined;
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
  return { entry, bytes, foldInto: yield* foldFlush(entry, before) };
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
