/**
 * An *attachment* is a table on another ClickHouse server. Its rows from before the *cut-over* count as rows of
 * namespaces here, beside whatever was written here. A backfill copies the last of those days and moves the cut-over
 * back in one entry, so every state has each row once.
 */

import type { Slot } from '../../base/model/columns.js';
import type { Namespace, Span } from './namespace.js';
import type { SortedMap } from './sorted-map.js';

/** The `_seq` of attached and backfilled rows. It is above no watermark, so no meter counts them. */
export const ATTACHED_SEQ = 0;
/** Past so many, an old table's partitions are not counted, and so never called safe to drop. */
export const COUNTED_PARTITIONS_MAX = 20_000;

export type Target = Slot | '_sample_interval';

export interface OldColumn {
  readonly name: string;
  /** As its server names it. */
  readonly type: string;
  /** Where it goes, unless a namespace has its name, or that slot, for something else. */
  readonly slot: Target;
  /** It goes there in every namespace. */
  readonly isPinned: boolean;
}

export interface Endpoint {
  /** Without credentials. */
  readonly server: string;
  readonly user?: string;
  readonly password?: string;
}

export interface OldTable extends Endpoint {
  readonly database: string;
  readonly table: string;
  /** The namespace of all its rows, if no column has it. */
  readonly namespace?: string;
  readonly columns: readonly OldColumn[];
  /** A Date column within a day of the time, by which the table is partitioned. */
  readonly dateColumn?: string;
}

export type PartitionRows = readonly (readonly [partitionId: string, rows: number])[];

export interface Attachment extends OldTable {
  /** Its name. */
  readonly id: string;
  /** The index of the entry that made it. */
  readonly serial: number;
  readonly attachedAt: number;
  /** The choices from which its columns were mapped. */
  readonly mapping: object;
  readonly leftOutColumns: readonly string[];
  readonly hasPartitions: boolean;
  /** As it was given, and where backfills have moved it: to 0 once they are done. */
  readonly givenCutoverMs: number;
  readonly cutoverMs: number;
  readonly backfilledRows: number;
  /** How many rows of each partition a backfill has copied, or found erased or expired. */
  readonly settledRows: PartitionRows;
}

/** An erasure as it applies to an old table, which no purge can reach. */
export interface AttachedErasure extends Span {
  readonly indexSha256?: string;
}

/** A namespace's part in an attachment. It outlives both, so that attaching again brings back and doubles nothing. */
export interface AttachedNamespace {
  /** The namespace's name. */
  readonly id: string;
  readonly namespaceId: number;
  /** Absent once that is detached. */
  readonly attachment?: string;
  /** As `database.table`. */
  readonly table: string;
  /** The slot of each of the attachment's columns, where they are not its own choice. */
  readonly slots?: readonly Target[];
  readonly erasures: readonly AttachedErasure[];
  /** The times that a sweep found past the retention. */
  readonly expired: readonly (readonly [fromMs: number, toMs: number])[];
  readonly isDeleted?: boolean;
  /** The table's rows from here on were backfilled before it was detached. */
  readonly backfilledFromMs?: number;
}

interface AttachmentMaps {
  readonly attachments: SortedMap<string, Attachment>;
  readonly attachedNamespaces: SortedMap<string, AttachedNamespace>;
}

export const tableNameOf = ({ database, table }: Pick<OldTable, 'database' | 'table'>): string =>
  `${database}.${table}`;

/** Undefined unless the namespace is attached now. A later one of the same name is not. */
export function attachedOf(
  { attachments, attachedNamespaces }: AttachmentMaps,
  { id, name }: Namespace,
): AttachedNamespace | undefined {
  const attached = attachedNamespaces.get(name);
  return attached?.namespaceId === id && attachments.has(attached.attachment ?? '') ? attached : undefined;
}

/** The same, while its old table has rows that are not backfilled. */
export function stillAttachedOf(
  records: AttachmentMaps,
  namespace: Namespace,
): AttachedNamespace | undefined {
  const attached = attachedOf(records, namespace);
  return records.attachments.get(attached?.attachment ?? '')?.cutoverMs ? attached : undefined;
}

export const namespacesOfAttachment = (
  { attachedNamespaces }: AttachmentMaps,
  id: string,
): AttachedNamespace[] => [...attachedNamespaces.values()].filter(({ attachment }) => attachment === id);

export const columnsIn = ({ columns }: OldTable, { slots }: AttachedNamespace): readonly OldColumn[] =>
  slots === undefined ? columns : columns.map((column, at) => ({ ...column, slot: slots[at] as Target }));
