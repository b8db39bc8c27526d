/** The state as keyed JSON records, of which a checkpoint writes those that changed. */
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { type Part, partOfRecord, recordOfPart } from '../parts/part.js';
import { type Catalog, EMPTY_CATALOG, editCatalog } from './catalog.js';
import { emptyMap, forEachChange } from './sorted-map.js';
import { EMPTY_STATE, type Namespace, type Progress, type State } from './state.js';

export type RecordKind = 'progress' | 'namespace' | 'part';

/** A value of null deletes the record. */
export type RecordChange = readonly [kind: RecordKind, key: string, json: string | null];

/** The records of each kind, as one JSON array. */
export type StoredRecords = Readonly<Partial<Record<RecordKind, string>>>;

export interface CheckpointStore {
  load(): Promise<StoredRecords>;
  /** All of the changes become durable, or none. */
  commit(changes: readonly RecordChange[]): Promise<void>;
  close(): Promise<void>;
}

export function changesBetween(before: State, after: State, storeId: string): RecordChange[] {
  const { appliedIndex, flushedThrough, lastRowsIndex, nextNamespaceId } = after;
  const progress = { storeId, appliedIndex, flushedThrough, lastRowsIndex, nextNamespaceId };
  const changes: RecordChange[] = [['progress', '', JSON.stringify(progress)]];
  forEachChange(before.namespaces, after.namespaces, (id, namespace) => {
    const json = namespace && JSON.stringify({ ...namespace, columns: [...namespace.columns] });
    changes.push(['namespace', String(id), json ?? null]);
  });
  forEachChange(before.catalog.parts, after.catalog.parts, (key, part) => {
    changes.push(['part', key, part === undefined ? null : JSON.stringify(recordOfPart(part))]);
  });
  return changes;
}

export function stateOfRecords(records: StoredRecords, storeId: string): State {
  const [stored]: (Progress & { storeId: string })[] = JSON.parse(records.progress ?? '[]');
  if (stored === undefined) return EMPTY_STATE;
  const { storeId: owner, ...progress } = stored;
  if (owner !== storeId) throw new TallyhouseError('damaged', 'The checkpoint belongs to another store.');

  const namespaces = emptyMap<number, Namespace>();
  const namespaceIds = emptyMap<string, number>();
  for (const record of JSON.parse(records.namespace ?? '[]')) {
    namespaces.set(record.id, { ...record, columns: new Map(record.columns) });
    namespaceIds.set(record.name, record.id);
  }
  const parts: Part[] = JSON.parse(records.part ?? '[]').map(partOfRecord);
  return { ...progress, namespaces, namespaceIds, catalog: editCatalog(EMPTY_CATALOG, [], parts) as Catalog };
}
