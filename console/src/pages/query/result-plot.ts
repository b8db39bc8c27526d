/** Turns a result that starts with a time into the series of a chart. */

import { DateTime } from 'luxon';
import { timeZoneOf } from '../../api/column-kinds.js';
import type { Cell, Result } from '../../api/results.js';
import { DAY_S } from '../../ui/format.js';
import { PALETTE_SIZE } from '../../ui/palette.js';
import type { Plot, Series } from '../../ui/plot-options.js';
import { fillSteps, listSteps, type Step, secondsIn } from '../../ui/steps.js';
import { listKeys, type Shape } from './result-shape.js';

/** A period with more steps than this is drawn as dots. */
const STEPS_MAX = 50_000;

type Row = readonly Cell[];

interface Point {
  readonly time: number;
  readonly value: number;
}

interface Group {
  readonly label: string;
  readonly empty: 0 | null;
  readonly points: Point[];
}

export interface ResultPlot extends Omit<Plot, 'format'> {
  /** Only the largest of them are in `series`. */
  readonly seriesCount: number;
  /** Rows without a time, such as subtotals over all times. */
  readonly timelessRows: number;
}

export const labelOf = (row: Row, places: readonly number[]): string =>
  places.map((at) => (row[at] ?? 'NULL') || '(empty)').join(' · ');

export const isOverTime = ({ columns }: Result, { amounts }: Shape): boolean =>
  columns[0]?.kind === 'time' && amounts.length > 0;

/** Makes a reader of cells as seconds. A step of days or more gives dates, which have no zone. */
function timeReader(zone: string, { step, hasSubtotals }: Shape): (cell: Cell | undefined) => number {
  const isDate = step !== undefined && secondsIn(step) >= DAY_S;
  const known = new Map<string, number>();
  return (cell) => {
    if (!cell) return Number.NaN;
    const seconds = known.get(cell) ?? DateTime.fromSQL(cell, { zone }).toSeconds();
    known.set(cell, seconds);
    if (hasSubtotals && seconds === 0) return Number.NaN;
    return isDate ? Date.parse(cell.slice(0, 10)) / 1000 : seconds;
  };
}

/** One group for each amount and each combination of the other columns, the largest first. */
function groupRows({ columns, rows, isCut }: Result, shape: Shape, times: readonly number[]): Group[] {
  const keys = listKeys(columns, shape).slice(1);
  const isAmountNamed = keys.length === 0 || shape.amounts.length > 1;
  const groups = new Map<string, Group>();
  for (const [number, row] of rows.entries()) {
    const time = times[number] as number;
    for (const { at, empty } of Number.isNaN(time) ? [] : shape.amounts) {
      const id = JSON.stringify([at, keys.map((key) => row[key])]);
      const label = [labelOf(row, keys), isAmountNamed && columns[at]?.name].filter(Boolean).join(' · ');
      // In a result that is cut, a missing row may only be further on.
      const group = groups.get(id) ?? { label, empty: isCut ? null : empty, points: [] };
      const value = Number(row[at] ?? Number.NaN);
      if (Number.isFinite(value)) group.points.push({ time, value });
      groups.set(id, group);
    }
  }
  const sizes = new Map(
    [...groups.values()].map((group) => [
      group,
      group.points.reduce((sum, { value }) => sum + Math.abs(value), 0),
    ]),
  );
  return [...sizes].sort(([, a], [, b]) => b - a).map(([group]) => group);
}

/** All steps of the period. Undefined unless each point has a step to itself. */
function findSteps(groups: readonly Group[], ends: readonly number[], step: Step): number[] | undefined {
  const first = ends.reduce((least, time) => Math.min(least, time), Number.POSITIVE_INFINITY);
  const last = ends.reduce((most, time) => Math.max(most, time), Number.NEGATIVE_INFINITY);
  if ((last - first) / secondsIn(step) > STEPS_MAX) return undefined;
  const steps = listSteps(first, last, step);
  const fits = ({ points }: Group): boolean => {
    const free = new Set(steps);
    return points.every(({ time }) => free.delete(time));
  };
  return groups.every(fits) ? steps : undefined;
}

function plotLines(groups: readonly Group[], steps: readonly number[]): Series[] {
  return groups.map(({ label, points, empty }) => ({
    label,
    kind: groups.length === 1 ? 'area' : undefined,
    values: fillSteps(
      steps,
      points,
      ({ time }) => time,
      ({ value }) => value,
      empty,
    ),
  }));
}

/** A dot for each point, also where several share a time, and no line that would claim what lies between them. */
function plotDots(groups: readonly Group[]): Pick<Plot, 'x' | 'series'> {
  const dots = groups
    .flatMap((group) => group.points.map((point) => ({ ...point, group })))
    .sort((a, b) => a.time - b.time);
  return {
    x: dots.map(({ time }) => time),
    series: groups.map((group) => ({
      label: group.label,
      kind: 'dots',
      values: dots.map((dot) => (dot.group === group ? dot.value : null)),
    })),
  };
}

export function buildPlot(result: Result, shape: Shape): ResultPlot {
  const { step, period = [] } = shape;
  const timeZone = timeZoneOf(result.columns[0]?.type ?? '');
  const readTime = timeReader(timeZone, shape);
  const times = result.rows.map(([cell]) => readTime(cell));
  const known = times.filter((time) => !Number.isNaN(time));
  const all = groupRows(result, shape, times);
  const groups = all.slice(0, PALETTE_SIZE);
  const steps = step && findSteps(groups, result.isCut ? known : [...known, ...period], step);
  return {
    ...(steps ? { x: steps, series: plotLines(groups, steps) } : plotDots(groups)),
    step,
    timeZone,
    seriesCount: all.length,
    timelessRows: times.length - known.length,
  };
}
