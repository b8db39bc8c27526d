/** ClickHouse converts a value to its column's type, so its producers rely on that. Nothing here loses a digit. */

import { type ColumnType, isListType, itemTypeOf } from '../../base/model/column-types.js';
import { NAMESPACE_KEYS, unreservedName } from '../../base/model/columns.js';
import { FieldError } from '../../base/model/field-error.js';
import { type JsonObject, newRowObject, type RowReader } from '../../base/model/row-reader.js';
import type { Target } from '../../base/model/target.js';
import { parseDateTime } from '../../base/model/time.js';

/** An INSERT may give the event's time under this name too. */
export const MILLISECONDS_KEY = '_timestamp_ms';
/** A client sends 1970 for a time that was never set, so no event of an INSERT is earlier than this. */
export const SET_TIME_MIN_MS = 1e11;

const WITHOUT_ZONE = /^\d{4}-\d\d-\d\d(T[\d:.]+)?$/;
const DECIMAL = /^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$/;
const INTEGER = /^\s*[+-]?\d{16,400}\s*$/;
const BOOLEANS = new Map<unknown, boolean>([
  ...[1, '1', 'true'].map((value) => [value, true] as const),
  ...[0, '0', 'false'].map((value) => [value, false] as const),
]);

/**
 * `namespace` is the one that the INSERT names, if it names one. `givenTypes` are those that the data names for its
 * columns. A new column starts with that type.
 */
export function coerceRow(
  source: JsonObject,
  reader: RowReader,
  namespace: string | undefined,
  givenTypes: ReadonlyMap<string, ColumnType | undefined>,
): JsonObject {
  const row = newRowObject();
  for (const given of Object.keys(source)) {
    let key = given;
    if (given === MILLISECONDS_KEY && !('timestamp' in source)) key = 'timestamp';
    else if (NAMESPACE_KEYS.includes(given) && namespace !== undefined)
      key = chooseNamespaceKey(source, given, reader, namespace);
    const target = reader.targetOf(key);
    const value = source[given];
    if (value === null || (target === undefined && reader.unknownKeys === 'skip')) row[key] = value;
    else if (target === undefined) row[key] = asType(key, value, givenTypes.get(key));
    else row[key] = coerceValue(key, value, target);
  }
  return row;
}

/**
 * A shipper's `namespace` is usually data, such as a pod's, and goes to the column `file_namespace`. The table's own name
 * makes no such column, since rows that were read from the table have it.
 */
function chooseNamespaceKey(source: JsonObject, key: string, reader: RowReader, namespace: string): string {
  const value = source[key];
  const other = unreservedName(key);
  if (value === null || value === '' || Object.hasOwn(source, other)) return key;
  const isData =
    reader.targetOf(other) !== undefined || (value !== namespace && reader.unknownKeys !== 'refuse');
  return isData ? other : key;
}

/** For a value that is not null. It may throw a FieldError. */
export function coerceValue(key: string, value: unknown, { kind, type }: Target): unknown {
  if (kind === 'typed') return asType(key, value, type);
  if (kind === 'timestamp') return asTime(key, value);
  if (kind === 'double') return asNumber(value);
  // A positional row has a value for every column, so a sample interval of 0 or an empty namespace means "not set".
  if (kind === 'sample') return asNumber(value) === 0 ? null : asNumber(value);
  if (kind === 'namespace') return value === '' ? null : value;
  return asText(key, value);
}

/** A value that cannot be converted is left as it is, for its column to judge. */
function asType(key: string, value: unknown, type: ColumnType | undefined): unknown {
  if (type === undefined) return value;
  if (isListType(type))
    return Array.isArray(value) ? value.map((item) => asType(key, item, itemTypeOf(type))) : value;
  if (type === 'text') return typeof value === 'object' ? value : asText(key, value);
  if (value === '') return null;
  if (type === 'boolean') return BOOLEANS.get(value) ?? value;
  if (type !== 'time') return asNumber(value);
  const timeMs = typeof value === 'string' ? parseDateTime(withZone(value)) : undefined;
  return Number.isFinite(timeMs) ? new Date(timeMs as number) : value;
}

/** ClickHouse reads a time without a zone, or a date alone, in the server's zone, which is UTC. */
function withZone(text: string): string {
  if (!WITHOUT_ZONE.test(text)) return text;
  return text.length === 10 ? `${text} 00:00:00` : `${text}Z`;
}

function asTime(key: string, value: unknown): unknown {
  const looksUnset =
    value instanceof Date
      ? value.getTime() < SET_TIME_MIN_MS
      : typeof value === 'string' && value.startsWith('1970-01-01');
  if (looksUnset) throw new FieldError(key, 'the time is so early that it was probably never set.');
  return typeof value === 'string' ? withZone(value) : value;
}

function asNumber(value: unknown): unknown {
  if (typeof value === 'boolean') return Number(value);
  if (value instanceof Date) return value.getTime() / 1000;
  if (typeof value !== 'string' || value.length > 400) return value;
  if (value === '') return null;
  return INTEGER.test(value) ? BigInt(value) : DECIMAL.test(value) ? Number(value) : value;
}

function asText(key: string, value: unknown): string {
  if (typeof value === 'string') return value;
  const exact = (_: string, item: unknown): unknown => {
    if (Number.isInteger(item) && !Number.isSafeInteger(item))
      throw new FieldError(key, 'the number has more digits than a double holds. Send it in quotes.');
    return typeof item === 'bigint' ? String(item) : item;
  };
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new FieldError(key, 'it is no date in the calendar.');
    return value
      .toISOString()
      .replace('T', ' ')
      .replace(/(\.000)?Z/, '');
  }
  if (typeof value !== 'object') return String(exact(key, value));
  try {
    return JSON.stringify(value, exact);
  } catch (error) {
    throw error instanceof RangeError ? new FieldError(key, 'the value is nested too deeply.') : error;
  }
}
