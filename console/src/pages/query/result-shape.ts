/** What the columns of a result mean for a chart: which are amounts, and what a step without a row stands for. */

import type { ResultColumn } from '../../api/results.js';
import { DAY_S, HOUR_S } from '../../ui/format.js';
import type { Step } from '../../ui/steps.js';
import { calledFunction, type Outline, outlineSelect, type SelectItem, unquoted } from './select-outline.js';

export interface Amount {
  /** The place of its column. */
  readonly at: number;
  /** Its value in a step without a row: 0 for a sum or a count, and otherwise a gap. */
  readonly empty: 0 | null;
}

export interface Shape {
  /** Every other column says what a row is about. */
  readonly amounts: readonly Amount[];
  /** If the first column is a time that is rounded to steps. */
  readonly step?: Step;
  /** The first and the last step of the period, in seconds. By default those of the rows. */
  readonly period?: readonly [first: number, last: number];
  readonly hasSubtotals?: boolean;
}

const UNITS: Readonly<Record<string, Step>> = {
  second: 1,
  minute: 60,
  fiveminutes: 300,
  tenminutes: 600,
  fifteenminutes: 900,
  hour: HOUR_S,
  day: DAY_S,
  date: DAY_S,
  week: 7 * DAY_S,
  monday: 7 * DAY_S,
  month: 'month',
};

/** The aggregates that give 0 for no rows. */
const ZERO_WHEN_EMPTY =
  /^(count(Distinct)?|sum(Kahan|WithOverflow)?|uniq(Exact|Combined(64)?|HLL12)?)(If)?$/i;
const AGGREGATE =
  /\b(count|sum|uniq|avg|min|max|any|arg|median|quantile|stddev|var|covar|corr|group|topK)\w* \(/i;

function findStep(expression: string): Step | undefined {
  const name = calledFunction(expression)?.toLowerCase() ?? '';
  if (/^date_?trunc$/.test(name)) return UNITS[/'(\w+)'/.exec(expression)?.[1]?.toLowerCase() ?? ''];
  if (name !== 'tostartofinterval') return UNITS[name.replace(/^to(startof)?/, '')];
  const [, times, unit = ''] = / , (?:INTERVAL )?'?(\d+)'? ([a-z]+?)s?\b/i.exec(expression) ?? [];
  const step = UNITS[unit.toLowerCase()];
  if (typeof step === 'number') return Number(times) * step;
  return times === '1' ? step : undefined;
}

function isGroupedBy({ groupBy }: Outline, { expression, alias }: SelectItem, at: number): boolean {
  if (/^(ALL$|(ROLLUP|CUBE|GROUPING SETS) \()/i.test(groupBy[0] ?? '')) return !AGGREGATE.test(expression);
  return groupBy.some((key) => [expression, alias, String(at + 1)].includes(key) || unquoted(key) === alias);
}

/** Without a GROUP BY to say so, the amounts are the numbers at the end of a row. */
function findLastNumbers(columns: readonly ResultColumn[], numbers: readonly number[]): readonly number[] {
  const lastOther = columns.findLastIndex(({ kind }) => kind !== 'number');
  // If every column is a number, the first says what a row is about.
  const last = numbers.filter((at) => at > Math.max(0, lastOther));
  return last.length > 0 ? last : numbers;
}

/** Reads the shape out of SQL that a user wrote. Where it is unsure, it assumes no step and no zero. */
export function inferShape(sql: string, columns: readonly ResultColumn[]): Shape {
  const numbers = [...columns.keys()].filter((at) => columns[at]?.kind === 'number');
  const outline = outlineSelect(sql);
  const isReadable = outline?.items.length === columns.length;
  if (!isReadable || outline.groupBy.length === 0)
    return { amounts: findLastNumbers(columns, numbers).map((at) => ({ at, empty: null })) };
  const itemAt = (at: number): SelectItem => outline.items[at] as SelectItem;
  const isZero = (at: number): boolean =>
    !outline.dropsGroups && ZERO_WHEN_EMPTY.test(calledFunction(itemAt(at).expression) ?? '');
  return {
    amounts: numbers
      .filter((at) => !isGroupedBy(outline, itemAt(at), at))
      .map((at) => ({ at, empty: isZero(at) ? 0 : null })),
    step: findStep(itemAt(0).expression),
    hasSubtotals: outline.hasSubtotals,
  };
}

/** The places of the columns that say what a row is about. */
export const listKeys = (columns: readonly ResultColumn[], { amounts }: Shape): number[] =>
  [...columns.keys()].filter((place) => !amounts.some(({ at }) => at === place));
