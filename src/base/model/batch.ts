import type { Misfit, NewColumn, RowProblem } from '../contract/write-result.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Insert } from './clickhouse-insert.js';
import type { RowIds } from './id-hash.js';
import type { RowBlock } from './row-block.js';
import type { Columns, Schema } from './schema.js';
import type { ScopedValues } from './scoped-values.js';

export const BODY_BYTES_MAX = 64 * 1024 * 1024;

export type Protocol = 'cloud-events' | 'logs' | 'traces';

export interface BatchOptions {
  /** The namespace of every row. Without it, each row names its own. */
  readonly namespace: string | undefined;
  readonly nowMs: number;
  readonly defaultRetention?: string;
  readonly skipsBadRows: boolean;
  readonly namesNewKeys: boolean;
  /** Slots or types by name, which each namespace of the write gets along with its rows. */
  readonly names?: Readonly<Record<string, string>>;
  /** The patterns of the namespaces that the writer may write. Without them, any. */
  readonly writable?: readonly string[];
  /** The one `index1` that it may write, and that a row without one gets. */
  readonly index?: string;
  /** Set if the body is the data of ClickHouse's INSERT. */
  readonly insert?: Insert;
  /** Whether the writer is a log shipper, which may keep the time under `date`, and does not choose its rows' keys. */
  readonly isFromShipper?: boolean;
  /** Which values of `event_id` different events may share. Such a row is a duplicate only of an equal one. */
  readonly doubtedIds?: 'numbers' | 'all';
  /** Set if the body is CloudEvents, as OpenMeter's route takes them, or OTLP's logs or traces. */
  readonly protocol?: Protocol;
}

/** It has the ids of those rows that have one. No two of a namespace in a batch are the same. */
export interface BatchBlock extends RowBlock, RowIds {}

/** Its columns are those of `schema`, with what the rows have added or changed. */
export interface NamespaceRows extends Columns {
  readonly namespace: string;
  /** What the rows were read by. */
  readonly schema: Schema;
  readonly blocks: readonly BatchBlock[];
}

/** The checked and encoded rows of one request. Its blocks' data fill one buffer, in their order, and so do their ids. */
export interface Batch {
  readonly namespaces: readonly NamespaceRows[];
  readonly rows: number;
  /** Rows left out because an earlier one had their `event_id`. */
  readonly duplicates: number;
  readonly skipped: number;
  /** Values that were left out, because their keys are no columns. */
  readonly skippedValues: number;
  /** The first of the skipped rows. */
  readonly problems: readonly RowProblem[];
  /** The first of the columns that the rows add or widen, and of those that could not hold a value. */
  readonly newColumns: readonly NewColumn[];
  readonly misfits: readonly Misfit[];
  /** What a reader decided where the input left room for doubt. */
  readonly notes: readonly string[];
  /** By namespace, if the writer has one `index1`. */
  readonly scopedValues: ReadonlyMap<string, ScopedValues>;
}

export function tooLargeForOneWrite(limit: string): TallyhouseError {
  return new TallyhouseError('too-large', `One write may hold at most ${limit}. Split it.`);
}
