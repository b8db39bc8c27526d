/**
 * The mark of an id as words, the form that it has in memory and between threads.
 *
 * It is found by its *place*: the id's hash, mixed with its namespace, and with its tag if it counts only within its
 * `index1`. So marks spread evenly even if all tenants use the same ids. Mixing a place again gives the hash back.
 */

import { HASH_WORDS, readWords, TAG_WORDS } from '../../../base/model/id-hash.js';
import type { ByteString } from '../ordered-store.js';
import { encodeNumber } from '../records.js';

/** Where each part of a mark starts. The place comes first. */
export const KIND_AT = 4;
/** Four words: the `_seq`, then the expiry. */
export const ARRIVAL_AT = 5;
/** Four words: the tag of the `index1`, then that of the row or zeros. */
export const TAGS_AT = 9;
/** For whoever holds the mark: in memory its generation, and in an answer the probe that found it. */
export const NOTE_AT = 13;
export const MARK_WORDS = 14;

/** Stands for the `_seq` of a mark of format 1. */
export const NO_SEQ = -1;

/** An *owner* is a namespace's timed ids, or its others. Marks are counted, expired and dropped by owner. */
export const ownerOf = (namespaceId: number, isTimed: boolean): number => 2 * namespaceId + Number(isTimed);
export const namespaceIdOfOwner = (owner: number): number => owner >>> 1;
export const isTimedOwner = (owner: number): boolean => (owner & 1) === 1;

export const kindOf = (owner: number, isIndexed: boolean): number => 2 * owner + Number(isIndexed);
export const ownerOfKind = (kind: number): number => kind >>> 1;
export const isIndexedKind = (kind: number): boolean => (kind & 1) === 1;

/** Writes the place of the id at `from`. */
export function writePlace(
  ids: Int32Array,
  from: number,
  target: Int32Array,
  to: number,
  namespaceId: number,
  isIndexed: boolean,
): void {
  const tagMask = isIndexed ? -1 : 0;
  const tagAt = from + HASH_WORDS;
  target[to] =
    (ids[from] as number) ^ ((ids[tagAt] as number) & tagMask) ^ Math.imul(namespaceId, 0x9e3779b1);
  target[to + 1] =
    (ids[from + 1] as number) ^ ((ids[tagAt + 1] as number) & tagMask) ^ Math.imul(namespaceId, 0x85ebca6b);
  target[to + 2] = ids[from + 2] as number;
  target[to + 3] = ids[from + 3] as number;
}

export function writeWide(target: Int32Array, at: number, value: number): void {
  target[at] = value >>> 0;
  target[at + 1] = Math.floor(value / 2 ** 32);
}

function readWide(source: Int32Array, at: number): number {
  return ((source[at] as number) >>> 0) + (source[at + 1] as number) * 2 ** 32;
}

/** `at` is where the arrival starts. */
export function expiryOfArrival(words: Int32Array, at: number): number {
  return readWide(words, at + 2);
}

/** The mark at `at` as a value: see `entry-marks.ts`. */
export function valueOfMark(marks: Int32Array, at: number): ByteString {
  const seq = readWide(marks, at + ARRIVAL_AT);
  const start = seq === NO_SEQ ? '' : encodeNumber(seq);
  if (!isIndexedKind(marks[at + KIND_AT] as number)) return start + readWords(marks, at + TAGS_AT, TAG_WORDS);
  const rowTagAt = at + TAGS_AT + TAG_WORDS;
  const hasRowTag = marks[rowTagAt] !== 0 || marks[rowTagAt + 1] !== 0;
  return hasRowTag ? start + readWords(marks, rowTagAt, TAG_WORDS) : start;
}

/** The mark at `at` as a field: its id's hash, and its tag if it counts only within its `index1`. */
export function fieldOfMark(marks: Int32Array, at: number): ByteString {
  const kind = marks[at + KIND_AT] as number;
  const tag = marks.subarray(at + TAGS_AT, at + TAGS_AT + TAG_WORDS);
  const id = Int32Array.of(...marks.subarray(at, at + HASH_WORDS), ...tag);
  writePlace(id, 0, id, 0, namespaceIdOfOwner(ownerOfKind(kind)), isIndexedKind(kind));
  return readWords(id, 0, isIndexedKind(kind) ? id.length : HASH_WORDS);
}
