/** The binary batch format, and its encoder, which needs nothing of Node. See docs/events.md. */

import { shown } from '../../base/errors/wording.js';
import { invalidRowError } from '../../base/model/field-error.js';

export const BINARY_MAGIC: Uint8Array = Uint8Array.of(0x89, 0x54, 0x4c, 0x59);
export const BINARY_VERSION = 1;
export const BINARY_COLUMNS_MAX = 1024;
export const TEXT_COLUMN = 1;
export const NUMBER_COLUMN = 2;

const UTF8 = new TextEncoder();

export class ByteWriter {
  bytes: Uint8Array = new Uint8Array(4096);
  length = 0;
  #view = new DataView(this.bytes.buffer);

  /** Adds so many zeros, and returns where they start. */
  skip(length: number): number {
    this.#reserve(length);
    this.length += length;
    return this.length - length;
  }

  varint(value: number): void {
    this.#reserve(5);
    let rest = value;
    for (; rest >= 0x80; rest >>>= 7) this.bytes[this.length++] = (rest & 0x7f) | 0x80;
    this.bytes[this.length++] = rest;
  }

  number(value: number): void {
    const at = this.skip(8);
    this.#view.setFloat64(at, value, true);
  }

  text(text: string): void {
    if (text.length < 0x80 && this.#tryWriteAscii(text)) return;
    const encoded = UTF8.encode(text);
    this.varint(encoded.length);
    const start = this.skip(encoded.length);
    this.bytes.set(encoded, start);
  }

  #tryWriteAscii(text: string): boolean {
    this.#reserve(1 + text.length);
    const { bytes, length: start } = this;
    let bits = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      bits |= code;
      bytes[start + 1 + at] = code;
    }
    // What is written next covers these bytes, since its encoding is longer.
    if (bits >= 0x80) return false;
    bytes[start] = text.length;
    this.length += 1 + text.length;
    return true;
  }

  #reserve(length: number): void {
    if (this.length + length <= this.bytes.length) return;
    const grown = new Uint8Array(2 * (this.length + length));
    grown.set(this.bytes);
    this.bytes = grown;
    this.#view = new DataView(grown.buffer);
  }
}

type FlatRow = Readonly<Record<string, unknown>>;

/** Undefined if the value is unset. */
function checkType(value: unknown, key: string, row: number): number | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'number') return NUMBER_COLUMN;
  if (typeof value === 'string' ? value.isWellFormed() : value instanceof Date && !Number.isNaN(+value))
    return TEXT_COLUMN;
  const reason = `expected a number, a date or well-formed text, got ${shown(value)}.`;
  throw invalidRowError({ row: row + 1, field: key, reason });
}

/** Encodes flat rows. A key that has texts in some rows and numbers in others becomes two columns. */
export function encodeBinaryBatch(rows: readonly object[]): Uint8Array {
  const typesByKey = new Map<string, number>();
  const namespaces = new Map<unknown, number>();
  for (const [position, row] of (rows as readonly FlatRow[]).entries()) {
    for (const key of Object.keys(row)) {
      const type = checkType(row[key], key, position);
      if (type === undefined) continue;
      if (key !== 'namespace') typesByKey.set(key, (typesByKey.get(key) ?? 0) | type);
      else if (!namespaces.has(row[key])) namespaces.set(checkName(row[key], position), namespaces.size + 1);
    }
  }
  const columns = [...typesByKey].flatMap(([key, types]) =>
    [TEXT_COLUMN, NUMBER_COLUMN].filter((type) => types & type).map((type) => ({ key, type })),
  );

  const out = new ByteWriter();
  out.bytes.set([...BINARY_MAGIC, BINARY_VERSION], out.skip(BINARY_MAGIC.length + 1));
  out.varint(columns.length);
  for (const { key, type } of columns) {
    out.varint(type);
    out.text(key);
  }
  out.varint(namespaces.size);
  for (const name of namespaces.keys()) out.text(name as string);
  out.varint(rows.length);
  for (const row of rows as readonly FlatRow[]) {
    out.varint(namespaces.get(row.namespace) ?? 0);
    const presence = out.skip(Math.ceil(columns.length / 8));
    for (const [position, { key, type }] of columns.entries()) {
      const value = Object.hasOwn(row, key) ? row[key] : undefined;
      if (value === null || value === undefined || (typeof value === 'number') !== (type === NUMBER_COLUMN))
        continue;
      (out.bytes[presence + (position >> 3)] as number) |= 1 << (position & 7);
      if (typeof value === 'number') out.number(value);
      else out.text(value instanceof Date ? value.toISOString() : (value as string));
    }
  }
  return out.bytes.subarray(0, out.length);
}

function checkName(name: unknown, row: number): string {
  if (typeof name === 'string') return name;
  throw invalidRowError({
    row: row + 1,
    field: 'namespace',
    reason: `expected a string, got ${shown(name)}.`,
  });
}
