/** How uPlot draws each kind of chart. A canvas cannot use a CSS variable, so its colours are read here. */

import uPlot from 'uplot';
import { clockTime, DAY_S } from './format.js';
import { paletteColor } from './palette.js';
import { type Step, secondsIn, type Values } from './steps.js';

export interface Series {
  readonly label: string;
  readonly values: Values;
  /** By default a line. */
  readonly kind?: 'area' | 'bars' | 'dots' | 'dashed';
  /** By default the next of the palette. */
  readonly color?: string;
}

export interface Plot {
  /** In rising order. Seconds of UTC, unless there is a `formatX`. */
  readonly x: readonly number[];
  readonly series: readonly Series[];
  readonly format: (value: number) => string;
  readonly formatX?: (value: number) => string;
  /** The time that each value covers. From a day up, `x` holds dates: each is the UTC midnight of its date. */
  readonly step?: Step;
  /** The zone whose clock a time is shown on. By default UTC. */
  readonly timeZone?: string;
}

export const colorOf = ({ color }: Series, at: number): string => color ?? paletteColor(at);

const FONT = '11px "Inter Variable", system-ui, sans-serif';
/** The distances between the labels of an axis of dates, in days. uPlot takes 30 for a month and 365 for a year. */
const DATE_TICKS = [1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825, 3650, 36_500];

const hasDates = ({ step }: Plot): boolean => step !== undefined && secondsIn(step) >= DAY_S;
const zoneOf = (plot: Plot): string => (hasDates(plot) ? undefined : plot.timeZone) ?? 'UTC';

/** A value between two gaps has no line to lie on, so it is drawn as a point. */
function findLoneValues(plot: uPlot, index: number): number[] {
  const values = (plot.data[index] ?? []) as Values;
  const isGap = (at: number): boolean => typeof values[at] !== 'number';
  return [...values.keys()].filter((at) => !isGap(at) && isGap(at - 1) && isGap(at + 1));
}

const resolved = (variable: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(variable.slice(4, -1));

function seriesOptions(series: Series, at: number): uPlot.Series {
  const stroke = resolved(colorOf(series, at));
  const dots = { show: true, size: 5, width: 0, fill: stroke };
  if (series.kind === 'dots') return { stroke, paths: () => null, points: { ...dots, fill: `${stroke}a0` } };
  if (series.kind === 'bars')
    return {
      stroke,
      fill: stroke,
      width: 0,
      points: { show: false },
      paths: uPlot.paths.bars?.({ size: [0.7, 40], radius: [0.08, 0] }),
    };
  return {
    stroke,
    width: series.kind === 'dashed' ? 1.25 : 1.75,
    dash: series.kind === 'dashed' ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    fill: series.kind === 'area' ? `${stroke}18` : undefined,
    points: { ...dots, show: false, filter: findLoneValues },
  };
}

/** A time in full, with no more digits than its step has, and with its zone. */
export function describeTime(seconds: number, plot: Plot): string {
  const text = clockTime(1000 * seconds, zoneOf(plot));
  if (hasDates(plot)) return text.slice(0, plot.step === 'month' ? 7 : 10);
  return `${text.replace(/:00$/, '')} ${zoneOf(plot)}`;
}

function tickLabel(seconds: number, tickSeconds: number, timeZone: string): string {
  const clock = clockTime(1000 * seconds, timeZone).slice(11);
  if (tickSeconds < DAY_S && clock !== '00:00:00') return clock.slice(0, tickSeconds < 60 ? 8 : 5);
  const fields = tickSeconds < 28 * DAY_S ? ({ day: 'numeric' } as const) : ({ year: 'numeric' } as const);
  return new Date(1000 * seconds).toLocaleDateString('en-US', { month: 'short', ...fields, timeZone });
}

function rangeOf({ x, series, step, formatX }: Plot): [number, number] {
  const least = x[0] ?? 0;
  const most = x.at(-1) ?? 0;
  if (formatX !== undefined) return [least - 0.5 - (most - least) / 50, most + 0.5 + (most - least) / 50];
  const width = step === undefined ? (x[1] ?? least + DAY_S) - least : secondsIn(step);
  const margin = least === most || series.some(({ kind }) => kind === 'bars') ? width / 2 : 0;
  return [least - margin, most + margin];
}

function ticksOf(plot: Plot): Pick<uPlot.Axis, 'incrs'> {
  if (!hasDates(plot)) return {};
  const least = plot.step === 'month' ? 30 : 1;
  return { incrs: DATE_TICKS.filter((days) => days >= least).map((days) => days * DAY_S) };
}

/** The options read the plot anew at each drawing, so that the chart need not be rebuilt for new values. */
export function plotOptions(current: () => Plot): Omit<uPlot.Options, 'width' | 'height'> {
  const { series, formatX } = current();
  const timeZone = zoneOf(current());
  const timeLabels: uPlot.Axis.DynamicValues = (_plot, times, _axis, _space, tickSeconds) =>
    times.map((seconds) => tickLabel(seconds, tickSeconds, timeZone));
  const axis = { stroke: resolved('var(--muted)'), font: FONT, ticks: { show: false } };
  const labels = (format: (value: number) => string) => (_: uPlot, values: number[]) =>
    values.map((value) => format(value));
  return {
    legend: { show: false },
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { size: 7 } },
    tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), timeZone),
    scales: {
      x: { time: formatX === undefined, range: () => rangeOf(current()) },
      y: {
        range: (_, least, most) =>
          least || most ? uPlot.rangeNum(Math.min(0, least), Math.max(0, most), 0.05, true) : [0, 1],
      },
    },
    axes: [
      {
        ...axis,
        ...ticksOf(current()),
        size: 28,
        space: 70,
        grid: { show: false },
        values: formatX ? labels((value) => current().formatX?.(value) ?? '') : timeLabels,
      },
      {
        ...axis,
        size: 62,
        space: 36,
        grid: { stroke: resolved('var(--line)'), width: 1 },
        values: labels((value) => current().format(value)),
      },
    ],
    series: [{}, ...series.map((each, at) => ({ label: each.label, ...seriesOptions(each, at) }))],
  };
}
