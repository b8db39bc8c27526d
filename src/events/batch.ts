import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { byteSize, count } from '../errors/wording.js';
import type { ColumnNames } from './columns.js';
import { FieldError, invalidRowError, type RowProblem } from './field-error.js';
import { JsonSplitter, parseRecord } from './json-splitter.js';
import { checkedNamespace, Row } from './row.js';
import { type RowBlock, RowBlockBuilder } from './row-block.js';
import { asRowObject, type JsonObject, RowReader } from './row-reader.js';
import type { Schema } from './schema.js';
import { dayOf } from './time.js';

export const BODY_BYTES_MAX = 64 * 1024 * 1024;
const ENCODED_BYTES_MAX = 256 * 1024 * 1024;
const ROWS_MAX = 5_000_000;
const PARTITIONS_MAX = 100_000;
const SKIPPED_ROWS_MAX = 100_000;
const LISTED_PROBLEMS_MAX = 1000;

/** Rows as objects, or as the text or bytes of NDJSON or a JSON array. */
export type RowSource = readonly unknown[] | string | Uint8Array;

export interface BatchOptions {
  /** The namespace of every row. Without it, each row names its own. */
  readonly namespace: string | undefined;
  readonly schemaOf: (namespace: string) => Schema;
  readonly nowMs: number;
  readonly skipsBadRows: boolean;
  readonly namesNewKeys: boolean;
}

export interface NamespaceRows {
  readonly namespace: string;
  /** What the rows were read by. */
  readonly schema: Schema;
  /** Its names, with any that the rows added. */
  readonly columns: ColumnNames;
  readonly blocks: readonly RowBlock[];
  /** No two of the rows have the same. */
  readonly eventIds: ReadonlySet<string>;
}

/** The checked and encoded rows of one request. */
export interface Batch {
  readonly namespaces: readonly NamespaceRows[];
  readonly rows: number;
  /** Rows left out because an earlier one had their `event_id`. */
  readonly duplicates: number;
  readonly skipped: number;
  /** The first of the skipped rows. */
  readonly problems: readonly RowProblem[];
}

/** Decodes a whole request. It has no effect but its result, so a bad row stores nothing. */
export function decodeBatch(source: RowSource, options: BatchOptions): Batch {
  const builder = new BatchBuilder(options);
  if (typeof source === 'string' || source instanceof Uint8Array) {
    for (const { text, row, line } of new JsonSplitter().push(bodyBytes(source), true)) {
      try {
        builder.add(parseRecord(text));
      } catch (error) {
        builder.refuse(error, { row, line });
      }
    }
  } else {
    for (const [position, value] of source.entries()) {
      try {
        builder.add(value);
      } catch (error) {
        builder.refuse(error, { row: position + 1 });
      }
    }
  }
  return builder.finish();
}

function bodyBytes(body: string | Uint8Array): Buffer {
  if (Buffer.byteLength(body) > BODY_BYTES_MAX) throw tooLarge(byteSize(BODY_BYTES_MAX));
  if (typeof body !== 'string') return Buffer.from(body.buffer, body.byteOffset, body.length);
  if (body.isWellFormed()) return Buffer.from(body);
  // Buffer.from would replace the stray half silently. As an escape, it is refused with its line and field.
  return Buffer.from(body.replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`));
}

function tooLarge(limit: string): TallyhouseError {
  return new TallyhouseError('too-large', `One write may hold at most ${limit}. Split it.`);
}

interface NamespaceDraft {
  readonly schema: Schema;
  readonly reader: RowReader;
  readonly eventIds: Set<string>;
  readonly days: Map<number, RowBlockBuilder>;
}

class BatchBuilder {
  readonly #options: BatchOptions;
  readonly #drafts = new Map<string, NamespaceDraft>();
  readonly #row = new Row();
  readonly #problems: RowProblem[] = [];
  #rows = 0;
  #duplicates = 0;
  #skipped = 0;
  #bytes = 0;
  #partitions = 0;

  constructor(options: BatchOptions) {
    this.#options = options;
  }

  add(value: unknown): void {
    const source = asRowObject(value);
    const { reader, days, eventIds } = this.#draftFor(source);
    reader.read(source, this.#row);
    if (this.#row.eventId !== '' && eventIds.size === eventIds.add(this.#row.eventId).size) {
      this.#duplicates++;
      return;
    }
    const day = dayOf(this.#row.timestamp);
    let block = days.get(day);
    if (block === undefined) {
      if (++this.#partitions > PARTITIONS_MAX) throw tooLarge(count(PARTITIONS_MAX, '(namespace, day) pair'));
      block = new RowBlockBuilder();
      days.set(day, block);
    }
    this.#bytes += block.add(this.#row);
    if (this.#bytes > ENCODED_BYTES_MAX) throw tooLarge(`${byteSize(ENCODED_BYTES_MAX)} of encoded rows`);
    if (++this.#rows > ROWS_MAX) throw tooLarge(count(ROWS_MAX, 'row'));
  }

  refuse(error: unknown, place: Pick<RowProblem, 'row' | 'line'>): void {
    if (!(error instanceof FieldError)) throw error;
    const problem = { ...place, field: error.field, reason: error.reason };
    if (!this.#options.skipsBadRows) throw invalidRowError(problem);
    if (this.#problems.length < LISTED_PROBLEMS_MAX) this.#problems.push(problem);
    if (++this.#skipped > SKIPPED_ROWS_MAX) {
      const first = this.#problems[0] as RowProblem;
      const excess = `Over ${count(SKIPPED_ROWS_MAX)} rows are bad, which is too many to skip.`;
      throw invalidRowError({ ...first, reason: `${first.reason} ${excess}` });
    }
  }

  finish(): Batch {
    const namespaces = [...this.#drafts]
      .filter(([, draft]) => draft.days.size > 0)
      .map(([namespace, { schema, reader, days, eventIds }]) => ({
        namespace,
        schema,
        eventIds,
        columns: reader.columns,
        blocks: [...days.values()].map((block) => block.finish()),
      }));
    return {
      namespaces,
      rows: this.#rows,
      duplicates: this.#duplicates,
      skipped: this.#skipped,
      problems: this.#problems,
    };
  }

  #draftFor(source: JsonObject): NamespaceDraft {
    const { schemaOf, namesNewKeys, nowMs } = this.#options;
    const named = this.#options.namespace ?? source.namespace ?? source.dataset;
    const known = this.#drafts.get(named as string);
    if (known !== undefined) return known;
    if (named === undefined || named === null) throw new FieldError('namespace', 'every row needs one here.');
    const namespace = checkedNamespace('namespace', named);
    const schema = schemaOf(namespace);
    const reader = new RowReader(namespace, schema, namesNewKeys, nowMs);
    const draft = { schema, reader, eventIds: new Set<string>(), days: new Map<number, RowBlockBuilder>() };
    this.#drafts.set(namespace, draft);
    return draft;
  }
}
