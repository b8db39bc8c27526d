import type { NamespaceInfo } from '../../api/index.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, type Slot } from '../../base/model/columns.js';
import type { Destination } from '../import/row-writer.js';

export interface ExportColumn {
  readonly name: string;
  readonly slot: Destination;
  /** The column's name in the store's SQL. */
  readonly stored: string;
}

export const OPTIONAL_SLOTS: readonly Slot[] = ['index1', ...BLOB_SLOTS, ...DOUBLE_SLOTS, 'event_id'];

/**
 * Every export has the time (first) and `_sample_interval` (last). Any other slot is there if it has a name or
 * data.
 */
export function chooseColumns({ columns }: NamespaceInfo, used: ReadonlySet<Slot>): ExportColumn[] {
  const nameOf = (slot: Destination): string | undefined =>
    Object.entries(columns).find(([, named]) => named === slot)?.[0];
  const others = OPTIONAL_SLOTS.filter((slot) => used.has(slot) || nameOf(slot) !== undefined);
  return (['timestamp', ...others, '_sample_interval'] as const).map((slot) => ({
    name: nameOf(slot) ?? slot,
    slot,
    stored: slot === 'timestamp' ? '_timestamp_ms' : slot,
  }));
}
