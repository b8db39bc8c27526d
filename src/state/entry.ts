/** The facts that the log records. Whatever could refuse one was decided before it was appended. */
import type { Slot } from '../events/columns.js';
import type { RowBlock } from '../events/row-block.js';
import type { PartRecord } from '../parts/part.js';
import type { SectionId } from './catalog.js';

/** Creates a namespace, or replaces its column names and each setting that is given. */
export interface NamespaceDefinition {
  readonly id: number;
  readonly name: string;
  readonly columns: readonly (readonly [string, Slot])[];
  readonly dedupWindow?: string;
}

/** A request that came with an idempotency key. */
export interface KeyedRequest {
  /** The namespace that it was addressed to, or 0 if each row named its own. */
  readonly namespaceId: number;
  /** In hex. */
  readonly keyHash: string;
  readonly bodyCrc32: number;
  /** Its good rows, duplicates included. */
  readonly rows: number;
}

/** One request, whole: its rows, and the namespaces and column names that they need. */
export interface RowsEntry {
  readonly kind: 'rows';
  readonly time: number;
  readonly definitions: readonly NamespaceDefinition[];
  readonly blocks: readonly (RowBlock & { readonly namespaceId: number })[];
  /** For the namespaces that get marks from it, unless theirs is the default. */
  readonly dedupWindows?: readonly (readonly [namespaceId: number, ms: number])[];
  readonly request?: KeyedRequest;
}

export interface NamespaceEntry {
  readonly kind: 'namespace';
  readonly time: number;
  readonly definition: NamespaceDefinition;
}

/** The parts hold exactly the rows logged after `after`, up to and including `through`. */
export interface FlushEntry {
  readonly kind: 'flush';
  readonly time: number;
  readonly after: number;
  readonly through: number;
  readonly parts: readonly PartRecord[];
}

/** The parts hold exactly the rows of the removed sections. */
export interface MergeEntry {
  readonly kind: 'merge';
  readonly time: number;
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
}

/** The rows of the removed sections are past their retention. */
export interface DropEntry {
  readonly kind: 'drop';
  readonly time: number;
  readonly removed: readonly SectionId[];
}

/** What a check of parts has found. */
export interface DamageEntry {
  readonly kind: 'damage';
  readonly time: number;
  readonly damaged: readonly string[];
  readonly sound: readonly string[];
}

/** Written by a salvage, in place of an entry that could not be read, or to give up damaged parts. */
export interface LossEntry {
  readonly kind: 'loss';
  readonly time: number;
  /** Namespaces that later entries need, and that the lost one may have created. */
  readonly definitions: readonly NamespaceDefinition[];
  readonly removed: readonly SectionId[];
}

/** What a job appends. It is checked against the state as it is applied, so it can be sent again. */
export type Edit = FlushEntry | MergeEntry | DropEntry | DamageEntry;

export type Entry = RowsEntry | NamespaceEntry | Edit | LossEntry;
