/** What the explorer asks. A question may come from a link, so each part is checked against the table. */

import { itemTypeOf, kindOf } from '../../api/column-kinds.js';
import type { ColumnInfo } from '../../api/schema.js';
import { PALETTE_SIZE } from '../../ui/palette.js';
import { requireChoice } from '../../ui/use-options.js';

export const MEASURES = {
  count: 'Events',
  sum: 'Sum',
  average: 'Average',
  min: 'Minimum',
  max: 'Maximum',
  median: 'Median',
  p99: '99th percentile',
  unique: 'Unique values',
};
export const SPANS = {
  '1 HOUR': 'Last hour',
  '1 DAY': 'Last 24 hours',
  '7 DAY': 'Last 7 days',
  '30 DAY': 'Last 30 days',
  '1 YEAR': 'Last year',
  all: 'All time',
};
export const STEPS = {
  none: 'In total',
  Minute: 'By minute',
  Hour: 'By hour',
  Day: 'By day',
  Month: 'By month',
};
export const GROUPS = { largest: `The largest ${PALETTE_SIZE}`, all: 'All' };
export const TESTS = { '=': 'is', '!=': 'is not', '>': 'is above', '<': 'is below', contains: 'contains' };

/** A question as the address has it. */
export const DEFAULT_OPTIONS = {
  table: '',
  measure: 'count',
  of: '',
  by: '',
  groups: 'largest',
  span: '1 DAY',
  step: 'Hour',
  filters: '',
};
export type QuestionOptions = Readonly<typeof DEFAULT_OPTIONS>;

export type Filter = readonly [column: string, test: string, value: string];

export interface Condition {
  readonly column: ColumnInfo;
  readonly test: keyof typeof TESTS;
  /** It fits the column's type. A time is in the form `2026-03-10 14:00:00.000`. */
  readonly value: string;
}

/** A question that the table can answer. */
export interface Question {
  readonly table: string;
  readonly columns: readonly ColumnInfo[];
  readonly measure: keyof typeof MEASURES;
  /** Absent for a count. */
  readonly of?: ColumnInfo;
  readonly by?: ColumnInfo;
  readonly groups: keyof typeof GROUPS;
  /** Absent for a view without a time. Then the span is `all`, and the step `none`. */
  readonly time?: ColumnInfo;
  readonly span: keyof typeof SPANS;
  readonly step: keyof typeof STEPS;
  readonly conditions: readonly Condition[];
}

export function parseFilters(filters: string): Filter[] {
  const values = [...new URLSearchParams(filters).values()];
  return Array.from(
    { length: Math.floor(values.length / 3) },
    (_, at) => values.slice(3 * at, 3 * at + 3) as [string, string, string],
  );
}

export const filtersText = (filters: readonly Filter[]): string =>
  new URLSearchParams(filters.flat().map((value) => ['f', value])).toString();

/** The time of a row: `timestamp`, or in a view without that, its first time. */
export function findTime(columns: readonly ColumnInfo[]): ColumnInfo | undefined {
  const times = columns.filter(({ type }) => kindOf(type) === 'time');
  return times.find(({ name }) => name === 'timestamp') ?? times[0];
}

/** The columns that one can measure, split by or filter on. */
export function listChoosable(columns: readonly ColumnInfo[]): ColumnInfo[] {
  const time = findTime(columns);
  const others = columns.filter((column) => column !== time);
  const isStandard = ({ name }: ColumnInfo): boolean => ['namespace', '_sample_interval'].includes(name);
  return [...others.filter((column) => !isStandard(column)), ...others.filter(isStandard)];
}

export const listMeasurable = (measure: string, columns: readonly ColumnInfo[]): ColumnInfo[] =>
  listChoosable(columns).filter(({ type }) => measure === 'unique' || kindOf(type) === 'number');

function readTime(text: string): string | undefined {
  const [, date, clock = '00:00'] =
    /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?)Z?)?$/.exec(text) ?? [];
  const time = new Date(`${date}T${clock}Z`).toJSON();
  // February 30 would be read as a day in March.
  return date && time?.startsWith(date) ? time.slice(0, -1).replace('T', ' ') : undefined;
}

/** For each kind of column but text: what a value must look like, and a reader that gives undefined if it does not. */
const VALUE_FORMS: Readonly<Record<string, readonly [string, (text: string) => string | undefined]>> = {
  number: ['a number, such as 404 or 0.5', (text) => /^-?\d*\.?\d+(e[-+]?\d+)?$/i.exec(text)?.[0]],
  boolean: ['true or false', (text) => /^(true|false)$/.exec(text.toLowerCase())?.[0]],
  time: ['a time in UTC, such as 2026-03-10 14:00', readTime],
};

function readCondition(column: ColumnInfo, givenTest: string, given: string): Condition {
  const test = requireChoice('test', TESTS, givenTest);
  const form = VALUE_FORMS[kindOf(itemTypeOf(column.type) ?? column.type)];
  if (test === 'contains' || form === undefined) return { column, test, value: given };
  const [expected, read] = form;
  const value = read(given.trim());
  if (value === undefined) throw new Error(`The filter on ${column.name} needs ${expected}, not "${given}".`);
  return { column, test, value };
}

/** Throws, in plain words, for anything that the table lacks. Another question is never asked in its place. */
export function readQuestion(options: QuestionOptions, columns: readonly ColumnInfo[]): Question {
  const { table } = options;
  function requireColumn(name: string): ColumnInfo {
    const column = columns.find((each) => each.name === name);
    if (column !== undefined) return column;
    throw new Error(`${table} has no column "${name}". It may have been renamed or dropped. Choose another.`);
  }
  function findMeasured(measure: keyof typeof MEASURES): ColumnInfo {
    const measurable = listMeasurable(measure, columns);
    const column = options.of ? requireColumn(options.of) : measurable[0];
    if (column !== undefined && measurable.includes(column)) return column;
    throw new Error(`"${MEASURES[measure]}" needs a column of numbers. Choose one, or another measure.`);
  }
  const measure = requireChoice('measure', MEASURES, options.measure);
  const time = findTime(columns);
  return {
    table,
    columns,
    measure,
    of: measure === 'count' ? undefined : findMeasured(measure),
    by: options.by ? requireColumn(options.by) : undefined,
    groups: requireChoice('choice of groups', GROUPS, options.groups),
    time,
    span: time ? requireChoice('period', SPANS, options.span) : 'all',
    step: time ? requireChoice('step', STEPS, options.step) : 'none',
    conditions: parseFilters(options.filters)
      .filter(([, , value]) => value !== '')
      .map(([name, test, value]) => readCondition(requireColumn(name), test, value)),
  };
}
