import { localDateOf } from '../plans/periods.js';
import type { Statement, StatementLine } from './statement.js';

/** What a line adds to revenue. These are stored beside each statement, so that a report need not read whole statements. */
export type RevenueEntry = readonly [
  /** As YYYY-MM: the month in which the line's period starts, in the customer's zone. */
  month: string,
  plan: string,
  kind: StatementLine['kind'],
  charge: string,
  amount: string,
];

/** An adjustment counts toward the period and the kind of line that it corrects. */
export function listRevenue({ lines, periodStart, timeZone, plan }: Statement): RevenueEntry[] {
  return lines.map((line) => {
    const date = localDateOf(Date.parse(line.adjusts?.periodStart ?? periodStart), timeZone);
    // Format 1 did not say which kind of line it adjusted.
    const kind = line.adjusts?.kind ?? (line.kind === 'adjustment' && line.meter ? 'charge' : line.kind);
    return [date.slice(0, 7), line.plan ?? plan, kind, line.charge ?? '', line.amount];
  });
}
