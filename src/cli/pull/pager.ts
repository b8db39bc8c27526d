import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { timeText } from '../../base/model/time.js';
import type { Dataset, PulledRow } from './dataset.js';
import type { IndexRange } from './index-range.js';

export const HOUR_SECONDS = 3600;
const DAY_SECONDS = 24 * HOUR_SECONDS;
/** The service keeps three months. */
const KEPT_SECONDS = 100 * DAY_SECONDS;
const SECOND_ROWS_MAX = 200_000;
const GROWTH = 4;
/** Each of the service's resolutions has a tenth of the rows of the one before. */
const RESOLUTION_STEP = 10;

export const hourOf = (second: number): number => second - (second % HOUR_SECONDS);

export const smallestInterval = (rows: readonly PulledRow[]): number =>
  rows.reduce((least, { sampleInterval }) => Math.min(least, sampleInterval), Number.POSITIVE_INFINITY);

/** All the rows from the requested start up to, but not including, the second `end`. */
export interface Page {
  readonly rows: readonly PulledRow[];
  readonly end: number;
}

/**
 * Reads a dataset page by page, and adjusts the span of time that it asks for. It follows three rules:
 *
 * - A page ends between two seconds, since the rows of one second have no order to resume from.
 * - Sampled rows are accepted only for an hour or less, since the service answers longer ranges from coarser samples.
 * - An empty answer is believed only for a day or less, since a coarse sample of a few rows may be empty.
 */
export class Pager {
  readonly #dataset: Dataset;
  readonly #pageRows: number;
  readonly #indexes: IndexRange;
  /** How many seconds to ask for next. */
  #span = Number.POSITIVE_INFINITY;
  /** The hour in which a long range found its first sampled row. */
  #sampledHour = 0;

  constructor(dataset: Dataset, pageRows: number, indexes: IndexRange) {
    this.#dataset = dataset;
    this.#indexes = indexes;
    this.#pageRows = pageRows;
  }

  limitSpan(seconds: number): void {
    this.#span = Math.min(this.#span, seconds);
  }

  async pageFrom(start: number, to: number): Promise<Page> {
    for (;;) {
      const end = Math.min(to, start + this.#span, start < this.#sampledHour ? this.#sampledHour : to);
      const { rows, hasMore } = await this.#dataset.rowsBetween(start, end, this.#pageRows, this.#indexes);
      const sampled = rows.find(({ sampleInterval }) => sampleInterval > 1);
      if (sampled !== undefined && end - start > HOUR_SECONDS) {
        this.#sampledHour = hourOf(sampled.second);
        if (this.#sampledHour <= start) this.#span = HOUR_SECONDS;
        continue;
      }
      const finerSpan = await this.#findFinerSpan(rows, start, end);
      if (finerSpan !== undefined) {
        this.#span = finerSpan;
        continue;
      }
      const keptFrom = to - KEPT_SECONDS;
      if (rows.length === 0 && end > keptFrom && end - start >= DAY_SECONDS) {
        this.#span = DAY_SECONDS;
        if (start < keptFrom) return { rows, end: keptFrom };
        if (end - start === DAY_SECONDS) return { rows, end };
        continue;
      }
      const last = rows.at(-1)?.second ?? start;
      // All the rows are in one later second. If this is a coarse sample it may have missed earlier rows, so ask
      // again for the seconds before that one.
      if (hasMore && sampled !== undefined && rows[0]?.second === last && last > start) {
        this.#span = last - start;
        continue;
      }
      if (hasMore) this.#span = Math.max(1, last - (rows[0]?.second ?? start));
      else if (end === this.#sampledHour) this.#span = HOUR_SECONDS;
      else if (rows.length * GROWTH <= this.#pageRows)
        this.#span = Math.min(this.#span * GROWTH, sampled === undefined ? to : HOUR_SECONDS);
      if (!hasMore) return { rows, end };
      return last > start
        ? { rows: rows.filter(({ second }) => second < last), end: last }
        : this.#wholeSecond(start);
    }
  }

  /**
   * The rows of a single index may have been sampled when they were written, or only for this query. Asking for a
   * shorter range tells which. Returns that range's length if its rows are finer, and otherwise undefined.
   */
  async #findFinerSpan(rows: readonly PulledRow[], start: number, end: number): Promise<number | undefined> {
    const tenth = rows[Math.floor(rows.length / RESOLUTION_STEP)];
    if (!('only' in this.#indexes) || tenth === undefined) return undefined;
    if (rows.some(({ sampleInterval }) => sampleInterval % RESOLUTION_STEP !== 0)) return undefined;
    const shorterEnd = Math.max(tenth.second, (rows[0] as PulledRow).second + 1);
    if (shorterEnd >= end) return undefined;
    const shorter = await this.#dataset.rowsBetween(start, shorterEnd, this.#pageRows, this.#indexes);
    return smallestInterval(shorter.rows) < smallestInterval(rows) ? shorterEnd - start : undefined;
  }

  async #wholeSecond(second: number): Promise<Page> {
    const { rows, hasMore } = await this.#dataset.rowsBetween(
      second,
      second + 1,
      SECOND_ROWS_MAX,
      this.#indexes,
    );
    if (!hasMore) return { rows, end: second + 1 };
    throw new TallyhouseError(
      'too-large',
      `The second at ${timeText(second * 1000)} has more rows than the ${count(rows.length)} that one answer holds.`,
    );
  }
}
