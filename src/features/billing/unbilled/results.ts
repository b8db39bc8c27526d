import { z } from 'zod';
import { list, type Result, result, text, time, whole } from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';

const UNBILLED_USAGE = result({
  subject: text,
  /** The customer that has this subject, and whose start or end leaves the usage out. */
  customer: text.nullable(),
  /** Without a `customer`, `before-start` and `after-end` are of the default subscription. */
  reason: z.enum(['empty-subject', 'not-listed', 'before-start', 'after-end']),
  /** The usage lies within this span, which lacks its end. */
  from: time,
  to: time,
  meter: text,
  quantity: DECIMAL_OUTPUT,
  events: whole,
});
export interface UnbilledUsage extends Result<typeof UNBILLED_USAGE> {}

export const UNBILLED_REPORT = result({
  /** In order of subject, meter and time. */
  usage: list<UnbilledUsage>(UNBILLED_USAGE),
  /** Whether the limit has left some out. */
  hasMore: z.boolean(),
});
/** Usage of priced meters that belongs to no customer. */
export interface UnbilledReport extends Result<typeof UNBILLED_REPORT> {}
