/** One list of all that keeps usage from being billed, or a statement from being delivered. */

import { count, shown } from '../../../base/errors/wording.js';
import { groupBy } from '../../../base/jobs/group-by.js';

import { forEachFewAtOnce } from '../../../base/jobs/semaphore.js';
import { findUndelivered, listDeliveries } from '../../webhooks/index.js';
import {
  describeFailure,
  describeHowToResume,
  describeLostUsage,
  describeWaitingPeriods,
  getBillingStatus,
  HOW_TO_CLOSE_WAITING,
} from '../billing-status.js';
import { customerAt } from '../customers/memberships.js';
import { describeLateDay, findLateDay } from '../job/billing-days.js';
import { hasBilling } from '../job/run-schedule.js';
import { namesOfPricedMeters, plansOfMeter } from '../meters/meters.js';
import type { Reading } from '../reading.js';
import type { Meter, Run } from '../records.js';
import type { BillingStatus } from '../results.js';
import { describeSkipped } from '../rollups/skipped-rows.js';
import { pricedMeters } from '../statements/accounts.js';
import { HOW_TO_RELEASE_HELD } from '../statements/held.js';
import { groupDigits } from '../statements/line-workings.js';
import { selectRecent } from '../unbilled/recent-unbilled.js';
import type { UnbilledUsage } from '../unbilled/results.js';
import { reportUnbilled } from '../unbilled/unbilled-usage.js';
import { toMeterFailure } from './meter-failures.js';
import { ATTENTION_KINDS, type Attention, type AttentionItem } from './results.js';

const ITEMS_PER_KIND = 100;

type Found = Pick<AttentionItem, 'kind' | 'summary' | 'holdsUp' | 'advice'> & Partial<AttentionItem>;

/** Why nobody is billed for some usage, and how to bill it. */
const UNBILLED: Readonly<Record<UnbilledUsage['reason'], readonly [why: string, advice: string]>> = {
  'not-listed': [
    'is of a subject that no customer has',
    'Give it a plan from before that time, add it to the "subjects" of a customer, or set a default plan.',
  ],
  'before-start': ["lies before the customer's start", 'To bill it, move the start back.'],
  'after-end': ["lies after the customer's end", 'To bill it, move the end or clear it.'],
  'empty-subject': ['has no subject', 'Send the events again with a subject and new ids.'],
};

function explainFailure({ state }: Reading, failure: Run['failures'][number]): Found {
  const { meter } = failure;
  const found = { kind: 'failed', summary: describeFailure(failure), meter } as const;
  if (meter === null)
    return {
      ...found,
      holdsUp: 'Any period that is due may still be open.',
      advice: 'Mend the cause, then run the job.',
    };
  const plans = plansOfMeter(state, meter).map(({ id }) => id);
  return {
    ...found,
    holdsUp:
      plans.length === 0
        ? 'No plan prices it, but retention keeps its new rows.'
        : `No statement of ${plans.length === 1 ? 'the plan' : 'the plans'} ${plans.join(', ')} can close.`,
    advice: 'Change the meter to allow for those rows, or void them. Then run the job.',
  };
}

function* checkJob(reading: Reading, status: BillingStatus): Generator<Found> {
  const { state, nowMs } = reading;
  const { pausedBecause, needsStatementsAfter, runs } = status;
  if (pausedBecause !== null && hasBilling(state))
    yield {
      kind: 'paused',
      summary: `Billing is paused, because ${pausedBecause}.`,
      holdsUp: 'No period closes, and no statement is sent.',
      advice: describeHowToResume(needsStatementsAfter),
    };
  for (const failure of runs[0]?.failures ?? []) yield explainFailure(reading, failure);
  const late = findLateDay(state, nowMs);
  if (late?.endedAt === null)
    yield {
      kind: 'late',
      summary: describeLateDay(late),
      holdsUp: 'Periods that have ended may still be open.',
      advice: 'Mend whatever fails, then run the job.',
    };
  const priced = namesOfPricedMeters(state);
  for (const skipped of runs[0]?.skipped.filter(({ meter }) => priced.has(meter)) ?? [])
    yield {
      kind: 'skipped',
      summary: describeSkipped(skipped),
      holdsUp: 'Those rows are not billed.',
      advice: 'Send them again, corrected and with new event ids.',
      meter: skipped.meter,
      customer: customerAt(state, skipped.subject, nowMs) || null,
    };
}

function* checkPeriods({ held, waitingPeriods, lostUsage }: BillingStatus): Generator<Found> {
  for (const { customer, unpriced } of held)
    yield {
      kind: 'held',
      summary: `A statement is held for ${unpriced}.`,
      holdsUp: "It cannot close, and the customer's later periods wait behind it.",
      advice: HOW_TO_RELEASE_HELD,
      customer,
    };
  if (waitingPeriods > 0)
    yield {
      kind: 'waiting',
      summary: describeWaitingPeriods(waitingPeriods),
      holdsUp: 'They have no statement until then.',
      advice: HOW_TO_CLOSE_WAITING,
    };
  for (const lost of lostUsage)
    yield {
      kind: 'lost',
      summary: describeLostUsage(lost),
      holdsUp: 'That usage may be on no statement.',
      advice: 'Bill what is missing with one-off lines.',
      meter: lost.meter,
    };
}

async function checkDeliveries({ reader, state }: Reading, hasStripeKey: boolean): Promise<Found[]> {
  const stopped = findUndelivered(state, hasStripeKey)
    .filter(({ cause }) => cause !== 'refused')
    .map(
      ({ summary, advice }): Found => ({
        kind: 'undelivered',
        summary,
        holdsUp: 'They are not sent until then.',
        advice,
      }),
    );
  const refused = listDeliveries(state)
    .filter(({ feed }) => feed === 'statements')
    .flatMap(({ target, refused: all }) =>
      all.slice(0, ITEMS_PER_KIND + 1).map((each) => ({ target, ...each })),
    );
  if (refused.length === 0) return stopped;
  const customers = new Map(
    await reader.rows<[number, string]>(
      `SELECT number, customer FROM _statements WHERE number IN (${refused.map(({ number }) => number)})`,
    ),
  );
  const refusals = refused.map(
    ({ target, number, error, attempts }): Found => ({
      kind: 'undelivered',
      summary: `${target} has refused statement ${number} ${count(attempts, 'time')}. ${error}`,
      holdsUp: target === 'stripe' ? 'The statement has no invoice.' : 'The receiver lacks the statement.',
      advice: 'It is tried again by itself. Once the cause is mended, send it now.',
      statement: number,
      customer: customers.get(number),
    }),
  );
  return [...stopped, ...refusals];
}

function explainUnbilled({ subject, customer, reason, from, meter, quantity }: UnbilledUsage): Found {
  const [why, advice] = UNBILLED[reason];
  const whose = customer === null || customer === subject ? '' : ` by ${shown(subject)}`;
  return {
    kind: 'unbilled',
    summary: `Usage of ${groupDigits(quantity)} in ${meter}${whose}, from ${from.slice(0, 16).replace('T', ' ')} UTC on, ${why}.`,
    holdsUp: 'No statement will bill it.',
    advice,
    meter,
    customer: (customer ?? subject) || null,
  };
}

/** A meter that fails here is named even before the job has met it. */
async function checkUnbilled(reading: Reading, failed: ReadonlySet<string | null>): Promise<Found[]> {
  const { reader, state, nowMs } = reading;
  const meters = pricedMeters(state);
  const found = new Map<Meter, Found[]>();
  const selection = selectRecent(state, nowMs);
  await forEachFewAtOnce(meters, 2, async (meter) => {
    await reportUnbilled(reader, state, selection, ITEMS_PER_KIND + 1, [meter]).then(
      ({ usage }) => found.set(meter, usage.map(explainUnbilled)),
      (error: unknown) => {
        const failure = toMeterFailure(state, meter, error);
        if (!failed.has(meter.id)) found.set(meter, [explainFailure(reading, failure)]);
      },
    );
  });
  return meters.flatMap((meter) => found.get(meter) ?? []);
}

export async function listAttention(reading: Reading, hasStripeKey: boolean): Promise<Attention> {
  const { state, nowMs } = reading;
  const status = getBillingStatus(state, nowMs);
  const failed = new Set(status.runs[0]?.failures.map(({ meter }) => meter));
  const queried = await Promise.all([checkDeliveries(reading, hasStripeKey), checkUnbilled(reading, failed)]);
  const byKind = groupBy(
    [...checkJob(reading, status), ...checkPeriods(status), ...queried.flat()],
    ({ kind }) => kind,
  );
  const countOf = (kind: Found['kind']): number =>
    kind === 'held' ? status.heldStatements : (byKind.get(kind)?.length ?? 0);
  const items = ATTENTION_KINDS.flatMap((kind) => byKind.get(kind)?.slice(0, ITEMS_PER_KIND) ?? []);
  return {
    items: items.map(({ customer = null, meter = null, statement = null, ...rest }) => ({
      ...rest,
      customer,
      name: state.customers.get(customer ?? '')?.name ?? null,
      meter,
      statement,
    })),
    cutKinds: ATTENTION_KINDS.filter((kind) => countOf(kind) > ITEMS_PER_KIND),
  };
}
