import { hash } from 'node:crypto';

export const HASH_BYTES = 16;
export const TAG_BYTES = 8;
export const HASH_WORDS: number = HASH_BYTES / 4;
export const TAG_WORDS: number = TAG_BYTES / 4;
export const ID_WORDS: number = HASH_WORDS + TAG_WORDS;
const TAGS_KEPT_MAX = 65_536;

/**
 * The hash by which the dedup index knows an id, with one byte in each character. It is small, and it keeps
 * users' text out of the index, which can outlast the row.
 */
export function hashOfId(id: string | Uint8Array): string {
  return hash('sha256', id, 'binary').slice(0, HASH_BYTES);
}

/** The ids of some rows, in their order. */
export interface RowIds {
  /** `ID_WORDS` for each: its hash, and then the short hash, or tag, of its row's `index1`. */
  readonly ids: Int32Array;
}

export const NO_IDS: Int32Array = new Int32Array(0);

export function countIds({ ids }: RowIds): number {
  return ids.length / ID_WORDS;
}

/** Writes `count` words to `target` from `at` on, each made of four characters of a text of bytes. */
export function writeWords(target: Int32Array, at: number, text: string, count: number): void {
  for (let word = 0; word < count; word++) {
    const start = 4 * word;
    target[at + word] =
      (text.charCodeAt(start) << 24) |
      (text.charCodeAt(start + 1) << 16) |
      (text.charCodeAt(start + 2) << 8) |
      text.charCodeAt(start + 3);
  }
}

/** Undoes `writeWords`. */
export function readWords(source: Int32Array, at: number, count: number): string {
  let text = '';
  for (let position = at; position < at + count; position++) {
    const word = source[position] as number;
    text += String.fromCharCode(word >>> 24, (word >>> 16) & 0xff, (word >>> 8) & 0xff, word & 0xff);
  }
  return text;
}

/** For a few words, this is quicker than `set` with a `subarray`. */
export function copyWords(
  source: Int32Array,
  from: number,
  target: Int32Array,
  to: number,
  count: number,
): void {
  for (let word = 0; word < count; word++) target[to + word] = source[from + word] as number;
}

/** Writes `HASH_WORDS` words. */
export function writeIdHash(target: Int32Array, at: number, id: string | Uint8Array): void {
  writeWords(target, at, hash('sha256', id, 'binary'), HASH_WORDS);
}

/** Returns a function that gives the tag of an `index1`. It caches them, since values repeat. */
export function indexTagger(): (index: string) => string {
  const tags = new Map<string, string>();
  return (index) => {
    const known = tags.get(index);
    if (known !== undefined) return known;
    const tag = hash('sha256', index, 'binary').slice(0, TAG_BYTES);
    if (tags.size < TAGS_KEPT_MAX) tags.set(index, tag);
    return tag;
  };
}

/** The ids at the positions that `isKept` accepts. */
export function filterIds({ ids }: RowIds, isKept: (position: number) => boolean): Int32Array {
  const kept = new Int32Array(ids.length);
  let end = 0;
  for (let at = 0; at < ids.length; at += ID_WORDS) {
    if (!isKept(at / ID_WORDS)) continue;
    copyWords(ids, at, kept, end, ID_WORDS);
    end += ID_WORDS;
  }
  return kept.subarray(0, end);
}
