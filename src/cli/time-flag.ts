import { InvalidArgumentError } from 'commander';
import { timeMsOf } from '../base/model/instant.js';

/** A date is its UTC midnight. Anything else is left for the store to judge. */
export const withMidnight = (text: string): string =>
  /^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text;

/** A flag's date or time, in milliseconds. */
export function timeFlag(text: string): number {
  const timeMs = timeMsOf(text);
  if (timeMs >= 0) return timeMs;
  throw new InvalidArgumentError(
    'Write a UTC date such as 2026-03-10, or a time such as 2026-03-10T11:00:00Z.',
  );
}
