/** Reads the fields of OTLP's messages, as JSON or the protobuf decoder gives them. An absent field has its default. */
import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { isNestedObject, JSON_DEPTH_MAX } from '../../base/model/nested.js';
import { newRowObject } from '../../base/model/row-reader.js';
import type { Message } from './signals.js';

const INTEGER_TEXT = /^-?\d{1,20}$/;
const NO_FIELDS: Message = {};

const isAbsent = (value: unknown): value is null | undefined => value === undefined || value === null;
const unexpected = (field: string, expected: string, value: unknown): FieldError =>
  new FieldError(field, `expected ${expected}, got ${shown(value)}.`);

export function readMessage(field: string, value: unknown): Message {
  if (isAbsent(value)) return NO_FIELDS;
  if (isNestedObject(value)) return value;
  throw unexpected(field, 'an object', value);
}

export function readList(field: string, value: unknown): readonly unknown[] {
  if (isAbsent(value)) return [];
  if (Array.isArray(value)) return value;
  throw unexpected(field, 'a list', value);
}

/** Empty text is how protobuf leaves a field out, so it gives undefined. */
export function readText(field: string, value: unknown): string | undefined {
  if (isAbsent(value) || typeof value === 'string') return value || undefined;
  throw unexpected(field, 'text', value);
}

/** JSON has a 64-bit integer as a number or as digits, and the protobuf decoder as a Long. */
export function readInteger(field: string, value: unknown): bigint {
  if (isAbsent(value)) return 0n;
  if (typeof value === 'bigint') return value;
  if (Number.isInteger(value) || (typeof value === 'string' && INTEGER_TEXT.test(value)))
    return BigInt(value as number | string);
  const { toBigInt } = value as { toBigInt?: unknown };
  if (typeof toBigInt === 'function') return toBigInt.call(value);
  throw unexpected(field, 'an integer', value);
}

/** The id of a trace or a span, in lower-case hex. An id of zeros is no id. */
export function readId(field: string, value: unknown, bytes: number): string | undefined {
  // The protobuf decoder has an empty list for bytes that are absent.
  if (Array.isArray(value) && value.length === 0) return undefined;
  const hex = Buffer.isBuffer(value) ? value.toString('hex') : readText(field, value)?.toLowerCase();
  if (hex === undefined || /^0*$/.test(hex)) return undefined;
  if (hex.length === 2 * bytes && /^[\da-f]+$/.test(hex)) return hex;
  throw unexpected(field, `${bytes} bytes in hex`, hex);
}

/** JSON has no NaN or Infinity, and so has them as text. They stay text. */
function readDouble(field: string, value: unknown): number | string {
  const isNumber =
    typeof value === 'number' ||
    typeof value === 'bigint' ||
    (typeof value === 'string' && /^(NaN|-?Infinity|-?\d+(\.\d+)?(e[+-]?\d+)?)$/i.test(value));
  if (!isNumber) throw unexpected(field, 'a number', value);
  const number = Number(value);
  return Number.isFinite(number) ? number : String(number);
}

/** An AnyValue as a plain value. Bytes become base64, and an AnyValue with nothing in it becomes null. */
export function readValue(field: string, given: unknown, depth = 0): unknown {
  if (depth > JSON_DEPTH_MAX)
    throw new FieldError(field, `the value is nested more than ${JSON_DEPTH_MAX} levels deep.`);
  const any = readMessage(field, given);
  for (const kind of Object.keys(any)) {
    const value = any[kind];
    if (value === null) continue;
    switch (kind) {
      case 'stringValue':
        return readText(field, value) ?? '';
      case 'boolValue':
        if (typeof value !== 'boolean') throw unexpected(field, 'true or false', value);
        return value;
      case 'intValue': {
        const integer = readInteger(field, value);
        return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
      }
      case 'doubleValue':
        return readDouble(field, value);
      case 'bytesValue':
        return Buffer.isBuffer(value) ? value.toString('base64') : (readText(field, value) ?? '');
      case 'arrayValue':
        return readList(field, readMessage(field, value).values).map((item) =>
          readValue(field, item, depth + 1),
        );
      case 'kvlistValue':
        return readAttributes(field, readMessage(field, value).values, depth + 1);
    }
  }
  return null;
}

/** A list of keys and values as an object. Of two values for one key the last counts, as in OpenTelemetry's SDKs. */
export function readAttributes(field: string, list: unknown, depth = 0): Record<string, unknown> {
  const attributes = newRowObject();
  for (const item of readList(field, list)) {
    const { key, value } = readMessage(field, item);
    const name = readText(field, key) ?? '';
    attributes[name] = readValue(depth === 0 ? name : field, value, depth);
  }
  return attributes;
}
