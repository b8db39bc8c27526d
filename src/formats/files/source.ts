import type { FieldError } from '../../base/model/field-error.js';

export const FILE_FORMATS = ['csv', 'tsv', 'json', 'ndjson', 'log', 'parquet', 'arrow'] as const;
export type FileFormat = (typeof FILE_FORMATS)[number];

/** Flags that say how to read a file, where that cannot be detected. */
export interface ReadOptions {
  readonly format?: FileFormat;
  readonly encoding?: string;
  readonly delimiter?: string;
  /** The line that names the columns. */
  readonly headerLine?: number;
  /** The names for a file without such a line. */
  readonly header?: readonly string[];
  /** The key of the array of rows, in a file that is one JSON object. */
  readonly rowsAt?: string;
  /** Columns that stay text. A JSON object under such a key is not taken apart. */
  readonly text?: readonly string[];
}

/** Null or undefined for an empty cell. */
export type Cell = string | number | null | undefined;

export interface SourceRow {
  /** From 1. */
  readonly row: number;
  /** Where it starts, in a text file. */
  readonly line: number | undefined;
  /** As it stands in a text file. */
  readonly text: string | undefined;
  readonly cells: readonly Cell[];
  /** Why it has no cells. The rows after it are still sound. */
  readonly problem: FieldError | undefined;
}

export interface SourceColumn {
  readonly name: string;
  /** Set if the format has types. */
  readonly type?: 'number' | 'text';
  /** Left out if it never has a value. */
  readonly isOptional?: boolean;
}

export type OnProgress = (share: number) => void;

/** A file as a table, which reads the same each time. */
export interface Source {
  /** As the user gave it. */
  readonly name: string;
  /** For JSON the list grows while the file is read, as new keys turn up. */
  readonly columns: readonly SourceColumn[];
  /** How the file itself names its columns, whatever the flags. Empty if its rows do. */
  readonly heading: string;
  /** Only delimited text has one. Its numbers come as text, so a column is numeric if it all looks so. */
  readonly delimiter?: string;
  /** What was assumed or passed over in reading it. */
  readonly notes: ReadonlySet<string>;
  read(onProgress: OnProgress): AsyncIterable<readonly SourceRow[]>;
}

export function isEmpty(cell: Cell): cell is null | undefined | '' {
  return cell === null || cell === undefined || cell === '';
}

export function isBlank(cell: Cell): boolean {
  return isEmpty(cell) || (typeof cell === 'string' && cell.trim() === '');
}

/** Normalizes a name, so that names that differ only in case, width, spaces, `_` and `-` compare equal. */
export const folded = (name: string): string =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/(?<=.)[\s_-]+/g, '');
