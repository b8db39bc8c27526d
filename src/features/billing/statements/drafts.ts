/**
 * Drafts: the statements that open periods would get now, up to the last acknowledged event. In each function,
 * `reader` must read the snapshot that `state` belongs to.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { checkObject } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { SUBJECT } from '../customers/definitions.js';
import type { UsageSelection } from '../meters/usage-sql.js';
import { accountOf } from '../records.js';
import { noticeUsage, withUsageAt } from './accounts.js';
import { type BillOptions, workOutStatements } from './bills.js';
import { ACCOUNTS_PER_ROUND } from './close-periods.js';
import { PAGE_LENGTH_MAX } from './closed-statements.js';
import { listCandidates } from './draft-candidates.js';
import { hasOwnPeriod, type Statement } from './statement.js';

const CUSTOMERS_PER_TURN = 100;

export interface CustomerPage {
  /** Only the customers after this one. */
  readonly after?: string;
  /** How many customers. */
  readonly limit?: number;
}

export const CUSTOMER_PAGE = z.strictObject({
  after: z.string().optional(),
  limit: z.int().min(1).max(PAGE_LENGTH_MAX).optional(),
});

export const draftOptionsAt = (nowMs: number): BillOptions => ({
  isDue: ({ startMs }) => startMs <= nowMs,
  includesBackdated: true,
  isLive: true,
  nowMs,
});

export const isRunning = (statement: Statement, nowMs: number): boolean =>
  hasOwnPeriod(statement) && Date.parse(statement.periodEnd) > nowMs;

export const noRunningPeriod = (subject: string): TallyhouseError =>
  new TallyhouseError(
    'not-found',
    `${shown(subject)} has no running period: it is on no plan now. Give it one as a customer, or set a default plan.`,
  );

const CUSTOMER = z.object({ customer: SUBJECT });

export function requireSubject(subject: string): void {
  checkObject(CUSTOMER, { customer: subject });
}

/** The draft of a subject's running period, even if it has no usage yet. */
export async function draftRunningPeriod(
  reader: SystemReader,
  state: State,
  nowMs: number,
  subject: string,
): Promise<Statement> {
  requireSubject(subject);
  const noticed = await noticeUsage(reader, state, nowMs, { subjects: [subject], isLive: true });
  // Pretend that there is usage now, so that the running period is due.
  const account = withUsageAt(state, noticed.get(subject) ?? accountOf(state, subject), nowMs, 0, nowMs);
  const [outcome] = await workOutStatements(reader, state, [account], {
    ...draftOptionsAt(nowMs),
    keepsEmpty: true,
  });
  const running = outcome?.statements.find((statement) => isRunning(statement, nowMs));
  if (running === undefined) throw noRunningPeriod(subject);
  return running;
}

/** Yields one customer's drafts at a time, in order of subject: every period that has begun and is not closed. */
export async function* draftOpenPeriods(
  reader: SystemReader,
  state: State,
  nowMs: number,
  {
    after = '',
    limit = Number.POSITIVE_INFINITY,
    subjects: only,
    corrections,
    failedMeters,
  }: CustomerPage & Pick<UsageSelection, 'subjects'> & Pick<BillOptions, 'corrections' | 'failedMeters'>,
): AsyncGenerator<readonly Statement[]> {
  const stretches =
    only === undefined ? listCandidates(reader, state, after) : [only.filter((subject) => subject > after)];
  const options = { ...draftOptionsAt(nowMs), corrections, failedMeters };
  const noticing = { isLive: true, failedMeters, areNeighbours: only === undefined };
  let customers = 0;
  let roundLength = Math.min(limit, ACCOUNTS_PER_ROUND);
  for await (const stretch of stretches) {
    for (let start = 0; start < stretch.length; ) {
      const subjects = stretch.slice(start, start + roundLength);
      start += subjects.length;
      // Many candidates have no draft, such as members. So while the page is not full, the rounds grow.
      roundLength = Math.min(2 * roundLength, ACCOUNTS_PER_ROUND);
      const noticed = await noticeUsage(reader, state, nowMs, { ...noticing, subjects });
      const accounts = subjects.map((subject) => noticed.get(subject) ?? accountOf(state, subject));
      for (const { statements } of await workOutStatements(reader, state, accounts, options)) {
        if (statements.length === 0) continue;
        yield statements;
        if (++customers >= limit) return;
        if (customers % CUSTOMERS_PER_TURN === 0) await nextTurn();
      }
    }
  }
}
