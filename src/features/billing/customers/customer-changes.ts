/** Creates, changes and removes listed customers. */

import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { timeText } from '../../../base/model/time.js';
import { isSameRecord, requireRoom } from '../../../db/named-records.js';
import { type Decide, recording } from '../../../storage/decision.js';
import { counterValue, type RecordChanges } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { clip, FOREVER_MS, overlaps, type Period, subtract, toQuarterHour } from '../plans/periods.js';
import { currencyOf, plansFirstBilled } from '../plans/plans.js';
import {
  type Account,
  accountOf,
  billingPolicyOf,
  type Customer,
  type Member,
  type Origin,
  type Revision,
  type Subscription,
  type TermsSpan,
} from '../records.js';
import { BUCKET_MS } from '../rollups/rollup-sql.js';
import { splitByTerms } from './dated-terms.js';
import {
  CUSTOMER_CHANGES,
  CUSTOMER_DEFINITION,
  type CustomerChanges,
  type CustomerDefinition,
  clearingTheRest,
  SUBJECT,
} from './definitions.js';
import {
  changeMembers,
  changeMemberships,
  keptMembers,
  lifeOf,
  membersAt,
  membershipOf,
} from './memberships.js';
import { withDeletedChoices, withoutDeletedChoices } from './plan-choices.js';
import { requireCustomer } from './require-customer.js';
import { withCorrectionDue, withRevision } from './revisions.js';
import { changed, makeSubscription, parseTime, type SubscriptionChange } from './subscriptions.js';

const CUSTOMERS_MAX = 2_000_000;

interface CustomerChange extends SubscriptionChange {
  readonly old: Customer | undefined;
  readonly account: Account;
}

/** Whether a new customer's terms begin at its `from`. With a `start` they hold throughout. */
const isListedFrom = ({ from, start }: CustomerChanges): boolean =>
  typeof from === 'string' && typeof start !== 'string';

/** A new customer pays for its subjects from its start, except for the time that others have paid for until it came. */
function makeFirstMembers(
  state: State,
  { given, account }: CustomerChange,
  fromMs: number,
): Member[] | undefined {
  const joinMs = Math.max(account.billedThroughMs, isListedFrom(given) ? fromMs : 0);
  return changeMembers(membershipOf(state, account.id).paysFor, given.subjects ?? [], joinMs)?.flatMap(
    (member) => {
      const { billedTo } = membershipOf(state, member.subject);
      const others = billedTo.filter(({ customer, endMs }) => customer !== account.id && endMs <= fromMs);
      return subtract(member, others);
    },
  );
}

function makeMembers(state: State, change: CustomerChange, fromMs: number): readonly Member[] | undefined {
  const { given, old, isDeclared } = change;
  const subjects = given.subjects ?? [];
  if (old === undefined) return makeFirstMembers(state, change, fromMs);
  const holdsAlready = isSameRecord(membersAt(old, fromMs).sort(), [...new Set(subjects)].sort());
  if (given.subjects === undefined || (isDeclared && typeof given.from !== 'string' && holdsAlready))
    return old.members;
  return changeMembers(old.members ?? [], subjects, fromMs);
}

const originOf = ({ startMs, timeZone, anchor }: Subscription): Origin => ({ startMs, timeZone, anchor });

function findOrigin({ given, old }: CustomerChange, next: Subscription): Origin | undefined {
  if (old === undefined || (typeof given.start === 'string' && next.startMs !== old.startMs))
    return undefined;
  const origin = old.origin ?? originOf(old);
  return isSameRecord(origin, originOf(next)) ? undefined : origin;
}

function makeCustomer(state: State, nowMs: number, change: CustomerChange): Customer {
  const { given, old, account } = change;
  const subscription = makeSubscription(state, nowMs, change);
  return {
    id: account.id,
    name: changed(given.name, old?.name),
    externalId: changed(given.externalId, old?.externalId),
    collection: changed(given.collection, old?.collection),
    daysUntilDue: changed(given.daysUntilDue, old?.daysUntilDue),
    automaticTax: changed(given.automaticTax, old?.automaticTax),
    ...subscription,
    members: makeMembers(state, change, parseTime(given.from, subscription.timeZone) ?? toQuarterHour(nowMs)),
    appliedFrom: old?.appliedFrom,
    origin: findOrigin(change, subscription),
    isDeleted: subscription.endMs === old?.endMs ? old?.isDeleted : undefined,
  };
}

/** The revision of the closed time whose terms a change alters, if there is any. */
function findRevision(
  state: State,
  old: Subscription,
  next: Subscription,
  billedThroughMs: number,
): Revision | undefined {
  const closed = { startMs: Math.max(old.startMs, next.startMs), endMs: billedThroughMs };
  const splitClosed = (customer: Subscription): TermsSpan[] =>
    clip(lifeOf(customer), closed).flatMap((span) =>
      splitByTerms(state, { ...customer, timeZone: old.timeZone }, span),
    );
  const before = splitClosed(old);
  const after = splitClosed(next);
  const at = [...before, undefined].findIndex((span, position) => !isSameRecord(span, after[position]));
  if (at < 0) return undefined;
  const was = before[at];
  const is = after[at];
  // The first spans that differ start together. If they differ only in their ends, the change is at the earlier.
  const hasSameTerms = was !== undefined && is !== undefined && isSameRecord({ ...was, endMs: is.endMs }, is);
  const startMs = hasSameTerms ? Math.min(was.endMs, is.endMs) : ((was ?? is) as TermsSpan).startMs;
  const revised = { startMs, endMs: billedThroughMs };
  const spans = after.flatMap((span) => clip(span, revised));
  const clash = spans.find((span) =>
    before.some((other) => overlaps(span, other) && currencyOf(state, span) !== currencyOf(state, other)),
  );
  if (clash !== undefined)
    throw invalidField(
      'from',
      `its time up to ${timeText(billedThroughMs)} is billed in another currency than ${currencyOf(state, clash)}.`,
      'conflict',
    );
  return { ...revised, spans, lastStatement: counterValue(state, 'statements') };
}

/** The account once some usage has come to it from another, or has left it. */
function withMovedUsage(account: Account, span: Period, nowMs: number): Account {
  const settled = span.startMs < account.billedThroughMs ? 0 : account.settled;
  return withCorrectionDue({ ...account, settled, isStale: true }, span, nowMs);
}

function withOpenTime(account: Account, fromMs: number): Account {
  const { billedThroughMs, openFromMs = billedThroughMs } = account;
  return fromMs < openFromMs ? { ...account, openFromMs: fromMs } : account;
}

/** The account once its customer has given up some time, which falls to the default subscription. */
export const leftToDefault = (account: Account, nowMs: number): Account => ({
  ...account,
  isStale: true,
  defaultedAtMs: nowMs,
});

/**
 * All the records that change when a customer's does, or when it is removed. Closed time is corrected where its terms
 * differ from those of `replaced`.
 */
function recordCustomer(
  state: State,
  id: string,
  next: Customer | undefined,
  nowMs: number,
  replaced: Subscription | undefined = state.customers.get(id),
): RecordChanges {
  const old = state.customers.get(id);
  const accounts = new Map<string, Account>();
  const update = (subject: string, change: (account: Account) => Account): void =>
    void accounts.set(subject, change(accounts.get(subject) ?? accountOf(state, subject)));
  if ((['timeZone', 'anchor', 'startMs', 'endMs'] as const).some((key) => old?.[key] !== next?.[key]))
    update(id, (account) => ({ ...account, isStale: true }));
  if (old !== undefined && (next?.startMs ?? FOREVER_MS) > old.startMs)
    update(id, (account) => leftToDefault(account, nowMs));
  const revision =
    replaced && next && findRevision(state, replaced, next, accountOf(state, id).billedThroughMs);
  // The default gave it no statement for a period without usage, but a listed customer is due one.
  if (old === undefined && replaced !== undefined && next !== undefined)
    update(id, (account) => withOpenTime(account, next.startMs));
  if (revision !== undefined) {
    update(id, (account) => withCorrectionDue(withRevision(account, revision), revision, nowMs));
    update(id, (account) => withoutDeletedChoices(account, revision));
  }
  if (old !== undefined && (next === undefined || next.isDeleted))
    update(id, (account) => withDeletedChoices(account, old, next?.endMs ?? account.billedThroughMs));
  else if (old?.isDeleted) update(id, (account) => withoutDeletedChoices(account, lifeOf(old)));
  const { memberships, moved } = changeMemberships(state, id, next);
  for (const span of moved) {
    update(id, (account) => withMovedUsage(account, span, nowMs));
    update(span.subject, (account) => withMovedUsage(account, span, nowMs));
  }
  return {
    put: {
      customers: next === undefined ? [] : [next],
      accounts: [...accounts.values()],
      memberships,
      plans: plansFirstBilled(state, revision?.spans ?? []),
    },
    remove: { customers: next === undefined ? [id] : [] },
  };
}

function decideCustomer(
  subject: string,
  details: CustomerChanges,
  make: (state: State, nowMs: number, known: Pick<CustomerChange, 'old' | 'account'>) => Customer,
): Decide {
  checkObject(z.object({ subject: SUBJECT }), { subject });
  return (state, nowMs) => {
    requireRoom(state.customers, 'customer', subject, CUSTOMERS_MAX);
    const old = state.customers.get(subject);
    const customer = make(state, nowMs, { old, account: accountOf(state, subject) });
    if (old !== undefined && isSameRecord(old, customer)) return undefined;
    const action = old ? 'customer.change' : 'customer.create';
    const replaced = old ?? (isListedFrom(details) ? billingPolicyOf(state).defaultSubscription : undefined);
    const changes = recordCustomer(state, subject, customer, nowMs, replaced);
    return recording(changes, { action, target: subject, details });
  };
}

/** Replaces all its fields. */
export function customerDecision(subject: string, definition: CustomerDefinition): Decide {
  checkObject(CUSTOMER_DEFINITION, definition);
  const given = clearingTheRest(definition);
  return decideCustomer(subject, definition, (state, nowMs, known) =>
    makeCustomer(state, nowMs, { ...known, given, isDeclared: true }),
  );
}

/** Changes the fields that are given. With a plan, it creates a customer that is not listed. */
export function customerChange(subject: string, given: CustomerChanges): Decide {
  checkObject(CUSTOMER_CHANGES, given);
  return decideCustomer(subject, given, (state, nowMs, known) => {
    if (given.plan === undefined) requireCustomer(state, subject);
    return makeCustomer(state, nowMs, { ...known, given, isDeclared: false });
  });
}

/**
 * A file's past dates count only once. Say it has `from: 2026-01-01`, and in June someone changes the plan and leaves
 * that line. The new plan must not reach back to January. Nor must its old `start` bill the months that the customer has
 * been away since, or move with a new zone.
 */
function withoutUsedDates(declared: CustomerChanges, old: Customer, nowMs: number): CustomerChanges {
  const { from, start } = declared;
  const origin = old.origin ?? old;
  const isFromUsed = from === old.appliedFrom && (parseTime(from, old.timeZone) ?? 0) <= nowMs;
  const isStartUsed = parseTime(start, origin.timeZone) === origin.startMs && origin.startMs <= nowMs;
  return { ...declared, from: isFromUsed ? undefined : from, start: isStartUsed ? undefined : start };
}

/** The same as `customerChange` for a file, which is applied again and again. */
export function customerDeclaration(subject: string, declared: CustomerChanges): Decide {
  checkObject(CUSTOMER_CHANGES, declared);
  return decideCustomer(subject, declared, (state, nowMs, known) => {
    const { old } = known;
    const given = old === undefined ? declared : withoutUsedDates(declared, old, nowMs);
    return {
      ...makeCustomer(state, nowMs, { ...known, given, isDeclared: true }),
      appliedFrom: declared.from ?? old?.appliedFrom,
    };
  });
}

/** The part of `customerDeclaration` that gives subjects up. It changes nothing for a customer that is not listed. */
export function subjectsRelease(subject: string, declared: CustomerChanges): Decide {
  return (state, nowMs) => {
    const old = state.customers.get(subject);
    if (old?.members === undefined) return undefined;
    const given = withoutUsedDates(declared, old, nowMs);
    const change = { old, account: accountOf(state, subject), given, isDeclared: true };
    const members = keptMembers(old.members, makeCustomer(state, nowMs, change).members ?? []);
    return decideCustomer(subject, declared, () => ({ ...old, members }))(state, nowMs);
  };
}

/** With `needsStatement`, it only ends now, and the close of its last period removes it. */
export function customerRemoval(subject: string, needsStatement: boolean): Decide {
  return (state, nowMs) => {
    const old = requireCustomer(state, subject);
    // The quarter hour that is running may have usage.
    const endMs = Math.min(old.endMs ?? FOREVER_MS, toQuarterHour(nowMs) + BUCKET_MS);
    const ended = needsStatement && endMs > old.startMs ? { ...old, endMs, isDeleted: true } : undefined;
    return recording(recordCustomer(state, subject, ended, nowMs), {
      action: 'customer.delete',
      target: subject,
    });
  };
}
