import type { Cell, TableRow } from '../../formats/reader.js';
import { type DayOrder, dependsOnOrder, type TimeReader } from '../../formats/values/time-reader.js';
import { TimeSurvey } from '../../formats/values/time-survey.js';

/** Checks the times of one file's events, and keeps their range under either order of day and month. */
export class TimeRange {
  readonly field: string;
  readonly orders: TimeSurvey;
  readonly earliest = { dmy: Number.POSITIVE_INFINITY, mdy: Number.POSITIVE_INFINITY };
  readonly latest = { dmy: 0, mdy: 0 };
  readonly #times: TimeReader;
  /** Rows next to each other often have the same time. */
  #lastGood: Cell;

  constructor(field: string, times: TimeReader) {
    this.field = field;
    this.orders = new TimeSurvey(times);
    this.#times = times;
  }

  /** Throws a FieldError if the cell is not a time in either order. */
  take(cell: Cell, row: TableRow): void {
    if (cell === this.#lastGood && cell !== undefined) return;
    const times = this.#times;
    if (times.hasFormat || typeof cell !== 'string' || !dependsOnOrder(cell)) {
      const timeMs = times.time(this.field, cell, 'dmy');
      this.#widen('dmy', timeMs);
      this.#widen('mdy', timeMs);
    } else {
      if (!this.orders.take(cell, row)) times.time(this.field, cell, 'dmy');
      this.#widen('dmy', times.uncheckedTime(this.field, cell, 'dmy'));
      this.#widen('mdy', times.uncheckedTime(this.field, cell, 'mdy'));
    }
    this.#lastGood = cell;
  }

  /** Takes the range of times that are the same in either order. */
  takeRange(earliestMs: number, latestMs: number): void {
    for (const timeMs of [earliestMs, latestMs]) {
      this.#widen('dmy', timeMs);
      this.#widen('mdy', timeMs);
    }
  }

  /** A time that does not exist makes both bounds NaN. */
  #widen(order: DayOrder, timeMs: number): void {
    this.earliest[order] = Math.min(this.earliest[order], timeMs);
    this.latest[order] = Math.max(this.latest[order], timeMs);
  }
}
