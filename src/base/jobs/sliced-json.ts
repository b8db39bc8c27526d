/**
 * JSON.parse and JSON.stringify for large values, without holding the main thread. The built-in functions are
 * given a few members at a time, called a run.
 */

import type { Sliced } from './slices.js';

/** The bytes that are parsed in one call, which takes a millisecond or two. */
const RUN_BYTES = 64 * 1024;
/** How deeply lists and objects that are each larger than a run may be nested. */
const LARGE_DEPTH_MAX = 32;
/** So many values are written in one call. */
const RUN_VALUES_MAX = 1000;
const CHARACTERS_PER_VALUE = 64;

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

type Container = unknown[] | Record<string, unknown>;

/**
 * The keys of the large objects that this file has built. Object.keys takes a third of a second for a
 * million.
 */
const KNOWN_KEYS = new WeakMap<object, string[]>();

/**
 * Object.keys, but instant for an object that this file has built. Such an object must not have been changed
 * since.
 */
export function keysOf(object: object): readonly string[] {
  return KNOWN_KEYS.get(object) ?? Object.keys(object);
}

/** The bytes must be UTF-8. It throws a SyntaxError, as JSON.parse does. */
export function* slicedParse(bytes: Buffer): Sliced<unknown> {
  const start = skipSpace(bytes, 0);
  if (bytes.length <= RUN_BYTES || !opens(bytes[start])) return JSON.parse(bytes.toString());
  const { value, end } = yield* parseContainer(bytes, start, 1);
  const after = skipSpace(bytes, end);
  if (after < bytes.length) throw faultAt(after, 'Unexpected text after JSON');
  return value;
}

const opens = (byte: number | undefined): boolean => byte === OPEN_ARRAY || byte === OPEN_OBJECT;
const faultAt = (at: number, what: string): SyntaxError => new SyntaxError(`${what} at position ${at}`);

function skipSpace(bytes: Buffer, from: number): number {
  let at = from;
  while (bytes[at] === 0x20 || bytes[at] === 0x0a || bytes[at] === 0x0d || bytes[at] === 0x09) at++;
  return at;
}

function* parseContainer(
  bytes: Buffer,
  start: number,
  depth: number,
): Sliced<{ value: Container; end: number }> {
  if (depth > LARGE_DEPTH_MAX) throw faultAt(start, `Large values are nested over ${LARGE_DEPTH_MAX} deep`);
  const isList = bytes[start] === OPEN_ARRAY;
  const value: Container = isList ? [] : {};
  if (!isList) KNOWN_KEYS.set(value, []);
  for (let from = start + 1; ; ) {
    let to = yield* findEndOfRun(bytes, from);
    if (opens(bytes[to])) {
      // To read the large member's key, parse `"key": 0` in its place.
      const [key] = Object.keys(parseRun(bytes, from, to, isList, ' 0'));
      const member = yield* parseContainer(bytes, to, depth + 1);
      addMember(value, key as string, member.value);
      to = skipSpace(bytes, member.end);
    } else {
      const members = Object.entries(parseRun(bytes, from, to, isList));
      const isOnlyRun = from === start + 1 && bytes[to] !== COMMA;
      if (members.length === 0 && !isOnlyRun) throw faultAt(to, 'Expected a value');
      for (const [key, member] of members) addMember(value, key, member);
    }
    if (bytes[to] === (isList ? CLOSE_ARRAY : CLOSE_OBJECT)) return { value, end: to + 1 };
    if (bytes[to] !== COMMA) throw faultAt(to, `Expected "," or "${isList ? ']' : '}'}"`);
    from = to + 1;
    yield;
  }
}

/**
 * Finds where the next run ends: at a comma between two members, or at the container's closing bracket. If
 * the first member alone is larger than a run, it returns where that member's list or object opens.
 */
function* findEndOfRun(bytes: Buffer, from: number): Sliced<number> {
  const scan: Scan = { at: from, depth: 0, isInString: false, lastComma: undefined, firstOpening: undefined };
  while (scan.at < bytes.length) {
    const closing = scanOn(bytes, scan);
    const end = closing ?? scan.lastComma ?? scan.firstOpening;
    if (end !== undefined) return end;
    yield;
  }
  throw new SyntaxError('Unexpected end of JSON input');
}

interface Scan {
  at: number;
  depth: number;
  isInString: boolean;
  lastComma: number | undefined;
  firstOpening: number | undefined;
}

/** Reads one more run of bytes. Returns the place of the container's closing bracket, if that is among them. */
function scanOn(bytes: Buffer, scan: Scan): number | undefined {
  for (const end = Math.min(bytes.length, scan.at + RUN_BYTES); scan.at < end; scan.at++) {
    const byte = bytes[scan.at];
    if (scan.isInString) {
      if (byte === BACKSLASH) scan.at++;
      else if (byte === QUOTE) scan.isInString = false;
    } else if (byte === QUOTE) scan.isInString = true;
    else if (byte === COMMA && scan.depth === 0) scan.lastComma = scan.at;
    else if (opens(byte)) {
      scan.depth++;
      scan.firstOpening ??= scan.at;
    } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && scan.depth-- === 0) return scan.at;
  }
  return undefined;
}

function parseRun(bytes: Buffer, from: number, to: number, isList: boolean, lastValue = ''): Container {
  const members = bytes.toString('utf8', from, to) + lastValue;
  try {
    return JSON.parse(isList ? `[${members}]` : `{${members}}`);
  } catch (error) {
    const { message } = error as SyntaxError;
    const placed = message.replace(/(?<=at position )\d+/, (at) => String(from - 1 + Number(at)));
    throw new SyntaxError(placed === message ? `${message}, after position ${from}` : placed);
  }
}

export function* slicedFromEntries<Value>(
  entries: Iterable<readonly [string, Value]>,
): Sliced<Record<string, Value>> {
  const object = {};
  KNOWN_KEYS.set(object, []);
  for (const [key, value] of entries) {
    addMember(object, key, value);
    yield;
  }
  return object;
}

function addMember(container: Container, key: string, value: unknown): void {
  if (Array.isArray(container)) {
    container.push(value);
    return;
  }
  if (!Object.hasOwn(container, key)) KNOWN_KEYS.get(container)?.push(key);
  // Assigning to `__proto__` would change the object's prototype.
  Object.defineProperty(container, key, { value, enumerable: true, writable: true, configurable: true });
}

/** How many values it holds, itself included. Counting stops soon after `most`. Long texts may count as several. */
export function countValues(
  root: unknown,
  most: number,
  charactersPerValue = Number.POSITIVE_INFINITY,
): number {
  const pending = [root];
  let found = 1;
  while (pending.length > 0 && found <= most) {
    const value = pending.pop();
    if (typeof value === 'string') found += Math.floor(value.length / charactersPerValue);
    if (typeof value !== 'object' || value === null) continue;
    const keys = Array.isArray(value) ? undefined : keysOf(value);
    found += (keys ?? (value as unknown[])).length;
    if (found > most) break;
    if (keys === undefined) for (const item of value as unknown[]) pending.push(item);
    else for (const key of keys) pending.push(Reflect.get(value, key));
  }
  return found;
}

const weigh = (value: unknown): number => countValues(value, RUN_VALUES_MAX, CHARACTERS_PER_VALUE);

export function isLargeValue(value: unknown): value is object {
  return typeof value === 'object' && weigh(value) > RUN_VALUES_MAX;
}

/** The text that JSON.stringify gives for plain data, in pieces that are each quick to make. */
export function* jsonPieces(value: unknown, depth = 0): Generator<string> {
  if (depth > LARGE_DEPTH_MAX || !isLargeValue(value)) {
    yield JSON.stringify(value) ?? 'null';
    return;
  }
  const isList = Array.isArray(value);
  let separator = '';
  yield isList ? '[' : '{';
  for (const key of isList ? value.keys() : keysOf(value)) {
    const member = Reflect.get(value, key);
    if (!isList && member === undefined) continue;
    yield isList ? separator : `${separator}${JSON.stringify(key)}:`;
    yield* jsonPieces(member, depth + 1);
    separator = ',';
  }
  yield isList ? ']' : '}';
}

export function* slicedStringify(value: unknown): Sliced<string> {
  let text = '';
  for (const piece of jsonPieces(value)) {
    text += piece;
    yield;
  }
  return text;
}
