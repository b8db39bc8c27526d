/** How the rows of an input are written, where each is a line. It is plain data, so that a thread can be sent it. */

export interface DelimitedSyntax {
  readonly kind: 'delimited';
  readonly dialect: { readonly delimiter: string; readonly hasQuotes?: boolean };
  readonly width: number;
  /** A line that repeats this is no row. */
  readonly header: string | undefined;
}

export interface JsonSyntax {
  readonly kind: 'json';
  /** The position of each column that has turned up so far. */
  readonly positions: ReadonlyMap<string, number>;
  /** The folded names of the objects that are not taken apart. */
  readonly keptWhole: ReadonlySet<string>;
}

/** What an item is. A `cutTime` may lose digits past the millisecond, and a `localTime` is given as text without a zone. */
export type ItemKind =
  'text' | 'boolean' | 'integer' | 'number' | 'date' | 'time' | 'cutTime' | 'localTime' | 'cutLocalTime';

/** JSON arrays, as the engine prints the rows of a Parquet file. */
export interface ArraySyntax {
  readonly kind: 'array';
  readonly items: readonly ItemKind[];
}

export type LineSyntax = DelimitedSyntax | JsonSyntax | ArraySyntax;
