/** Reads the event ids inside encoded rows, and filters rows by them. */

import type { Arena } from '../host/arena.js';
import type { BatchBlock } from './batch.js';
import {
  copyWords,
  HASH_WORDS,
  hashOfId,
  ID_WORDS,
  indexTagger,
  NO_IDS,
  TAG_BYTES,
  TAG_WORDS,
  writeIdHash,
  writeWords,
} from './id-hash.js';
import { ROWS_LENGTH_BYTES, type RowBlock, readUint64, rowBytesOf, tailBytesOf } from './row-block.js';
import { valuesOfRow } from './row-values.js';
import {
  EVENT_ID_BIT,
  FREE_ZEROS_SET,
  hasFlag,
  hasSlot,
  INDEX_BIT,
  slotSetOf,
  TAILS_SET,
  ZEROS_SET,
} from './slot-set.js';
import { EMPTY_TAIL_BYTES, TailWalk } from './tail.js';

const ROWS_PER_STEP = 256;

/** Steps through the rows of a block. Its fields describe the row that `next` has just passed. */
class RowWalk {
  start = 0;
  end = 0;
  textBits = 0;
  doubleBits = 0;
  readonly #data: Buffer;
  #indexStart = 0;
  #indexEnd = 0;
  #idStart = 0;
  #idEnd = 0;

  constructor(block: RowBlock) {
    this.#data = rowBytesOf(block);
  }

  get eventId(): Buffer {
    return this.#data.subarray(this.#idStart, this.#idEnd);
  }

  get timeMs(): number {
    return readUint64(this.#data, this.start);
  }

  get index(): string {
    return this.#data.toString('utf8', this.#indexStart, this.#indexEnd);
  }

  next(): boolean {
    const data = this.#data;
    if (this.end >= data.length) return false;
    this.start = this.end;
    this.end += 12;
    const indexBytes = this.#skipText();
    this.#indexStart = this.end - indexBytes;
    this.#indexEnd = this.end;
    this.textBits = indexBytes > 0 ? INDEX_BIT : 0;
    const idBytes = this.#skipText();
    this.#idStart = this.end - idBytes;
    this.#idEnd = this.end;
    if (idBytes > 0) this.textBits |= EVENT_ID_BIT;
    const blobs = data[this.end++] as number;
    for (let position = 0; position < blobs; position++)
      if (this.#skipText() > 0) this.textBits |= 1 << position;
    const doubles = data[this.end++] as number;
    this.doubleBits = 0;
    for (let position = 0; position < doubles; position++, this.end += 8) {
      if (data.readDoubleLE(this.end) !== 0) this.doubleBits |= 1 << position;
    }
    return true;
  }

  #skipText(): number {
    let length = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.#data[this.end++] as number;
      length |= (byte & 0x7f) << shift;
    }
    this.end += length;
    return length;
  }
}

/** Hashes the ids of the rows that have one, in their order. It yields now and then, as sliced work. */
export function* hashIdsIn(block: RowBlock): Generator<void, Int32Array, void> {
  if (!hasSlot(block.slots, 'event_id')) return NO_IDS;
  const ids = new Int32Array(block.rows * ID_WORDS);
  const tagOf = indexTagger();
  let end = 0;
  for (const walk = new RowWalk(block); walk.next(); ) {
    if ((walk.textBits & EVENT_ID_BIT) === 0) continue;
    writeIdHash(ids, end, walk.eventId);
    writeWords(ids, end + HASH_WORDS, tagOf(walk.index), TAG_WORDS);
    end += ID_WORDS;
    if ((end / ID_WORDS) % ROWS_PER_STEP === 0) yield;
  }
  return ids.subarray(0, end);
}

/** The encoded rows that have an id, in their order, each with its tail unless that is empty. */
export function* rowsWithIds(block: RowBlock): Generator<Buffer> {
  const tails = tailBytesOf(block);
  const tailWalk = new TailWalk(tails);
  for (const walk = new RowWalk(block); hasSlot(block.slots, 'event_id') && walk.next(); ) {
    tailWalk.next();
    if ((walk.textBits & EVENT_ID_BIT) === 0) continue;
    const row = block.data.subarray(walk.start, walk.end);
    const { start, end } = tailWalk;
    yield end - start > EMPTY_TAIL_BYTES ? Buffer.concat([row, tails.subarray(start, end)]) : row;
  }
}

const shortHash = (row: Buffer): string => hashOfId(row).slice(0, TAG_BYTES);
const withoutTime = (row: Buffer): Buffer => row.subarray(8);

/**
 * A short hash of an encoded row. A row without a time of its own got its arrival time, which differs in a
 * resend, so that time is left out.
 */
export function hashRow(row: Buffer, arrivalMs: number): string {
  return shortHash(readUint64(row, 0) === arrivalMs ? withoutTime(row) : row);
}

export function hasRowTag(row: Buffer, tag: string): boolean {
  return shortHash(withoutTime(row)) === tag || shortHash(row) === tag;
}

/**
 * Copies the block into the arena, with only the rows that `isKept` accepts, which may be none. `isKept` gets the position of
 * the row's id among the block's ids, if it has one. It yields now and then, as sliced work.
 */
export function* keepRows(
  block: BatchBlock,
  arena: Arena,
  isKept: (
    position: number | undefined,
    row: Pick<RowWalk, 'timeMs' | 'index'>,
    readValues: () => ReturnType<typeof valuesOfRow>,
  ) => boolean,
): Generator<void, BatchBlock, void> {
  const ids = new Int32Array(block.ids.length);
  let keptIds = 0;
  let passedRows = 0;
  let passedIds = 0;
  const data = arena.allocate(block.data.length);
  let rows = 0;
  let bytes = 0;
  let textBits = 0;
  let doubleBits = 0;
  let timeMin = block.timeMax;
  let timeMax = block.timeMin;
  const tails = tailBytesOf(block);
  const tailWalk = new TailWalk(tails);
  const keptTails = arena.allocate(tails.length);
  let tailBytes = 0;
  /** The kept rows that are not copied yet. Neighbours go in one call. */
  let from = 0;
  let to = 0;
  const walk = new RowWalk(block);
  const readValues = (): ReturnType<typeof valuesOfRow> =>
    valuesOfRow(block.data.subarray(walk.start, walk.end), tails.subarray(tailWalk.start, tailWalk.end));
  while (walk.next()) {
    if (++passedRows % ROWS_PER_STEP === 0) yield;
    const position = walk.textBits & EVENT_ID_BIT ? passedIds++ : undefined;
    tailWalk.next();
    if (!isKept(position, walk, readValues)) continue;
    if (position !== undefined)
      copyWords(block.ids, position * ID_WORDS, ids, keptIds++ * ID_WORDS, ID_WORDS);
    const { timeMs } = walk;
    timeMin = Math.min(timeMin, timeMs);
    timeMax = Math.max(timeMax, timeMs);
    textBits |= walk.textBits;
    doubleBits |= walk.doubleBits;
    if (walk.start > to) {
      bytes += block.data.copy(data, bytes, from, to);
      from = walk.start;
    }
    to = walk.end;
    if (tails.length > 0) tailBytes += tails.copy(keptTails, tailBytes, tailWalk.start, tailWalk.end);
    rows++;
  }
  bytes += block.data.copy(data, bytes, from, to);
  const hasTails = tailBytes > rows * EMPTY_TAIL_BYTES;
  const zeroFlags = [ZEROS_SET, FREE_ZEROS_SET].filter((flag) => hasFlag(block.slots, flag));
  const flags = zeroFlags.reduce((sum, flag) => sum + flag, hasTails ? TAILS_SET : 0);
  if (hasTails) {
    data.writeUInt32LE(bytes, bytes + tailBytes);
    bytes += keptTails.copy(data, bytes, 0, tailBytes) + ROWS_LENGTH_BYTES;
  }
  return {
    rows,
    timeMin,
    timeMax,
    slots: slotSetOf(textBits, doubleBits) + flags,
    data: data.subarray(0, bytes),
    ids: ids.subarray(0, keptIds * ID_WORDS),
  };
}
