/** The facts that the log records. Whatever could refuse one was decided before it was appended. */

import type { AnySlot } from '../../base/model/columns.js';
import type { RowBlock } from '../../base/model/row-block.js';
import type { SlotSet } from '../../base/model/slot-set.js';
import type { PartRecord } from '../parts/part.js';
import type { SectionId } from './catalog.js';
import type { Limits } from './limits.js';
import type { Namespace, SlotValue } from './namespace.js';
import type { Erasure, PartitionRows, RecordChanges } from './records.js';

/** Creates a namespace, or replaces its column names and each setting that is given. */
export interface NamespaceDefinition
  extends Pick<
    Namespace,
    'retention' | 'minRetention' | 'weight' | 'holds' | 'hasOwnDedupWindow' | 'types' | 'formerNames'
  > {
  readonly id: number;
  readonly name: string;
  readonly columns: readonly (readonly [string, AnySlot])[];
  readonly dedupWindow?: string;
  readonly limits?: Limits;
}

/** A request that came with an idempotency key. */
export interface KeyedRequest {
  /** The namespace that it was addressed to, or 0 if each row named its own. */
  readonly namespaceId: number;
  /** Those of all its good rows. An entry of version 1 lacks them. */
  readonly namespaceIds?: readonly number[];
  /** In hex. */
  readonly keyHash: string;
  /** In hex, if each row named its namespace: of the key, the body and those names, whatever the token. */
  readonly contentHash?: string;
  readonly bodyCrc32: number;
  /** How many valid rows it had, duplicates included, or the number that the request says it covers. */
  readonly rows: number;
  /** How long the key is remembered, if not for the dedup window. */
  readonly ttlMs?: number;
}

export type Blocks = readonly (RowBlock & { readonly namespaceId: number })[];

/**
 * What every entry has. Any kind may carry rows, so that an act and its row of `_audit` are stored together or not
 * at all.
 */
interface BaseEntry {
  readonly time: number;
  readonly blocks?: Blocks;
  /** Set by the decoder for an entry of version 1. */
  readonly isFormat1?: true;
}

/** One request, whole: its rows, and the namespaces and column names that they need. */
export interface RowsEntry extends BaseEntry {
  readonly kind: 'rows';
  readonly definitions: readonly NamespaceDefinition[];
  readonly blocks: Blocks;
  /** The token that the new namespaces count against. */
  readonly creator?: string;
  /** Whether its event ids count only within their `index1`. */
  readonly hasIndexedIds?: boolean;
  /**
   * Whether the ids come from an untrusted token. Such an id makes a wider token's row a duplicate only if the rows
   * are equal.
   */
  readonly hasUntrustedIds?: boolean;
  /** The time from which its marks count, if the clock had jumped back. */
  readonly markedAt?: number;
  /** For blocks of rows that were gone and are sent again: the meters that must not count them again. */
  readonly countedBy?: readonly (readonly [position: number, serials: readonly number[]])[];
  /** For the namespaces that get marks from it, and that have a window of their own. */
  readonly dedupWindows?: readonly (readonly [namespaceId: number, ms: number])[];
  readonly request?: KeyedRequest;
}

export interface NamespaceEntry extends BaseEntry {
  readonly kind: 'namespace';
  readonly definition: NamespaceDefinition;
  /** The token that a new namespace counts against, if a writer or a manager made it. */
  readonly creator?: string;
}

/** The parts hold exactly the rows logged after `after`, up to and including `through`. */
export interface FlushEntry extends BaseEntry {
  readonly kind: 'flush';
  readonly after: number;
  readonly through: number;
  readonly parts: readonly PartRecord[];
}

/** The parts hold exactly the rows of the removed sections. */
export interface MergeEntry extends BaseEntry {
  readonly kind: 'merge';
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
}

/** A decision on a namespace's old days. It is void once the namespace's policy has changed. */
export interface PlannedUnderPolicy {
  readonly namespaceId: number;
  readonly policyVersion: number;
}

/** The first step of a drop: from here on, the days before `before` take no rows. */
export interface CloseEntry extends BaseEntry {
  readonly kind: 'close';
  readonly closed: readonly (PlannedUnderPolicy & { readonly before: number })[];
}

/**
 * The second step of a drop: the closed days are removed. `parts` hold the other days of the removed sections.
 * System namespaces are never closed, so they need no item in `dropped`.
 */
export interface DropEntry extends BaseEntry {
  readonly kind: 'drop';
  readonly dropped: readonly (PlannedUnderPolicy & { readonly days: readonly number[] })[];
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
}

/** Hides the rows logged so far, or removes their namespace. */
export interface EraseEntry extends BaseEntry {
  readonly kind: 'erase';
  readonly erasure: Erasure;
  readonly index?: string;
  readonly values?: readonly SlotValue[];
}

/** Renames or drops a column, and changes the meters and alerts that name it. */
export interface ColumnsEntry extends BaseEntry, Pick<RecordChanges, 'put'> {
  readonly kind: 'columns';
  readonly definitions: readonly NamespaceDefinition[];
  /** What these slots have in the rows logged so far is hidden, and then purged. */
  readonly drop?: { readonly erasure: Erasure; readonly slots: readonly AnySlot[] };
}

/**
 * The parts hold what is not erased of the removed sections. `finished` lists the erasures whose rows are then in no
 * part.
 */
export interface PurgeEntry extends BaseEntry {
  readonly kind: 'purge';
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
  readonly finished: readonly string[];
}

/** The parts hold these meters' rollups of exactly the rows logged after each one's `after`, up to `through`. */
export interface RollupEntry extends BaseEntry {
  readonly kind: 'rollup';
  readonly through: number;
  readonly watermarks: readonly {
    readonly id: string;
    readonly after: number;
    readonly skippedRows: number;
    /** Whose rows were rolled up, and about how many bytes that gave before compression. */
    readonly namespaceId: number;
    readonly weight: number;
  }[];
  readonly parts: readonly PartRecord[];
}

/** The ids of voided rows that may be sent again. */
export interface ReleasedIds {
  /** In base64: for each row, the hash of its id and then the tag of its `index1`. */
  readonly hashes: string;
  /** The void took only rows logged up to this index. */
  readonly through: number;
  /** At least as long as the ids' own marks last. */
  readonly ttlMs: number;
}

/**
 * Takes rows back. The parts hold what stays of the removed sections, and the rollups that cancel the voided rows which
 * meters had counted.
 */
export interface VoidEntry extends BaseEntry, PlannedUnderPolicy {
  readonly kind: 'void';
  /** The index of the state that it was worked out from. */
  readonly begunAt: number;
  /** Every meter of the namespace, with its watermark in that state. */
  readonly meters: readonly {
    readonly id: string;
    readonly namespace: string;
    readonly serial: number;
    readonly through: number;
    /** Whether the parts have rollups of it. */
    readonly isCorrected: boolean;
  }[];
  /** Whether a hold keeps some of the rows. The parts then have those too, stamped. */
  readonly keepsRows: boolean;
  readonly releasedIds?: ReleasedIds;
  /** From the time of its first row to just after that of its last. */
  readonly span: { readonly fromMs: number; readonly toMs: number };
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
}

/** Makes or changes an attachment, with the namespaces and the names that its rows need. */
export interface AttachEntry extends BaseEntry, Pick<RecordChanges, 'put'> {
  readonly kind: 'attach';
  readonly definitions: readonly NamespaceDefinition[];
  /** By namespace id: the slots that the old table fills. */
  readonly usedSlots: readonly (readonly [number, SlotSet])[];
}

/**
 * The policy and the erasures under which a backfill copied a namespace's rows. If either has changed, the copy is
 * void.
 */
export interface CopiedNamespace extends PlannedUnderPolicy {
  /** How many erasures the namespace had for its attached table. */
  readonly erasures: number;
}

/** The parts hold an old table's rows from `fromMs` up to its cut-over, `toMs`, but for the hidden ones. */
export interface BackfillEntry extends BaseEntry {
  readonly kind: 'backfill';
  readonly attachment: string;
  readonly serial: number;
  readonly fromMs: number;
  readonly toMs: number;
  readonly rows: number;
  readonly copied: readonly CopiedNamespace[];
  readonly settledRows: PartitionRows;
  readonly parts: readonly PartRecord[];
}

/** What a check of parts has found. */
export interface DamageEntry extends BaseEntry {
  readonly kind: 'damage';
  readonly damaged: readonly string[];
  readonly sound: readonly string[];
}

/** Written by a salvage, in place of an entry that could not be read, or to give up damaged parts. */
export interface LossEntry extends BaseEntry {
  readonly kind: 'loss';
  /** Namespaces that later entries need, and that the lost one may have created. */
  readonly definitions: readonly NamespaceDefinition[];
  readonly removed: readonly SectionId[];
  /** Whether tokens and billing wait until they are resumed. A loss of format 1 only pauses the jobs. */
  readonly opensGap?: boolean;
}

export interface RecordsEntry extends BaseEntry, RecordChanges {
  readonly kind: 'records';
}

/** An act that changes no state, such as a backup. It has only its row of `_audit`. */
export interface NoteEntry extends BaseEntry {
  readonly kind: 'note';
}

/**
 * An entry that a background job appends. It does nothing once it no longer fits the state, so it is safe to append
 * twice.
 */
export type Edit =
  FlushEntry | MergeEntry | DropEntry | PurgeEntry | RollupEntry | VoidEntry | BackfillEntry | DamageEntry;

export type Entry =
  | RowsEntry
  | NamespaceEntry
  | Edit
  | LossEntry
  | RecordsEntry
  | NoteEntry
  | CloseEntry
  | EraseEntry
  | ColumnsEntry
  | AttachEntry;
