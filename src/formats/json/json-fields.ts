/** Finds the keys and values of a JSON object, however nested. It makes no object, and no string of a text without escapes. */

import { countUntilStop } from '../../base/model/byte-source.js';
import { parseExactNumber } from '../../base/model/fit-value.js';
import { NAME_DEPTH_MAX } from '../../base/model/nested.js';
import { plainNumberAt } from '../values/plain-bytes.js';
import { isSpace } from './json-splitter.js';

/** Keys past this many in one body are left to the slow path. */
const KEYS_MAX = 16_384;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN = 0x7b;
const CLOSE = 0x7d;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const NEWLINE = 0x0a;
const SPACE = 0x20;
const wordOf = (letters: string): number => Buffer.from(letters).readInt32LE();
const TRUE = wordOf('true');
const NULL = wordOf('null');
const FALS = wordOf('fals');
const LETTER_E = 0x65;
/** 1 for each byte that ends a number or a word such as `true`. */
const ENDS_WORD = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(byte === COMMA || byte === CLOSE || byte === CLOSE_LIST || byte <= SPACE),
);

/** A key at one place in the objects of a body, such as `in` within `usage`. */
export class JsonKey {
  /** They count from 0. */
  readonly id: number;
  /** With those of the objects around it, as in `usage.in`. */
  readonly name: string;
  readonly isNested: boolean;
  /** Where it was first seen, and its length with its closing quote. */
  readonly start: number;
  readonly length: number;
  /** Its first and last four bytes. A shorter key fills only `firstMask`. */
  readonly firstWord: number;
  readonly firstMask: number;
  readonly lastWord: number;
  children: Map<string, JsonKey> | undefined = undefined;
  /** The keys that came first within it and next after it the last time, since most rows repeat their order. */
  first: JsonKey | undefined = undefined;
  next: JsonKey | undefined = undefined;
  lastRow = 0;

  constructor(id: number, name: string, isNested: boolean, bytes: Buffer, start: number, length: number) {
    this.id = id;
    this.name = name;
    this.isNested = isNested;
    this.start = start;
    this.length = length;
    this.firstMask = length < 4 ? (1 << (8 * length)) - 1 : -1;
    this.firstWord = length === 0 ? 0 : bytes.readIntLE(start, Math.min(length, 4)) & this.firstMask;
    this.lastWord = length <= 4 ? 0 : bytes.readInt32LE(start + length - 4);
  }
}

export class JsonField {
  key: JsonKey;
  /** `text` has `start` and `length`, `number` has `number`, and `other` has `value`. The fields of an `object` follow it. */
  kind: 'text' | 'number' | 'other' | 'object' = 'other';
  start = 0;
  length = 0;
  number = 0.5;
  /** Null, a boolean, an integer past 2^53, a list, or a string that had escapes. */
  value: unknown = null;

  constructor(key: JsonKey) {
    this.key = key;
  }
}

const FAILED = 2 ** 30;
const NO_BYTES = Buffer.alloc(0);

export class JsonFields {
  /** The first `count` are those of the last object scanned. */
  readonly fields: JsonField[] = [];
  count = 0;
  /** The line breaks within it. */
  newlines = 0;
  /** All that have been met, by their id. */
  readonly keys: JsonKey[] = [];
  readonly #bytes: Buffer;
  readonly #view: DataView;
  readonly #root = new JsonKey(-1, '', false, NO_BYTES, 0, 0);
  readonly #item = new JsonField(this.#root);
  #rows = 0;
  #end = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /**
   * Scans the object at `start`, and returns where it ends. The bytes must be UTF-8. It returns -1 unless the object
   * ends by `limit`, and has no escape in a key, no repeated key and no list of lists or objects.
   */
  scanObject(start: number, limit: number): number {
    this.count = 0;
    this.newlines = 0;
    this.#end = limit;
    this.#rows++;
    const end = this.#bytes[start] === OPEN ? this.#readObject(this.#root, start, 1) : FAILED;
    return end <= limit ? end : -1;
  }

  /** Whether the bytes are such an object, with nothing but white space after it. */
  scan(start: number, end: number): boolean {
    const objectEnd = this.scanObject(start, end);
    return objectEnd >= 0 && this.#skipSpace(objectEnd) === end;
  }

  // Each of these returns the position after what it read, or one past the end if it could not.

  #skipSpace(from: number): number {
    return from < this.#end && (this.#bytes[from] as number) <= SPACE ? this.#skipSomeSpace(from) : from;
  }

  #skipSomeSpace(from: number): number {
    const bytes = this.#bytes;
    let at = from;
    for (; at < this.#end && isSpace(bytes[at] as number); at++) if (bytes[at] === NEWLINE) this.newlines++;
    return at;
  }

  /** It looks for white space only where the expected byte is not, since most rows have none. */
  #readObject(parent: JsonKey, from: number, depth: number): number {
    const bytes = this.#bytes;
    const end = this.#end;
    const row = this.#rows;
    let at = this.#skipSpace(from + 1);
    if (bytes[at] === CLOSE) return at + 1;
    for (let previous: JsonKey | undefined; at < end; at++) {
      if (bytes[at] !== QUOTE) at = this.#skipSpace(at);
      if (bytes[at] !== QUOTE) break;
      let key: JsonKey | undefined = previous === undefined ? parent.first : previous.next;
      if (key === undefined || !this.#isKeyAt(at + 1, key)) key = this.#findKey(parent, previous, at + 1);
      if (key === undefined || key.lastRow === row) break;
      key.lastRow = row;
      previous = key;
      at += 1 + key.length;
      if (bytes[at] !== COLON) at = this.#skipSpace(at);
      if (at >= end || bytes[at] !== COLON) break;
      at = this.#readField(key, at + 1, depth);
      if (at >= end) break;
      if (bytes[at] === COMMA) continue;
      at = this.#skipSpace(at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE ? at + 1 : FAILED;
    }
    return FAILED;
  }

  #isKeyAt(from: number, key: JsonKey): boolean {
    const { start, length } = key;
    // The row goes on with a colon, a value and a brace, so the first word lies within it.
    if (from + length + 3 > this.#end) return false;
    const view = this.#view;
    if ((view.getInt32(from, true) & key.firstMask) !== key.firstWord) return false;
    if (length <= 4) return true;
    for (let at = 4; at < length - 4; at += 4)
      if (view.getInt32(from + at, true) !== view.getInt32(start + at, true)) return false;
    return view.getInt32(from + length - 4, true) === key.lastWord;
  }

  /** For a key that is not the expected one, which it then becomes. */
  #findKey(parent: JsonKey, previous: JsonKey | undefined, from: number): JsonKey | undefined {
    const key = this.#lookUpKey(parent, from);
    if (previous === undefined) parent.first = key;
    else previous.next = key;
    return key;
  }

  #lookUpKey(parent: JsonKey, from: number): JsonKey | undefined {
    const after = this.#readText(from);
    if (after === FAILED) return undefined;
    const own = this.#bytes.toString('utf8', from, after - 1);
    parent.children ??= new Map();
    const known = parent.children.get(own);
    if (known !== undefined || this.keys.length === KEYS_MAX) return known;
    const isNested = parent !== this.#root;
    const name = isNested ? `${parent.name}.${own}` : own;
    const key = new JsonKey(this.keys.length, name, isNested, this.#bytes, from, after - from);
    this.keys.push(key);
    parent.children.set(own, key);
    return key;
  }

  /** For a text without escapes. */
  #readText(from: number): number {
    const bytes = this.#bytes;
    const view = this.#view;
    const end = this.#end;
    let at = from;
    for (; at + 4 <= end; at += 4) {
      // A quote, a backslash or a control character.
      const count = countUntilStop(view.getInt32(at, true), 0x22222222, 0x5c5c5c5c, 0x20202020);
      if (count === 4) continue;
      at += count;
      return bytes[at] === QUOTE ? at + 1 : FAILED;
    }
    for (; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH || byte < SPACE) break;
    }
    return FAILED;
  }

  /** `from` is at the opening quote. */
  #readEscapedText(field: JsonField, from: number): number {
    const bytes = this.#bytes;
    let at = from + 1;
    while (at < this.#end && bytes[at] !== QUOTE && bytes[at] !== NEWLINE)
      at += bytes[at] === BACKSLASH ? 2 : 1;
    if (at >= this.#end) return FAILED;
    try {
      const text: string = JSON.parse(bytes.toString('utf8', from, at + 1));
      field.kind = 'other';
      field.value = text;
      return text.isWellFormed() ? at + 1 : FAILED;
    } catch {
      return FAILED;
    }
  }

  #readField(key: JsonKey, start: number, depth: number): number {
    if (this.count === this.fields.length) this.fields.push(new JsonField(key));
    const field = this.fields[this.count++] as JsonField;
    field.key = key;
    if (this.#bytes[start] === QUOTE) return this.#readString(field, start);
    const from = this.#skipSpace(start);
    const byte = this.#bytes[from];
    if (byte === OPEN_LIST) return this.#readList(field, from);
    if (byte !== OPEN) return this.#readScalar(field, from);
    field.kind = 'object';
    return depth < NAME_DEPTH_MAX ? this.#readObject(key, from, depth + 1) : FAILED;
  }

  #readList(field: JsonField, from: number): number {
    const bytes = this.#bytes;
    const item = this.#item;
    const items: unknown[] = [];
    field.kind = 'other';
    field.value = items;
    let at = this.#skipSpace(from + 1);
    if (bytes[at] === CLOSE_LIST) return at + 1;
    for (;;) {
      at = this.#skipSpace(this.#readScalar(item, at));
      if (at >= this.#end) return FAILED;
      if (item.kind === 'text') items.push(bytes.toString('utf8', item.start, item.start + item.length));
      else items.push(item.kind === 'number' ? item.number : item.value);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_LIST ? at + 1 : FAILED;
      at = this.#skipSpace(at + 1);
    }
  }

  #readString(field: JsonField, from: number): number {
    const after = this.#readText(from + 1);
    if (after === FAILED) return this.#readEscapedText(field, from);
    field.kind = 'text';
    field.start = from + 1;
    field.length = after - from - 2;
    return after;
  }

  #readScalar(field: JsonField, from: number): number {
    const bytes = this.#bytes;
    const end = this.#end;
    if (bytes[from] === QUOTE) return this.#readString(field, from);
    let at = from;
    while (at < end && ENDS_WORD[bytes[at] as number] === 0) at++;
    const number = plainNumberAt(bytes, from, at - from);
    if (Number.isNaN(number)) return this.#readWord(field, from, at) ? at : FAILED;
    field.kind = 'number';
    field.number = number;
    return at;
  }

  #readWord(field: JsonField, from: number, to: number): boolean {
    const value = this.#wordValue(from, to);
    if (typeof value === 'number') {
      field.kind = 'number';
      field.number = value;
    } else {
      field.kind = 'other';
      field.value = value;
    }
    return value !== undefined;
  }

  #wordValue(from: number, to: number): boolean | null | number | bigint | undefined {
    const length = to - from;
    const start = length >= 4 ? this.#view.getInt32(from, true) : 0;
    if (length === 4 && start === TRUE) return true;
    if (length === 4 && start === NULL) return null;
    if (length === 5 && start === FALS && this.#bytes[from + 4] === LETTER_E) return false;
    return parseExactNumber(this.#bytes.toString('latin1', from, to));
  }
}
