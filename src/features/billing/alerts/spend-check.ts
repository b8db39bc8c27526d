import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { type AlertRule, FINDINGS_MAX, type Finding } from '../../alerts/index.js';
import { Decimal } from '../decimal.js';
import { draftOpenPeriods } from '../statements/drafts.js';

/** Finds the customers whose draft for the running period has reached the threshold. */
export async function checkSpend(
  reader: SystemReader,
  state: State,
  nowMs: number,
  { threshold, plan, customer }: Extract<AlertRule, { kind: 'spend' }>,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const subjects = customer === undefined ? undefined : [customer];
  for await (const drafts of draftOpenPeriods(reader, state, nowMs, { subjects })) {
    const running = drafts.find(({ periodEnd }) => Date.parse(periodEnd) > nowMs);
    if (running === undefined || (plan !== undefined && running.plan !== plan)) continue;
    const { customer: subject, periodStart, total, currency } = running;
    if (new Decimal(total).lt(threshold)) continue;
    findings.push({
      key: `${periodStart} ${subject}`,
      summary: `${subject} has spent ${total} ${currency} in this period, and the threshold is ${threshold}.`,
      details: { customer: subject, periodStart, total, currency, threshold },
    });
    if (findings.length > FINDINGS_MAX) break;
  }
  return findings;
}
