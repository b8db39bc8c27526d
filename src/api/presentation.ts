/** Results as people read them. The CLI prints them in the same words and sums as the store's own logs and pages. */

export { FAILED_CHECKS } from '../features/alerts/alert-watch.js';
export {
  describeHowToResume,
  describeLostUsage,
  describeWaitingPeriods,
  HOW_TO_CLOSE_WAITING,
} from '../features/billing/billing-status.js';
export { localDateOf } from '../features/billing/plans/periods.js';
export { describeSkipped } from '../features/billing/rollups/skipped-rows.js';
export { sumLines } from '../features/billing/statements/statement-lines.js';
