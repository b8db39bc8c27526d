/** How uPlot draws each kind of chart. A canvas cannot use a CSS variable, so its colours are read here. */

import uPlot from 'uplot';

export type Values = readonly (number | null)[];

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
  /** By default that of the values. */
  readonly range?: readonly [number, number];
}

export const PALETTE_SIZE = 8;
export const paletteColor = (at: number): string => `var(--series-${(at % PALETTE_SIZE) + 1})`;
export const colorOf = ({ color }: Series, at: number): string => color ?? paletteColor(at);

const FONT = '11px "Inter Variable", system-ui, sans-serif';
/** A line with fewer values than this marks each with a point. */
const SPARSE_VALUES = 8;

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
  const isSparse = (plot: uPlot, index: number): boolean =>
    ((plot.data[index] ?? []) as Values).filter((value) => value !== null).length < SPARSE_VALUES;
  return {
    stroke,
    spanGaps: true,
    width: series.kind === 'dashed' ? 1.25 : 1.75,
    dash: series.kind === 'dashed' ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    fill: series.kind === 'area' ? `${stroke}18` : undefined,
    points: { ...dots, show: isSparse },
  };
}

function timeLabels(_: uPlot, times: number[], _axis: number, _space: number, step: number): string[] {
  return times.map((seconds) => {
    const date = new Date(1000 * seconds);
    if (step < 86_400 && seconds % 86_400 !== 0) return date.toISOString().slice(11, step < 60 ? 19 : 16);
    const fields = step < 28 * 86_400 ? ({ day: 'numeric' } as const) : ({ year: 'numeric' } as const);
    return date.toLocaleDateString('en-US', { month: 'short', ...fields, timeZone: 'UTC' });
  });
}

function rangeOf({ x, series, range, formatX }: Plot): [number, number] {
  const [least, most] = range ?? [x[0] ?? 0, x.at(-1) ?? 0];
  if (formatX !== undefined) return [least - 0.5 - (most - least) / 50, most + 0.5 + (most - least) / 50];
  const step = x.length > 1 ? (x[1] as number) - (x[0] as number) : 86_400;
  const margin = least === most || series.some(({ kind }) => kind === 'bars') ? step / 2 : 0;
  return [least - margin, most + margin];
}

/** The options read the plot anew at each drawing, so that the chart need not be rebuilt for new values. */
export function plotOptions(current: () => Plot): Omit<uPlot.Options, 'width' | 'height'> {
  const { series, formatX } = current();
  const axis = { stroke: resolved('var(--muted)'), font: FONT, ticks: { show: false } };
  const labels = (format: (value: number) => string) => (_: uPlot, values: number[]) =>
    values.map((value) => format(value));
  return {
    legend: { show: false },
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { size: 7 } },
    tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), 'Etc/UTC'),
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
    series: [{}, ...series.map(seriesOptions)],
  };
}
