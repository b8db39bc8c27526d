/**
 * Subscriptions say who is billed on which plan, and when. A listed customer has one, and a default one may cover
 * all other subjects.
 */

import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { count, shown } from '../../../base/errors/wording.js';
import { INDEX_BYTES_MAX } from '../../../base/model/row.js';
import { DAY_MS, timeOrNull, timeText } from '../../../base/model/time.js';
import { isSameRecord, NAME, requireRecord, requireRoom } from '../../../db/named-records.js';
import { type Decide, recording } from '../../../storage/decision.js';
import type { State } from '../../../storage/state/state.js';
import {
  type Account,
  accountOf,
  billingPolicyOf,
  type Customer,
  type PlanChoice,
  type Subscription,
} from '../records.js';
import type { CustomerInfo, SubscriptionInfo } from '../results.js';
import { BUCKET_MS } from '../rollups/rollup-sql.js';
import { ANCHOR, LOCAL_TIME, localTimeMs, type Period, periodAt, TIME_ZONE } from './periods.js';
import { requirePlan } from './plans.js';

const CUSTOMERS_MAX = 2_000_000;
/** How many earlier plans a subscription remembers, for periods that ended under them and are still open. */
const FORMER_PLANS_MAX = 36;
/** A start further back is taken for a typo, since it would close a statement for each month since. */
const START_AGE_MS_MAX = 20 * 366 * DAY_MS;
const EXPECTED_SUBJECT = `expected text of 1 to ${INDEX_BYTES_MAX} bytes`;

export interface SubscriptionDefinition {
  readonly plan: string;
  /** Keeps it on one version of the plan. */
  readonly planVersion?: number;
  /** By default UTC. */
  readonly timeZone?: string;
  /** A local date, or date and time, whose day and time start each period. Without it, calendar months. */
  readonly anchor?: string;
  /** Local dates or times, on a quarter hour. Only usage between them is billed. */
  readonly start?: string;
  readonly end?: string;
}

/** Without `start`, it is billed from the period that is running when it is first listed. */
export interface CustomerDefinition extends SubscriptionDefinition {
  readonly name?: string;
  /** Its id at the billing provider. */
  readonly externalId?: string;
}

export const SUBSCRIPTION_DEFINITION = z.strictObject({
  plan: NAME,
  planVersion: z.int().positive().optional(),
  timeZone: TIME_ZONE.optional(),
  anchor: ANCHOR.optional(),
  start: LOCAL_TIME.optional(),
  end: LOCAL_TIME.optional(),
});

const LABEL = z.string('expected text; put a number in quotes').min(1).max(256).optional();
export const CUSTOMER_DEFINITION = SUBSCRIPTION_DEFINITION.extend({ name: LABEL, externalId: LABEL });
export const SUBJECT = z
  .string(EXPECTED_SUBJECT)
  .refine(
    (text) => text !== '' && text.isWellFormed() && Buffer.byteLength(text) <= INDEX_BYTES_MAX,
    EXPECTED_SUBJECT,
  );

export function infoOfSubscription({
  plan,
  planVersion,
  timeZone,
  anchor,
  startMs,
  endMs,
}: Subscription): SubscriptionInfo {
  return {
    plan,
    planVersion: planVersion ?? null,
    timeZone,
    anchor: anchor ?? null,
    start: timeOrNull(startMs || undefined),
    end: timeOrNull(endMs),
  };
}

export function infoOfCustomer(customer: Customer): CustomerInfo {
  return {
    subject: customer.id,
    name: customer.name ?? null,
    externalId: customer.externalId ?? null,
    ...infoOfSubscription(customer),
  };
}

/**
 * The start of a customer whose definition gives none. A new customer starts with the running period, or at its
 * anchor if that is later. One that had ended and comes back starts with the running period too, so the time away
 * is not billed. Any other keeps its start.
 */
function defaultStartMs(
  { timeZone, anchor, endMs = Number.POSITIVE_INFINITY }: Pick<Subscription, 'timeZone' | 'anchor' | 'endMs'>,
  old: Subscription | undefined,
  { billedThroughMs }: Account,
  nowMs: number,
): number {
  const { startMs } = periodAt({ timeZone, anchor }, nowMs);
  if (old === undefined) return Math.max(startMs, anchor === undefined ? 0 : localTimeMs(anchor, timeZone));
  const isBack =
    old.endMs !== undefined && old.endMs <= billedThroughMs && old.endMs < startMs && startMs < endMs;
  return isBack ? startMs : old.startMs;
}

/** Refuses a new start that reaches behind closed statements, or that skips time which is not billed yet. */
function requireSoundStart(
  startMs: number,
  old: Subscription | undefined,
  { billedThroughMs }: Account,
  nowMs: number,
): void {
  if (startMs < nowMs - START_AGE_MS_MAX)
    throw invalidField('start', 'expected a time in the last 20 years.');
  if (old === undefined) return;
  if (startMs < old.startMs && old.startMs < billedThroughMs)
    throw invalidField(
      'start',
      `it has statements from ${timeText(old.startMs)} on, so it cannot start earlier.`,
      'conflict',
    );
  const openMs = Math.max(old.startMs, billedThroughMs);
  if (openMs < Math.min(startMs, nowMs, old.endMs ?? nowMs))
    throw invalidField(
      'start',
      `its time from ${timeText(openMs)} would not be billed. A new plan needs no new start. To give that time up, delete the customer first.`,
      'conflict',
    );
}

/** Checks a definition, and makes the subscription that replaces `old`. */
export function makeSubscription(
  state: State,
  nowMs: number,
  given: SubscriptionDefinition,
  old: Subscription | undefined,
  /** Undefined for the default subscription. */
  account?: Account,
): Subscription {
  const { plan, planVersion, timeZone = 'UTC', anchor } = given;
  const { versions } = requirePlan(state, plan);
  if (planVersion !== undefined && planVersion > versions.length)
    throw invalidField('planVersion', `${shown(plan)} has ${count(versions.length, 'version')}.`);
  const parseTime = (field: 'start' | 'end'): number | undefined => {
    const timeMs = given[field] === undefined ? undefined : localTimeMs(given[field], timeZone);
    if (timeMs !== undefined && timeMs % BUCKET_MS !== 0)
      throw invalidField(field, 'expected a time on a quarter hour.');
    return timeMs;
  };
  const givenStartMs = parseTime('start');
  const endMs = parseTime('end');
  const startMs =
    givenStartMs ?? (account ? defaultStartMs({ timeZone, anchor, endMs }, old, account, nowMs) : 0);
  if (account && startMs !== old?.startMs) requireSoundStart(startMs, old, account, nowMs);
  if (endMs !== undefined && endMs <= startMs)
    throw invalidField('end', `expected a time after the start, ${timeText(startMs)}.`);
  const hasSwitched = old !== undefined && (old.plan !== plan || old.planVersion !== planVersion);
  const former = hasSwitched
    ? [...(old.former ?? []), { plan: old.plan, planVersion: old.planVersion, untilMs: nowMs }]
    : old?.former;
  const setAtMs = coversMoreOfPast(old, { startMs, endMs }, nowMs) ? nowMs : old?.setAtMs;
  return {
    plan,
    planVersion,
    timeZone,
    anchor,
    startMs,
    endMs,
    setAtMs,
    former: former?.slice(-FORMER_PLANS_MAX),
  };
}

function coversMoreOfPast(
  old: Subscription | undefined,
  { startMs, endMs = Number.POSITIVE_INFINITY }: Pick<Subscription, 'startMs' | 'endMs'>,
  nowMs: number,
): boolean {
  if (old === undefined || startMs < old.startMs) return true;
  return old.endMs !== undefined && old.endMs < Math.min(endMs, nowMs);
}

export function customerDecision(subject: string, definition: CustomerDefinition): Decide {
  checkObject(z.object({ subject: SUBJECT }), { subject });
  const { name, externalId, ...given } = checkObject(CUSTOMER_DEFINITION, definition);
  return (state, nowMs) => {
    requireRoom(state.customers, 'customer', subject, CUSTOMERS_MAX);
    const old = state.customers.get(subject);
    const account = accountOf(state, subject);
    const customer = {
      id: subject,
      name,
      externalId,
      ...makeSubscription(state, nowMs, given, old, account),
    };
    if (isSameRecord(old, customer)) return undefined;
    const hasMoved = (['timeZone', 'anchor', 'startMs', 'endMs'] as const).some(
      (key) => old?.[key] !== customer[key],
    );
    // The time that a later start gives up falls to the default subscription.
    const startsLater = old !== undefined && customer.startMs > old.startMs;
    const moved = { ...account, isStale: true, defaultedAtMs: startsLater ? nowMs : account.defaultedAtMs };
    return recording(
      { put: { customers: [customer], accounts: hasMoved ? [moved] : [] } },
      { action: old ? 'customer.change' : 'customer.create', target: subject, details: definition },
    );
  };
}

export function customerRemoval(subject: string): Decide {
  return (state, nowMs) =>
    recording(
      {
        remove: { customers: [requireRecord(state.customers, 'customer', subject).id] },
        put: { accounts: [{ ...accountOf(state, subject), isStale: true, defaultedAtMs: nowMs }] },
      },
      { action: 'customer.delete', target: subject },
    );
}

/** The time that one statement covers: a period of the cycle, cut to the subscription's start and end. */
export interface BillingPeriod extends Period, PlanChoice {
  readonly timeZone: string;
  /** True for a listed customer, who gets a statement even without usage. False under the default subscription. */
  readonly isListed: boolean;
  /** It had ended before the subscription was set. Nobody has seen its draft, so only an admin closes it. */
  readonly isBackdated: boolean;
  /** Where the cycle's period starts, if a few hours before it are billed with it. See `findJoinedPeriod`. */
  readonly joinedAtMs?: number;
}

/**
 * The subject's period around a moment, or undefined if it is not billed then. Until a customer starts, the
 * default subscription covers it.
 */
export function billingPeriodAt(state: State, subject: string, timeMs: number): BillingPeriod | undefined {
  const customer = state.customers.get(subject);
  const isListed = customer !== undefined && timeMs >= customer.startMs;
  const subscription = isListed ? customer : billingPolicyOf(state).defaultSubscription;
  if (subscription === undefined || subject === '') return undefined;
  const period = periodAt(subscription, timeMs);
  const startMs = Math.max(period.startMs, subscription.startMs);
  const subscribedEndMs = Math.min(period.endMs, subscription.endMs ?? period.endMs);
  const endMs = Math.min(subscribedEndMs, (isListed ? undefined : customer?.startMs) ?? subscribedEndMs);
  if (timeMs < startMs || timeMs >= endMs) return undefined;
  const { plan, planVersion } = subscription.former?.find(({ untilMs }) => endMs <= untilMs) ?? subscription;
  const defaultedAtMs = isListed ? undefined : state.accounts.get(subject)?.defaultedAtMs;
  const isBackdated = subscribedEndMs <= Math.max(subscription.setAtMs ?? 0, defaultedAtMs ?? 0);
  return { startMs, endMs, plan, planVersion, timeZone: subscription.timeZone, isListed, isBackdated };
}
