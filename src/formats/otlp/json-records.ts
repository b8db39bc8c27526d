/**
 * Finds the records and the attributes in JSON without white space, which is how exporters write it. What is left once they are
 * cut out is small, and is parsed as usual. JSON in any other layout is parsed whole.
 */

import { parseExactNumber } from '../../base/model/fit-value.js';
import { isNestedObject } from '../../base/model/nested.js';
import { scanValue } from '../json/json-splitter.js';
import { parseJson } from '../json/parse-json.js';
import { readMessage, readValue } from './fields.js';
import type { AttributeSink, Message } from './signals.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const CLOSE_LIST = 0x5d;
const OPEN = 0x7b;
const CLOSE = 0x7d;
const SPACE = 0x20;
const ATTRIBUTES = Buffer.from('"attributes":[');
const BEFORE_KEY = Buffer.from('{"key":"');
const AFTER_KEY = Buffer.from('","value":');
const BEFORE_TEXT = Buffer.from('{"stringValue":"');
const BEFORE_INTEGER = Buffer.from('{"intValue":');
const BEFORE_DOUBLE = Buffer.from('{"doubleValue":');
const TRUE = Buffer.from('{"boolValue":true}');
const FALSE = Buffer.from('{"boolValue":false}');
/** Stands for a record's attributes once they are cut out. */
const CUT = 0.5;
const FAILED = -1;

export interface CutRequest {
  /** With `{"cut": n}` in the place of each list of records. */
  readonly text: string;
  readonly lists: Map<unknown, Buffer[]>;
}

/** `name` is that of the lists. */
export function cutOutRecords(bytes: Buffer, name: string): CutRequest {
  const opening = `"${name}":[`;
  const lists = new Map<unknown, Buffer[]>();
  let text = '';
  let done = 0;
  for (let found = bytes.indexOf(opening); found >= 0; found = bytes.indexOf(opening, done)) {
    const records: Buffer[] = [];
    const start = found + opening.length;
    const end = readItems(bytes, start, (at) => {
      const after = scanValue(bytes, at)?.end ?? FAILED;
      records.push(bytes.subarray(at, after));
      return after;
    });
    if (end === FAILED) break;
    text += `${bytes.toString('utf8', done, start - 1)}{"cut":${start}}`;
    lists.set(start, records);
    done = end;
  }
  return { text: text + bytes.toString('utf8', done), lists };
}

/** The records that a value stands for. Each list is given once, so a body cannot stand for many copies of it. */
export function takeCutList(lists: CutRequest['lists'], value: unknown): Buffer[] | undefined {
  const key = isNestedObject(value) ? value.cut : undefined;
  const records = lists.get(key);
  lists.delete(key);
  return records;
}

/** As `Encoding.scanRecord`. */
export function scanJsonRecord(record: Buffer, offset: number, sink: AttributeSink): Message | undefined {
  const found = record.indexOf(ATTRIBUTES);
  if (found < 0) {
    const whole = readMessage('record', parseJson(record.toString()));
    return whole.attributes === undefined ? whole : undefined;
  }
  const start = found + ATTRIBUTES.length;
  const end = readItems(record, start, (at) => readAttribute(record, at, offset, sink));
  if (end === FAILED) return undefined;
  const text = `${record.toString('utf8', 0, start - 1)}${CUT}${record.toString('utf8', end)}`;
  const rest = readMessage('record', parseJson(text));
  // They may have been those of one of its events.
  return rest.attributes === CUT ? rest : undefined;
}

// Each of these returns the position after what it read, or FAILED.

/** For a list of objects, from after its opening bracket. */
function readItems(bytes: Buffer, from: number, readItem: (at: number) => number): number {
  if (bytes[from] === CLOSE_LIST) return from + 1;
  for (let at = from; bytes[at] === OPEN; at++) {
    at = readItem(at);
    if (bytes[at] !== COMMA) return bytes[at] === CLOSE_LIST ? at + 1 : FAILED;
  }
  return FAILED;
}

function skipExactly(bytes: Buffer, from: number, expected: Buffer): number {
  if (from === FAILED) return FAILED;
  for (let at = 0; at < expected.length; at++) if (bytes[from + at] !== expected[at]) return FAILED;
  return from + expected.length;
}

/** Stops at the closing quote. It fails on an escape. */
function skipText(bytes: Buffer, from: number): number {
  for (let at = from; at !== FAILED && at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) return at;
    if (byte === BACKSLASH || byte < SPACE) break;
  }
  return FAILED;
}

function readAttribute(bytes: Buffer, from: number, offset: number, sink: AttributeSink): number {
  const keyStart = skipExactly(bytes, from, BEFORE_KEY);
  const keyEnd = skipText(bytes, keyStart);
  const valueStart = skipExactly(bytes, keyEnd, AFTER_KEY);
  if (bytes[valueStart] !== OPEN) return FAILED;
  sink.key(offset + keyStart, keyEnd - keyStart);
  const end = readAnyValue(bytes, valueStart, offset, sink);
  return bytes[end] === CLOSE ? end + 1 : FAILED;
}

function readAnyValue(bytes: Buffer, from: number, offset: number, sink: AttributeSink): number {
  const textStart = skipExactly(bytes, from, BEFORE_TEXT);
  const textEnd = skipText(bytes, textStart);
  if (textEnd !== FAILED && bytes[textEnd + 1] === CLOSE) {
    sink.text(offset + textStart, textEnd - textStart);
    return textEnd + 2;
  }
  const end = scanValue(bytes, from)?.end;
  if (end === undefined) return FAILED;
  sink.value(findPlainValue(bytes, from, end) ?? readValue('', parseJson(bytes.toString('utf8', from, end))));
  return end;
}

/** The value of an AnyValue that has a boolean, or a number that a double holds. */
function findPlainValue(bytes: Buffer, from: number, end: number): number | boolean | undefined {
  const integerStart = skipExactly(bytes, from, BEFORE_INTEGER);
  if (integerStart !== FAILED) {
    const quotes = Number(bytes[integerStart] === QUOTE && bytes[end - 2] === QUOTE);
    const digits = bytes.toString('latin1', integerStart + quotes, end - 1 - quotes);
    return /^(0|-?[1-9]\d{0,14})$/.test(digits) ? Number(digits) : undefined;
  }
  const doubleStart = skipExactly(bytes, from, BEFORE_DOUBLE);
  if (doubleStart !== FAILED) {
    const number = parseExactNumber(bytes.toString('latin1', doubleStart, end - 1));
    return number === undefined ? undefined : Number(number);
  }
  if (skipExactly(bytes, from, TRUE) === end) return true;
  return skipExactly(bytes, from, FALSE) === end ? false : undefined;
}
