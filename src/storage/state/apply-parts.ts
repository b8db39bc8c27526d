import { type PartRecord, partOfRecord } from '../parts/part.js';
import { editCatalog, type SectionId } from './catalog.js';
import type { DamageEntry } from './entry.js';
import type { State } from './state.js';

/** Swaps sections for new parts in the catalog. Returns undefined if another edit has made this one stale. */
export function replaceSections(
  state: State,
  removed: readonly SectionId[],
  parts: readonly PartRecord[],
): State | undefined {
  const catalog = editCatalog(state.catalog, removed, parts.map(partOfRecord));
  if (catalog === undefined) return undefined;
  const gone = removed
    .map(([key]) => key)
    .filter((key) => state.damagedParts.has(key) && !catalog.parts.has(key));
  return applyDamage({ ...state, catalog }, { damaged: [], sound: gone });
}

export function applyDamage(state: State, { damaged, sound }: Pick<DamageEntry, 'damaged' | 'sound'>): State {
  if (damaged.length + sound.length === 0) return state;
  const damagedParts = state.damagedParts.clone();
  for (const key of damaged) if (state.catalog.parts.has(key)) damagedParts.set(key, true);
  for (const key of sound) damagedParts.delete(key);
  return { ...state, damagedParts };
}
