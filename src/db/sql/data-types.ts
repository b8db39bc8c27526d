import { quoteBytes, quoteName } from '../../base/engine/quote.js';
import { nearestName, shown } from '../../base/errors/wording.js';
import { Cursor, isName } from './cursor.js';
import { SqlError } from './sql-error.js';
import { requireNoFileZone } from './time-zones.js';

/** The names of standard SQL, with the types that they stand for. */
export const TYPE_ALIASES: Readonly<Record<string, string>> = {
  TINYINT: 'Int8',
  SMALLINT: 'Int16',
  INT: 'Int32',
  INTEGER: 'Int32',
  BIGINT: 'Int64',
  FLOAT: 'Float32',
  REAL: 'Float32',
  DOUBLE: 'Float64',
  NUMERIC: 'Decimal',
  BOOLEAN: 'Bool',
  CHAR: 'String',
  VARCHAR: 'String',
  TEXT: 'String',
  TIMESTAMP: 'DateTime',
};

/** Plain data only. A cast to the state of an aggregate would let a query forge the engine's memory. */
export const TYPE_NAMES: readonly string[] =
  `Int8 Int16 Int32 Int64 Int128 Int256 UInt8 UInt16 UInt32 UInt64 UInt128 UInt256 Float32 Float64
  Decimal Decimal32 Decimal64 Decimal128 Decimal256 Bool String FixedString UUID IPv4 IPv6 Date Date32 DateTime
  DateTime32 DateTime64 Enum Enum8 Enum16 Array Tuple Map Nullable LowCardinality Nothing`
    .split(/\s+/)
    .concat(Object.keys(TYPE_ALIASES));

const TYPES: ReadonlyMap<string, string> = new Map(TYPE_NAMES.map((name) => [name.toUpperCase(), name]));

export interface DataType {
  readonly family: string;
  /** The types among its arguments. */
  readonly inner: readonly DataType[];
  /** The type as we print it. Nothing of the user's text is copied. */
  readonly text: string;
}

export function parseDataType(cursor: Cursor): DataType {
  return cursor.nested(() => {
    const { at } = cursor;
    const written = cursor.name('a type');
    const family = TYPES.get(written.toUpperCase());
    if (family === undefined) {
      throw new SqlError(`Unknown type ${shown(written)}.`, at, nearestName(written, TYPE_NAMES));
    }
    if (family === 'DOUBLE') cursor.take('PRECISION');
    if (!cursor.take('(')) return { family, inner: [], text: family };
    const inner: DataType[] = [];
    const args = cursor.listUntil(')', () => typeArgument(cursor, family, inner));
    return { family, inner, text: `${family}(${args.join(', ')})` };
  });
}

function typeArgument(cursor: Cursor, family: string, inner: DataType[]): string {
  if (cursor.peek().kind === 'number') return cursor.next().text;
  if (cursor.peek().kind === 'string') {
    if (!family.startsWith('Enum')) requireNoFileZone(cursor.peek().text, cursor.at);
    const text = quoteBytes(cursor.next().text);
    if (!cursor.take('=')) return text;
    const sign = cursor.take('-') ? '-' : '';
    if (cursor.peek().kind !== 'number') throw cursor.unexpected('a number');
    return `${text} = ${sign}${cursor.next().text}`;
  }
  const field = family === 'Tuple' && isName(cursor.peek(1)) ? `${quoteName(cursor.name('a name'))} ` : '';
  const type = parseDataType(cursor);
  inner.push(type);
  return field + type.text;
}

/** Reads a type that is given as a string, as in `CAST(x, 'Int8')`. A fault in it is reported at `at`. */
export function parseDataTypeText(text: string, at: number): DataType {
  try {
    const cursor = new Cursor(text);
    const type = parseDataType(cursor);
    if (cursor.peek().kind !== 'end') throw cursor.unexpected('the end of the type');
    return type;
  } catch (error) {
    throw error instanceof SqlError ? new SqlError(error.message, at, error.suggestion) : error;
  }
}
