import type { Schema } from '../events/schema.js';
import { type Catalog, EMPTY_CATALOG } from './catalog.js';
import { emptyMap, type SortedMap } from './sorted-map.js';

export interface Namespace extends Schema {
  /** What the log and the parts call it. An id is never used twice. */
  readonly id: number;
  readonly name: string;
  readonly createdAt: number;
  /** A duration, as it was given. */
  readonly dedupWindow: string;
}

/** Part of the format: an entry names only the windows that differ from it. */
export const DEFAULT_DEDUP_WINDOW = '32d';

export interface Progress {
  /** The last entry that this state includes. */
  readonly appliedIndex: number;
  /** Every row logged up to here is in a part. The later ones are the head. */
  readonly flushedThrough: number;
  /** The last entry that had rows. */
  readonly lastRowsIndex: number;
  readonly nextNamespaceId: number;
}

/** Everything that the log's entries add up to, except the head. It is immutable. */
export interface State extends Progress {
  readonly namespaces: SortedMap<number, Namespace>;
  readonly namespaceIds: SortedMap<string, number>;
  readonly catalog: Catalog;
  /** The keys of those parts that were found missing or changed. Nothing reads them. */
  readonly damagedParts: SortedMap<string, true>;
}

export const EMPTY_STATE: State = {
  appliedIndex: 0,
  flushedThrough: 0,
  lastRowsIndex: 0,
  nextNamespaceId: 1,
  namespaces: emptyMap(),
  namespaceIds: emptyMap(),
  catalog: EMPTY_CATALOG,
  damagedParts: emptyMap(),
};

export function findNamespace(state: State, name: string): Namespace | undefined {
  const id = state.namespaceIds.get(name);
  return id === undefined ? undefined : state.namespaces.get(id);
}

/** The namespaces in order of name, from `first` on. */
export function* namespacesFrom(state: State, first?: string): Generator<Namespace> {
  for (const [, id] of state.namespaceIds.entries(first)) yield state.namespaces.get(id) as Namespace;
}
