import { type ReactNode, useEffect, useRef, useState } from 'react';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { Swatch } from './layout.js';
import { colorOf, describeTime, type Plot, plotOptions } from './plot-options.js';
import { useIsDark } from './theme.js';

interface ChartProps extends Plot {
  readonly label: string;
  readonly height?: number;
}

const dataOf = ({ x, series }: Pick<Plot, 'x' | 'series'>): uPlot.AlignedData =>
  [x, ...series.map(({ values }) => values)] as uPlot.AlignedData;

function summarize({ label, series, format }: ChartProps): string {
  const spans = series.map(({ label: name, values }) => {
    const known = values.filter((value) => value !== null);
    return known.length === 0
      ? `${name}: none`
      : `${name}: ${format(Math.min(...known))} to ${format(Math.max(...known))}`;
  });
  return `${label}. ${spans.join('; ')}`;
}

/** Draws only the values that it is given: a null is a gap, and no line crosses it. */
export function Chart(props: ChartProps): ReactNode {
  const { x, series, format, formatX = (time) => describeTime(time, props), height = 200 } = props;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  const [cursor, setCursor] = useState<{
    readonly at: number;
    readonly isOnLeft: boolean;
    readonly left: number;
  }>();
  latest.current = props;
  const look = JSON.stringify([
    useIsDark(),
    props.formatX === undefined,
    props.step,
    props.timeZone,
    series.map(({ label, kind, color }) => [label, kind, color]),
  ]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: uPlot fixes the look when it is made.
  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const follow = ({ cursor: { idx, left = 0 }, over, width }: uPlot): void =>
      setCursor(
        typeof idx === 'number'
          ? { at: idx, left: left + over.offsetLeft, isOnLeft: left + over.offsetLeft < width / 2 }
          : undefined,
      );
    const options = {
      ...plotOptions(() => latest.current),
      width: element.clientWidth,
      height,
      hooks: { setCursor: [follow] },
    };
    const made = new uPlot(options, dataOf(latest.current), element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    plot.current = made;
    // So that a test can read what is drawn.
    Object.assign(element, { plot: made });
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [look, height]);
  useEffect(() => plot.current?.setData(dataOf({ x, series })), [x, series]);

  const placed = [...series.entries()];
  const swatchOf = (at: number, each: (typeof series)[number]): ReactNode => (
    <Swatch color={colorOf(each, at)} isDashed={each.kind === 'dashed'} />
  );
  return (
    <div className="chart">
      <div className="plot" ref={frame} role="img" aria-label={summarize(props)} style={{ height }} />
      {cursor && cursor.at < x.length && (
        <div className={cursor.isOnLeft ? 'tip' : 'tip before'} style={{ left: cursor.left }}>
          <span className="note">{formatX(x[cursor.at] as number)}</span>
          {placed
            .filter(([, { values }]) => typeof values[cursor.at] === 'number')
            .map(([at, each]) => (
              <div key={at}>
                {swatchOf(at, each)}
                <span className="clipped">{each.label}</span>
                <b>{format(each.values[cursor.at] as number)}</b>
              </div>
            ))}
        </div>
      )}
      {series.length > 1 && (
        <ul className="legend">
          {placed.map(([at, each]) => (
            <li key={at}>
              {swatchOf(at, each)}
              <span className="clipped">{each.label}</span>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
