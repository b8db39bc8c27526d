import { invalidRow, TallyhouseError } from './error.js';
import { isDate, isRecord } from './values.js';

/** The server's limit. It also ends an object that holds itself. */
const NESTING_MAX = 200;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/g;
/** Matches a control character, a quote, a backslash, and anything from the surrogates up. */
const MAY_NEED_ESCAPES = /[^ !#-[\]-\ud7ff]/;
/** Carries an integer's digits through JSON.parse. */
const DIGITS_KEY = '\0digits';

type Scalar = string | number | bigint | boolean | Date | null | undefined;

export type Value = Scalar | readonly Value[] | Row;

/** An event. Its objects may nest, and it may have the lists `indexes`, `blobs` and `doubles`. */
export type Row = { readonly [column: string]: Value };

/** Unlike `Row`, it admits a type that is declared as an interface. */
export type RowLike<T> = object & { readonly [Column in keyof T]: ValueLike<T[Column]> };

type ValueLike<T> = T extends Scalar | { toJSON(): unknown }
  ? T
  : T extends readonly (infer Item)[]
    ? readonly ValueLike<Item>[]
    : T extends (...values: never[]) => unknown
      ? never
      : RowLike<T>;

/** JSON writes a Date as text, so the columns that have one are named beside it. */
export type TimeColumns = Map<string, 'time' | 'time[]'>;

export interface EncodedRow {
  readonly line: string;
  readonly timeColumns: TimeColumns;
}

/** Checked here, since the name goes into a URL's path, where `../` or `?` would change the route. */
export function requireNamespace(name: string): void {
  if (typeof name === 'string' && /^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$/.test(name)) return;
  throw new TallyhouseError(
    'invalid-argument',
    'A namespace has up to 128 letters, digits, "_" and "-", and starts with a letter or a digit.',
  );
}

/**
 * Encodes a row as a line of JSON, with `nowMs` as its default time. The server checks rows, so this refuses only
 * what JSON would silently change, such as NaN.
 */
export function encodeRow(row: unknown, nowMs: number): EncodedRow {
  if (!isRecord(row)) throw invalidRow(undefined, 'a row is an object.');
  const timeColumns: TimeColumns = new Map();
  const timed = { ...row, timestamp: row.timestamp ?? new Date(nowMs).toISOString() };
  return { line: `${encodeObject(timed, '', 0, timeColumns)}\n`, timeColumns };
}

function encodeObject(
  object: Record<string, unknown>,
  prefix: string,
  depth: number,
  timeColumns?: TimeColumns,
): string {
  let members = '';
  for (const key of Object.keys(object)) {
    const value = object[key];
    if (value !== undefined)
      members += `${members && ','}${quote(key)}:${encodeValue(value, prefix + key, depth + 1, timeColumns)}`;
  }
  return `{${members}}`;
}

/** For a short text the test is quicker than `JSON.stringify`. */
const quote = (text: string): string => (MAY_NEED_ESCAPES.test(text) ? JSON.stringify(text) : `"${text}"`);

/** There are no `timeColumns` within a list, since its items are no columns. */
function encodeValue(value: unknown, field: string, depth: number, timeColumns?: TimeColumns): string {
  if (value === null || value === undefined) return 'null';
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'boolean' || typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  if (typeof value === 'number') throw invalidRow(field, 'the number is not finite.');
  if (depth > NESTING_MAX)
    throw invalidRow(field.split('.')[0], `the value is nested more than ${NESTING_MAX} levels deep.`);
  if (isDate(value)) {
    if (Number.isNaN(value.getTime())) throw invalidRow(field, 'the date is invalid.');
    timeColumns?.set(field, 'time');
    return `"${value.toISOString()}"`;
  }
  if (Array.isArray(value)) {
    if (value.length > 0 && value.every(isDate)) timeColumns?.set(field, 'time[]');
    return `[${Array.from(value, (item) => encodeValue(item, field, depth + 1))}]`;
  }
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === 'function' && !ArrayBuffer.isView(value))
    return encodeValue(toJSON.call(value), field, depth + 1, timeColumns);
  if (isRecord(value)) return encodeObject(value, `${field}.`, depth, timeColumns);
  throw invalidRow(field, 'expected text, a number, a boolean, a Date, an array or a plain object.');
}

/** Reads a line back. An integer past 2^53 is a bigint, so that writing the row again stores the same digits. */
export function decodeRow(line: string): Row {
  const isLongInteger = (token: string): boolean =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const marked = line.replace(STRING_OR_NUMBER, (token) =>
    isLongInteger(token) ? JSON.stringify({ [DIGITS_KEY]: token }) : token,
  );
  if (marked === line) return JSON.parse(line);
  return JSON.parse(marked, (_, value) =>
    isRecord(value) && DIGITS_KEY in value ? BigInt(String(value[DIGITS_KEY])) : value,
  );
}
