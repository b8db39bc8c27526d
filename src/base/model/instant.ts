import { z } from 'zod';
import { parseDateTime } from './time.js';

const EXPECTED = 'expected a time such as "2026-03-10T11:00:00Z"';

/** NaN unless it is RFC 3339, or a date and time in UTC. */
export const instantOf = (text: string): number => parseDateTime(text) ?? Number.NaN;

/** The same, or the start of a UTC date. */
export const timeMsOf = (text: string): number =>
  instantOf(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text);

export const INSTANT = z.string(EXPECTED).refine((text) => instantOf(text) >= 0, EXPECTED);
