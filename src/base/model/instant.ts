import { z } from 'zod';
import { parseDateTime } from './time.js';

const EXPECTED = 'expected a time such as "2026-03-10T11:00:00Z"';

/** Reads RFC 3339, or `YYYY-MM-DD hh:mm:ss` as UTC. Anything else is NaN. */
export const parseInstant = (text: string): number => parseDateTime(text) ?? Number.NaN;

/** The same, but a date alone is also taken, as the start of that UTC day. */
export const parseInstantOrDate = (text: string): number =>
  parseInstant(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text);

export const INSTANT = z.string(EXPECTED).refine((text) => parseInstant(text) >= 0, EXPECTED);
