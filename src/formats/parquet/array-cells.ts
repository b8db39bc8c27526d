/** Reads the engine's lines, such as `["2026-03-10T11:00:00.000Z", null, 7]`, and gives the cells that `ColumnReader` does. */
import { countUntilStop } from '../../base/model/byte-source.js';
import { readInteger } from '../columnar/column-reader.js';
import { LineCells, MISSING, NUMBER, TEXT, TIME } from '../lines/line-cells.js';
import type { ArraySyntax, ItemKind } from '../lines/line-syntax.js';
import { isFinerThanMsAt, plainNumberAt, plainTimeAt } from '../values/plain-bytes.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const ONE = 0x31;
const TWO = 0x32;
const BACKSLASH = 0x5c;
const CLOSE = 0x5d;
const LETTER_N = 0x6e;
const LETTER_T = 0x74;
/** Times from 1970 until this are ordinary ones. */
const END_MS = Date.parse('3000-01-01T00:00:00Z');

export class ArrayCells extends LineCells {
  readonly #items: readonly ItemKind[];
  #hasEscapes = false;

  constructor(bytes: Buffer, { items }: ArraySyntax) {
    super(bytes, items.length);
    this.#items = items;
  }

  read(from: number): number {
    const { bytes } = this;
    let at = from + '['.length;
    for (let position = 0; position < this.kinds.length; position++) {
      const isQuoted = bytes[at] === QUOTE;
      const start = isQuoted ? at + 1 : at;
      const end = isQuoted ? this.#findQuote(start) : this.#findWordEnd(start);
      this.starts[position] = start;
      this.lengths[position] = end - start;
      if (!isQuoted && bytes[start] === LETTER_N) this.kinds[position] = MISSING;
      else if (!this.#take(position, start, end - start, isQuoted)) return -1;
      // What follows is a comma and a space, or a bracket and a line feed.
      at = end + (isQuoted ? 3 : 2);
    }
    this.textEnd = at - 1;
    return bytes[at - 2] === CLOSE ? at : -1;
  }

  #findQuote(from: number): number {
    const { bytes, view } = this;
    this.#hasEscapes = false;
    let at = from;
    for (let count = 4; count === 4 && at + 4 <= bytes.length; at += count)
      count = countUntilStop(view.getInt32(at, true), 0x22222222, 0x5c5c5c5c, 0);
    for (; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) break;
      if (byte !== BACKSLASH) continue;
      this.#hasEscapes = true;
      at++;
    }
    return at;
  }

  #findWordEnd(from: number): number {
    const { bytes } = this;
    let at = from;
    while (at < bytes.length && bytes[at] !== COMMA && bytes[at] !== CLOSE) at++;
    return at;
  }

  #take(position: number, start: number, length: number, isQuoted: boolean): boolean {
    const { bytes } = this;
    const item = this.#items[position] as ItemKind;
    if (item === 'integer' || item === 'number') return this.#takeNumber(position, start, length, isQuoted);
    this.kinds[position] = TEXT;
    if (item === 'text') {
      if (this.#hasEscapes)
        this.setOther(position, JSON.parse(bytes.toString('utf8', start - 1, start + length + 1)));
      return isQuoted;
    }
    if (item === 'date')
      return length === 'YYYY-MM-DD'.length && (bytes[start] === ONE || bytes[start] === TWO);
    if (item !== 'boolean') return this.#takeTime(position, start, length, item);
    this.setOther(position, bytes[start] === LETTER_T);
    return true;
  }

  #takeNumber(position: number, start: number, length: number, isQuoted: boolean): boolean {
    let value: number | bigint = plainNumberAt(this.bytes, start, length);
    if (Number.isNaN(value)) {
      const text = this.bytes.toString('latin1', start, start + length);
      if (this.#items[position] === 'integer') value = readInteger(text);
      // A long decimal, or a float that is not finite.
      else if (isQuoted) return false;
      else value = Number(text);
    }
    if (typeof value === 'bigint') this.setOther(position, value);
    else {
      this.kinds[position] = NUMBER;
      this.numbers[position] = value;
    }
    return true;
  }

  #takeTime(position: number, start: number, length: number, item: ItemKind): boolean {
    const timeMs = plainTimeAt(this.bytes, start, length);
    if (item === 'localTime' || item === 'cutLocalTime') this.lengths[position] = length - 'Z'.length;
    else {
      this.kinds[position] = TIME;
      this.numbers[position] = timeMs;
    }
    const mayBeCut = item === 'cutTime' || item === 'cutLocalTime';
    return timeMs >= 0 && timeMs < END_MS && (mayBeCut || !isFinerThanMsAt(this.bytes, start, length));
  }
}
