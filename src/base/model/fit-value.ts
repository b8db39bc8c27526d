/** Which type a value has, and which other types hold it with nothing lost. */

import type { Scalar, Value } from './byte-writer.js';
import { type ColumnType, isListType, itemTypeOf, type ScalarType } from './column-types.js';
import { jsonTextOf, requireScalar } from './nested.js';
import { parseDateTime } from './time.js';
import { epochTimeOf } from './time-key.js';

const INTEGER_MIN = -(2n ** 63n);
const INTEGER_MAX = 2n ** 64n - 1n;
/** The years 1 to 9999. */
const TIME_MIN_MS = -62_135_596_800_000;
const TIME_MAX_MS = 253_402_300_799_999;

const INTEGER_TEXT = /^-?(0|[1-9]\d{0,29})$/;
const DECIMAL_TEXT = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d\d?)?$/;
/** A double holds any decimal of this many digits. */
export const EXACT_DIGITS_MAX = 15;

/** Reads a number as JSON writes it. An integer past 2^53 is a BigInt. Undefined if a double might round it. */
export function parseExactNumber(text: string): number | bigint | undefined {
  const number = Number(text);
  if (INTEGER_TEXT.test(text)) return Number.isSafeInteger(number) ? number : BigInt(text);
  const isExact = text.length <= EXACT_DIGITS_MAX ? DECIMAL_TEXT.test(text) : String(number) === text;
  return isExact && Number.isFinite(number) ? number : undefined;
}

/** The double that prints with the same digits, if there is one. JSON.stringify writes 1e20 as such an integer. */
export function doubleOfInteger(integer: bigint): number | undefined {
  const number = Number(integer);
  return String(number) === String(integer) ? number : undefined;
}

function fitNumber(value: unknown): number | undefined {
  // Adding zero turns -0 into 0.
  if (typeof value === 'number') return Number.isFinite(value) ? value + 0 : undefined;
  return typeof value === 'bigint' ? doubleOfInteger(value) : undefined;
}

function fitInteger(value: unknown): number | bigint | undefined {
  if (typeof value === 'bigint') return value >= INTEGER_MIN && value <= INTEGER_MAX ? value : undefined;
  // A larger double may have been rounded already.
  return Number.isSafeInteger(value) ? (value as number) : undefined;
}

export const fitTimeMs = (timeMs: number): number | undefined =>
  timeMs >= TIME_MIN_MS && timeMs <= TIME_MAX_MS ? timeMs : undefined;

function fitTime(value: unknown): number | undefined {
  const timeMs =
    value instanceof Date
      ? value.getTime()
      : ((typeof value === 'string' ? parseDateTime(value) : undefined) ?? epochTimeOf(value));
  return fitTimeMs(timeMs ?? Number.NaN);
}

/** Programs write an exponent with a sign or a point. Text such as "12e4" is far more likely a hash or a code. */
function parseQuotedNumber(text: string): number | bigint | undefined {
  return /^\d+[eE]\d+$/.test(text) ? undefined : parseExactNumber(text);
}

function fitScalar(value: unknown, type: ScalarType, converts: boolean): Scalar | undefined {
  const isText = typeof value === 'string';
  switch (type) {
    case 'number':
      return fitNumber(isText && converts ? parseQuotedNumber(value) : value);
    case 'integer':
      // Digits in quotes are how JSON usually carries a 64-bit integer, so even a strict column takes them.
      return fitInteger(isText ? parseQuotedNumber(value) : value);
    case 'boolean':
      if (converts && (value === 'true' || value === 'false')) return value === 'true';
      return typeof value === 'boolean' ? value : undefined;
    case 'time':
      return fitTime(value);
    case 'text':
      if (isText) return value.toWellFormed();
      if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : value.toISOString();
      if (!converts) return undefined;
      return typeof value === 'bigint' || typeof value === 'boolean' || Number.isFinite(value)
        ? String(value)
        : undefined;
  }
}

/**
 * The value as a column of this type stores it, or undefined if it does not fit. With `converts`, a value of another
 * type fits too if nothing is lost, as "5" does in a column of numbers.
 */
export function fitValue(value: unknown, type: ColumnType, converts: boolean): Value | undefined {
  if (!isListType(type)) return fitScalar(value, type as ScalarType, converts);
  if (!Array.isArray(value)) return undefined;
  const itemType = itemTypeOf(type);
  const items: Scalar[] = [];
  for (const item of value) {
    const fitted = fitScalar(item, itemType, converts);
    if (fitted === undefined) return undefined;
    items.push(fitted);
  }
  return items;
}

/** Any value as text: a list or an object as JSON. It throws for what JSON cannot hold. */
export function textOfValue(field: string, value: unknown): string {
  return (fitScalar(value, 'text', true) as string | undefined) ?? jsonTextOf(field, value);
}

const isLongInteger = (item: unknown): boolean =>
  typeof item === 'bigint' && !Number.isSafeInteger(Number(item));

/** Whether the value fits this type of integers, and has one past 2^53. */
export function needsIntegers(value: unknown, type: ColumnType): boolean {
  const fitted = typeof value === 'number' ? undefined : fitValue(value, type, true);
  return typeof fitted === 'object' ? fitted.some(isLongInteger) : isLongInteger(fitted);
}

function typeOfScalar(value: unknown): ScalarType | undefined {
  if (typeof value === 'string') return 'text';
  if (typeof value === 'boolean') return 'boolean';
  if (value instanceof Date) return fitTime(value) === undefined ? undefined : 'time';
  if (isLongInteger(value) && fitInteger(value) !== undefined) return 'integer';
  return fitNumber(value) === undefined ? undefined : 'number';
}

/** The type of the column that this value would start. What fits no other type is text. */
export function typeOfValue(field: string, value: unknown): ColumnType {
  if (!Array.isArray(value)) {
    if (typeof value !== 'object') requireScalar(field, value);
    return typeOfScalar(value) ?? 'text';
  }
  const types = new Set(Array.from(value, typeOfScalar));
  if (types.has('integer') && value.every((item) => fitInteger(item) !== undefined)) return 'integer[]';
  const [only] = types;
  return types.size === 1 && only !== undefined ? `${only}[]` : 'text';
}
