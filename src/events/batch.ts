import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { ColumnNames } from './columns.js';
import type { RowProblem } from './field-error.js';
import type { RowBlock } from './row-block.js';
import type { Schema } from './schema.js';

export const BODY_BYTES_MAX = 64 * 1024 * 1024;

export interface BatchOptions {
  /** The namespace of every row. Without it, each row names its own. */
  readonly namespace: string | undefined;
  readonly nowMs: number;
  readonly skipsBadRows: boolean;
  readonly namesNewKeys: boolean;
}

export interface BatchBlock extends RowBlock {
  /** For the rows that have an event id, in their order. No two of a namespace in a batch are the same. */
  readonly idHashes: readonly string[];
}

export interface NamespaceRows {
  readonly namespace: string;
  /** What the rows were read by. */
  readonly schema: Schema;
  /** Its names, with any that the rows added. */
  readonly columns: ColumnNames;
  readonly blocks: readonly BatchBlock[];
}

/** The checked and encoded rows of one request. Its blocks' data fill one buffer, in their order. */
export interface Batch {
  readonly namespaces: readonly NamespaceRows[];
  readonly rows: number;
  /** Rows left out because an earlier one had their `event_id`. */
  readonly duplicates: number;
  readonly skipped: number;
  /** The first of the skipped rows. */
  readonly problems: readonly RowProblem[];
}

export function idHashesOf(blocks: readonly BatchBlock[]): readonly string[] {
  return blocks.length === 1
    ? (blocks[0] as BatchBlock).idHashes
    : blocks.flatMap(({ idHashes }) => idHashes);
}

export function tooLargeForOneWrite(limit: string): TallyhouseError {
  return new TallyhouseError('too-large', `One write may hold at most ${limit}. Split it.`);
}
