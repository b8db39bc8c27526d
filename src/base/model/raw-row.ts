import { ByteSource } from './byte-source.js';
import { SLOT_COUNT } from './columns.js';
import { fitTimeMs, fitValue } from './fit-value.js';
import { afterHolding } from './held-values.js';
import {
  BLOB_BYTES_MAX,
  EVENT_ID_BYTES_MAX,
  INDEX_BYTES_MAX,
  ROW_BYTES_MAX,
  SAMPLE_INTERVAL_MAX,
} from './row.js';
import { TailDraft } from './tail.js';
import { FIRST_DOUBLE_ROLE, INDEX_ROLE, SAMPLE_ROLE, type Target, TIME_ROLE } from './target.js';
import { DAY_MS, epochMs, parseDateTime } from './time.js';
import { epochTimeOf } from './time-key.js';

/** Holds the texts that came as strings. Rows are read one at a time, so all of a thread share it. */
const STRINGS = new ByteSource(new Uint8Array(2 * BLOB_BYTES_MAX));

/**
 * The fast path's row: its texts are still in the bytes of the request, so that no string is made for them.
 * Each `take…` method returns false, and changes nothing, unless the value is plainly valid and changes no column.
 * The row is then read again by RowReader, which decides whether it is bad and words the error.
 */
export class RawRow {
  timestamp = 0;
  sampleInterval = 1;
  /** A bit for each text that is not empty, and each double that is not zero. Only those have a place below. */
  textBits = 0;
  doubleBits = 0;
  /** A bit for each double that was given as zero. */
  zeroBits = 0;
  textBytes = 0;
  /** By role. */
  readonly textSources: ByteSource[] = new Array(SLOT_COUNT + 2).fill(STRINGS);
  readonly textStarts: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly textLengths: Int32Array = new Int32Array(SLOT_COUNT + 2);
  readonly doubles: Float64Array = new Float64Array(SLOT_COUNT);
  readonly tail: TailDraft = new TailDraft();
  readonly #nowMs: number;
  #stringBytes = 0;

  constructor(nowMs: number) {
    this.#nowMs = nowMs;
  }

  /** False also for some rows that are within them, such as one with a long text in an automatic column. */
  get isWithinLimits(): boolean {
    return (
      this.textBytes <= BLOB_BYTES_MAX &&
      (this.tail.isEmpty || this.textBytes + this.tail.bytes <= ROW_BYTES_MAX)
    );
  }

  reset(): void {
    this.timestamp = this.#nowMs;
    this.sampleInterval = 1;
    this.textBits = 0;
    this.doubleBits = 0;
    this.zeroBits = 0;
    this.textBytes = 0;
    this.#stringBytes = 0;
    this.tail.reset();
  }

  // The next two are short, so that the compiler inlines them. They leave all but the standard slots to others.

  /** The bytes must be UTF-8. */
  takeText(target: Target, source: ByteSource, start: number, length: number): boolean {
    const { role } = target;
    if (role >= FIRST_DOUBLE_ROLE) return this.#takeTailText(target, source, start, length);
    if (length === 0) return true;
    if (role >= SLOT_COUNT && length > (role === INDEX_ROLE ? INDEX_BYTES_MAX : EVENT_ID_BYTES_MAX))
      return false;
    this.textBits |= 1 << role;
    this.textBytes += length;
    if (this.textSources[role] !== source) this.textSources[role] = source;
    this.textStarts[role] = start;
    this.textLengths[role] = length;
    return true;
  }

  takeNumber(target: Target, value: number): boolean {
    const position = target.role - FIRST_DOUBLE_ROLE;
    if (position < 0 || position >= SLOT_COUNT) return this.#takeOtherNumber(target, value);
    if (!isUsualNumber(target, value)) return false;
    if (value === 0) this.zeroBits |= 1 << position;
    else this.doubleBits |= 1 << position;
    this.doubles[position] = value;
    return true;
  }

  takeBoolean({ place }: Target, value: boolean): boolean {
    if (place?.type !== 'boolean') return false;
    this.tail.startEntry(place).varint(value ? 1 : 0);
    return true;
  }

  /** As for a Date of these milliseconds. */
  takeTime({ role, place }: Target, timeMs: number): boolean {
    if (role === TIME_ROLE) {
      if (!(timeMs >= 0 && timeMs <= this.#nowMs + DAY_MS)) return false;
      this.timestamp = timeMs;
      return true;
    }
    if (place?.type !== 'time' || fitTimeMs(timeMs) === undefined) return false;
    this.tail.set(place, timeMs);
    return true;
  }

  /** For any value but null. */
  takeValue(target: Target, value: unknown): boolean {
    if (typeof value === 'number') return this.takeNumber(target, value);
    if (typeof value === 'string' && target.role < FIRST_DOUBLE_ROLE) return this.#takeString(target, value);
    if (target.role !== TIME_ROLE) return this.#takeTailValue(target, value);
    if (value instanceof Date) return this.takeTime(target, value.getTime());
    const timeMs = typeof value === 'string' ? parseDateTime(value) : undefined;
    return this.takeTime(target, timeMs ?? epochTimeOf(value) ?? Number.NaN);
  }

  #takeString(target: Target, text: string): boolean {
    const start = this.#stringBytes;
    // A character takes at most 3 bytes.
    if (start + 3 * text.length > STRINGS.bytes.length || !text.isWellFormed()) return false;
    const length = STRINGS.bytes.write(text, start);
    this.#stringBytes += length;
    return this.takeText(target, STRINGS, start, length);
  }

  #takeTailText({ place }: Target, source: ByteSource, start: number, length: number): boolean {
    if (place?.type !== 'text') return false;
    if (length === 0) return true;
    const entry = this.tail.startEntry(place);
    entry.varint(length);
    entry.copy(source.bytes, start, length);
    return true;
  }

  #takeOtherNumber(target: Target, value: number): boolean {
    const { role, place } = target;
    if (role === TIME_ROLE) return value >= 1e8 && this.takeTime(target, epochMs(value));
    if (role === SAMPLE_ROLE) {
      if (!(Number.isInteger(value) && value >= 1 && value <= SAMPLE_INTERVAL_MAX)) return false;
      this.sampleInterval = value;
      return true;
    }
    if (place?.type !== 'number') return this.#takeTailValue(target, value);
    if (!isUsualNumber(target, value)) return false;
    // Adding zero turns -0 into 0.
    this.tail.startEntry(place).number(value + 0);
    return true;
  }

  #takeTailValue({ place, column }: Target, value: unknown): boolean {
    if (place === undefined || column === undefined) return false;
    const fitted = fitValue(value, place.type, false);
    if (fitted === undefined || afterHolding(column, fitted) !== column) return false;
    this.tail.set(place, fitted);
    return true;
  }
}

/** Whether a column of numbers holds it, and learns nothing from it. */
function isUsualNumber({ isWhole, column }: Target, value: number): boolean {
  if (!isWhole) return Number.isFinite(value);
  return Number.isSafeInteger(value) && (value >= 0 || column?.hasNegative === true);
}
