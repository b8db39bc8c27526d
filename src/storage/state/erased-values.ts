/** Recognizes the value of a past erasure, of which only hashes are left, in rows that come from outside the store. */

import { hash } from 'node:crypto';
import type { AnySlot } from '../../base/model/columns.js';
import type { Columns } from '../../base/model/schema.js';
import type { ErasedValue, Erasure } from './records.js';

/** Where the erased column is now. One of the namespace's `drops` may have freed its slots. */
export function findErasedValue(
  { column, slots = [], textSha256s = [], loggedIndex = 0 }: Erasure,
  drops: readonly Erasure[],
  { columns, types = {} }: Columns,
): ErasedValue | undefined {
  if (column === undefined) return undefined;
  const later = drops.filter((each) => (each.loggedIndex ?? 0) > loggedIndex);
  const kept = slots.filter((slot) => !later.some((drop) => drop.slots?.includes(slot)));
  // After a rename or a drop, rows with the old name fill another column.
  const known = [...kept, columns.get(column)].filter((slot) => slot !== undefined);
  const widened = (Object.keys(types) as AnySlot[]).filter((slot) =>
    known.some((each) => each === types[slot]?.widenedFrom),
  );
  const misfits = [...known, ...widened].flatMap((slot) => types[slot]?.misfits ?? []);
  return { slots: [...new Set([...known, ...widened, ...misfits])], textSha256s };
}

export function hasErasedValue(
  { slots, textSha256s }: ErasedValue,
  values: Iterable<readonly [slot: AnySlot, text: string]>,
): boolean {
  for (const [slot, text] of values)
    if (slots.includes(slot) && textSha256s.includes(hash('sha256', text))) return true;
  return false;
}
