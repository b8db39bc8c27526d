/** ClickHouse's types, as far as they decide the bytes of a value in Native and RowBinary. */

import { isUtf8 } from 'node:buffer';
import { SocketAddress } from 'node:net';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { dateOf } from '../../base/model/time.js';
import { int64At } from '../binary/binary-cursor.js';
import { unescapeText } from './escapes.js';

const NESTING_MAX = 64;

/** Reads a value of fixed width as JSON would bring it, with a time as a Date. It may throw a FieldError. */
type Read = (view: DataView, at: number) => unknown;

/** The types whose usual values a double holds. */
type Plain = 'signed' | 'unsigned' | 'Float64' | 'Bool' | 'DateTime' | 'DateTime64';

export interface FixedType {
  readonly kind: 'fixed';
  readonly bytes: number;
  readonly read: Read;
  readonly plain: Plain | undefined;
  /** Of a DateTime64: the decimal digits of a second that it counts in. */
  readonly digits: number;
}

export type WireType =
  | FixedType
  | { readonly kind: 'String' }
  | { readonly kind: 'Nullable' | 'LowCardinality' | 'Array' | 'Map'; readonly inner: WireType }
  | { readonly kind: 'Tuple' | 'Variant'; readonly items: readonly WireType[] };

const fixed = (bytes: number, read: Read, plain?: Plain, digits = 0): FixedType => ({
  kind: 'fixed',
  bytes,
  read,
  plain,
  digits,
});

function time(bytes: number, plain: Plain, digits?: number): FixedType {
  const type = fixed(bytes, (view, at) => new Date(plainValueAt(type, view, at)), plain, digits);
  return type;
}

const bytesAt = (view: DataView, at: number, length: number): Buffer =>
  Buffer.from(view.buffer, view.byteOffset + at, length);

function bigIntAt(view: DataView, at: number, bytes: number, isSigned: boolean): bigint {
  let value = 0n;
  for (let offset = bytes - 8; offset >= 0; offset -= 8)
    value = (value << 64n) | view.getBigUint64(at + offset, true);
  return isSigned ? BigInt.asIntN(8 * bytes, value) : value;
}

/** NaN unless a double holds it exactly. */
function shortIntegerAt(view: DataView, at: number, bytes: number, isSigned: boolean): number {
  if (bytes === 1) return isSigned ? view.getInt8(at) : view.getUint8(at);
  if (bytes === 2) return isSigned ? view.getInt16(at, true) : view.getUint16(at, true);
  if (bytes === 4) return isSigned ? view.getInt32(at, true) : view.getUint32(at, true);
  const value = bytes === 8 ? int64At(view, at) : Number.NaN;
  return Number.isSafeInteger(value) && (isSigned || value >= 0) ? value : Number.NaN;
}

function integerAt(view: DataView, at: number, bytes: number, isSigned: boolean): number | bigint {
  const short = shortIntegerAt(view, at, bytes, isSigned);
  if (!Number.isNaN(short)) return short;
  const value = bigIntAt(view, at, bytes, isSigned);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** By the decimal digits of a second that a time counts in, from 3 on. */
const UNITS_PER_MS = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000];

/** The milliseconds of an Int64 that counts in so many decimal digits of a second. It rounds toward 1970. */
export function timeMsAt(view: DataView, at: number, digits: number): number {
  const high = view.getInt32(at + 4, true);
  if (digits === 3) return int64At(view, at);
  if (digits < 3) return int64At(view, at) * (UNITS_PER_MS[3 - digits] as number);
  const units = UNITS_PER_MS[digits - 3] as number;
  if (high < 0) return Number(view.getBigInt64(at, true) / BigInt(units));
  // Long division in two halves, each of which a double holds exactly.
  const low = (high % units) * 2 ** 32 + view.getUint32(at, true);
  return Math.floor(high / units) * 2 ** 32 + Math.floor(low / units);
}

/** Whether `timeMsAt` drops digits of a time since 1970. */
export function isFinerThanMs(view: DataView, at: number, digits: number): boolean {
  const units = UNITS_PER_MS[digits - 3] ?? 1;
  return ((view.getInt32(at + 4, true) % units) * 2 ** 32 + view.getUint32(at, true)) % units !== 0;
}

/** A number, a boolean as 0 or 1, or a time's milliseconds. NaN for any other value, which only `read` gives. */
export function plainValueAt({ plain, bytes, digits }: FixedType, view: DataView, at: number): number {
  if (plain === 'Float64') return view.getFloat64(at, true);
  if (plain === 'DateTime64') return timeMsAt(view, at, digits);
  if (plain === 'DateTime') return view.getUint32(at, true) * 1000;
  if (plain === 'Bool') return Math.min(view.getUint8(at), 1);
  return plain === undefined ? Number.NaN : shortIntegerAt(view, at, bytes, plain === 'signed');
}

export const isTime = ({ plain }: FixedType): boolean => plain === 'DateTime' || plain === 'DateTime64';

export function textAt(view: DataView, at: number, length: number): string {
  const bytes = bytesAt(view, at, length);
  if (isUtf8(bytes)) return bytes.toString();
  throw new FieldError(undefined, 'the text is not valid UTF-8.');
}

function dateOfDay(day: number): string {
  if (Math.abs(day) > 1_000_000) throw new FieldError(undefined, 'it is no date in the calendar.');
  return dateOf(day);
}

export const uuidText = (bytes: Buffer): string =>
  bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

const uuidAt = (view: DataView, at: number): string => uuidText(Buffer.from(bytesAt(view, at, 16)).swap64());

function ipv6At(view: DataView, at: number): string {
  const bytes = bytesAt(view, at, 16);
  const hex = bytes.toString('hex');
  if (/^0{20}ffff/.test(hex)) return `::ffff:${bytes.subarray(12).join('.')}`;
  return new SocketAddress({ address: hex.replace(/.{4}(?!$)/g, '$&:'), family: 'ipv6' }).address;
}

const PLAIN_TYPES: ReadonlyMap<string, WireType> = new Map(
  Object.entries({
    String: { kind: 'String' },
    Float32: fixed(4, (view, at) => view.getFloat32(at, true)),
    Float64: fixed(8, (view, at) => view.getFloat64(at, true), 'Float64'),
    Bool: fixed(1, (view, at) => view.getUint8(at) !== 0, 'Bool'),
    Nothing: fixed(1, () => null),
    Date: fixed(2, (view, at) => dateOfDay(view.getUint16(at, true))),
    Date32: fixed(4, (view, at) => dateOfDay(view.getInt32(at, true))),
    DateTime: time(4, 'DateTime'),
    UUID: fixed(16, uuidAt),
    IPv4: fixed(4, (view, at) => [3, 2, 1, 0].map((offset) => view.getUint8(at + offset)).join('.')),
    IPv6: fixed(16, ipv6At),
  } satisfies Record<string, WireType>),
);

/** A Decimal is read as text, so that a blob keeps every digit. */
function decimal(precision: number, scale: number): WireType {
  const bytes = precision <= 9 ? 4 : precision <= 18 ? 8 : precision <= 38 ? 16 : 32;
  return fixed(bytes, (view, at) => decimalAt(view, at, bytes, scale));
}

/** The digits of an integer of so many bytes, divided by ten to the power of `scale`. */
export function decimalAt(view: DataView, at: number, bytes: number, scale: number): string {
  const integer = integerAt(view, at, bytes, true);
  if (scale < 0) return String(BigInt(integer) * 10n ** BigInt(-scale));
  const text = String(integer);
  const digits = text.replace('-', '').padStart(scale + 1, '0');
  const fraction = digits.slice(digits.length - scale).replace(/0+$/, '');
  return `${text[0] === '-' ? '-' : ''}${digits.slice(0, digits.length - scale)}${fraction && `.${fraction}`}`;
}

function enumeration(bytes: number, args: readonly string[]): WireType {
  const names = new Map(
    args.map((arg) => {
      const [, name = '', value] = /^'(.*)' ?= ?(-?\d+)$/s.exec(arg) ?? [];
      return [Number(value), unescapeText(name)];
    }),
  );
  return fixed(bytes, (view, at) => {
    const name = names.get(Number(integerAt(view, at, bytes, true)));
    if (name === undefined) throw new FieldError(undefined, 'the value is not in its Enum.');
    return name;
  });
}

/** Splits at the commas that are in no bracket and no quote. */
export function splitArguments(list: string): string[] {
  const args: string[] = [];
  let start = 0;
  let depth = 0;
  let quote = '';
  for (let at = 0; at <= list.length; at++) {
    const character = list[at] ?? ',';
    if (character === '\\') at++;
    else if (quote !== '') quote = character === quote ? '' : quote;
    else if (character === "'" || character === '`') quote = character;
    else if (character === '(') depth++;
    else if (character === ')') depth--;
    else if (character === ',' && depth === 0) {
      args.push(list.slice(start, at).trim());
      start = at + 1;
    }
  }
  return args.filter((arg) => arg !== '');
}

/** Undefined for a type whose bytes are not known here. */
function parseWireType(text: string, depth = 0): WireType | undefined {
  const [, family = '', list = ''] = /^(\w+)(?:\((.*)\))?$/s.exec(text) ?? [];
  if (depth > NESTING_MAX) return undefined;
  const args = splitArguments(list);
  const [first = Number.NaN, second = 0] = args.map(Number);
  const [, unsigned, bits] =
    /^(U?)Int(8|16|32|64|128|256)$/.exec(/^Interval/.test(family) ? 'Int64' : family) ?? [];
  const bytes = Number(bits) / 8;
  const isSigned = unsigned === '';
  if (bits !== undefined)
    return fixed(bytes, (view, at) => integerAt(view, at, bytes, isSigned), isSigned ? 'signed' : 'unsigned');
  switch (family) {
    case 'FixedString':
      return first >= 1 && Number.isInteger(first)
        ? fixed(first, (view, at) => textAt(view, at, bytesAt(view, at, first).findLastIndex(Boolean) + 1))
        : undefined;
    case 'DateTime64':
      return /^\d$/.test(args[0] ?? '') ? time(8, 'DateTime64', first) : undefined;
    case 'Decimal':
      return /^\d\d?(, ?\d\d?)?$/.test(list) ? decimal(first, second) : undefined;
    case 'Enum8':
    case 'Enum16':
      return enumeration(family === 'Enum8' ? 1 : 2, args);
    default:
      return PLAIN_TYPES.get(family) ?? parseComposite(family, args, depth);
  }
}

function parseComposite(family: string, args: readonly string[], depth: number): WireType | undefined {
  const found = args.map((arg) =>
    parseWireType(arg.replace(/^(\w+|`(?:[^`\\]|\\.)*`) (?=\w)/s, ''), depth + 1),
  );
  const items = found.filter((item) => item !== undefined);
  const [inner] = items;
  if (items.length < found.length) return undefined;
  if (family === 'Tuple' && inner === undefined) return fixed(1, () => []);
  if (inner === undefined) return undefined;
  if (family === 'Tuple' || family === 'Variant') return { kind: family, items };
  if (family === 'Map') return { kind: family, inner: { kind: 'Tuple', items } };
  return family === 'Nullable' || family === 'LowCardinality' || family === 'Array'
    ? { kind: family, inner }
    : undefined;
}

export function requireWireType(column: string, text: string): WireType {
  const type = parseWireType(text);
  if (type !== undefined) return type;
  const message = `Column ${shown(column)} has the type ${shown(text)}, which is not supported here. Cast it to String.`;
  throw new TallyhouseError('invalid-argument', message, { field: column });
}
