import { invalidRow, TallyhouseError } from './error.js';
import { isDate, isRecord } from './values.js';

type Value = string | number | bigint | Date | null | undefined;

/** An event: flat, or with the lists `indexes`, `blobs` and `doubles`. */
export type Row = { readonly [column: string]: Value | readonly Value[] };

/** Unlike `Row`, it admits a type that is declared as an interface. */
export type RowLike<T> = object & { readonly [Column in keyof T]: Row[string] };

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
export function encodeRow(row: unknown, nowMs: number): string {
  if (!isRecord(row)) throw invalidRow(undefined, 'a row is an object.');
  const fields: Record<string, unknown> = Object.create(null);
  for (const [field, value] of Object.entries(row)) {
    if (field === 'timestamp' && typeof value === 'bigint') fields[field] = String(value);
    else if (Array.isArray(value)) fields[field] = value.map((item) => toJsonValue(field, item));
    else fields[field] = toJsonValue(field, value);
  }
  fields.timestamp ??= new Date(nowMs).toISOString();
  return `${JSON.stringify(fields)}\n`;
}

function toJsonValue(field: string, value: unknown): unknown {
  if (typeof value === 'bigint') {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    throw invalidRow(field, `${value} has more digits than a double holds. Store it as text.`);
  }
  if (typeof value === 'number' && !Number.isFinite(value))
    throw invalidRow(field, 'the number is not finite.');
  if (isDate(value) && Number.isNaN(value.getTime())) throw invalidRow(field, 'the date is invalid.');
  if (typeof value === 'function' || typeof value === 'symbol') {
    throw invalidRow(field, `expected a string or a number, got a ${typeof value}.`);
  }
  return value;
}
