import { setImmediate as nextTurn } from 'node:timers/promises';
import { count } from '../../../base/errors/wording.js';
import { DAY_MS, dateOf, dayOf } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import {
  type AlertRule,
  type DayUsage,
  type Finding,
  HISTORY_DAYS_MAX,
  judge,
  type Sensitivity,
} from '../../alerts/index.js';
import { requireMeter } from '../meters/meters.js';
import { quantitySql, readUsage, type UsageSource } from '../meters/usage-sql.js';
import type { Meter } from '../records.js';

const SUBJECTS_PER_TURN = 50;

/** Finds the subjects whose usage of a meter, today or yesterday, is far from their usual. */
export function checkFraud(
  reader: SystemReader,
  state: State,
  nowMs: number,
  { meter: name, sensitivity }: Extract<AlertRule, { kind: 'fraud' }>,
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

/** Yesterday is judged too, since usage may have come after its last check. */
async function judgeSubjects(
  reader: SystemReader,
  source: UsageSource,
  meter: Meter,
  today: number,
  sensitivity: Sensitivity,
): Promise<Finding[]> {
  const name = meter.id;
  const days = quantitySql(meter, source.sql, ['subject', 'toUInt32(toDate(timestamp))']);
  const sql = `SELECT key1, min(key2), groupArray([key2, toFloat64(quantity), event_count]) FROM (${days}) GROUP BY key1 HAVING max(key2) >= ${today - 1}`;
  const findings: Finding[] = [];
  for await (const batch of reader.batches<[string, number, [number, number, number][]]>(sql, source.hints)) {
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
