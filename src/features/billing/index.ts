/** What other features may use of billing. */

export {
  describeHowToResume,
  describeWaitingPeriods,
  HOW_TO_CLOSE_WAITING,
} from './billing-status.js';
export { findLastMarginMs } from './job/billing-days.js';
export { daysToDeadline, WARNING_DAYS } from './job/run-schedule.js';
export { WAITING_PERIODS } from './records.js';
export { describeHeld, HOW_TO_RELEASE_HELD, listHeld } from './statements/held.js';
export { describeRecentUnbilled, HOW_TO_BILL_UNBILLED } from './unbilled/recent-unbilled.js';
