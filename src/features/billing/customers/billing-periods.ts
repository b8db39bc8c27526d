import type { State } from '../../../storage/state/state.js';
import { clip, contains, type Period, periodAt, subtract } from '../plans/periods.js';
import { currencyOf, requirePlan } from '../plans/plans.js';
import type { PeriodTerms } from '../pricing/tariff.js';
import { billingPolicyOf, type Heading, type Plan, type Subscription, type TermsSpan } from '../records.js';
import { joinAlike, splitByTerms } from './dated-terms.js';

/**
 * The time that one statement covers: a period of the cycle, cut to the subscription's start and end, and where the
 * currency changes.
 */
export interface BillingPeriod extends Period {
  readonly subscription: Subscription;
  /** The cycle's whole period. */
  readonly cycle: Period;
  /** True for a listed customer, who gets a statement even without usage. False under the default subscription. */
  readonly isListed: boolean;
  /** It had ended before the subscription was set. Nobody has seen its draft, so only an admin closes it. */
  readonly isBackdated: boolean;
  /** Where the cycle's period starts, if a few hours before it are billed with it. See `findJoinedPeriod`. */
  readonly joinedAtMs?: number;
  /** The account's, which may be of another period, and those before a change of currency. */
  readonly earlierTerms?: readonly TermsSpan[];
}

/** A cache: one plan has many customers, and may have many versions. */
const currenciesByPlan = new WeakMap<Plan, readonly string[]>();

function listCurrencies(plan: Plan): readonly string[] {
  const currencies = currenciesByPlan.get(plan) ?? [
    ...new Set(plan.versions.map(({ terms }) => terms.currency)),
  ];
  currenciesByPlan.set(plan, currencies);
  return currencies;
}

function hasOneCurrency(state: State, subscription: Subscription): boolean {
  const current = listCurrencies(requirePlan(state, subscription.plan));
  const isSame = ({ plan }: { readonly plan: string }): boolean =>
    listCurrencies(requirePlan(state, plan)).every((currency) => currency === current[0]);
  return current.length === 1 && (subscription.former ?? []).every(isSame);
}

function cutToOneCurrency(state: State, subscription: Subscription, period: Period, timeMs: number): Period {
  if (hasOneCurrency(state, subscription)) return period;
  const spans = splitByTerms(state, subscription, period).map((span) => ({
    startMs: span.startMs,
    endMs: span.endMs,
    currency: currencyOf(state, span),
  }));
  if (spans.every(({ currency }) => currency === spans[0]?.currency)) return period;
  return joinAlike(spans).find((span) => contains(span, timeMs)) as Period;
}

/** `beforeCut` is the time up to a change of currency. Its statement may still be open, so it need not be in `billed`. */
function listEarlierTerms(
  state: State,
  subscription: Subscription,
  beforeCut: Period,
  billed: readonly TermsSpan[] = [],
): readonly TermsSpan[] {
  if (beforeCut.startMs === beforeCut.endMs) return billed;
  const others = subtract(beforeCut, billed).flatMap((span) => splitByTerms(state, subscription, span));
  return [...billed, ...others].sort((a, b) => a.startMs - b.startMs);
}

/**
 * A customer's period around a moment, or undefined if it is not billed then. Until it is listed and starts, the
 * default subscription covers it.
 */
export function billingPeriodAt(state: State, id: string, timeMs: number): BillingPeriod | undefined {
  const customer = state.customers.get(id);
  const isListed = customer !== undefined && timeMs >= customer.startMs;
  const subscription = isListed ? customer : billingPolicyOf(state).defaultSubscription;
  if (subscription === undefined || id === '') return undefined;
  const cycle = periodAt(subscription, timeMs);
  const subscribedEndMs = Math.min(cycle.endMs, subscription.endMs ?? cycle.endMs);
  const subscribed = {
    startMs: Math.max(cycle.startMs, subscription.startMs),
    endMs: Math.min(subscribedEndMs, (isListed ? undefined : customer?.startMs) ?? subscribedEndMs),
  };
  if (!contains(subscribed, timeMs)) return undefined;
  const { startMs, endMs } = cutToOneCurrency(state, subscription, subscribed, timeMs);
  const account = state.accounts.get(id);
  const defaultedAtMs = isListed ? undefined : account?.defaultedAtMs;
  const isBackdated = subscribedEndMs <= Math.max(subscription.setAtMs ?? 0, defaultedAtMs ?? 0);
  const beforeCut = { startMs: subscribed.startMs, endMs: startMs };
  const earlierTerms = listEarlierTerms(state, subscription, beforeCut, account?.earlierTerms);
  return { startMs, endMs, subscription, cycle, isListed, isBackdated, earlierTerms };
}

/** The zone that a customer's dates are in. */
export function timeZoneOf(state: State, id: string): string {
  return (state.customers.get(id) ?? billingPolicyOf(state).defaultSubscription)?.timeZone ?? 'UTC';
}

export function termsOfPeriod(state: State, period: BillingPeriod): PeriodTerms {
  const { subscription, cycle, startMs, endMs, joinedAtMs = startMs } = period;
  const [first, ...rest] = splitByTerms(state, subscription, { startMs: joinedAtMs, endMs }) as [
    TermsSpan,
    ...TermsSpan[],
  ];
  const earlier = period.earlierTerms?.flatMap((span) =>
    clip(span, { startMs: cycle.startMs, endMs: joinedAtMs }),
  );
  return {
    currency: currencyOf(state, first),
    timeZone: subscription.timeZone,
    spans: [{ ...first, startMs }, ...rest],
    cycle,
    earlier: earlier?.length ? earlier : undefined,
  };
}

/** The heading of a statement for a period. Its plan is the one at the period's end. */
export function headingOf({ startMs, endMs }: Period, { currency, timeZone, spans }: PeriodTerms): Heading {
  const { plan, planVersion } = spans.at(-1) as TermsSpan;
  return { startMs, endMs, plan, planVersion, currency, timeZone };
}

/** The heading of a customer's period at a time, or else of its first or last. Undefined if it has no subscription. */
export function findHeadingNear(state: State, id: string, timeMs: number): Heading | undefined {
  const { startMs = timeMs, endMs = Number.POSITIVE_INFINITY } = state.customers.get(id) ?? {};
  const period = billingPeriodAt(state, id, Math.max(startMs, Math.min(timeMs, endMs - 1)));
  return period && headingOf(period, termsOfPeriod(state, period));
}
