/** Which new key of a row holds the event's time. */

import { FieldError } from './field-error.js';
import { parseEpoch, parseTimestamp } from './time.js';

/** In order of preference, and in any case. */
const TIME_KEYS = ['timestamp', '@timestamp', 'time', 'ts'];
/** Fluent Bit puts the time under `date`. From other writers that key is too often some other date. */
const SHIPPER_TIME_KEYS = [...TIME_KEYS, 'date'];

/** An earlier number is more likely a duration or a count. */
const EPOCH_MS_MIN = Date.UTC(2000, 0, 1);
const DATE_AND_HOUR = /^\d{4}-\d\d-\d\d[Tt ]\d\d:/;

function orUndefined(parse: () => number | undefined): number | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof FieldError) return undefined;
    throw error;
  }
}

/** The milliseconds of an epoch number or its digits. */
export function epochTimeOf(value: unknown): number | undefined {
  return orUndefined(() => parseEpoch('', value));
}

/** Text counts even if it is a time that no row may have. Its row is then refused, and not filed under its arrival. */
export function holdsTime(value: unknown, nowMs: number): boolean {
  if (value instanceof Date || (typeof value === 'string' && DATE_AND_HOUR.test(value))) return true;
  const isTime = orUndefined(() => parseTimestamp('', value, nowMs)) !== undefined;
  return isTime && (epochTimeOf(value) ?? EPOCH_MS_MIN) >= EPOCH_MS_MIN;
}

/** Those of the keys that may hold the event's time, the likeliest first. */
export function listTimeKeys(keys: Iterable<string>, isFromShipper = false): string[] {
  const timeKeys = isFromShipper ? SHIPPER_TIME_KEYS : TIME_KEYS;
  const rank = (key: string): number => timeKeys.indexOf(key.toLowerCase());
  return [...keys].filter((key) => rank(key) >= 0).sort((a, b) => rank(a) - rank(b));
}

export function findTimeKey(
  fields: ReadonlyMap<string, unknown>,
  nowMs: number,
  isFromShipper = false,
): string | undefined {
  return listTimeKeys(fields.keys(), isFromShipper).find((key) => holdsTime(fields.get(key), nowMs));
}
