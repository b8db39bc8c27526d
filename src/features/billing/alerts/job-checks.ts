import { count } from '../../../base/errors/wording.js';
import { counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import type { Finding } from '../../alerts/index.js';
import { describeFailure, describeWaitingPeriods } from '../billing-status.js';
import { describeLateDay, findLateDay } from '../job/billing-days.js';
import { daysToDeadline, hasBilling, WARNING_DAYS } from '../job/run-schedule.js';
import { namesOfPricedMeters } from '../meters/meters.js';
import { WAITING_PERIODS } from '../records.js';
import { describeSkipped } from '../rollups/skipped-rows.js';
import { describeHeld, listHeld } from '../statements/held.js';

/** The built-in alerts on the daily job, by name. */
export function checkBillingJob(state: State, nowMs: number): Record<string, Finding[]> {
  const late = findLateDay(state, nowMs);
  const runs = [...state.runs.values()];
  const days = daysToDeadline(state);
  const pausedBecause = state.schedules.get('billing')?.pausedBecause;
  const priced = namesOfPricedMeters(state);
  const waiting = counterValue(state, WAITING_PERIODS);
  return {
    _billing_late: late === undefined ? [] : [{ key: late.date, summary: describeLateDay(late) }],
    _billing_trend:
      days <= WARNING_DAYS
        ? [
            {
              key: '',
              summary: `At the rate that it is slowing, the billing job will miss its deadline in ${count(days, 'day')}.`,
              details: { days },
            },
          ]
        : [],
    _billing_failed: (runs.at(-1)?.failures ?? []).map((failure) => ({
      key: failure.meter ?? '',
      summary: describeFailure(failure),
    })),
    _billing_skipped: (runs.at(-1)?.skipped ?? [])
      .filter(({ meter }) => priced.has(meter))
      .map((skipped) => ({
        key: `${skipped.meter}/${skipped.subject}`,
        summary: describeSkipped(skipped),
        details: skipped,
      })),
    _billing_waiting: waiting > 0 ? [{ key: '', summary: describeWaitingPeriods(waiting) }] : [],
    _billing_held: listHeld(state).map((held) => ({
      key: held.customer,
      summary: describeHeld(held),
      details: { ...held },
    })),
    _billing_paused:
      pausedBecause !== undefined && hasBilling(state)
        ? [{ key: '', summary: `Billing is paused, because ${pausedBecause}.` }]
        : [],
  };
}
