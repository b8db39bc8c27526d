import { SLOT_COUNT } from './columns.js';
import { BLOB_BYTES_MAX, EVENT_ID_BYTES_MAX, INDEX_BYTES_MAX, SAMPLE_INTERVAL_MAX } from './row.js';
import type { Target } from './row-reader.js';
import { EVENT_ID_BIT, INDEX_BIT } from './slot-set.js';
import { DAY_MS, epochMs } from './time.js';

/**
 * The positions of `index1` and `event_id` among a row's texts, after the 20 blobs. They match the bits of a
 * SlotSet.
 */
export const INDEX_POSITION = 20;
export const EVENT_ID_POSITION = 21;

/**
 * A value's *role* says where in a row it goes: 0 to 21 are the texts, 22 to 41 the doubles, and three
 * special ones follow.
 */
export const FIRST_DOUBLE = 22;
export const TIME = 42;
const SAMPLE = 43;
/** The fast path cannot place the value, so the row must go through RowReader. */
export const SLOW_PATH = 44;

export function roleOf(target: Target | undefined, isText: boolean): number {
  if (target === undefined) return SLOW_PATH;
  if (target.kind === 'blob') return isText ? target.position : SLOW_PATH;
  if (target.kind === 'double') return isText ? SLOW_PATH : FIRST_DOUBLE + target.position;
  if (target.kind === 'index1') return isText ? INDEX_POSITION : SLOW_PATH;
  if (target.kind === 'event_id') return isText ? EVENT_ID_POSITION : SLOW_PATH;
  if (target.kind === 'timestamp') return isText ? SLOW_PATH : TIME;
  if (target.kind === 'sample') return isText ? SLOW_PATH : SAMPLE;
  return SLOW_PATH;
}

/**
 * The fast path's row: its texts are still in the bytes of the request, so that no string is made for them.
 * Each `take…` method returns false unless the value is plainly valid. The row is then read again by
 * RowReader, which decides whether it is bad and words the error.
 */
export class RawRow {
  readonly source: Buffer;
  readonly view: DataView;
  timestamp = 0;
  sampleInterval = 1;
  /** A bit for each text that is not empty, and each double that is not zero. Only those have a place below. */
  textBits = 0;
  doubleBits = 0;
  textBytes = 0;
  readonly textStarts: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly textLengths: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly doubles: Float64Array = new Float64Array(SLOT_COUNT);
  readonly #nowMs: number;

  constructor(source: Buffer, nowMs: number) {
    this.source = source;
    this.view = new DataView(source.buffer, source.byteOffset, source.length);
    this.#nowMs = nowMs;
  }

  get eventId(): Uint8Array | undefined {
    if ((this.textBits & EVENT_ID_BIT) === 0) return undefined;
    const start = this.textStarts[EVENT_ID_POSITION] as number;
    return this.source.subarray(start, start + (this.textLengths[EVENT_ID_POSITION] as number));
  }

  get index(): string {
    if ((this.textBits & INDEX_BIT) === 0) return '';
    const start = this.textStarts[INDEX_POSITION] as number;
    return this.source.toString('utf8', start, start + (this.textLengths[INDEX_POSITION] as number));
  }

  reset(): void {
    this.timestamp = this.#nowMs;
    this.sampleInterval = 1;
    this.textBits = 0;
    this.doubleBits = 0;
    this.textBytes = 0;
  }

  /** The bytes must be UTF-8. */
  takeText(role: number, start: number, length: number): boolean {
    if (length === 0) return true;
    if (role >= SLOT_COUNT && length > (role === INDEX_POSITION ? INDEX_BYTES_MAX : EVENT_ID_BYTES_MAX))
      return false;
    this.textBits |= 1 << role;
    this.textBytes += length;
    this.textStarts[role] = start;
    this.textLengths[role] = length;
    return this.textBytes <= BLOB_BYTES_MAX;
  }

  takeNumber(role: number, value: number): boolean {
    if (role === TIME) return value >= 1e8 && this.takeTime(epochMs(value));
    if (role === SAMPLE) {
      if (!Number.isInteger(value) || value < 1 || value > SAMPLE_INTERVAL_MAX) return false;
      this.sampleInterval = value;
    } else if (value !== 0) {
      this.doubleBits |= 1 << (role - FIRST_DOUBLE);
      this.doubles[role - FIRST_DOUBLE] = value;
    }
    return Number.isFinite(value);
  }

  takeTime(timeMs: number): boolean {
    this.timestamp = timeMs;
    return timeMs >= 0 && timeMs <= this.#nowMs + DAY_MS;
  }
}
