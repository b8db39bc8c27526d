import { z } from 'zod';
import { durationMs } from '../../base/model/duration.js';
import { FOREVER } from '../../base/model/retention.js';
import { DAY_MS } from '../../base/model/time.js';

const EXPECTED_RETENTION =
  'expected from a day to 1,000 years, with its unit (h, d, w or y), such as "31d"; or "forever"';

export const RETENTION = z
  .string(EXPECTED_RETENTION)
  .refine(
    (text) => text === FOREVER || (durationMs(text) >= DAY_MS && durationMs(text) <= durationMs('1000y')),
    EXPECTED_RETENTION,
  );
