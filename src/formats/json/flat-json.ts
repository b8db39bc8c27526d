/** Finds the keys and values of a flat JSON object without escapes, and makes no object and no string. */
import { isSpace } from './json-splitter.js';

export const KEYS_MAX = 128;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN = 0x7b;
const CLOSE = 0x7d;
const ZERO = 0x30;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const EXACT_DIGITS_MAX = 15;

/** Stored in `lengths` for a value that is not text. */
export const IS_NUMBER = -1;
export const IS_NULL = -2;

export class FlatJson {
  /** The distinct keys of all objects scanned so far. `keys` holds positions in this list. */
  readonly keyNames: string[] = [];
  /** These four describe the last object scanned, with one entry for each field. */
  readonly keys: Int32Array = new Int32Array(KEYS_MAX);
  readonly starts: Int32Array = new Int32Array(KEYS_MAX);
  readonly lengths: Int32Array = new Int32Array(KEYS_MAX);
  readonly numbers: Float64Array = new Float64Array(KEYS_MAX);
  readonly #bytes: Buffer;
  /** Where each key was first seen, and its length with its closing quote. */
  readonly #keyStarts = new Int32Array(KEYS_MAX);
  readonly #keyLengths = new Int32Array(KEYS_MAX);

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /**
   * Scans one object, and returns its number of fields. It returns 0 if the bytes, which must be UTF-8, are
   * no such object.
   */
  scan(start: number, end: number): number {
    const bytes = this.#bytes;
    let at = start;
    for (let field = 0; field < KEYS_MAX && at < end && bytes[at] === (field === 0 ? OPEN : COMMA); field++) {
      at = this.#skipSpace(at + 1, end);
      if (bytes[at] !== QUOTE) return 0;
      at = this.#skipSpace(this.#readKey(field, at + 1, end), end);
      if (bytes[at] !== COLON) return 0;
      at = this.#skipSpace(this.#readValue(field, this.#skipSpace(at + 1, end), end), end);
      if (at < end && bytes[at] === CLOSE) return this.#skipSpace(at + 1, end) === end ? field + 1 : 0;
    }
    return 0;
  }

  // Each of these returns the position after what it read, or one at or past `end` if it could not.

  #skipSpace(from: number, end: number): number {
    let at = from;
    while (at < end && isSpace(this.#bytes[at] as number)) at++;
    return at;
  }

  #readText(from: number, end: number): number {
    const bytes = this.#bytes;
    for (let at = from; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH || byte < 0x20) break;
    }
    return end;
  }

  /** First compares with the key that the previous row had in this place, since most rows repeat it. */
  #readKey(field: number, from: number, end: number): number {
    const bytes = this.#bytes;
    const expected = this.#keyStarts[this.keys[field] as number] as number;
    const length = this.#keyLengths[this.keys[field] as number] as number;
    let same = 0;
    while (same < length && bytes[from + same] === bytes[expected + same]) same++;
    if (same === length && length > 0) return from + length;

    const after = this.#readText(from, end);
    if (after === end) return end;
    const name = bytes.toString('utf8', from, after - 1);
    let key = this.keyNames.indexOf(name);
    if (key < 0) {
      if (this.keyNames.length === KEYS_MAX) return end;
      key = this.keyNames.push(name) - 1;
      this.#keyStarts[key] = from;
      this.#keyLengths[key] = after - from;
    }
    this.keys[field] = key;
    return after;
  }

  #readValue(field: number, from: number, end: number): number {
    const bytes = this.#bytes;
    if (bytes[from] === QUOTE) {
      const after = this.#readText(from + 1, end);
      this.starts[field] = from + 1;
      this.lengths[field] = after - from - 2;
      return after;
    }
    let at = from;
    let whole = 0;
    for (; at < end && ((bytes[at] as number) - ZERO) >>> 0 < 10; at++)
      whole = whole * 10 + ((bytes[at] as number) - ZERO);
    const digits = at - from;
    while (at < end && bytes[at] !== COMMA && bytes[at] !== CLOSE && !isSpace(bytes[at] as number)) at++;
    this.lengths[field] = IS_NUMBER;
    this.numbers[field] = whole;
    if (
      digits === at - from &&
      digits <= EXACT_DIGITS_MAX &&
      (digits === 1 || (digits > 1 && bytes[from] !== ZERO))
    )
      return at;
    const text = bytes.toString('latin1', from, at);
    if (text === 'null') this.lengths[field] = IS_NULL;
    else if (NUMBER.test(text)) this.numbers[field] = Number(text);
    else return end;
    return at;
  }
}
