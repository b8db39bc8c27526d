/** Reads a Parquet file through the engine, which gives each row as a line of JSON. */
import { EngineError, EngineLost } from '../../base/engine/engine-error.js';
import { quoteName } from '../../base/engine/quote.js';
import { printable, shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { markedTextOf } from '../columnar/bytes.js';
import type { ColumnReader } from '../columnar/column-reader.js';
import { type ColumnarOptions, headingOf, openColumns, skipAdvice } from '../columnar/open-columns.js';
import type { NamedShape } from '../columnar/shape.js';
import { engineTimeTextOf } from '../columnar/time-text.js';
import type { Input } from '../files/input.js';
import { makeOnce } from '../files/make-once.js';
import { cannotImport, inFile } from '../files/refusal.js';
import type { Scratch } from '../files/scratch.js';
import type { ItemKind } from '../lines/line-syntax.js';
import type { LinePass, OnProgress, Place, Source, SourceLines, TableRow } from '../reader.js';
import { TimeZone } from '../values/time-zone.js';
import { type EngineType, parseEngineType } from './engine-type.js';
import { ParquetFile } from './parquet-file.js';

/** Outside text, the engine writes a space only between two cells. */
const CELL_TEXT = /(?:"(?:[^"\\]|\\.)*"|[^", ]|,(?! ))+/g;

const NEWLINE = 0x0a;

const TOO_MUCH_MEMORY = 'needs too much memory. Write it again with smaller row groups';

type Field = EngineType & NamedShape;
type EngineFault = EngineError | EngineLost;

const isEngineFault = (error: unknown): error is EngineFault =>
  error instanceof EngineError || error instanceof EngineLost;

const causeOf = (fault: EngineFault): string =>
  fault instanceof EngineError ? fault.codeName : fault.lossCause;

const lacksMemory = (fault: EngineFault): boolean => /memory|too_large/i.test(causeOf(fault));

/** Resolves with the fault, if the engine fails at the work. */
const faultOf = (work: Promise<unknown>): Promise<EngineFault | undefined> =>
  work.then(
    () => undefined,
    (error: unknown) => (isEngineFault(error) ? error : Promise.reject(error)),
  );

export async function openParquet(input: Input, scratch: Scratch, options: ColumnarOptions): Promise<Source> {
  const file = await ParquetFile.open(input, scratch);
  try {
    const notes = new Set<string>();
    const own = await describeFields(file);
    const fields = await readFarTimesRaw(file, own);
    const table = file.table(fields.some((field, at) => field !== own[at]) ? fields : undefined);
    const context = { notes, zone: new TimeZone(options.timezone), isImport: true };
    const columns = inFile(input.name, () => openColumns(fields, options, context));
    const rows = new ParquetRows(input.name, file, table, columns);
    await rows.prepare();
    const { lines } = rows;
    return {
      name: input.name,
      heading: headingOf(columns),
      columns: columns.map(({ name, type }) => ({ name, type })),
      notes,
      read: (onProgress) => rows.read(onProgress),
      lines: lines && { ...lines, chunks: makeOnce(input.name, scratch, lines.chunks) },
    };
  } catch (error) {
    throw isEngineFault(error) ? cannotImport(input.name, describeFault(error)) : error;
  }
}

async function describeFields(file: ParquetFile): Promise<Field[]> {
  const leaves = file.leaves.values();
  const described = await file.ask<[name: string, type: string]>(`DESCRIBE ${file.table()}`);
  return described.map(([name, type]) => ({ name, ...parseEngineType(type, leaves) }));
}

/** The other fields keep the engine's type, since `import` knows a row by the text that this gives. */
async function readFarTimesRaw(file: ParquetFile, fields: readonly Field[]): Promise<Field[]> {
  const chosen: Field[] = [];
  for (const field of fields) {
    const { name, raw } = field;
    const table = raw && file.table([{ name, sql: raw.sql }]);
    const asked = raw && file.ask<[number]>(`SELECT max(${raw.isFar(quoteName(name))}) FROM ${table}`);
    // A field that cannot be read at all is dealt with later, like any other.
    const isFar = asked !== undefined && (await faultOf(asked)) === undefined && (await asked)[0]?.[0] === 1;
    chosen.push(isFar ? { ...field, ...raw } : field);
  }
  return chosen;
}

const describeFault = (fault: EngineFault): string =>
  lacksMemory(fault) ? `it ${TOO_MUCH_MEMORY}` : `it is not a sound Parquet file (${causeOf(fault)})`;

/** Parses the engine's lines as their bytes arrive. */
class LineParser {
  #pending: Buffer[] = [];

  get isBetweenLines(): boolean {
    return this.#pending.length === 0;
  }

  /** The lines that `chunk` completes. */
  push(chunk: Buffer): { lines: string[]; records: unknown[][] } {
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    const whole =
      end > 0 ? Buffer.concat([...this.#pending.splice(0), chunk.subarray(0, end - 1)]) : undefined;
    if (end < chunk.length) this.#pending.push(chunk.subarray(end));
    if (whole === undefined) return { lines: [], records: [] };
    const marked = markedTextOf(whole);
    const text = marked.isWellFormed() ? marked : whole.toString();
    // One call for all the lines is quicker than one for each.
    return { lines: text.split('\n'), records: JSON.parse(`[${marked.replaceAll('\n', ',')}]`) };
  }
}

class ParquetRows {
  readonly #fileName: string;
  readonly #file: ParquetFile;
  /** By the latest pass. */
  #rowsRead = 0;
  readonly #table: string;
  readonly #columns: readonly ColumnReader[];
  /** The engine cannot read these, and the user has left them out. */
  #unread: ReadonlySet<ColumnReader> = new Set();
  #total = 0;
  readonly #hasRawTimes: boolean;

  constructor(fileName: string, file: ParquetFile, table: string, columns: readonly ColumnReader[]) {
    this.#fileName = fileName;
    this.#file = file;
    this.#table = table;
    this.#columns = columns;
    this.#hasRawTimes = columns.some(({ shape }) => shape.kind === 'time' && shape.decode !== undefined);
  }

  async prepare(): Promise<void> {
    this.#total = Number((await this.#file.ask<[string]>(`SELECT count() FROM ${this.#table}`))[0]?.[0]);
    // The others are read even if left out, so that a row's text does not depend on the flags.
    this.#unread = new Set(await this.#findUnreadable(this.#columns.filter(({ isLeftOut }) => isLeftOut)));
    const sampled = this.#columns.filter(({ needsSamples }) => needsSamples);
    if (sampled.length === 0) return;
    const parser = new LineParser();
    for await (const bytes of this.#select(sampled)) {
      for (const record of parser.push(bytes).records)
        for (const [at, column] of sampled.entries()) column.sample(record[at]);
      if (!sampled.some(({ needsSamples }) => needsSamples)) break;
    }
    for (const column of sampled) column.endSampling();
  }

  async *read(onProgress: OnProgress): AsyncGenerator<TableRow[]> {
    const pass = this.#newPass();
    for await (const bytes of this.#chunks(onProgress)) yield pass.read(bytes, false);
  }

  /** Undefined if a column's cells cannot be read from the bytes of a line. */
  get lines(): SourceLines | undefined {
    const listItems = (): (ItemKind | undefined)[] => this.#columns.map(({ itemKind }) => itemKind);
    if (listItems().includes(undefined)) return undefined;
    return {
      syntax: () => ({ kind: 'array', items: listItems() as ItemKind[] }),
      newPass: () => this.#newPass(),
      chunks: (onProgress) => this.#chunks(onProgress),
    };
  }

  async *#chunks(onProgress: OnProgress): AsyncGenerator<Buffer> {
    this.#rowsRead = 0;
    for await (const bytes of this.#select(this.#columns)) {
      yield bytes;
      onProgress(this.#rowsRead / this.#total);
    }
  }

  #newPass(): LinePass {
    const parser = new LineParser();
    let done = 0;
    const skip = (rows: number): Place => {
      done += rows;
      this.#rowsRead = Math.max(this.#rowsRead, done);
      return { row: done - rows + 1, line: undefined };
    };
    const read = (bytes: Buffer): TableRow[] => {
      const { lines, records } = parser.push(bytes);
      const { row } = skip(records.length);
      return records.map((record, at) => this.#makeRow(row + at, lines[at] as string, record));
    };
    return { read, skip, isBetweenRows: () => parser.isBetweenLines };
  }

  /** `import` knows a row by its text, so a time that was read raw is written there as the engine would have. */
  #restoreTimes(line: string, record: readonly unknown[]): string {
    const cells = line.slice(1, -1).match(CELL_TEXT) as string[];
    for (const [at, { shape }] of this.#columns.entries()) {
      if (shape.kind !== 'time' || shape.decode === undefined || record[at] === null) continue;
      cells[at] = `"${engineTimeTextOf(shape.decode(record[at]) as bigint, shape.digits)}"`;
    }
    return `[${cells.join(', ')}]`;
  }

  #makeRow(row: number, line: string, record: readonly unknown[]): TableRow {
    const text = this.#hasRawTimes ? this.#restoreTimes(line, record) : line;
    try {
      const cells = this.#columns.map((column, at) => column.read(record[at]));
      return { row, line: undefined, text, cells, problem: undefined };
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      return { row, line: undefined, text, cells: [], problem: error };
    }
  }

  async *#select(columns: readonly ColumnReader[]): AsyncGenerator<Buffer> {
    const list = columns.map((column) => (this.#unread.has(column) ? 'NULL' : quoteName(column.name)));
    // Asked for no column, the engine would still read one.
    const table = columns.every((column) => this.#unread.has(column))
      ? `numbers(${this.#total})`
      : this.#table;
    try {
      yield* this.#file.lines(`SELECT ${list} FROM ${table}`);
    } catch (error) {
      throw isEngineFault(error) ? await this.#explain(error) : error;
    }
  }

  /** Halves the columns until each that fails stands alone. */
  async #findUnreadable(columns: readonly ColumnReader[]): Promise<ColumnReader[]> {
    if (columns.length === 0) return [];
    const sizes = columns.map(({ name }) => `max(byteSize(${quoteName(name)}))`);
    if ((await faultOf(this.#file.ask(`SELECT ${sizes} FROM ${this.#table}`))) === undefined) return [];
    if (columns.length === 1) return [...columns];
    const half = columns.length >> 1;
    return [
      ...(await this.#findUnreadable(columns.slice(0, half))),
      ...(await this.#findUnreadable(columns.slice(half))),
    ];
  }

  async #explain(fault: EngineFault): Promise<Error> {
    const unreadable = await this.#findUnreadable(
      this.#columns.filter((column) => !this.#unread.has(column)),
    );
    const names = unreadable.map(({ name }) => name);
    if (names.length === 0) return cannotImport(this.#fileName, describeFault(fault));
    const subject = `reading the column${names.length > 1 ? 's' : ''} ${names.map(shown).join(', ')}`;
    const outcome = lacksMemory(fault) ? TOO_MUCH_MEMORY : `failed (${causeOf(fault)})`;
    return cannotImport(this.#fileName, `${subject} ${outcome}. ${printable(skipAdvice(names))}`);
  }
}
