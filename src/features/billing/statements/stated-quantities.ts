/**
 * Adjustments for a period whose statement counted usage that a restore or a salvage may have lost. The rollups cannot
 * say what was billed for it, so the statements do. Say 100 units were billed, and the restored store has 60. Nothing is
 * refunded for the missing 40, nothing is billed when they are sent again, and only what passes 100 is an adjustment.
 */

import { isDeepStrictEqual } from 'node:util';
import { quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { spanOfDay, spansOverlap } from '../../../storage/state/namespace.js';
import type { State } from '../../../storage/state/state.js';
import { Decimal } from '../decimal.js';
import { requireMeter, watermarkOf } from '../meters/meters.js';
import { itemsOf } from '../plans/pricing.js';
import { type Aggregation, accountOf } from '../records.js';
import type { ClosedPeriod } from './due-periods.js';
import type { PeriodUsage } from './quantities.js';
import type { Statement, StatementLine } from './statement.js';

const ADJUSTMENTS_PER_QUERY = 500;

/** These only grow with more usage, so a quantity above the billed one is new usage. The others are not adjusted. */
const GROWING: readonly Aggregation[] = ['sum', 'count', 'uniqueCount', 'max', 'peakHourlySum'];

/** A closed period, as it was billed and as it is now. */
export interface Adjustment {
  readonly statement: ClosedPeriod;
  readonly billed: PeriodUsage;
  readonly now: PeriodUsage;
}

/** Whether the period was billed after a backup that was restored, or before a salvage took some of its rollups. */
export function hasLostUsage(state: State, { statement, billed }: Adjustment): boolean {
  if (accountOf(state, billed.subject).restoredPeriods?.includes(statement.startMs)) return true;
  const period = { fromMs: statement.startMs, toMs: statement.endMs };
  return itemsOf(billed.terms).some(({ meter }) =>
    watermarkOf(state, requireMeter(state, meter)).lostDays?.some(
      ({ day, index }) => statement.through < index && spansOverlap(period, spanOfDay(day)),
    ),
  );
}

/**
 * Replaces, in place, each adjustment's `billed` quantities with those on its statements, and never lets `now`
 * fall below them.
 */
export async function useStatedQuantities(
  reader: SystemReader,
  state: State,
  adjustments: readonly Adjustment[],
): Promise<void> {
  for (const some of cutIntoRuns(adjustments, () => 1, ADJUSTMENTS_PER_QUERY)) {
    const linesByStatement = await readLines(reader, some);
    for (const { statement, billed, now } of some) {
      const lines = linesByStatement.get(statement.number) ?? [];
      for (const { key, charge, meter, when } of itemsOf(billed.terms)) {
        const latest = lines.findLast(
          (line) =>
            line.quantity !== undefined &&
            line.charge === charge &&
            isDeepStrictEqual(line.group ?? {}, when),
        );
        const stated = latest?.quantity ?? '0';
        const hasGrown =
          GROWING.includes(requireMeter(state, meter).aggregation) &&
          new Decimal(now.quantities.get(key) ?? 0).gt(stated);
        billed.quantities.set(key, stated);
        if (!hasGrown) now.quantities.set(key, stated);
      }
    }
  }
}

/** By the number of the statement that covers a period: its own lines, then those that have adjusted it. */
async function readLines(
  reader: SystemReader,
  adjustments: readonly Adjustment[],
): Promise<Map<number, StatementLine[]>> {
  const customers = adjustments.map(({ billed }) => quoteText(billed.subject));
  const first = Math.min(...adjustments.map(({ statement }) => statement.number));
  const sql = `SELECT number, json FROM _statements WHERE customer IN (${customers}) AND number >= ${first} ORDER BY number`;
  const found: { readonly covering: number; readonly line: StatementLine }[] = [];
  for await (const batch of reader.batches<[number, string]>(sql)) {
    for (const [number, json] of batch) {
      const { lines }: Statement = JSON.parse(json);
      for (const line of lines) found.push({ covering: line.adjusts?.statement ?? number, line });
    }
  }
  const groups = groupBy(found, ({ covering }) => covering);
  return new Map([...groups].map(([number, group]) => [number, group.map(({ line }) => line)]));
}
