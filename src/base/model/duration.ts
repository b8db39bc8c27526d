import { DAY_MS } from './time.js';

const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: DAY_MS,
  w: 7 * DAY_MS,
};
const YEAR_DAYS = 365.25;

export const DURATION_FORM =
  'a whole number above zero with its unit (ms, s, m, h, d, w or y), such as "31d"';

/** NaN unless the text has that form. Zero is refused, since some systems read it as "none" and others as "all". */
export function durationMs(text: string): number {
  const [, amount, unit = ''] = /^([1-9]\d{0,11})(ms|[smhdwy])$/.exec(text) ?? [];
  // Rounded up, so that it is never shorter than so many years of the calendar.
  if (unit === 'y') return Math.ceil(Number(amount) * YEAR_DAYS) * DAY_MS;
  return Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
}
