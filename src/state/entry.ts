/** The facts that the log records. Whatever could refuse one was decided before it was appended. */
import type { Slot } from '../events/columns.js';
import type { RowBlock } from '../events/row-block.js';
import type { PartRecord } from '../parts/part.js';
import type { SectionId } from './catalog.js';

/** Creates a namespace, or replaces its column names. */
export interface NamespaceDefinition {
  readonly id: number;
  readonly name: string;
  readonly columns: readonly (readonly [string, Slot])[];
}

/** One request, whole: its rows, and the namespaces and column names that they need. */
export interface RowsEntry {
  readonly kind: 'rows';
  readonly time: number;
  readonly definitions: readonly NamespaceDefinition[];
  readonly blocks: readonly (RowBlock & { readonly namespaceId: number })[];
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

export type Entry = RowsEntry | NamespaceEntry | FlushEntry | MergeEntry;
