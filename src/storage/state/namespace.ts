import type { ColumnType } from '../../base/model/column-types.js';
import type { AnySlot } from '../../base/model/columns.js';
import { durationMs } from '../../base/model/duration.js';
import { EMPTY_SCHEMA, type Schema } from '../../base/model/schema.js';
import { DAY_MS } from '../../base/model/time.js';
import type { Limits } from './limits.js';

export interface Namespace extends Schema {
  /** What the log and the parts call it. An id is never used twice. */
  readonly id: number;
  readonly name: string;
  readonly createdAt: number;
  /** A duration, as it was given. */
  readonly dedupWindow: string;
  /** Whether an admin set `dedupWindow`. Format 1 lacks this field, so read it through `explicitDedupWindowMs`. */
  readonly hasOwnDedupWindow?: boolean;
  readonly limits?: Limits;
  /** Whether a token for one `index1` has ever written event ids to it. */
  readonly hasIndexedIds?: boolean;
  /** Whether some of its rows may have a `_counted_by`. */
  readonly hasCountedRows?: boolean;
  /** Its share of a disk budget against others. By default 1. */
  readonly weight?: number | null;
  readonly holds?: readonly LegalHold[];
  /** The index of the last entry that changed its retentions, its weight or its holds. */
  readonly policyVersion?: number;
  /** The index of the last entry that dropped or erased rows of it. */
  readonly lostRowsIndex?: number;
  readonly tombstones?: readonly Tombstone[];
  /** By slot, the index of the entry that added it. It is kept only for columns that came under a meter, and are not text. */
  readonly addedAt?: Readonly<Record<string, number>>;
  /** Oldest first. */
  readonly droppedValues?: readonly DroppedValues[];
}

/** A range of time that includes its start and excludes its end. A missing bound leaves that side open. */
export interface Span {
  readonly fromMs?: number;
  readonly toMs?: number;
}

/** A legal hold: no row in its span may be dropped or erased. The span is whole UTC days. */
export interface LegalHold extends Span {
  readonly name: string;
  readonly reason: string;
  readonly placedAt: number;
}

/** Hides the rows of an erasure from every read, until no part has them. */
export interface Tombstone extends Span {
  /** The id of its erasure. */
  readonly id: string;
  readonly index?: string;
  /** Only the rows that have one of these. */
  readonly values?: readonly SlotValue[];
  /** Rows logged later are not erased. */
  readonly through: number;
}

/** A value in a slot, or an item of a list there. */
export interface SlotValue {
  readonly slot: AnySlot;
  readonly type: ColumnType;
  /** As JavaScript prints it. A time is in milliseconds. */
  readonly text: string;
  /** In the rows up to this index the slot has a dropped column's values, which do not count. */
  readonly after?: number;
}

/** Hides a dropped column's values from every read, until no part has them. */
export interface DroppedValues {
  /** The id of its erasure. */
  readonly id: string;
  readonly slots: readonly AnySlot[];
  /** Rows logged later keep what they have in those slots. */
  readonly through: number;
}

export function spansOverlap(a: Span, b: Span): boolean {
  const ends = [a.toMs, b.toMs].map((toMs) => toMs ?? Number.POSITIVE_INFINITY);
  return Math.max(a.fromMs ?? 0, b.fromMs ?? 0) < Math.min(...ends);
}

export const spanOfDay = (day: number): Span => ({ fromMs: day * DAY_MS, toMs: (day + 1) * DAY_MS });

export const weightOf = ({ weight }: Pick<Namespace, 'weight'>): number => weight ?? 1;

/** The namespace with only the tombstones that were logged before `index`. */
export function withErasuresBefore(namespace: Namespace, index: number): Namespace {
  const tombstones = namespace.tombstones?.filter(({ through }) => through < index);
  return tombstones === undefined
    ? namespace
    : { ...namespace, tombstones: tombstones.length > 0 ? tombstones : undefined };
}

export function findHold({ holds }: Namespace, span: Span): LegalHold | undefined {
  return holds?.find((hold) => spansOverlap(hold, span));
}

/** Part of the format: an entry names only the windows that an admin has set. */
export const DEFAULT_DEDUP_WINDOW = '32d';

/** The window that an admin has set. Without one, marks last for 32 days and for as long as their rows. */
export function explicitDedupWindowMs({
  dedupWindow = DEFAULT_DEDUP_WINDOW,
  hasOwnDedupWindow,
}: Partial<Pick<Namespace, 'dedupWindow' | 'hasOwnDedupWindow'>>): number | undefined {
  return hasOwnDedupWindow || dedupWindow !== DEFAULT_DEDUP_WINDOW ? durationMs(dedupWindow) : undefined;
}

/** Stands for a namespace that nobody has written yet. No rows have its id. */
export function unwrittenNamespace(name: string): Namespace {
  return { ...EMPTY_SCHEMA, id: 0, name, createdAt: 0, dedupWindow: DEFAULT_DEDUP_WINDOW };
}
