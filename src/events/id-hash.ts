import { hash } from 'node:crypto';

const HASH_BYTES = 16;

/** What stands for an id in the marks, one byte in each character: it is small, and no user's text outlives its row. */
export function hashOfId(id: string | Uint8Array): string {
  return hash('sha256', id, 'binary').slice(0, HASH_BYTES);
}

export function splitHashes(joined: string): string[] {
  const hashes: string[] = [];
  for (let at = 0; at < joined.length; at += HASH_BYTES) hashes.push(joined.slice(at, at + HASH_BYTES));
  return hashes;
}
