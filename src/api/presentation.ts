/** Results as people read them. The CLI prints them in the same words and sums as the store's own logs and pages. */

export { FAILED_CHECKS } from '../features/alerts/alert-watch.js';
export {
  describeHowToResume,
  describeLostUsage,
  describeWaitingPeriods,
  HOW_TO_CLOSE_WAITING,
} from '../features/billing/billing-status.js';
export { localDateOf } from '../features/billing/plans/periods.js';
export { sumLines } from '../features/billing/pricing/price-period.js';
export { describeSkipped } from '../features/billing/rollups/skipped-rows.js';
export { describeHeld, HOW_TO_RELEASE_HELD } from '../features/billing/statements/held.js';
export { listWorkings, titleOf } from '../features/billing/statements/line-workings.js';
export { STATEMENT_CSV_HEADER, statementCsv } from '../features/billing/statements/statement-csv.js';
export { END_OF_HTML, startOfHtml, statementHtml } from '../features/billing/statements/statement-html.js';
