import { fillSteps, listSteps, type Values } from '../ui/steps.js';
import { type Loading, type Refresh, useLoading } from './loading.js';
import { selectRows } from './request.js';

/** Every step of a period, and the rows of those steps that have any. */
export interface Timeline<Row> {
  readonly steps: readonly number[];
  readonly step: number;
  readonly rows: readonly Row[];
}

export interface TimelineQuery {
  /** It uses `inPeriod` and `stepStartSql`. */
  readonly sql: string;
  readonly seconds: number;
  readonly step: number;
  /** An expression for a longer step, if the data is too sparse for that one. */
  readonly leastStepSql?: string;
}

/** The period ends now by the server's clock. By a browser's that is ahead, the last steps would look empty. */
async function loadTimeline<Row>(query: TimelineQuery, signal: AbortSignal): Promise<Timeline<Row>> {
  const { sql, seconds, leastStepSql = '0' } = query;
  const frameSql = `SELECT toUInt32(now()) AS to, toUInt32(greatest(${query.step}, ${leastStepSql})) AS step`;
  const [frame] = await selectRows<{ to: number; step: number }>(frameSql, signal);
  const { to, step } = frame as NonNullable<typeof frame>;
  const from = to - seconds;
  const rows = await selectRows<Row>({ sql, params: { from, to, step } }, signal);
  return { steps: listSteps(from - (from % step), to, step), step, rows };
}

export function useTimeline<Row>(
  query: TimelineQuery,
  refresh: Refresh<Timeline<Row>>,
): Loading<Timeline<Row>> {
  return useLoading(['timeline', query], (signal) => loadTimeline<Row>(query, signal), refresh);
}

/** The condition for the rows of a timeline's period, or of one that is so many seconds earlier. */
export const inPeriod = (earlier = 0): string =>
  `timestamp > toDateTime({from:UInt32} - ${earlier}) AND timestamp <= toDateTime({to:UInt32} - ${earlier})`;

/** The start of a row's step, in seconds. */
export const stepStartSql = (time = 'timestamp'): string =>
  `toUInt32(intDiv(toUInt32(${time}), {step:UInt32}) * {step:UInt32})`;

/** An amount at each step of a timeline. `empty` stands for a step without a row. */
export function valuesOf<Row extends { readonly time: number }>(
  { steps, rows }: Timeline<Row>,
  amountOf: (row: Row) => number,
  empty: 0 | null,
): Values {
  return fillSteps(steps, rows, ({ time }) => time, amountOf, empty);
}
