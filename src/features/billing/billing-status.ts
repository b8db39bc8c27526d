import { count } from '../../base/errors/wording.js';
import { dateOf, timeText } from '../../base/model/time.js';
import { blockingGapOf } from '../../storage/state/gaps.js';
import { counterValue } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { countUndelivered } from '../webhooks/index.js';
import { billingSettingsOf } from './billing-policy.js';
import { listBillingDays } from './job/billing-days.js';
import { daysToDeadline, infoOfRun, scheduleAt } from './job/run-schedule.js';
import { watermarkOf } from './meters/meters.js';
import { HELD_STATEMENTS, type Run, WAITING_PERIODS } from './records.js';
import type { BillingStatus, LostUsage } from './results.js';
import { listHeld } from './statements/held.js';

const RUNS_LISTED = 100;

/** What an operator must do to end a pause. */
export function describeHowToResume(needsStatementsAfter: number | null): string {
  if (needsStatementsAfter === null) return 'If the clock is right, run "tallyhouse billing run".';
  const which =
    needsStatementsAfter === 0 ? 'any statements' : `the statements after number ${needsStatementsAfter}`;
  return `Give "tallyhouse billing resume" ${which} that were issued, so that none is issued again.`;
}

export function describeFailure({ meter, message }: Run['failures'][number]): string {
  return `${meter === null ? 'The billing job' : `The meter ${meter}`} fails: ${message}`;
}

export function describeWaitingPeriods(periods: number): string {
  return `Billing waits for an admin to close ${count(periods, 'period')} that ended before the terms were set.`;
}

export const HOW_TO_CLOSE_WAITING =
  'Check "tallyhouse statement draft", then run "tallyhouse billing close". To bill none of them, set a later start.';

export function describeLostUsage({ meter, days }: LostUsage): string {
  return `The meter ${meter} may lack usage on ${days.join(', ')}: a salvage lost rollups that its rows cannot make up for.`;
}

function listLostUsage(state: State): LostUsage[] {
  return [...state.meters.values()].flatMap((meter) => {
    const short = watermarkOf(state, meter).lostDays?.filter(({ isShort }) => isShort) ?? [];
    return short.length === 0 ? [] : [{ meter: meter.id, days: short.map(({ day }) => dateOf(day)) }];
  });
}

export function getBillingStatus(state: State, nowMs: number): BillingStatus {
  const days = daysToDeadline(state);
  return {
    ...billingSettingsOf(state),
    pausedBecause: state.schedules.get('billing')?.pausedBecause ?? null,
    needsStatementsAfter: blockingGapOf(state)?.lastNumber ?? null,
    waitingPeriods: counterValue(state, WAITING_PERIODS),
    heldStatements: counterValue(state, HELD_STATEMENTS),
    held: listHeld(state),
    lostUsage: listLostUsage(state),
    nextRunAt: timeText(Math.max(nowMs, scheduleAt(state, nowMs).nextRunAt)),
    daysToDeadline: Number.isFinite(days) ? days : null,
    statements: counterValue(state, 'statements'),
    undeliveredStatements: countUndelivered(state, 'statements'),
    runs: [...state.runs.values()].slice(-RUNS_LISTED).reverse().map(infoOfRun),
    days: listBillingDays(state, nowMs).slice(0, RUNS_LISTED),
  };
}
