import type { RowProblem } from '../base/contract/write-result.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { byteSize, count, shown } from '../base/errors/wording.js';
import { type Batch, type BatchBlock, type BatchOptions, tooLargeForOneWrite } from '../base/model/batch.js';
import { type BlockDraft, BlockWriter } from '../base/model/block-writer.js';
import type { ColumnType } from '../base/model/column-types.js';
import { FieldError, invalidRowError } from '../base/model/field-error.js';
import { matchesAny, outOfScope } from '../base/model/globs.js';
import type { RawRow } from '../base/model/raw-row.js';
import { checkNamespace, Row } from '../base/model/row.js';
import type { RowBlock } from '../base/model/row-block.js';
import { asRowObject, type JsonObject, RowReader } from '../base/model/row-reader.js';
import { hasFreeZeros, type Schema } from '../base/model/schema.js';
import { noScopedValues, noteScopedValues, type ScopedValues } from '../base/model/scoped-values.js';
import { EVENT_ID_BIT, FREE_ZEROS_SET, unionOfSlots } from '../base/model/slot-set.js';
import { dayOf } from '../base/model/time.js';
import { BatchIds, REPEATED } from './batch-ids.js';
import { coerceRow } from './clickhouse/coerce.js';
import { listNewColumns, MisfitCounts, REPORTED_MAX } from './column-report.js';
import { readForeignRow } from './foreign-rows.js';
import { explainNewColumns, explainOtherNames } from './new-column-notes.js';
import type { Route } from './route.js';
import { addWritersNames } from './writers-names.js';

const ENCODED_BYTES_MAX = 256 * 1024 * 1024;
const ROWS_MAX = 5_000_000;
const PARTITIONS_MAX = 100_000;
const SKIPPED_ROWS_MAX = 100_000;
const LISTED_PROBLEMS_MAX = 1000;
/** So many of the rows that change columns may get notes. Each costs a pass over its namespace's names. */
const EXPLAINED_ROWS_MAX = 10;

export type FindSchema = (namespace: string) => Schema;

interface DayDraft {
  readonly day: number;
  readonly block: BlockDraft;
  /** The numbers that BatchIds gave to its rows' ids. */
  readonly idNumbers: number[];
}

/** The rows that have been gathered so far for one namespace. */
export interface NamespaceDraft {
  readonly namespace: string;
  /** Its position among the request's namespaces. */
  readonly number: number;
  readonly schema: Schema;
  readonly reader: RowReader;
  /** Only for a writer with one `index1`. */
  readonly scopedValues: ScopedValues | undefined;
  readonly days: Map<number, DayDraft>;
  /** How many names the reader had after the last row. */
  names: number;
  /** Kept by the RowSink, for the reader's current columns. */
  route: Route | undefined;
  /** Where the last row of the fast path went. */
  rawBlock: BlockDraft | undefined;
  latest: DayDraft | undefined;
}

/** By namespace, the new keys that are to be text, whatever their first value. */
type TextKeys = ReadonlyMap<string, ReadonlySet<string>>;

/**
 * Makes the batch of the rows that `fill` adds. A new column takes its type from its first value. If many later ones do
 * not fit that, `fill` is called once more, and the column is then text.
 */
export function buildBatch(
  options: BatchOptions,
  findSchema: FindSchema,
  fill: (builder: BatchBuilder) => void,
): Batch {
  const first = new BatchBuilder(options, findSchema);
  fill(first);
  const batch = first.finish();
  const textKeys = first.misfits.findMixedColumns(batch.namespaces);
  if (textKeys.size === 0) return batch;
  const second = new BatchBuilder(options, findSchema, textKeys);
  fill(second);
  return second.finish();
}

/** Gathers the rows of one request, from whatever format, and holds them to its limits. */
export class BatchBuilder {
  readonly options: BatchOptions;
  readonly misfits: MisfitCounts = new MisfitCounts();
  /** The types that the data of an INSERT names for its columns. */
  readonly givenTypes: Map<string, ColumnType | undefined> = new Map();
  /** The values that the good rows so far have left out, because their keys are no columns. */
  skippedValues = 0;
  readonly #findSchema: FindSchema;
  readonly #textKeys: TextKeys | undefined;
  readonly #notes = new Set<string>();
  readonly #drafts = new Map<string, NamespaceDraft>();
  readonly #scopedValues = new Map<string, ScopedValues>();
  readonly #writer = new BlockWriter();
  readonly #row = new Row();
  readonly #ids = new BatchIds();
  readonly #problems: RowProblem[] = [];
  #explainedRows = 0;
  #rows = 0;
  #duplicates = 0;
  #skipped = 0;
  #bytes = 0;
  #partitions = 0;

  constructor(options: BatchOptions, findSchema: FindSchema, textKeys?: TextKeys) {
    this.options = options;
    this.#findSchema = findSchema;
    this.#textKeys = textKeys;
  }

  /** Tells the writer, in the answer, what was decided where the input left room for doubt. */
  note(text: string): void {
    if (this.#notes.size < REPORTED_MAX) this.#notes.add(text);
  }

  /** Refuses too many rows early, for a format that states their number up front. */
  expect(rows: number): void {
    if (rows > ROWS_MAX) throw tooLargeForOneWrite(count(ROWS_MAX, 'row'));
  }

  /** Throws a FieldError for a bad row, which the caller hands to `refuse` with its place. */
  add(value: unknown): void {
    const source = asRowObject(value);
    const row = this.#row;
    const draft = this.openDraft(this.options.namespace ?? source.namespace ?? source.dataset);
    const { insert, index, namespace, doubtedIds } = this.options;
    const { reader } = draft;
    const { revision } = reader;
    draft.route = undefined;
    const read = (given: JsonObject): void =>
      reader.read(insert === undefined ? given : coerceRow(given, reader, namespace, this.givenTypes), row);
    if (doubtedIds === undefined) read(source);
    else readForeignRow(source, reader, this.options, read);
    if (reader.revision !== revision) this.#explainChange(draft, source);
    if (index !== undefined) {
      if (row.index !== '' && row.index !== index) throw wrongIndexError(index, row.index);
      row.index = index;
    }
    this.skippedValues += reader.skippedValues;
    if (draft.scopedValues !== undefined) noteScopedValues(draft.scopedValues, row);
    const block = this.#blockFor(draft, row, this.#ids.add(draft.number, row));
    if (block === undefined) return;
    this.#count(this.#writer.add(block, row));
    for (const [column, storedIn] of row.misfits) this.misfits.add(draft.namespace, column, storedIn);
  }

  /**
   * The fast path, for a row that is valid in each field. False if it is too old or too large, and must go to `add` for
   * the error.
   */
  addRaw(draft: NamespaceDraft, row: RawRow): boolean {
    if (!row.isWithinLimits) return false;
    // Rows name their namespaces in any order, so each object that one touches may miss the processor's cache.
    if (draft.rawBlock?.isLike(row) && (row.textBits & EVENT_ID_BIT) === 0) {
      this.#count(this.#writer.addRaw(draft.rawBlock, row));
      return true;
    }
    if (row.timestamp < draft.reader.timeMin) return false;
    if (this.options.namesNewKeys) draft.reader.noteSlots(row.textBits, row.doubleBits | row.zeroBits);
    const block = this.#blockFor(draft, row, this.#ids.addRaw(draft.number, row));
    if (block !== undefined) this.#count(this.#writer.addRaw(block, row));
    draft.rawBlock = block;
    return true;
  }

  /** Fails the write for a bad row, or with `skipsBadRows` lists the row and goes on. */
  refuse(error: unknown, place: Pick<RowProblem, 'row' | 'line'>): void {
    if (!(error instanceof FieldError)) throw error;
    const problem = { ...place, field: error.field, reason: error.reason };
    if (!this.options.skipsBadRows) throw invalidRowError(problem);
    if (this.#problems.length < LISTED_PROBLEMS_MAX) this.#problems.push(problem);
    if (++this.#skipped > SKIPPED_ROWS_MAX) {
      const first = this.#problems[0] as RowProblem;
      const excess = `Over ${count(SKIPPED_ROWS_MAX)} rows are bad, which is too many to skip.`;
      throw invalidRowError({ ...first, reason: `${first.reason} ${excess}` });
    }
  }

  /** Finds or starts the draft of a namespace. Throws a FieldError if `named` is no valid name. */
  openDraft(named: unknown): NamespaceDraft {
    const known = this.#drafts.get(named as string);
    if (known !== undefined) return known;
    if (named === undefined || named === null) throw new FieldError('namespace', 'every row needs one here.');
    const namespace = checkNamespace('namespace', named);
    const { writable } = this.options;
    // Check access before reading the schema, since an error about a row would reveal its columns.
    if (writable !== undefined && !matchesAny(writable, namespace)) throw outOfScope('write', namespace);
    const schema = this.#findSchema(namespace);
    const withNames = addWritersNames(namespace, schema, this.options);
    const reader = new RowReader(namespace, withNames, this.options, this.#textKeys?.get(namespace));
    const scopedValues = this.options.index === undefined ? undefined : noScopedValues();
    if (scopedValues !== undefined) this.#scopedValues.set(namespace, scopedValues);
    const draft = {
      namespace,
      number: this.#drafts.size,
      schema,
      reader,
      scopedValues,
      days: new Map<number, DayDraft>(),
      names: withNames.columns.size,
      route: undefined,
      rawBlock: undefined,
      latest: undefined,
    };
    this.#drafts.set(namespace, draft);
    return draft;
  }

  finish(): Batch {
    const filled = [...this.#drafts.values()].filter(({ days }) => days.size > 0);
    const drafts: BlockDraft[] = [];
    for (const { days } of filled) for (const { block } of days.values()) drafts.push(block);
    const blocks = this.#writer.finish(drafts).values();
    const idsOf = this.#ids.finish();
    const namespaces = filled.map(({ namespace, schema, reader, days }) => {
      const { columns, types } = reader;
      for (const note of explainOtherNames(reader)) this.note(note);
      const finishDay = ({ block: { zeroBits }, idNumbers }: DayDraft): BatchBlock => {
        const { rows, timeMin, timeMax, slots, data } = blocks.next().value as RowBlock;
        const usedSlots = unionOfSlots(schema.usedSlots, slots);
        const isFlagged = zeroBits !== 0 && hasFreeZeros({ columns, types, usedSlots }, zeroBits);
        return {
          rows,
          timeMin,
          timeMax,
          slots: isFlagged ? slots + FREE_ZEROS_SET : slots,
          data,
          ids: idsOf(idNumbers),
        };
      };
      return { namespace, schema, columns, types, blocks: [...days.values()].map(finishDay) };
    });
    this.#ids.free();
    return {
      namespaces,
      rows: this.#rows,
      duplicates: this.#duplicates,
      skipped: this.#skipped,
      skippedValues: this.skippedValues,
      problems: this.#problems,
      newColumns: listNewColumns(namespaces),
      misfits: this.misfits.list(),
      notes: [...this.#notes],
      scopedValues: this.#scopedValues,
    };
  }

  #explainChange(draft: NamespaceDraft, source: JsonObject): void {
    if (this.#explainedRows++ < EXPLAINED_ROWS_MAX)
      for (const note of explainNewColumns(source, draft.reader, draft.names)) this.note(note);
    draft.names = draft.reader.columns.size;
  }

  /**
   * The block for the row's namespace and day. Undefined if an earlier row of this request had the same id.
   */
  #blockFor(draft: NamespaceDraft, row: Row | RawRow, idNumber: number | undefined): BlockDraft | undefined {
    if (idNumber === REPEATED) {
      this.#duplicates++;
      return undefined;
    }
    const day = dayOf(row.timestamp);
    const ofDay =
      draft.latest?.day === day ? draft.latest : (draft.days.get(day) ?? this.#newDay(draft, day));
    draft.latest = ofDay;
    if (idNumber !== undefined) ofDay.idNumbers.push(idNumber);
    return ofDay.block;
  }

  #newDay(draft: NamespaceDraft, day: number): DayDraft {
    if (++this.#partitions > PARTITIONS_MAX)
      throw tooLargeForOneWrite(count(PARTITIONS_MAX, '(namespace, day) pair'));
    const ofDay = { day, block: this.#writer.newBlock(), idNumbers: [] };
    draft.days.set(day, ofDay);
    return ofDay;
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > ENCODED_BYTES_MAX)
      throw tooLargeForOneWrite(`${byteSize(ENCODED_BYTES_MAX)} of encoded rows`);
    this.expect(++this.#rows);
  }
}

function wrongIndexError(allowed: string, found: string): TallyhouseError {
  const reason = `This token writes only rows whose index1 is ${shown(allowed)}, not ${shown(found)}.`;
  return new TallyhouseError('forbidden', reason, { field: 'index1', reason });
}
