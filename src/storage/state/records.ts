/**
 * The parts of the state that are plain JSON with a key in `id`. Entries and checkpoints hold them as they are.
 * Storage has types only for what it reads itself. Each feature declares its own in `FeatureRecords`.
 */

import type { AnySlot } from '../../base/model/columns.js';
import type { Limits } from './limits.js';
import type { Span } from './namespace.js';
import { PLAIN_KINDS, type PlainKind } from './record-kinds.js';
import { emptyMap, type SortedMap } from './sorted-map.js';
import type { MeterScope, Watermark } from './watermarks.js';

export interface Erasure extends Span {
  readonly id: string;
  readonly namespaceId: number;
  readonly namespace: string;
  /** In hex. Only the tombstone has the value itself, since it may be what must be forgotten. */
  readonly indexSha256?: string;
  /** With `valueSha256`, it takes the rows that have that value in this column. Alone, it drops the column and no row. */
  readonly column?: string;
  readonly valueSha256?: string;
  /** The slots that the column had. */
  readonly slots?: readonly AnySlot[];
  /** The hashes of the value as those slots hold it: see `SlotValue`. */
  readonly textSha256s?: readonly string[];
  readonly deletesNamespace?: boolean;
  readonly reason: string;
  readonly requestedAt: number;
  /** The index of its entry. An erasure stored by release 0.1 lacks it. */
  readonly loggedIndex?: number;
  /** The index of the entry after which no live part has its rows. */
  readonly unlistedIndex?: number;
  readonly purgedAt?: number;
  /** Set once it is no longer listed. It stays, so that no resend or attached table brings its rows back. */
  readonly isRetired?: boolean;
}

/** A row has the value if one of these slots has a value with one of these hashes. */
export type ErasedValue = Required<Pick<Erasure, 'slots' | 'textSha256s'>>;

/** A namespace that had a meter when it was deleted. */
export interface DeletedNamespace {
  /** Its name, a space and its id, so that those of one name are neighbours. */
  readonly id: string;
  readonly name: string;
  readonly namespaceId: number;
  /** The index of the entry that deleted it. */
  readonly deletedIndex: number;
  readonly deletedAt: number;
}

/** The store's default retention and disk budget. There is one such record. */
export interface StoragePolicy {
  readonly id: 'storage';
  readonly defaultRetention?: string;
  readonly diskBudget?: string;
  /** These two settings are kept here if they were last given above their defaults. */
  readonly monitorDays?: number;
  readonly monitorBytesMax?: number;
}

/** Settings for the namespaces that are created later under a pattern. */
export interface NamespaceDefaults {
  /** The pattern. */
  readonly id: string;
  /** Of two patterns that match, the one with the greater position wins. */
  readonly position: number;
  readonly retention?: string;
  readonly minRetention?: string;
  readonly weight?: number;
  readonly dedupWindow?: string;
  readonly limits?: Limits;
  readonly columns?: Readonly<Record<string, string>>;
}

/** What is known of a job that deletes or bills by the clock. */
export interface Schedule {
  readonly id: 'sweep' | 'billing';
  /** Why it does not run by itself. */
  readonly pausedBecause?: string;
  /** A recent time at which the clock was trusted. A restart compares the clock with it. */
  readonly checkedAt?: number;
}

/**
 * A cluster's current leader. The first entry of each term writes it, so every state knows the term of its last
 * entry.
 */
export interface Leadership {
  readonly id: 'leader';
  readonly term: string;
  readonly url: string;
}

export interface TokenGap {
  readonly id: 'tokens';
  readonly because: string;
  /** A token works only if it was made or resumed after this entry. */
  readonly index: number;
}

export interface BillingGap {
  readonly id: 'billing';
  readonly because: string;
  /** The store has every statement up to this number. */
  readonly lastNumber: number;
  /** The cursor of a target that was connected after the gap, and so gets none of its statements. */
  readonly laterCursor?: string;
}

/** A named number, such as that of the last statement. Whoever chooses the id says what it counts. */
export interface Counter {
  readonly id: string;
  readonly last: number;
}

/** What storage reads of a token. An entry of rows counts the namespaces that it creates against its token. */
export interface TokenCount {
  readonly id: string;
  readonly namespacesCreated: number;
}

export type PartitionRows = readonly (readonly [partitionId: string, rows: number])[];

/** What storage reads of an attachment: how far its backfill has come. */
export interface Cutover {
  /** The attachment's name. */
  readonly id: string;
  /** The index of the entry that made it. */
  readonly serial: number;
  /** Rows before this time are read from the attached table. Backfills move it back, to 0 once they are done. */
  readonly cutoverMs: number;
  readonly backfilledRows: number;
  /** How many rows of each partition a backfill has copied, or found erased or expired. */
  readonly settledRows: PartitionRows;
}

/** An erasure as it applies to an attached table, which no purge can reach. */
export interface AttachedErasure extends Span {
  readonly indexSha256?: string;
  readonly value?: ErasedValue;
}

/** What storage reads of an attached namespace: which of its rows in the attached table are erased. */
export interface AttachedRows {
  /** The namespace's name. */
  readonly id: string;
  readonly namespaceId: number;
  /** The attachment's name. Absent once that is detached. */
  readonly attachment?: string;
  readonly erasures: readonly AttachedErasure[];
  readonly isDeleted?: boolean;
}

interface StorageRecords {
  tokens: TokenCount;
  erasures: Erasure;
  deletedNamespaces: DeletedNamespace;
  policies: StoragePolicy;
  namespaceDefaults: NamespaceDefaults;
  schedules: Schedule;
  meters: MeterScope;
  watermarks: Watermark;
  counters: Counter;
  attachments: Cutover;
  attachedNamespaces: AttachedRows;
  leaders: Leadership;
  gaps: TokenGap | BillingGap;
}

/**
 * A feature adds its kinds here with `declare module`, as features/alerts/records.ts does. That exists only for the type
 * checker, so a checkpoint loads whole whichever modules are imported.
 */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be added to from another file.
export interface FeatureRecords {}

export type RecordTypes = {
  [Kind in PlainKind]: Kind extends keyof FeatureRecords
    ? FeatureRecords[Kind]
    : Kind extends keyof StorageRecords
      ? StorageRecords[Kind]
      : { readonly id: string };
};

export type RecordMaps = { readonly [Kind in PlainKind]: SortedMap<string, RecordTypes[Kind]> };

export interface RecordChanges {
  readonly put?: { readonly [Kind in PlainKind]?: readonly RecordTypes[Kind][] };
  readonly remove?: { readonly [Kind in PlainKind]?: readonly string[] };
}

export const NO_RECORDS = Object.fromEntries(
  PLAIN_KINDS.map((kind) => [kind, emptyMap()]),
) as unknown as RecordMaps;

export function withRecords<Maps extends RecordMaps>(
  maps: Maps,
  { put = {}, remove = {} }: RecordChanges,
): Maps {
  const changed: Record<string, unknown> = {};
  for (const kind of new Set([...Object.keys(put), ...Object.keys(remove)] as PlainKind[])) {
    const map = (maps[kind] as SortedMap<string, object>).clone();
    for (const id of remove[kind] ?? []) map.delete(id);
    for (const record of put[kind] ?? []) map.set(record.id, record);
    changed[kind] = map;
  }
  return { ...maps, ...changed };
}

export function storagePolicyOf({ policies }: RecordMaps): StoragePolicy {
  return policies.get('storage') ?? { id: 'storage' };
}

/** The value of a counter, or 0 if it was never set. */
export const counterValue = ({ counters }: RecordMaps, id: string): number => counters.get(id)?.last ?? 0;
