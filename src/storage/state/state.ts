import { rawBytesIn } from '../parts/part.js';
import { type Catalog, EMPTY_CATALOG } from './catalog.js';
import type { Namespace } from './namespace.js';
import { NO_RECORDS, type RecordMaps } from './records.js';
import { emptyMap, type SortedMap } from './sorted-map.js';
import { FIRST_TENANT_ID, SYSTEM_NAMESPACES } from './system-namespaces.js';

export interface Progress {
  /** The last entry that this state includes. */
  readonly appliedIndex: number;
  /** Every row logged up to here is in a part. The later ones are the head. */
  readonly flushedThrough: number;
  /** The last entry that had rows. */
  readonly lastRowsIndex: number;
  readonly nextNamespaceId: number;
  /** The last entry that release 0.1 wrote. Rows up to here do not tell a missing value from 0 or from empty text. */
  readonly format1Through: number;
}

/** Everything that the log's entries add up to, except the head. It is immutable. */
export interface State extends Progress, RecordMaps {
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
  nextNamespaceId: FIRST_TENANT_ID,
  format1Through: 0,
  namespaces: emptyMap(),
  namespaceIds: emptyMap(),
  catalog: EMPTY_CATALOG,
  damagedParts: emptyMap(),
  ...NO_RECORDS,
};

/** The namespaces that have been found in each version of the map. A write of many looks each up several times. */
const FOUND = new WeakMap<State['namespaces'], Map<string, Namespace>>();

export function findNamespace({ namespaces, namespaceIds }: State, name: string): Namespace | undefined {
  const found = FOUND.get(namespaces);
  const known = found?.get(name);
  if (known !== undefined) return known;
  const id = namespaceIds.get(name);
  const namespace =
    id === undefined ? SYSTEM_NAMESPACES.find((system) => system.name === name) : namespaces.get(id);
  if (namespace !== undefined)
    FOUND.set(namespaces, (found ?? new Map<string, Namespace>()).set(namespace.name, namespace));
  return namespace;
}

export function nameOfNamespace(state: State, id: number): string {
  return (state.namespaces.get(id) ?? SYSTEM_NAMESPACES.find((system) => system.id === id))?.name ?? '';
}

/** The tenants' namespaces in order of name, from `first` on. */
export function* namespacesFrom(state: State, first?: string): Generator<Namespace> {
  for (const [, id] of state.namespaceIds.entries(first)) yield state.namespaces.get(id) as Namespace;
}

/** The raw size of the rows in shared parts outside any layer, that a merge can read. */
export function splittableBytes({ catalog, damagedParts }: State): number {
  let bytes = catalog.sharedRawBytes;
  for (const key of damagedParts.keys()) {
    for (const section of catalog.sharedParts.get(key)?.sections ?? [])
      if (section.file.layer === undefined) bytes -= rawBytesIn(section);
  }
  return bytes;
}
