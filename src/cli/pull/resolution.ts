/**
 * Reads a dataset so that each index keeps the resolution at which the service has stored it.
 *
 * The service answers a query of many rows from a sample of 10%, 1% or less, in which a small index may have no row at
 * all. A row that stands for one event proves that an answer is not from such a sample. Any other answer is asked for
 * again in two or three ranges of indexes, and so on, down to a single index. So the requests grow with the rows, and not
 * with the indexes.
 */

import type { Dataset, PulledRow } from './dataset.js';
import { ALL_INDEXES, type IndexRange, splitRange } from './index-range.js';
import { type Page, Pager, smallestInterval } from './pager.js';

/**
 * One sampled page may stand for any number of rows. Once they fill this many pages, its span of time is shortened.
 */
const HELD_PAGES_MAX = 20;

const mayBeCoarse = (rows: readonly PulledRow[]): boolean => rows.length > 0 && smallestInterval(rows) > 1;
const bySecond = (a: PulledRow, b: PulledRow): number => a.second - b.second;

export class FullResolutionPager {
  readonly #dataset: Dataset;
  readonly #pageRows: number;
  readonly #pager: Pager;

  constructor(dataset: Dataset, pageRows: number) {
    this.#dataset = dataset;
    this.#pageRows = pageRows;
    this.#pager = new Pager(dataset, pageRows, ALL_INDEXES);
  }

  async pageFrom(start: number, to: number): Promise<Page> {
    const page = await this.#pager.pageFrom(start, to);
    if (!mayBeCoarse(page.rows)) return page;
    const refined = await new PageRefiner(this.#dataset, this.#pageRows, start, page.end).run(page.rows);
    if (refined.end < page.end) this.#pager.limitSpan(refined.end - start);
    return refined;
  }
}

/** Reads one page again, by ranges of indexes. */
class PageRefiner {
  readonly #dataset: Dataset;
  readonly #pageRows: number;
  readonly #start: number;
  /** The end of the page. It moves earlier if there are too many rows to hold. */
  #end: number;
  #rows: PulledRow[] = [];

  constructor(dataset: Dataset, pageRows: number, start: number, end: number) {
    this.#dataset = dataset;
    this.#pageRows = pageRows;
    this.#start = start;
    this.#end = end;
  }

  async run(sample: readonly PulledRow[]): Promise<Page> {
    await this.#take(ALL_INDEXES, sample, this.#start, this.#end);
    // A range of small indexes may have come back empty from sampling, so each index without rows is read by
    // itself.
    const found = new Set(this.#rows.map(({ index }) => index));
    const listed = await this.#dataset.indexesBetween(this.#start, this.#end);
    const sampled = sample.filter(({ second }) => second < this.#end).map(({ index }) => index);
    for (const index of new Set([...listed, ...sampled]))
      if (!found.has(index)) await this.#read({ only: index }, this.#start, this.#end);
    return { rows: this.#rows.sort(bySecond), end: this.#end };
  }

  async #read(range: IndexRange, from: number, to: number): Promise<void> {
    const pager = new Pager(this.#dataset, this.#pageRows, range);
    for (let start = from; start < Math.min(to, this.#end); ) {
      const page = await pager.pageFrom(start, Math.min(to, this.#end));
      await this.#take(range, page.rows, start, page.end);
      start = page.end;
    }
  }

  async #take(range: IndexRange, rows: readonly PulledRow[], from: number, to: number): Promise<void> {
    const narrower = mayBeCoarse(rows) ? splitRange(range, rows) : undefined;
    if (narrower === undefined) this.#keep(rows);
    else for (const each of narrower) await this.#read(each, from, to);
  }

  #keep(rows: readonly PulledRow[]): void {
    for (const row of rows) this.#rows.push(row);
    if (this.#rows.length <= HELD_PAGES_MAX * this.#pageRows) return;
    const middle = this.#rows.sort(bySecond)[Math.floor(this.#rows.length / 2)] as PulledRow;
    this.#end = Math.max(middle.second, this.#start + 1);
    this.#rows = this.#rows.filter(({ second }) => second < this.#end);
  }
}
