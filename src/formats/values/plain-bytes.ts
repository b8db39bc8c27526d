/**
 * Reads the usual spellings of a number and a time straight from bytes. Each function gives NaN for any other text,
 * which is then read as a string. `test/formats/raw-rows` holds them to the readers of strings.
 */
import { EXACT_DIGITS_MAX } from '../../base/model/fit-value.js';
import { type FromLocal, utcTime } from '../../base/model/time.js';

const SPACE = 0x20;
const PLUS = 0x2b;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const COLON = 0x3a;
const LETTER_T = 0x54;
const LETTER_Z = 0x5a;
const POWERS_OF_TEN = Float64Array.from({ length: EXACT_DIGITS_MAX }, (_, power) => Number(`1e${power}`));
/** The length of `YYYY-MM-DD hh:mm:ss`. */
const SECONDS_END = 19;
const FRACTION_DIGITS_MAX = 12;

/** Up to 15 characters such as `7`, `-12` or `19.99`, with no needless leading zero. */
export function plainNumberAt(bytes: Uint8Array, start: number, length: number): number {
  const end = start + length;
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first >= end || length > EXACT_DIGITS_MAX) return Number.NaN;
  let digits = 0;
  let point = end;
  for (let at = first; at < end; at++) {
    const digit = (bytes[at] as number) - ZERO;
    if (digit >>> 0 < 10) digits = digits * 10 + digit;
    else if (digit === POINT - ZERO && point === end && at > first && at < end - 1) point = at;
    else return Number.NaN;
  }
  if (bytes[first] === ZERO && point - first > 1) return Number.NaN;
  // Both are exact as doubles, so their quotient is the double nearest to the decimal.
  const value = point === end ? digits : digits / (POWERS_OF_TEN[end - point - 1] as number);
  return first === start ? value : -value;
}

/** The value of each byte that is a digit. That of any other is so large that no part of a time can have it. */
const DIGITS = Uint8Array.from({ length: 256 }, (_, byte) =>
  byte >= ZERO && byte < ZERO + 10 ? byte - ZERO : 100,
);

const pairAt = (bytes: Uint8Array, at: number): number =>
  10 * (DIGITS[bytes[at] as number] as number) + (DIGITS[bytes[at + 1] as number] as number);

/** Most rows have the date of the row before. */
const lastDate = { key: -1, startMs: Number.NaN };

function dayStartAt(bytes: Uint8Array, start: number): number {
  const century = pairAt(bytes, start);
  const year = pairAt(bytes, start + 2);
  const month = pairAt(bytes, start + 5);
  const day = pairAt(bytes, start + 8);
  if (century > 99 || year > 99 || month > 99 || day > 99) return Number.NaN;
  const key = (century << 21) | (year << 14) | (month << 7) | day;
  if (key !== lastDate.key) {
    lastDate.key = key;
    lastDate.startMs = century > 0 ? utcTime(100 * century + year, month, day, 0, 0, 0) : Number.NaN;
  }
  return bytes[start + 4] === MINUS && bytes[start + 7] === MINUS ? lastDate.startMs : Number.NaN;
}

/** For `+hh:mm` or `-hh:mm`. */
function offsetAt(bytes: Uint8Array, start: number): number {
  const sign = bytes[start];
  const hours = pairAt(bytes, start + 1);
  const minutes = pairAt(bytes, start + 4);
  if ((sign !== PLUS && sign !== MINUS) || bytes[start + 3] !== COLON || hours > 23 || minutes > 59)
    return Number.NaN;
  return (sign === MINUS ? -60_000 : 60_000) * (60 * hours + minutes);
}

/**
 * The milliseconds of RFC 3339 with its zone, or of `YYYY-MM-DD hh:mm:ss` as UTC. Either may have a fraction. With
 * `fromLocal` it reads either without a zone, as local time.
 */
export function plainTimeAt(bytes: Uint8Array, start: number, length: number, fromLocal?: FromLocal): number {
  if (length < SECONDS_END) return Number.NaN;
  const end = start + length;
  const separator = bytes[start + 10];
  const hour = pairAt(bytes, start + 11);
  const minute = pairAt(bytes, start + 14);
  const second = pairAt(bytes, start + 17);
  const hasColons = bytes[start + 13] === COLON && bytes[start + 16] === COLON;
  if (
    !hasColons ||
    (separator !== LETTER_T && separator !== SPACE) ||
    hour > 23 ||
    minute > 59 ||
    second > 59
  )
    return Number.NaN;
  let clockMs = 1000 * (3600 * hour + 60 * minute + second);
  let at = start + SECONDS_END;
  if (at < end && bytes[at] === POINT) {
    const first = ++at;
    for (let weight = 100; at < end && ((bytes[at] as number) - ZERO) >>> 0 < 10; at++) {
      clockMs += weight * ((bytes[at] as number) - ZERO);
      weight = (weight / 10) | 0;
    }
    if (at === first || at - first > FRACTION_DIGITS_MAX) return Number.NaN;
  }
  const timeMs = dayStartAt(bytes, start) + clockMs;
  if (at === end && fromLocal !== undefined && !Number.isNaN(timeMs)) return fromLocal(timeMs);
  if (at === end) return separator === SPACE ? timeMs : Number.NaN;
  if (at === end - 1) return bytes[at] === LETTER_Z ? timeMs : Number.NaN;
  return at === end - '+hh:mm'.length ? timeMs - offsetAt(bytes, at) : Number.NaN;
}

/** Whether a plain time has a digit other than 0 past its milliseconds. */
export function isFinerThanMsAt(bytes: Uint8Array, start: number, length: number): boolean {
  const point = start + SECONDS_END;
  if (bytes[point] !== POINT) return false;
  for (let at = point + 1; at < start + length && ((bytes[at] as number) - ZERO) >>> 0 < 10; at++)
    if (at > point + 3 && bytes[at] !== ZERO) return true;
  return false;
}
