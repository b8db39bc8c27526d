import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { byteSize, count, shown } from '../errors/wording.js';
import { SLOT_COUNT } from './columns.js';
import { FieldError } from './field-error.js';

export const INDEX_BYTES_MAX = 256;
export const EVENT_ID_BYTES_MAX = 256;
export const BLOB_BYTES_MAX = 32 * 1024;
export const SAMPLE_INTERVAL_MAX = 2 ** 32 - 1;

const NAMESPACE_NAME = /^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$/;

export const isNamespaceName = (name: unknown): boolean =>
  typeof name === 'string' && NAMESPACE_NAME.test(name);

function namespaceProblem(name: unknown): string | undefined {
  if (isNamespaceName(name)) return undefined;
  return (
    `${shown(name)} cannot name a namespace. A name has up to 128 letters, digits, "_" and "-", ` +
    'and starts with a letter or a digit.'
  );
}

export function requireNamespaceName(name: string): void {
  const problem = namespaceProblem(name);
  if (problem !== undefined) throw new TallyhouseError('invalid-argument', problem);
}

export function checkNamespace(field: string, name: unknown): string {
  const problem = namespaceProblem(name);
  if (problem !== undefined) throw new FieldError(field, problem);
  return name as string;
}

/** One event, filled a field at a time, where each setter checks its value. Decoders reuse one Row. */
export class Row {
  timestamp = 0;
  sampleInterval = 1;
  index = '';
  eventId = '';
  readonly blobs: string[] = new Array(SLOT_COUNT).fill('');
  readonly doubles: Float64Array = new Float64Array(SLOT_COUNT);
  /** A bit for each blob that is not empty. */
  blobBits = 0;
  /** A bit for each double that is not zero. */
  doubleBits = 0;
  #blobLength = 0;

  reset(timestamp: number): void {
    if (this.blobBits !== 0) this.blobs.fill('', 0, 32 - Math.clz32(this.blobBits));
    if (this.doubleBits !== 0) this.doubles.fill(0);
    this.timestamp = timestamp;
    this.sampleInterval = 1;
    this.index = '';
    this.eventId = '';
    this.blobBits = 0;
    this.doubleBits = 0;
    this.#blobLength = 0;
  }

  setIndex(field: string, value: unknown): void {
    this.index = checkKey(field, value, INDEX_BYTES_MAX);
  }

  setEventId(field: string, value: unknown): void {
    this.eventId = checkKey(field, value, EVENT_ID_BYTES_MAX);
  }

  setBlob(field: string, position: number, value: unknown): void {
    const text = checkText(field, value);
    if (text === '') return;
    this.blobs[position] = text;
    this.blobBits |= 1 << position;
    this.#blobLength += text.length;
    // A character takes at most 3 bytes, so short rows need no counting.
    if (this.#blobLength * 3 <= BLOB_BYTES_MAX) return;
    const bytes = this.blobs.reduce((sum, blob) => sum + Buffer.byteLength(blob), 0);
    if (bytes > BLOB_BYTES_MAX) {
      const limit = byteSize(BLOB_BYTES_MAX);
      throw new FieldError(field, `the row's text takes ${count(bytes)} bytes; the limit is ${limit} a row.`);
    }
  }

  setDouble(field: string, position: number, given: unknown): void {
    const value = typeof given === 'bigint' ? Number(given) : given;
    if (typeof given === 'bigint' && !Number.isSafeInteger(value)) {
      throw new FieldError(field, `${shown(given)} has more digits than a double holds. Store it as text.`);
    }
    if (typeof value !== 'number') throw new FieldError(field, `expected a number, got ${shown(value)}.`);
    if (!Number.isFinite(value)) throw new FieldError(field, 'the number is not finite.');
    if (value === 0) return;
    this.doubles[position] = value;
    this.doubleBits |= 1 << position;
  }

  setSampleInterval(field: string, value: unknown): void {
    if (typeof value !== 'number' || !Number.isInteger(value) || value < 1 || value > SAMPLE_INTERVAL_MAX) {
      const range = `from 1 to ${count(SAMPLE_INTERVAL_MAX)}`;
      throw new FieldError(field, `expected a whole number ${range}, got ${shown(value)}.`);
    }
    this.sampleInterval = value;
  }
}

function checkText(field: string, value: unknown): string {
  if (typeof value !== 'string') throw new FieldError(field, `expected a string, got ${shown(value)}.`);
  if (!value.isWellFormed()) throw new FieldError(field, 'the text has half of a surrogate pair.');
  return value;
}

function checkKey(field: string, value: unknown, bytesMax: number): string {
  const text = checkText(field, value);
  if (text.length * 3 > bytesMax && Buffer.byteLength(text) > bytesMax) {
    const bytes = count(Buffer.byteLength(text));
    throw new FieldError(field, `the text takes ${bytes} bytes; the limit is ${bytesMax}.`);
  }
  return text;
}
