import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Disk, WritableFile } from '../../../base/host/host.js';
import { free } from '../../../base/host/memory.js';
import { writeVarint } from '../../../base/model/row-block.js';
import { KEY_WORDS, WordTable } from '../../../base/model/word-table.js';
import { ARRIVAL_AT, expiryOfArrival, KIND_AT, ownerOfKind, TAGS_AT } from './flat-mark.js';
import { addToFilter, BLOCK_WORDS, blocksFor } from './run-filter.js';
import {
  checksumOfPage,
  INLINE,
  KEY_BYTES,
  PAGE_BYTES,
  PAGE_HEADER_BYTES,
  type RunInfo,
  viewOf,
} from './run-format.js';

/** Filling so many takes about a millisecond. */
const PAGES_PER_WRITE = 256;
/** A merge holds the values of all its runs in memory, so those past this many are inline. */
const VALUES_MAX = 1024 * 1024;

const varintBytesOf = (number: number): number => Math.ceil((32 - Math.clz32(number | 1)) / 7);
const valueBytesOf = (number: number): number =>
  varintBytesOf(number + 1) + (number === INLINE ? KEY_BYTES : 0);

export interface NewRun extends Pick<RunInfo, 'name' | 'generation'> {
  /** For the table of its values. */
  readonly seed: number;
}

interface OwnerSummary {
  count: number;
  lastExpiry: number;
}

/** Writes and syncs a run of the marks that `fill` adds in order. There may be up to `marksMax`. */
export async function writeRun(
  disk: Disk,
  directory: string,
  run: NewRun,
  marksMax: number,
  fill: (writer: RunWriter) => Promise<void>,
): Promise<RunInfo> {
  const file = await disk.open(join(directory, run.name), 'create');
  try {
    const writer = new RunWriter(file, run, marksMax);
    await fill(writer);
    const info = await writer.finish();
    await file.sync();
    return info;
  } finally {
    await file.close();
  }
}

export class RunWriter {
  /** Each arrival and each pair of tags is stored once, and records have its number. */
  readonly #values: WordTable;
  readonly #file: WritableFile;
  readonly #run: NewRun;
  readonly #filter: Int32Array;
  readonly #fences: number[] = [];
  readonly #owners = new Map<number, OwnerSummary>();
  /** The whole pages that wait to be written, and then the one being filled. */
  readonly #pages = Buffer.alloc((PAGES_PER_WRITE + 1) * PAGE_BYTES);
  readonly #view = viewOf(this.#pages);
  #pageStart = 0;
  #at = PAGE_HEADER_BYTES;
  #writtenBytes = 0;
  #marks = 0;

  constructor(file: WritableFile, run: NewRun, marksMax: number) {
    this.#values = new WordTable(run.seed);
    this.#file = file;
    this.#run = run;
    this.#filter = new Int32Array(blocksFor(marksMax) * BLOCK_WORDS);
  }

  /** Then `drain` must come before the next `add`, and before `finish`. */
  get isFull(): boolean {
    return this.#pageStart + PAGE_BYTES === this.#pages.length;
  }

  /** The number that records have for the value at `at`. */
  numberValue(words: Int32Array, at: number): number {
    const values = this.#values;
    // `find` gives `INLINE` for a value that is not there.
    return values.size < VALUES_MAX ? values.add(words, at) : values.find(words, at);
  }

  /** Adds the flat mark at `at`. It needs to have only those of its values whose numbers are `INLINE`. */
  add(marks: Int32Array, at: number, arrival: number, tags: number): void {
    const kind = marks[at + KIND_AT] as number;
    this.#endPageUnlessItFits(KEY_BYTES + varintBytesOf(kind) + valueBytesOf(arrival) + valueBytesOf(tags));
    if (this.#isPageEmpty) this.#fences.push((marks[at] as number) >>> 0);
    this.#putKey(marks, at);
    this.#at = writeVarint(this.#pages, this.#at, kind);
    this.#putValue(arrival, marks, at + ARRIVAL_AT);
    this.#putValue(tags, marks, at + TAGS_AT);
    addToFilter(this.#filter, marks, at);
    const expiresAt =
      arrival === INLINE
        ? expiryOfArrival(marks, at + ARRIVAL_AT)
        : expiryOfArrival(this.#values.keys, arrival * KEY_WORDS);
    this.#count(ownerOfKind(kind), expiresAt);
  }

  /** Writes the whole pages. */
  async drain(): Promise<void> {
    const wholeBytes = this.#pageStart;
    await this.#file.write([this.#pages.subarray(0, wholeBytes)], this.#writtenBytes);
    this.#pages.copyWithin(0, wholeBytes, this.#at);
    this.#writtenBytes += wholeBytes;
    this.#pageStart = 0;
    this.#at -= wholeBytes;
  }

  async finish(): Promise<RunInfo> {
    const values = this.#values;
    this.#endPageUnlessItFits(PAGE_BYTES);
    for (let value = 0; value < values.size; value++) {
      if (this.isFull) await this.drain();
      this.#putKey(values.keys, value * KEY_WORDS);
      this.#endPageUnlessItFits(KEY_BYTES);
    }
    this.#endPageUnlessItFits(PAGE_BYTES);
    await this.drain();
    const owners = [...this.#owners].flatMap(([owner, { count, lastExpiry }]) => [owner, count, lastExpiry]);
    const sections = [new Float64Array(owners), new Uint32Array(this.#fences), this.#filter];
    const index = sections.map(({ buffer }) => new Uint8Array(buffer));
    await this.#file.write(index, this.#writtenBytes);
    const info = {
      name: this.#run.name,
      generation: this.#run.generation,
      marks: this.#marks,
      recordPages: this.#fences.length,
      values: values.size,
      owners: this.#owners.size,
      filterBlocks: this.#filter.length / BLOCK_WORDS,
      indexCrc32: index.reduce((sum, section) => crc32(section, sum), 0),
    };
    free([...index, this.#pages]);
    return info;
  }

  get #isPageEmpty(): boolean {
    return this.#at === this.#pageStart + PAGE_HEADER_BYTES;
  }

  #putKey(words: Int32Array, at: number): void {
    for (let word = 0; word < KEY_WORDS; word++)
      this.#view.setInt32(this.#at + 4 * word, words[at + word] as number, true);
    this.#at += KEY_BYTES;
  }

  #putValue(number: number, words: Int32Array, at: number): void {
    this.#at = writeVarint(this.#pages, this.#at, number + 1);
    if (number === INLINE) this.#putKey(words, at);
  }

  #endPageUnlessItFits(bytes: number): void {
    const start = this.#pageStart;
    if (this.#at + bytes <= start + PAGE_BYTES || this.#isPageEmpty) return;
    this.#pages.fill(0, this.#at, start + PAGE_BYTES);
    this.#view.setUint16(start + 4, this.#at - start, true);
    this.#view.setUint32(
      start,
      checksumOfPage(this.#pages, start, (this.#writtenBytes + start) / PAGE_BYTES),
      true,
    );
    this.#pageStart += PAGE_BYTES;
    this.#at = this.#pageStart + PAGE_HEADER_BYTES;
  }

  #count(owner: number, expiresAt: number): void {
    this.#marks++;
    const summary = this.#owners.get(owner);
    if (summary === undefined) this.#owners.set(owner, { count: 1, lastExpiry: expiresAt });
    else {
      summary.count++;
      if (expiresAt > summary.lastExpiry) summary.lastExpiry = expiresAt;
    }
  }
}
