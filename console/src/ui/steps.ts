/** The steps of a chart over time. A query gives no row for an empty step, so the chart must be told what that means. */

import { DAY_S } from './format.js';

/** A number of seconds, or a calendar month. */
export type Step = number | 'month';

/** A null is a gap. */
export type Values = readonly (number | null)[];

/** A month counts as 30 days. */
export const secondsIn = (step: Step): number => (step === 'month' ? 30 * DAY_S : step);

/** The start of each step from `first` to `last`, both included, in seconds. */
export function listSteps(first: number, last: number, step: Step): number[] {
  const starts: number[] = [];
  for (let start = first; start <= last; ) {
    starts.push(start);
    const date = new Date(1000 * start);
    start = step === 'month' ? date.setUTCMonth(date.getUTCMonth() + 1) / 1000 : start + step;
  }
  return starts;
}

/**
 * The rows' amounts at each step, of which each has at most one row. An empty step is 0 for a sum or a count, and a
 * gap (null) for anything else, such as a mean.
 */
export function fillSteps<Row>(
  steps: readonly number[],
  rows: readonly Row[],
  timeOf: (row: Row) => number,
  amountOf: (row: Row) => number | null,
  empty: 0 | null,
): Values {
  const amounts = new Map(rows.map((row) => [timeOf(row), amountOf(row)]));
  return steps.map((start) => amounts.get(start) ?? empty);
}
