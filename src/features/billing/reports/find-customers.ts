/** Finds customers: the listed ones, and the subjects that the default covers or that have had a statement. */

import { type Sliced, slicedFilter, slicedSort } from '../../../base/jobs/slices.js';
import type { State } from '../../../storage/state/state.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { customerMatcher, FOUND_MAX } from '../customers/customer-search.js';
import { termsAt } from '../customers/dated-terms.js';
import { customerAt } from '../customers/memberships.js';
import type { Reading } from '../reading.js';
import { type Account, billingPolicyOf } from '../records.js';
import { findUnnoticedSubjects, pricedMeters } from '../statements/accounts.js';
import { showPeriod } from '../statements/statement.js';
import { toMeterFailure } from './meter-failures.js';
import type { CustomerSearch } from './requests.js';
import type { CustomerSummary, FoundCustomers, MeterFailure } from './results.js';

interface SubjectPage extends Pick<FoundCustomers, 'matches' | 'failures'> {
  readonly subjects: readonly string[];
}

/** The subjects that only the default covers, and whose new usage no run has told their account of. */
async function readNewSubjects({ reader, state, nowMs }: Reading): Promise<[Set<string>, MeterFailure[]]> {
  const subjects = new Set<string>();
  const failures: MeterFailure[] = [];
  if (billingPolicyOf(state).defaultSubscription === undefined) return [subjects, failures];
  const isUnlisted = (subject: string): boolean =>
    subject !== '' && !state.customers.has(subject) && customerAt(state, subject, nowMs) === subject;
  for (const meter of pricedMeters(state)) {
    try {
      const found = await findUnnoticedSubjects(reader, state, meter);
      for (const subject of await reader.inSlices(slicedFilter(found, isUnlisted))) subjects.add(subject);
    } catch (error) {
      failures.push(toMeterFailure(state, meter, error));
    }
  }
  return [subjects, failures];
}

/** The listed customers that match, with the accounts that `isShown` and the `more` subjects. In order. */
export function* matchSubjects(
  state: State,
  search: string | undefined,
  isShown: (account: Account) => boolean,
  more: Iterable<string> = [],
): Sliced<string[]> {
  const matches = customerMatcher(state, search);
  const listed = yield* slicedFilter(state.customers.keys(), matches);
  const others = new Set(yield* slicedFilter(more, matches));
  for (const account of state.accounts.values()) {
    if (!state.customers.has(account.id) && isShown(account) && matches(account.id)) others.add(account.id);
    yield;
  }
  return others.size === 0 ? listed : yield* slicedSort([...listed, ...others], (a, b) => (a < b ? -1 : 1));
}

export async function findSubjects(
  reading: Reading,
  { search, customer, offset = 0, limit = FOUND_MAX }: CustomerSearch,
  isShown: (account: Account) => boolean,
): Promise<SubjectPage> {
  const { reader, state } = reading;
  const [unnoticed, failures] = customer === undefined ? await readNewSubjects(reading) : [[], []];
  const all =
    customer === undefined
      ? await reader.inSlices(matchSubjects(state, search, isShown, unnoticed))
      : [customer].filter(customerMatcher(state, search));
  return { subjects: all.slice(offset, offset + limit), matches: all.length, failures };
}

function summarize({ state, nowMs }: Reading, subject: string): CustomerSummary {
  const payer = customerAt(state, subject, nowMs);
  const period = payer === subject ? billingPeriodAt(state, subject, nowMs) : undefined;
  return {
    subject,
    name: state.customers.get(subject)?.name ?? null,
    isListed: state.customers.has(subject),
    billedTo: payer === subject ? null : payer,
    running: period
      ? {
          plan: termsAt(period.subscription, nowMs).plan,
          ...showPeriod(period),
          timeZone: period.subscription.timeZone,
        }
      : null,
  };
}

export async function findCustomers(reading: Reading, search: CustomerSearch): Promise<FoundCustomers> {
  const hasBills = ({ billedThroughMs, unbilled }: Account): boolean =>
    billedThroughMs > 0 || unbilled.length > 0;
  const { subjects, ...rest } = await findSubjects(reading, search, hasBills);
  return { customers: subjects.map((subject) => summarize(reading, subject)), ...rest };
}
