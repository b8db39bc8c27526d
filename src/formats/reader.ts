/** The interface of a format's reader. `format-table.ts` lists the formats. */
import { count, shown } from '../base/errors/wording.js';
import type { ColumnType } from '../base/model/column-types.js';
import type { FieldError } from '../base/model/field-error.js';
import type { BatchBuilder } from './batch-builder.js';
import type { Input } from './files/input.js';
import type { Scratch } from './files/scratch.js';
import type { LineSyntax } from './lines/line-syntax.js';
import type { DecimalMark } from './values/numbers.js';

/** The longest row of any text format. A reader is also shown this much of the input before it reads a row. */
export const RECORD_BYTES_MAX = 1024 * 1024;
/** An input may have all of a namespace's columns, and the built-in ones beside them. */
export const COLUMNS_MAX = 1100;

/** How to read the input, where it does not tell. Each is a flag of `import`. */
export interface ReadOptions {
  readonly encoding?: string;
  readonly delimiter?: string;
  /** False makes every quote part of its cell. */
  readonly quotes?: boolean;
  /** The line that names the columns. */
  readonly headerLine?: number;
  /** The names for a file without such a line. */
  readonly header?: readonly string[];
  /** The key of the array of rows, in a file that is one JSON object. */
  readonly rowsAt?: string;
  /** Columns that stay text. An object under such a key is not taken apart. */
  readonly text?: readonly string[];
  readonly decimal?: DecimalMark;
  /** The zone of times that name none. UTC by default. */
  readonly timezone?: string;
  readonly dateFormat?: string;
}

/** A value as its format gives it. Null or undefined is missing. A list's items are as JSON has them. */
export type Cell = string | number | bigint | boolean | Date | readonly unknown[] | null | undefined;

export interface TableRow {
  /** From 1. */
  readonly row: number;
  /** Where it starts, in a text format. */
  readonly line: number | undefined;
  /** As it stands in the input. `import` knows a row by it, so it must never change for a given file. */
  readonly text: string | undefined;
  readonly cells: readonly Cell[];
  /** Why it is bad. The rows after it are still sound. */
  readonly problem: FieldError | undefined;
}

export interface TableColumn {
  readonly name: string;
  /** The type of a new column, if the format has types. In a column of times, text is a time that may lack its zone. */
  readonly type?: ColumnType;
  /** Whether the input may have no such column at all, so that it is left out if it never has a value. */
  readonly isOptional?: boolean;
}

/** What a reader has learned from the start of its input. */
export interface Table {
  /** For JSON the list grows while the rows are read, as new keys turn up. */
  readonly columns: readonly TableColumn[];
  /** How the input itself names its columns, whatever the options. Empty if its rows do. */
  readonly heading: string;
  /** Only delimited text has one. Its cells are all text, so a column's type is judged by all of them. */
  readonly delimiter?: string;
  /** For a format that writes a value by its type, as ClickHouse does a list. It wraps the usual reader of a cell. */
  wrapReader?(type: ColumnType, read: (cell: string) => Cell): (cell: string) => Cell;
  /** Makes the object under this name one cell of JSON text. Call it before the first pass. */
  keepWhole?(name: string): void;
  /** Starts a pass over the input, from its first byte. Each pass gives the same rows. */
  newPass(): ReadChunk;
  /** Set if most rows are one line each, which can be read apart from the others. */
  readonly lines?: Lines;
}

export interface Lines {
  /** How to find the cells of a plain line. It may change as rows are read. */
  syntax(): LineSyntax;
  /** Reads a cell of delimited text that has a backslash, as a pass does. */
  readEscapes?(cell: string): Cell;
  newPass(): LinePass;
}

/** A pass that can leave some of the lines to a quicker reader. */
export interface LinePass {
  readonly read: ReadChunk;
  /** Whether all that it was given is read, and a row may start on the next line. */
  isBetweenRows(): boolean;
  /** Counts so many rows of one line each, and returns the place of the first. Call it only between rows. */
  skip(rows: number): Place;
}

export type Place = Pick<TableRow, 'row' | 'line'>;

/** Returns the rows that the next chunk completes. Text comes as UTF-8, in chunks that end between characters. */
export type ReadChunk = (chunk: Buffer, isLast: boolean) => TableRow[];

export type OnProgress = (share: number) => void;

/** A file as a table, which reads the same each time. */
export interface Source extends Omit<Table, 'newPass' | 'lines'> {
  /** As the user gave it. */
  readonly name: string;
  /** What was assumed or passed over in reading it. */
  readonly notes: ReadonlySet<string>;
  read(onProgress: OnProgress): AsyncIterable<readonly TableRow[]>;
  readonly lines?: SourceLines;
}

export interface SourceLines extends Lines {
  /** The bytes for a pass. The caller may free each chunk. */
  chunks(onProgress: OnProgress): AsyncIterable<Buffer>;
}

export interface TableStart {
  /** The first MiB of a text format, or a little more. */
  readonly text: string;
  readonly isWhole: boolean;
  /** Empty for the body of a write. */
  readonly fileName: string;
  readonly options: ReadOptions;
  /** Takes a sentence for each thing that was assumed or passed over. */
  readonly notes: Set<string>;
  /** Whether the namespace has a column of that name, which shows that a line is the header. */
  isColumn?(name: string): boolean;
}

/**
 * A format needs only `open`, which serves every door. A reader never names the file in an error, and names options
 * as the flags of `import`; the door adds the one and respells the other.
 */
export interface Format {
  /** The Content-Types that choose it for a write. Clients often send a wrong one, so only those that nobody sends by accident. */
  readonly mediaTypes?: readonly string[];
  /** The first bytes of a binary format, in Latin-1. A format without them is text. */
  readonly magic?: readonly string[];
  /** The encoding of a write, if the format's standard fixes it. Else it is guessed, as for any file. */
  readonly encoding?: string;
  /** How many times as long a byte takes to decode as a byte of JSON. */
  readonly cost: number;
  /** Whether a text file is in this format. */
  recognizes?(start: string, fileName: string): boolean;
  open?(start: TableStart): Table;
  /** Takes the place of `open` for a write: it may copy rows from bytes to bytes. */
  addBody?(bytes: Buffer, builder: BatchBuilder, notes: Set<string>): void;
  /** Takes the place of `open` for a file that cannot be read from start to end. */
  openFile?(input: Input, scratch: Scratch, options: ReadOptions): Promise<Source>;
  /** Gives the rest of a format whose library takes long to load. Its writes are always decoded on a thread. */
  load?(): Promise<Partial<Format>>;
}

export function isEmpty(cell: Cell): cell is null | undefined | '' {
  return cell === null || cell === undefined || cell === '';
}

export function isBlank(cell: Cell): boolean {
  return isEmpty(cell) || (typeof cell === 'string' && cell.trim() === '');
}

/** The columns' names, or why these cells cannot be a header. */
export function parseHeader(cells: readonly string[]): string[] | string {
  if (cells.length > COLUMNS_MAX) return `the header has over ${count(COLUMNS_MAX, 'column')}.`;
  const names = cells.map((cell, position) => cell.trim() || `column_${position + 1}`);
  const repeated = names.find((name, position) => names.indexOf(name) !== position);
  return repeated === undefined ? names : `the header has ${shown(repeated)} twice.`;
}

export function newlinesIn(text: string): number {
  let newlines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) newlines++;
  return newlines;
}
