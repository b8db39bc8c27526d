import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { free } from '../../../base/host/memory.js';
import type { ReadRanges } from '../../../base/host/read-ranges.js';
import { inBatches } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import { isSameKey, KEY_WORDS } from '../../../base/model/word-table.js';
import { ARRIVAL_AT, NOTE_AT, TAGS_AT } from './flat-mark.js';
import { foldFilter } from './run-filter.js';
import {
  checksumOfPage,
  damagedRunError,
  fenceFoldsOf,
  INLINE,
  indexBytesOf,
  KEY_BYTES,
  OWNER_FIELDS,
  PAGE_BYTES,
  PAGE_HEADER_BYTES,
  pagesIn,
  RecordWalk,
  type RunIndex,
  type RunInfo,
  VALUES_PER_PAGE,
  viewOf,
} from './run-format.js';

/** Reading and searching so many takes about a millisecond. Other work gets a turn after each read. */
const PAGES_PER_READ = 256;

/** A probe is a place, the number by which its sender knows it, and the range of the pages that may have it. */
export const PROBE_WORDS: number = KEY_WORDS + 3;

/** Reads one run, and checks all that it reads. */
export class RunReader {
  readonly run: RunInfo;
  readonly #path: string;
  readonly #readRanges: ReadRanges;

  constructor(readRanges: ReadRanges, directory: string, run: RunInfo) {
    this.run = run;
    this.#path = join(directory, run.name);
    this.#readRanges = readRanges;
  }

  async readIndex(folds: number): Promise<RunIndex> {
    const { run } = this;
    const bytes = await this.#readRanges(this.#path, [pagesIn(run) * PAGE_BYTES], indexBytesOf(run));
    if (crc32(bytes) !== run.indexCrc32) throw damagedRunError(run, 'the index');
    const owners = new Float64Array(bytes.buffer, bytes.byteOffset, run.owners * OWNER_FIELDS);
    const fences = new Uint32Array(bytes.buffer, owners.byteOffset + owners.byteLength, run.recordPages);
    const filterWords = (bytes.length - owners.byteLength - fences.byteLength) / 4;
    const filter = new Int32Array(bytes.buffer, fences.byteOffset + fences.byteLength, filterWords);
    if (folds === 0) return { owners, fences, filter, folds };
    const pagesPerFence = 2 ** fenceFoldsOf(folds);
    const index = {
      owners: owners.slice(),
      fences: fences.filter((_, page) => page % pagesPerFence === 0),
      filter: foldFilter(filter, folds),
      folds,
    };
    free([bytes]);
    return index;
  }

  /** The pages from `first` up to `end`, some at a time. Each piece lasts only until the next is asked for. */
  async *readPages(first: number, end: number): AsyncGenerator<Buffer> {
    for (let from = first; from < end; from += PAGES_PER_READ) {
      const count = Math.min(PAGES_PER_READ, end - from);
      const pages = await this.#readRanges(this.#path, [from * PAGE_BYTES], count * PAGE_BYTES);
      for (let page = 0; page < count; page++) this.#check(pages, page, from + page);
      yield pages;
      free([pages]);
    }
  }

  /** All values, by their numbers. */
  async readValues(): Promise<Int32Array> {
    const values = new Int32Array(this.run.values * KEY_WORDS);
    let value = 0;
    for await (const pages of this.readPages(this.run.recordPages, pagesIn(this.run))) {
      const view = viewOf(pages);
      const count = Math.min(this.run.values - value, (pages.length / PAGE_BYTES) * VALUES_PER_PAGE);
      for (let at = 0; at < count; at++, value++)
        readValue(view, Math.floor(at / VALUES_PER_PAGE), value, values, value * KEY_WORDS);
    }
    return values;
  }

  /** The marks at the probes' places, each noted with its probe's number. */
  async find(probes: Int32Array): Promise<Int32Array> {
    const found = new FoundRecords();
    const walk = new RecordWalk();
    for (const reads of inBatches(pagesToProbe(probes), PAGES_PER_READ)) {
      const pages = await this.#readScattered(reads.map(({ page }) => page));
      const view = viewOf(pages);
      for (const [position, { at }] of reads.entries()) {
        const firstWord = (probes[at] as number) >>> 0;
        walk.start(view, position * PAGE_BYTES, (position + 1) * PAGE_BYTES);
        while (walk.next() && (walk.mark[0] as number) >>> 0 <= firstWord)
          if (isSameKey(walk.mark, 0, probes, at)) found.add(walk, probes[at + KEY_WORDS] as number);
      }
      free([pages]);
    }
    return this.#fillValues(found);
  }

  /** The marks in the pages from `first` up to `end`. */
  async readMarks(first: number, end: number): Promise<Int32Array> {
    const found = new FoundRecords();
    const walk = new RecordWalk();
    for await (const pages of this.readPages(first, end)) {
      walk.start(viewOf(pages), 0, pages.length);
      while (walk.next()) found.add(walk, 0);
    }
    return this.#fillValues(found);
  }

  /** The records as flat marks. */
  async #fillValues({ words, gaps: allGaps }: FoundRecords): Promise<Int32Array> {
    const marks = new Int32Array(words);
    const gapsByPage = groupBy(
      allGaps,
      (gap) => this.run.recordPages + Math.floor((marks[gap] as number) / VALUES_PER_PAGE),
    );
    for (const some of inBatches(gapsByPage, PAGES_PER_READ)) {
      const view = viewOf(await this.#readScattered(some.map(([page]) => page)));
      for (const [position, [, gaps]] of some.entries())
        for (const gap of gaps) readValue(view, position, marks[gap] as number, marks, gap);
    }
    return marks;
  }

  async #readScattered(numbers: readonly number[]): Promise<Buffer> {
    const starts = numbers.map((number) => number * PAGE_BYTES);
    const pages = await this.#readRanges(this.#path, starts, PAGE_BYTES);
    for (const [position, number] of numbers.entries()) this.#check(pages, position, number);
    return pages;
  }

  #check(pages: Buffer, position: number, number: number): void {
    const start = position * PAGE_BYTES;
    if (pages.readUInt32LE(start) !== checksumOfPage(pages, start, number))
      throw damagedRunError(this.run, `page ${number}`);
  }
}

function* pagesToProbe(probes: Int32Array): Generator<{ at: number; page: number }> {
  for (let at = 0; at < probes.length; at += PROBE_WORDS) {
    const end = probes[at + KEY_WORDS + 2] as number;
    for (let page = probes[at + KEY_WORDS + 1] as number; page < end; page++) yield { at, page };
  }
}

/** Flat marks that still lack the values which are not inline. */
class FoundRecords {
  readonly words: number[] = [];
  /** Where a value belongs. Its first word has its number meanwhile. */
  readonly gaps: number[] = [];

  add({ mark, arrival, tags }: RecordWalk, note: number): void {
    const start = this.words.length;
    for (let word = 0; word < NOTE_AT; word++) this.words.push(mark[word] as number);
    this.words.push(note);
    this.#leaveGap(start + ARRIVAL_AT, arrival);
    this.#leaveGap(start + TAGS_AT, tags);
  }

  #leaveGap(at: number, number: number): void {
    if (number === INLINE) return;
    this.words[at] = number;
    this.gaps.push(at);
  }
}

/** Copies a value out of the page that is at `position` in the view. */
function readValue(view: DataView, position: number, value: number, target: Int32Array, at: number): void {
  const start = position * PAGE_BYTES + PAGE_HEADER_BYTES + (value % VALUES_PER_PAGE) * KEY_BYTES;
  for (let word = 0; word < KEY_WORDS; word++) target[at + word] = view.getInt32(start + 4 * word, true);
}
