/**
 * Resumes billing after a restore or a salvage. The store may have lost statements that customers already have:
 * that is the *gap*. Until it is closed no period closes, or it could be billed twice.
 *
 * First the missing statements are stored again, and then the accounts are brought up to date with them. Only the
 * last entry ends the gap, so after a crash the same request can be sent again.
 */

import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../../base/errors/wording.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { DAY_MS, timeText } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { recording } from '../../../storage/decision.js';
import { billingGapOf, billingGapRecords, blockingGapOf } from '../../../storage/state/gaps.js';
import { type BillingGap, counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { STATEMENTS_NAMESPACE } from '../../../storage/state/system-namespaces.js';
import { encodeSystemRows } from '../../../storage/state/system-rows.js';
import { describeHowToResume } from '../billing-status.js';
import { SUBJECT } from '../customers/definitions.js';
import { ownedKeyOf } from '../customers/owned-records.js';
import { LOCAL_TIME, localTimeMs, TIME_ZONE } from '../plans/periods.js';
import { plansFirstBilled } from '../plans/plans.js';
import { type Account, accountOf, BILLED_THROUGH_MS, LAST_LOST_STATEMENT, resetNoticed } from '../records.js';
import { BACKLOG_THROUGH } from '../stripe/records.js';
import { setAsideGivenBack, setAsidePending } from '../stripe/resumed-invoices.js';
import { ACCOUNTS_PER_ENTRY, flushIfHeadIsFull, type StatementStore } from './close-periods.js';
import { readStatements } from './closed-statements.js';
import { recordStatements, versionsUsedBy } from './record-statements.js';
import { noteCaughtUp } from './restored-periods.js';
import { hasOwnPeriod, isPricedKind, STATEMENT, type Statement } from './statement.js';
import { type ClosedStatement, GIVEN_BACK, rowOfStatement } from './statement-rows.js';

const NUMBER_MAX = 10 ** 15;

/**
 * Either `statements`, or `nextNumber` with `billedThrough`, or all three if only some statements are at hand.
 * `caughtUp` may come with them, or later by itself.
 */
export interface ResumeRequest {
  /** All that were issued since the backup, in any order; an empty list if none were. Those that the store has are skipped. */
  readonly statements?: readonly Statement[];
  /** Stores these statements and does not resume yet, since another request has more. */
  readonly hasMore?: boolean;
  /** The number of the next statement. */
  readonly nextNumber?: number;
  /** Every period that had ended by this UTC time has been billed. */
  readonly billedThrough?: string;
  /** Every lost event, void and change has been made again, so the periods that were billed since may be adjusted downward too. */
  readonly caughtUp?: boolean;
}

const NUMBER = z.int("expected a closed statement's number").min(1).max(NUMBER_MAX);

export const RESUME_REQUEST = z.strictObject({
  statements: z
    .array(
      STATEMENT.extend({
        number: NUMBER,
        status: z.literal('closed'),
        customer: SUBJECT,
        timeZone: TIME_ZONE,
        closedAt: z.iso.datetime().refine((time) => Date.parse(time) >= 0, 'expected a time after 1970'),
      }),
    )
    .optional()
    .describe('All that were issued since the backup; an empty list if none were.'),
  hasMore: z
    .boolean()
    .optional()
    .describe('Stores these statements, and waits for another request with more.'),
  nextNumber: NUMBER.optional().describe('The number of the next statement, if some are lost.'),
  billedThrough: LOCAL_TIME.optional().describe(
    'With nextNumber: every period that had ended by then was billed.',
  ),
  caughtUp: z.boolean().optional().describe('Every lost event, void and change has been made again.'),
});

interface Resumption {
  readonly store: StatementStore;
  readonly reader: SystemReader;
  readonly tokenId: string;
  readonly gap: BillingGap;
}

export function requireNoGap(state: State): void {
  const gap = blockingGapOf(state);
  if (gap === undefined) return;
  throw new TallyhouseError(
    'conflict',
    `Billing is paused, because ${gap.because}. ${describeHowToResume(gap.lastNumber)}`,
  );
}

/** Call it within the job's turn. */
export async function closeGap(
  store: StatementStore,
  reader: SystemReader,
  tokenId: string,
  request: ResumeRequest,
): Promise<void> {
  const { caughtUp, ...issued } = checkObject(RESUME_REQUEST, request);
  if (caughtUp && issued.hasMore) throw invalidField('caughtUp', 'give it with the last request, or later.');
  const isOnlyCaughtUp =
    caughtUp && (issued.statements ?? issued.nextNumber ?? issued.billedThrough) === undefined;
  if (isOnlyCaughtUp) requireNoGap(store.metastore.applied);
  else await learnIssued(store, reader, tokenId, issued);
  if (caughtUp) await noteCaughtUp(store, reader, tokenId);
}

async function learnIssued(
  store: StatementStore,
  reader: SystemReader,
  tokenId: string,
  { statements, hasMore, nextNumber, billedThrough }: z.output<typeof RESUME_REQUEST>,
): Promise<void> {
  if ((nextNumber === undefined) !== (billedThrough === undefined))
    throw invalidField(
      nextNumber === undefined ? 'nextNumber' : 'billedThrough',
      'nextNumber and billedThrough go together.',
    );
  if (statements === undefined && nextNumber === undefined)
    throw invalidField(
      'statements',
      'expected those issued since the backup, or an empty list, or else nextNumber and billedThrough.',
    );
  const billedThroughMs = billedThrough === undefined ? 0 : localTimeMs(billedThrough, 'UTC');
  if (billedThroughMs > store.env.host.clock.now())
    throw invalidField('billedThrough', 'expected a time that has passed.');

  const resumption = { store, reader, tokenId, gap: await findOrOpenGap(store, tokenId) };
  const byNumber = (statements ?? []).toSorted((a, b) => a.number - b.number);
  for (const some of cutIntoRuns(byNumber, () => 1, ACCOUNTS_PER_ENTRY)) {
    await storeStatements(resumption, some);
    await setAsideGivenBack(store, reader, tokenId, some);
  }
  if (hasMore) return;
  const { last, lastLost } = await checkNumbers(resumption, nextNumber);
  await updateAccounts(resumption);
  await setAsidePending(store, reader, tokenId);
  await store.metastore.administer(tokenId, (state) => {
    const { laterCursor } = resumption.gap;
    const counters = [
      { id: 'statements', last },
      { id: LAST_LOST_STATEMENT, last: Math.max(lastLost, counterValue(state, LAST_LOST_STATEMENT)) },
      { id: BILLED_THROUGH_MS, last: Math.max(billedThroughMs, counterValue(state, BILLED_THROUGH_MS)) },
      ...(laterCursor === undefined ? [] : [{ id: laterCursor, last }]),
    ];
    const details = { nextNumber: last + 1, billedThrough: billedThrough && timeText(billedThroughMs) };
    // What the accounts had noticed may be lost too, so they must look at all usage again.
    return recording(
      { put: { counters, watermarks: resetNoticed(state) }, remove: { gaps: ['billing'] } },
      { action: 'billing.recover', details },
    );
  });
}

/**
 * Gives the gap. A store that has issued no statement opens one here, so that it can take over from a lost store
 * that has no backup.
 */
async function findOrOpenGap(store: StatementStore, tokenId: string): Promise<BillingGap> {
  const after = await store.metastore.administer(tokenId, (state) => {
    if (billingGapOf(state) !== undefined) return undefined;
    if (counterValue(state, 'statements') > 0)
      throw new TallyhouseError('conflict', 'Billing is not waiting for statements. Nothing was changed.');
    const records = billingGapRecords(state, 0, 'it is being given earlier statements');
    // The lost store's invoices carry its own id, so this one would not find them at Stripe. They join the backlog.
    const gaps = records.gaps.map((gap) => ({ ...gap, laterCursor: BACKLOG_THROUGH }));
    return recording({ put: { ...records, gaps } });
  });
  return billingGapOf(after) as BillingGap;
}

async function storeStatements(
  { store, reader, tokenId, gap }: Resumption,
  given: readonly ClosedStatement[],
): Promise<void> {
  const stored = await readStatements(
    reader,
    `number IN (${given.map(({ number }) => number)})`,
    given.length,
  );
  const known = new Map(stored.map((statement) => [statement.number, statement]));
  const fresh: ClosedStatement[] = [];
  for (const { invoice: _, ...statement } of given) {
    const { number } = statement;
    const sameNumber = known.get(number);
    if (sameNumber !== undefined && !isDeepStrictEqual(sameNumber, statement))
      throw new TallyhouseError(
        'conflict',
        `Two different statements have the number ${number}. Is one another store's?`,
      );
    if (sameNumber === undefined && number > gap.lastNumber) fresh.push(statement);
    known.set(number, statement);
  }
  if (fresh.length === 0) return;
  await flushIfHeadIsFull(store);
  await store.metastore.administer(tokenId, (state, nowMs) => {
    for (const statement of fresh) requireTerms(state, statement);
    const rows = fresh.map((statement) => rowOfStatement(statement, GIVEN_BACK));
    const act = {
      action: 'statements.restore',
      details: { first: fresh[0]?.number, last: fresh.at(-1)?.number },
    };
    return {
      ...recording({ put: { plans: plansFirstBilled(state, fresh.flatMap(versionsUsedBy)) } }, act),
      blocks: encodeSystemRows(STATEMENTS_NAMESPACE, rows, nowMs),
    };
  });
}

/** A statement's plan versions must exist, since they price any late usage. So must the grants that it has used. */
function requireTerms({ plans, grants }: State, statement: ClosedStatement): void {
  const { number, customer, lines } = statement;
  const version = versionsUsedBy(statement).find(
    ({ plan, planVersion }) => planVersion > (plans.get(plan)?.versions.length ?? 0),
  );
  const grant = lines.find(
    (line) => line.grant !== undefined && !grants.has(ownedKeyOf(customer, line.grant)),
  )?.grant;
  if (version === undefined && grant === undefined) return;
  const missing = version
    ? `version ${version.planVersion} of the plan ${shown(version.plan)}`
    : `the grant ${shown(grant)}`;
  throw new TallyhouseError(
    'conflict',
    `Statement ${number} has ${missing}, which this store lacks. ` +
      'First apply the changes of plans, customers and grants that were made since the backup.',
  );
}

/**
 * Gives the last statement number that was used, and the highest whose statement is lost, or 0. Statements may be
 * missing only if `nextNumber` is given.
 */
async function checkNumbers(
  { store, reader, gap }: Resumption,
  nextNumber: number | undefined,
): Promise<{ last: number; lastLost: number }> {
  let lastFound = gap.lastNumber;
  let found = 0;
  let lastLost = 0;
  const sql = `SELECT number FROM _statements WHERE number > ${gap.lastNumber} ORDER BY number`;
  for await (const batch of reader.batches<[number]>(sql)) {
    for (const [number] of batch) {
      if (number > lastFound + 1) lastLost = number - 1;
      lastFound = number;
      found++;
    }
  }
  const lastKnown = Math.max(lastFound, counterValue(store.metastore.applied, 'statements'));
  if (nextNumber !== undefined && nextNumber <= lastKnown)
    throw invalidField('nextNumber', `the numbers up to ${lastKnown} have been used.`, 'conflict');
  const last = nextNumber === undefined ? lastKnown : nextNumber - 1;
  if (last > lastFound) lastLost = last;
  if (lastLost === 0 || nextNumber !== undefined) return { last, lastLost };
  throw new TallyhouseError(
    'conflict',
    `Billing still lacks ${count(last - gap.lastNumber - found, 'statement')}, such as number ${lastLost}. ` +
      'Give the rest, or else the next number and the time through which periods were billed.',
  );
}

async function updateAccounts({ store, reader, tokenId, gap }: Resumption): Promise<void> {
  for (let after = gap.lastNumber; ; ) {
    const page = await readStatements(reader, `number > ${after}`, ACCOUNTS_PER_ENTRY);
    if (page.length === 0) return;
    await store.metastore.administer(tokenId, (state, nowMs) => {
      const accounts = new Map<string, Account>();
      for (const statement of page) {
        const { customer } = statement;
        accounts.set(
          customer,
          withStatement(accounts.get(customer) ?? accountOf(state, customer), statement, nowMs),
        );
      }
      return recording({ put: recordStatements(state, [...accounts.values()], page) });
    });
    after = page.at(-1)?.number as number;
  }
}

/** The account once it knows of a statement from the gap. */
function withStatement(account: Account, statement: Statement, nowMs: number): Account {
  const covers = hasOwnPeriod(statement);
  const billedThroughMs = Math.max(account.billedThroughMs, covers ? Date.parse(statement.periodEnd) : 0);
  // A statement that starts well after the last one may have left periods open. A change of zone leaves less than a day.
  const skipsPeriods = covers && Date.parse(statement.periodStart) >= account.billedThroughMs + DAY_MS;
  const periods = statement.lines
    .filter(({ kind }) => kind === 'adjustment' || isPricedKind(kind))
    .map(({ adjusts }) => Date.parse((adjusts ?? statement).periodStart));
  const hasLateUsage = account.unbilled.some(([firstMs]) => firstMs < billedThroughMs);
  return {
    ...account,
    billedThroughMs,
    openFromMs: account.openFromMs ?? (skipsPeriods ? account.billedThroughMs : undefined),
    restoredPeriods: [...new Set([...(account.restoredPeriods ?? []), ...periods])],
    lateSinceMs: account.lateSinceMs ?? (hasLateUsage ? nowMs : undefined),
  };
}
