/** Reads the rows after VALUES: `(1, 'a'), (2, NULL)`. It takes constants and `now()`, and no other expression. */

import { isUtf8 } from 'node:buffer';
import type { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { JSON_DEPTH_MAX } from '../../base/model/nested.js';
import { newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder } from '../batch-builder.js';
import { refusal } from '../files/refusal.js';
import { RECORD_BYTES_MAX } from '../reader.js';
import { isRounded, noteRounding, parseDecimal } from '../values/rounding.js';
import { unescapeText } from './escapes.js';
import { checkNames } from './text-table.js';

const SPACE = /\s*/y;
const NUMBER = /[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?/iy;
const WORD = /now(?:64)?\(\d?\)|[+-]?\w+/iy;
const QUOTE_OR_ESCAPE = /['\\]/g;
const WORDS = new Map<string, unknown>([
  ['null', null],
  ['default', null],
  ['true', true],
  ['false', false],
  ['nan', Number.NaN],
  ['inf', Number.POSITIVE_INFINITY],
  ['-inf', Number.NEGATIVE_INFINITY],
]);

export function addValues(
  bytes: Buffer,
  columns: readonly string[],
  builder: BatchBuilder,
  notes: Set<string>,
): void {
  if (!isUtf8(bytes)) throw refusal('The VALUES are not valid UTF-8.');
  const names = checkNames(columns);
  const onRounded = noteRounding(notes);
  const reader = new ValuesReader(bytes.toString(), builder.options.nowMs, () => onRounded(''));
  for (let values = reader.readRow(); values !== undefined; values = reader.readRow()) {
    try {
      builder.add(makeRow(names, values));
    } catch (error) {
      builder.refuse(error, { row: reader.row });
    }
  }
}

function makeRow(names: readonly string[], values: readonly unknown[]): object {
  if (values.length !== names.length) {
    const reason = `it has ${count(values.length, 'value')}, but there are ${count(names.length, 'column')}.`;
    throw new FieldError(undefined, `${reason} List the row's columns after the table's name.`);
  }
  const row = newRowObject();
  for (const [at, name] of names.entries()) row[name] = values[at];
  return row;
}

/** Text that it cannot read fails the whole write, since it then cannot tell where the next row starts. */
class ValuesReader {
  /** The number of the last row, from 1. */
  row = 0;
  readonly #text: string;
  readonly #nowMs: number;
  readonly #onRounded: () => void;
  #at = 0;
  #rowStart = 0;

  constructor(text: string, nowMs: number, onRounded: () => void) {
    this.#text = text;
    this.#nowMs = nowMs;
    this.#onRounded = onRounded;
  }

  /** Undefined at the end. As in ClickHouse, the comma between rows is optional. */
  readRow(): unknown[] | undefined {
    const isEnded = this.#take(';');
    this.#match(SPACE);
    if (this.#at === this.#text.length) return undefined;
    this.row++;
    this.#rowStart = this.#at;
    if (isEnded) throw this.#unexpected('nothing after ";"');
    if (!this.#take('(')) throw this.#unexpected('"("');
    const values = this.#readItems(')', () => this.#readValue(1));
    this.#take(',');
    return values;
  }

  #readItems<Item>(close: string, readItem: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.#take(close)) {
      items.push(readItem());
      this.#requireShortRow();
      if (!this.#take(',') && this.#text[this.#at] !== close) throw this.#unexpected(`"," or "${close}"`);
    }
    return items;
  }

  #readValue(depth: number): unknown {
    if (depth > JSON_DEPTH_MAX)
      throw this.#broken(`a value is nested more than ${JSON_DEPTH_MAX} levels deep.`);
    if (this.#take("'")) return this.#readString();
    if (this.#take('[')) return this.#readItems(']', () => this.#readValue(depth + 1));
    if (this.#take('(')) {
      const items = this.#readItems(')', () => this.#readValue(depth + 1));
      return items.length === 1 ? items[0] : items;
    }
    if (this.#take('{')) return Object.fromEntries(this.#readItems('}', () => this.#readEntry(depth + 1)));
    return this.#readNumber() ?? this.#readWord();
  }

  #readEntry(depth: number): [string, unknown] {
    const key = this.#take("'") ? this.#readString() : this.#match(NUMBER);
    if (key === undefined || !this.#take(':')) throw this.#unexpected('a key and ":"');
    return [key, this.#readValue(depth)];
  }

  #readNumber(): number | bigint | undefined {
    const text = this.#match(NUMBER);
    if (text === undefined) return undefined;
    const value = parseDecimal(text);
    if (typeof value === 'number' && isRounded(text, value)) this.#onRounded();
    return value;
  }

  #readWord(): unknown {
    const start = this.#at;
    const word = this.#match(WORD)?.toLowerCase() ?? '';
    if (word.endsWith(')')) return new Date(this.#nowMs);
    if (WORDS.has(word)) return WORDS.get(word);
    this.#at = start;
    throw this.#unexpected('a constant or now()');
  }

  /** Its opening quote has been taken. */
  #readString(): string {
    const text = this.#text;
    const start = this.#at;
    for (;;) {
      QUOTE_OR_ESCAPE.lastIndex = this.#at;
      const found = QUOTE_OR_ESCAPE.exec(text);
      if (found === null) throw this.#broken('a string does not end; the input may be cut short.');
      const isEnd = found[0] === "'" && text[found.index + 1] !== "'";
      this.#at = found.index + (isEnd ? 1 : 2);
      this.#requireShortRow();
      if (isEnd) break;
    }
    const body = text.slice(start, this.#at - 1);
    return unescapeText(body.replace(/\\.|''/gs, (pair) => (pair === "''" ? "\\'" : pair)));
  }

  /** It first steps over white space. */
  #take(symbol: string): boolean {
    if (this.#text.charCodeAt(this.#at) <= 0x20) this.#match(SPACE);
    if (this.#text[this.#at] !== symbol) return false;
    this.#at++;
    return true;
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #requireShortRow(): void {
    if (this.#at - this.#rowStart > RECORD_BYTES_MAX)
      throw this.#broken(`the row is longer than ${count(RECORD_BYTES_MAX, 'character')}.`);
  }

  #unexpected(wanted: string): TallyhouseError {
    const next = this.#text.slice(this.#at, this.#at + 20);
    return this.#broken(`expected ${wanted}, found ${next === '' ? 'the end' : shown(next)}.`);
  }

  #broken(reason: string): TallyhouseError {
    return invalidRowError({ row: this.row, reason });
  }
}
