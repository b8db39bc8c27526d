import type { MarksStats } from '../results.js';

/** Bytes, one in each character. Unlike a Buffer, it can be the key of a Map. */
export type ByteString = string;

export type Change =
  | { readonly kind: 'put'; readonly key: ByteString; readonly value: ByteString }
  | { readonly kind: 'delete'; readonly key: ByteString }
  | { readonly kind: 'delete-range'; readonly from: ByteString; readonly to: ByteString };

/**
 * Keys and values in key order. After a crash it is as it was after some write, at or after the last `flush`.
 * Every range has its start and lacks its end.
 */
export interface OrderedStore {
  get(keys: readonly ByteString[]): Promise<(ByteString | undefined)[]>;
  /** The first `limit` records of a range. */
  page(from: ByteString, to: ByteString, limit: number): Promise<[key: ByteString, value: ByteString][]>;
  /** All of the changes, in order, or none. */
  write(changes: readonly Change[]): Promise<void>;
  flush(): Promise<void>;
  /** Gives back the space of what was deleted in a range. */
  compact(from: ByteString, to: ByteString): Promise<void>;
  /** Puts a copy, as of the last flush or later, into an empty directory, and names its files. */
  copyTo(directory: string): Promise<string[]>;
  stats(): Promise<MarksStats>;
  close(): Promise<void>;
}

/** Opens the store in a directory. Without `mayCreate`, its absence is damage. */
export type OpenOrderedStore = (directory: string, mayCreate: boolean) => Promise<OrderedStore>;
