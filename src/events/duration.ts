import { DAY_MS } from './time.js';

const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: DAY_MS,
  w: 7 * DAY_MS,
};

export const DURATION_FORM = 'a whole number above zero with its unit (ms, s, m, h, d or w), such as "31d"';

/** NaN unless the text has that form. Zero is refused, since some systems read it as "none" and others as "all". */
export function durationMs(text: string): number {
  const [, amount, unit = ''] = /^([1-9]\d{0,11})(ms|[smhdw])$/.exec(text) ?? [];
  return Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
}
