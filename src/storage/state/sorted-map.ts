import { createRequire } from 'node:module';

// Node and bundlers disagree about the default export of a CommonJS module; `require` is the same in both.
const require = createRequire(import.meta.url);
const { default: BTree, simpleComparator } = require('sorted-btree');
const { default: diffAgainst } = require('sorted-btree/extended/diffAgainst');

/** An immutable map in key order. A changed copy shares all but the changed paths with its original. */
export interface SortedMap<Key, Value> {
  readonly size: number;
  get(key: Key): Value | undefined;
  has(key: Key): boolean;
  /** From `first` on, or from the start. */
  entries(first?: Key): IterableIterator<[Key, Value]>;
  /** Quicker than `entries`. It stops when `visit` returns a `break`. */
  forRange(
    low: Key,
    high: Key,
    includesHigh: boolean,
    visit: (key: Key, value: Value) => { break: unknown } | undefined,
  ): void;
  keys(): IterableIterator<Key>;
  values(): IterableIterator<Value>;
  /** Takes constant time. */
  clone(): DraftMap<Key, Value>;
}

/** A copy that is still being changed, and that nobody else has seen. */
export interface DraftMap<Key, Value> extends SortedMap<Key, Value> {
  set(key: Key, value: Value): void;
  delete(key: Key): void;
}

export function emptyMap<Key extends string | number, Value>(): DraftMap<Key, Value> {
  return new BTree(undefined, simpleComparator);
}

/** Reports each key whose value differs, with undefined for one that went. It skips what the two share. */
export function forEachChange<Key, Value>(
  before: SortedMap<Key, Value>,
  after: SortedMap<Key, Value>,
  onChange: (key: Key, value: Value | undefined) => void,
): void {
  diffAgainst(
    before,
    after,
    (key: Key) => void onChange(key, undefined),
    (key: Key, value: Value) => void onChange(key, value),
    (key: Key, _: Value, value: Value) => void onChange(key, value),
  );
}

/** The values whose keys start with a prefix. */
export function* valuesUnder<Value>(map: SortedMap<string, Value>, prefix: string): Generator<Value> {
  for (const [key, value] of map.entries(prefix)) {
    if (!key.startsWith(prefix)) return;
    yield value;
  }
}
