import {
  list,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';

export const GRANT_INFO = result({
  id: text,
  customer: text,
  currency: text,
  /** It is always the sum of `used`, `expired` and `remaining`. */
  amount: DECIMAL_OUTPUT,
  from: time,
  until: time.nullable(),
  fee: DECIMAL_OUTPUT.nullable(),
  /** The statement that billed the fee. */
  feeStatement: whole.nullable(),
  /** By closed statements. */
  used: DECIMAL_OUTPUT,
  /** What was left when the last period that it could pay for closed. */
  expired: DECIMAL_OUTPUT,
  remaining: DECIMAL_OUTPUT,
  /** A use is negative, and a refill positive. */
  ledger: list(nested({ statement: whole, periodStart: time, amount: DECIMAL_OUTPUT })),
});
export interface GrantInfo extends Result<typeof GRANT_INFO> {}
