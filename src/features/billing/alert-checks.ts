/** The alerts that need billing: spend, fraud, and the daily job's own. */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { count } from '../../base/errors/wording.js';
import { DAY_MS, dateOf, dayOf, timeText } from '../../base/model/time.js';
import { OwnReader, SYSTEM_ACTOR } from '../../db/query/own-reader.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { lastOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import { withSnapshot } from '../../storage/workshop.js';
import type { Checks, Finding } from '../alerts/alert-watch.js';
import { FINDINGS_MAX } from '../alerts/alert-watch.js';
import type { DayUsage, Sensitivity } from '../alerts/anomaly.js';
import { HISTORY_DAYS_MAX, judge } from '../alerts/anomaly.js';
import type { AlertRule } from '../alerts/records.js';
import { sqlFindings } from '../alerts/sql-check.js';
import { hasBilling } from './billing-job.js';
import { describeWaitingPeriods } from './billing-status.js';
import { Decimal } from './decimal.js';
import { namesOfPricedMeters, requireMeter } from './meters/meters.js';
import type { UsageSource } from './meters/usage-sql.js';
import { quantitySql, readUsage } from './meters/usage-sql.js';
import type { Meter } from './records.js';
import { WAITING_PERIODS } from './records.js';
import { describeSkipped } from './rollups/skipped-rows.js';
import { daysToDeadline, outlookOf, WARNING_DAYS } from './run-schedule.js';
import { draftsOf } from './statements/drafts.js';

const SUBJECTS_PER_TURN = 50;

type RuleOf<Kind> = Extract<AlertRule, { kind: Kind }>;

async function spendFindings(
  reader: OwnReader,
  state: State,
  nowMs: number,
  { threshold, plan, customer }: RuleOf<'spend'>,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const subjects = customer === undefined ? undefined : [customer];
  for await (const drafts of draftsOf(reader, state, nowMs, { subjects })) {
    const running = drafts.find(({ periodEnd }) => Date.parse(periodEnd) > nowMs);
    if (
      running === undefined ||
      running.plan !== (plan ?? running.plan) ||
      new Decimal(running.total).lt(threshold)
    )
      continue;
    const { customer: subject, periodStart, total, currency } = running;
    const summary = `${subject} has spent ${total} ${currency} in this period, and the threshold is ${threshold}.`;
    if (
      findings.push({
        key: `${periodStart} ${subject}`,
        summary,
        details: { customer: subject, periodStart, total, currency, threshold },
      }) > FINDINGS_MAX
    )
      break;
  }
  return findings;
}

function fraudFindings(
  reader: OwnReader,
  state: State,
  nowMs: number,
  { meter: name, sensitivity }: RuleOf<'fraud'>,
): Promise<Finding[]> {
  const meter = requireMeter(state, name);
  const today = dayOf(nowMs);
  const selection = {
    fromMs: (today - 1 - HISTORY_DAYS_MAX) * DAY_MS,
    toMs: (today + 1) * DAY_MS,
    isLive: true,
  };
  return readUsage(reader, state, meter, selection, (source) =>
    judgeSubjects(reader, source, meter, today, sensitivity),
  );
}

/** Yesterday is judged too, since its last hour came after its last check. */
async function judgeSubjects(
  reader: OwnReader,
  source: UsageSource,
  meter: Meter,
  today: number,
  sensitivity: Sensitivity,
): Promise<Finding[]> {
  const name = meter.id;
  const days = quantitySql(meter, source.sql, ['subject', 'toUInt32(toDate(timestamp))']);
  const sql = `SELECT key1, min(key2), groupArray([key2, toFloat64(quantity), event_count]) FROM (${days}) GROUP BY key1 HAVING max(key2) >= ${today - 1}`;
  const findings: Finding[] = [];
  for await (const batch of reader.batches<[string, number, [number, number, number][]]>(
    sql,
    source.reaches,
  )) {
    for (const [at, [subject, first, used]] of batch.entries()) {
      const history: DayUsage[] = Array.from({ length: today + 1 - first }, () => ({ value: 0, events: 0 }));
      for (const [day, value, events] of used) history[day - first] = { value, events };
      for (const day of [today, today - 1].filter((each) => each >= first)) {
        const current = history[day - first] as DayUsage;
        const { isAnomalous, expected, limit } = judge(history.slice(0, day - first), current, {
          sensitivity,
        });
        if (!isAnomalous) continue;
        const summary = `${subject} has used ${count(current.value)} of ${name} on ${dateOf(day)}, where about ${count(Number(expected.toPrecision(3)))} is usual.`;
        findings.push({
          key: subject,
          summary,
          details: { subject, meter: name, day: dateOf(day), value: current.value, expected, limit },
        });
        break;
      }
      if (at % SUBJECTS_PER_TURN === 0) await nextTurn();
    }
  }
  return findings;
}

function jobFindings(state: State, nowMs: number): Record<string, Finding[]> {
  const { day, deadlineAt } = outlookOf(state, nowMs);
  const runs = [...state.runs.values()];
  const done = runs.find((run) => run.day === day && run.failures.length === 0);
  // A store that was set up today has had no chance.
  const wasDue = [...state.meters.values()].some(({ createdAt }) => createdAt < day * DAY_MS);
  const isLate = wasDue && (done === undefined ? nowMs : done.startedAt + done.durationMs) > deadlineAt;
  const days = daysToDeadline(state);
  const pausedBecause = state.schedules.get('billing')?.pausedBecause;
  const priced = namesOfPricedMeters(state);
  const waiting = lastOf(state, WAITING_PERIODS);
  return {
    _billing_late: isLate
      ? [{ key: dateOf(day), summary: `The billing job missed its deadline of ${timeText(deadlineAt)}.` }]
      : [],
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
    _billing_failed: (runs.at(-1)?.failures ?? []).map(({ meter, message }) => ({
      key: meter ?? '',
      summary: `${meter === null ? 'The billing job' : `The meter ${meter}`} fails: ${message}`,
    })),
    _billing_skipped: (runs.at(-1)?.skipped ?? [])
      .filter(({ meter }) => priced.has(meter))
      .map((skipped) => ({
        key: `${skipped.meter}/${skipped.subject}`,
        summary: describeSkipped(skipped),
        details: skipped,
      })),
    _billing_waiting: waiting > 0 ? [{ key: '', summary: describeWaitingPeriods(waiting) }] : [],
    _billing_paused:
      pausedBecause !== undefined && hasBilling(state)
        ? [{ key: '', summary: `Billing is paused, because ${pausedBecause}.` }]
        : [],
  };
}

export function checksOf(store: Store, queries: QueryRunner): Checks {
  const { host, signal, instruments, settings } = store.workshop;
  const reader = new OwnReader(queries, SYSTEM_ACTOR, {}, signal);
  return {
    builtIn: () => ({
      ...jobFindings(store.applied, host.clock.now()),
      _stalled: instruments.stalls.stalls(settings.jobStallMs),
    }),
    of(rule) {
      if (rule.kind === 'sql') return sqlFindings(queries, rule.sql, signal);
      return withSnapshot(store, (snapshot) => {
        const about = [reader.at(snapshot), snapshot.state, host.clock.now()] as const;
        return rule.kind === 'spend' ? spendFindings(...about, rule) : fraudFindings(...about, rule);
      });
    },
  };
}
