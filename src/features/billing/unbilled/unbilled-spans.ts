import type { State } from '../../../storage/state/state.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { lifeOf, membersAt, membershipOf, splitByCustomer } from '../customers/memberships.js';
import { contains, type Period } from '../plans/periods.js';
import { billingPolicyOf, type Customer } from '../records.js';
import type { UnbilledUsage } from './results.js';

/** A span of a subject's time for which the terms bill nobody. */
export interface UnbilledSpan extends Period, Pick<UnbilledUsage, 'subject' | 'customer' | 'reason'> {
  /** Whose account would have it. */
  readonly account: string;
}

/** The listed customers that have ever paid for a subject. Its own comes first. */
function listPayers(state: State, subject: string): Customer[] {
  const ids = [subject, ...membershipOf(state, subject).billedTo.map(({ customer }) => customer)];
  return ids.flatMap((id) => state.customers.get(id) ?? []);
}

function explain(state: State, subject: string, timeMs: number): Pick<UnbilledSpan, 'customer' | 'reason'> {
  const payer = listPayers(state, subject).find(
    (customer) => customer.id === subject || membersAt(customer, timeMs).includes(subject),
  );
  const subscription = payer ?? billingPolicyOf(state).defaultSubscription;
  const customer = payer?.id ?? null;
  if (subscription === undefined) return { customer, reason: 'not-listed' };
  return { customer, reason: timeMs < subscription.startMs ? 'before-start' : 'after-end' };
}

/** Those within a span, in order of time. */
export function findUnbilledSpans(state: State, subject: string, within: Period): UnbilledSpan[] {
  if (subject === '') return [{ ...within, subject, account: '', customer: null, reason: 'empty-subject' }];
  const own = state.memberships.has(subject) ? undefined : state.customers.get(subject);
  // The usual case, which a large store meets for each of its customers.
  if (own !== undefined && own.startMs <= within.startMs && within.endMs <= lifeOf(own).endMs) return [];
  // Only at these times can a subscription begin or cease to bill it.
  const changes = [...listPayers(state, subject), billingPolicyOf(state).defaultSubscription].flatMap(
    (subscription) => [subscription?.startMs ?? 0, subscription?.endMs ?? 0],
  );
  const spans: UnbilledSpan[] = [];
  for (const { customer: account, ...paid } of splitByCustomer(state, subject, within)) {
    const starts = [...new Set([paid.startMs, ...changes])].filter((timeMs) => contains(paid, timeMs));
    starts.sort((a, b) => a - b);
    for (const [at, startMs] of starts.entries()) {
      if (billingPeriodAt(state, account, startMs) !== undefined) continue;
      const endMs = starts[at + 1] ?? paid.endMs;
      spans.push({ subject, account, ...explain(state, subject, startMs), startMs, endMs });
    }
  }
  return spans.sort((a, b) => a.startMs - b.startMs);
}
