import { shown } from '../errors/wording.js';
import type { TypedSlot } from './column-types.js';

export const SLOT_COUNT = 20;
export const COLUMN_NAME_BYTES_MAX = 128;

export type BlobSlot = `blob${number}`;
export type DoubleSlot = `double${number}`;

/** A column of the standard schema that a namespace can give a name of its own. */
export type Slot = 'namespace' | 'timestamp' | 'index1' | 'event_id' | BlobSlot | DoubleSlot;

export type AnySlot = Slot | TypedSlot;

/** A namespace's own names for slots, such as `path` for `blob2`. */
export type ColumnNames = ReadonlyMap<string, AnySlot>;

const SLOT_NUMBERS = Array.from({ length: SLOT_COUNT }, (_, position) => position + 1);
export const BLOB_SLOTS: readonly BlobSlot[] = SLOT_NUMBERS.map((number): BlobSlot => `blob${number}`);
export const DOUBLE_SLOTS: readonly DoubleSlot[] = SLOT_NUMBERS.map(
  (number): DoubleSlot => `double${number}`,
);
export const SLOTS: readonly Slot[] = [
  'namespace',
  'index1',
  'timestamp',
  ...BLOB_SLOTS,
  ...DOUBLE_SLOTS,
  'event_id',
];

/** The keys under which a row names its namespace. */
export const NAMESPACE_KEYS: readonly string[] = ['namespace', 'dataset'];

const SLOT_SET: ReadonlySet<string> = new Set(SLOTS);
const OTHER_RESERVED_NAMES: ReadonlySet<string> = new Set(['dataset', 'indexes', 'blobs', 'doubles']);

export function isSlot(name: string): name is Slot {
  return SLOT_SET.has(name);
}

/** These slots mean the same in every namespace, so they may have several names. */
export function hasFixedMeaning(slot: AnySlot): boolean {
  return slot === 'namespace' || slot === 'timestamp' || slot === 'event_id';
}

export function isReservedName(name: string): boolean {
  return name.startsWith('_') || isSlot(name) || OTHER_RESERVED_NAMES.has(name);
}

/** The column for a key whose own name is reserved: `_id` goes to `file_id`. */
export function unreservedName(key: string): string {
  return `file_${key.replace(/^_+/, '')}`;
}

/** Keeps an `event_id` as it was sent, where that may not be unique. */
export const SENT_ID_COLUMN: string = unreservedName('event_id');

/** True for a key such as `_id` or `__v`. False for one that may be meant as a built-in column, so that a slip is refused. */
export function needsOtherName(key: string): boolean {
  return key.startsWith('_') && !/^_(sample|timestamp|(seq|received|slots)$)/i.test(key);
}

/** Why `name` cannot name a slot, or undefined if it can. */
export function findColumnNameProblem(name: string): string | undefined {
  if (name === '') return 'a column name cannot be empty';
  if (name.startsWith('_')) return 'names that start with "_" are reserved';
  if (isReservedName(name)) return `${shown(name)} is a built-in name`;
  if (!name.isWellFormed() || /\p{Cc}/u.test(name)) return 'a column name must be printable text';
  if (Buffer.byteLength(name) > COLUMN_NAME_BYTES_MAX) {
    return `a column name may have at most ${COLUMN_NAME_BYTES_MAX} bytes`;
  }
  return undefined;
}
