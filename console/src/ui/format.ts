/** Every time is shown in UTC, as the store keeps it. */

import { byteSize } from '../../../src/base/errors/wording.js';

export { count } from '../../../src/base/errors/wording.js';

export const [HOUR_S, DAY_S] = [3600, 86_400];

export const bytes = (amount: number): string => byteSize(Math.round(amount));

const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
export const compact = (amount: number): string => COMPACT.format(amount);

const rounded = (amount: number): number => Number(amount.toPrecision(3));

export function duration(ms: number): string {
  const size = Math.abs(ms);
  if (size === 0) return '0';
  if (size < 1) return `${rounded(1000 * ms)} µs`;
  if (size < 999.5) return `${rounded(ms)} ms`;
  if (size < 120_000) return `${rounded(ms / 1000)} s`;
  return size < 7_200_000 ? `${rounded(ms / 60_000)} min` : `${rounded(ms / 3_600_000)} h`;
}

export const percent = (share: number): string =>
  `${Number((100 * share).toFixed(Math.abs(share) < 0.1 ? 1 : 0))}%`;

/** An exact decimal with its thousands marked. It never becomes a double. */
export const decimal = (text: string): string =>
  text.replace(/\d+/, (whole) => BigInt(whole).toLocaleString('en-US'));

export const dateTime = (time: string | number): string =>
  new Date(time).toISOString().slice(0, 16).replace('T', ' ');

/** Such as `2026-03-10 14:05:00`, on the clock of that zone. */
export const clockTime = (timeMs: number, timeZone: string): string =>
  new Date(timeMs).toLocaleString('sv-SE', { timeZone });

export const dateIn = (time: string | number, timeZone: string): string =>
  new Date(time).toLocaleDateString('sv-SE', { timeZone });
