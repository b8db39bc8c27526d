import { z } from 'zod';
import { type Result, result, text, time } from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';

export const BALANCE = result({
  currency: text,
  /** The price of the running period so far: after its discount, and before credit. */
  spent: DECIMAL_OUTPUT.describe('The price of the running period so far, before credit.'),
  /** What is left of the grants that cover the running period, once all open periods have been paid. */
  credit: DECIMAL_OUTPUT.describe('The credit that is left once all open periods have been paid.'),
  /** The customer's `spendLimit`. */
  limit: DECIMAL_OUTPUT.nullable(),
  /** `limit` less `spent`, and for a prepaid customer at most `credit`. Null with neither. */
  remaining: DECIMAL_OUTPUT.nullable().describe(
    'limit less spent, and for a prepaid customer at most credit. Null with neither.',
  ),
  /** Whether `remaining` is null or above zero. */
  allowed: z.boolean(),
  /** It counts every event that was acknowledged before this time. */
  asOf: time.describe('It counts every event that was acknowledged before this time.'),
});
/** What a customer has spent, and may still spend. */
export interface Balance extends Result<typeof BALANCE> {}
