/** How closed statements are stored. */

import type { RowOf, STATEMENT_COLUMNS } from '../../../storage/state/system-namespaces.js';
import { listRevenue } from './revenue-entries.js';
import { hasOwnPeriod, type Statement } from './statement.js';

export interface ClosedStatement extends Statement {
  readonly number: number;
  readonly closedAt: string;
}

type StatementRow = RowOf<typeof STATEMENT_COLUMNS>;

/**
 * The `through` of a statement that an admin gave back after a restore. Another copy of the store closed it, from
 * another log.
 */
export const GIVEN_BACK = 0;
/** An SQL condition for the statements that this store closed itself. */
export const CLOSED_HERE = `through > ${GIVEN_BACK}`;

/** It counts the rows logged up to `through`. */
export function rowOfStatement(statement: ClosedStatement, through: number): StatementRow {
  return {
    timestamp: Date.parse(statement.closedAt),
    customer: statement.customer,
    json: JSON.stringify(statement),
    plan: statement.plan,
    currency: statement.currency,
    total: statement.total,
    time_zone: statement.timeZone,
    revenue: JSON.stringify(listRevenue(statement)),
    number: statement.number,
    plan_version: statement.planVersion,
    covers: Number(hasOwnPeriod(statement)),
    through,
    period_start_ms: Date.parse(statement.periodStart),
    period_end_ms: Date.parse(statement.periodEnd),
  };
}
