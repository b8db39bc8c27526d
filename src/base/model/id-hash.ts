import { hash } from 'node:crypto';

export const HASH_BYTES = 16;
export const TAG_BYTES = 8;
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
  readonly idHashes: readonly string[];
  /** For each id, a short hash of its row's `index1`. */
  readonly indexTags: readonly string[];
}

/**
 * Returns a function that gives the short hash, or tag, of an `index1`. It caches them, since values repeat.
 */
export function indexTagger(): (index: string) => string {
  const tags = new Map<string, string>();
  return (index) => {
    const tag = tags.get(index) ?? hash('sha256', index, 'binary').slice(0, TAG_BYTES);
    if (tags.size < TAGS_KEPT_MAX) tags.set(index, tag);
    return tag;
  };
}

export function concatIds(blocks: readonly RowIds[]): RowIds {
  if (blocks.length === 1) return blocks[0] as RowIds;
  // `flatMap` is many times slower on long lists.
  const all = { idHashes: [] as string[], indexTags: [] as string[] };
  for (const { idHashes, indexTags } of blocks) {
    for (const idHash of idHashes) all.idHashes.push(idHash);
    for (const indexTag of indexTags) all.indexTags.push(indexTag);
  }
  return all;
}

/** Joins the ids into two strings, which pass between threads cheaply. */
export function joinIds(blocks: readonly RowIds[]): [hashes: string, tags: string] {
  const { idHashes, indexTags } = concatIds(blocks);
  return [idHashes.join(''), indexTags.join('')];
}

/** Undoes `joinIds`, for the ids from position `from` up to `to`. */
export function splitIds([hashes, tags]: readonly [string, string], from: number, to: number): RowIds {
  return {
    idHashes: split(hashes.slice(from * HASH_BYTES, to * HASH_BYTES), HASH_BYTES),
    indexTags: split(tags.slice(from * TAG_BYTES, to * TAG_BYTES), TAG_BYTES),
  };
}

function split(joined: string, length: number): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < joined.length; at += length) pieces.push(joined.slice(at, at + length));
  return pieces;
}
