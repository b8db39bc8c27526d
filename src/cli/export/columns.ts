import type { NamespaceInfo } from '../../api/index.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, type Slot } from '../../base/model/columns.js';
import type { Destination } from '../import/row-writer.js';

export interface ExportColumn {
  readonly name: string;
  readonly slot: Destination;
  /** What reads it in SQL. */
  readonly stored: string;
}

export const OPTIONAL_SLOTS: readonly Slot[] = ['index1', ...BLOB_SLOTS, ...DOUBLE_SLOTS, 'event_id'];

/** The time and `_sample_interval`, and each other slot that has a name or data. The time is first. */
export function exportColumnsOf({ columns }: NamespaceInfo, used: ReadonlySet<Slot>): ExportColumn[] {
  const nameOf = (slot: Destination): string | undefined =>
    Object.entries(columns).find(([, named]) => named === slot)?.[0];
  const others = OPTIONAL_SLOTS.filter((slot) => used.has(slot) || nameOf(slot) !== undefined);
  return (['timestamp', ...others, '_sample_interval'] as const).map((slot) => ({
    name: nameOf(slot) ?? slot,
    slot,
    stored: slot === 'timestamp' ? '_timestamp_ms' : slot,
  }));
}
