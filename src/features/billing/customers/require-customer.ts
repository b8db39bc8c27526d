import { requireRecord } from '../../../db/named-records.js';
import type { State } from '../../../storage/state/state.js';
import { billingPolicyOf, type Customer } from '../records.js';

const ON_DEFAULT_PLAN = ' If the default plan bills that subject, first add it as a customer, with a plan.';

export function requireCustomer(state: State, subject: string): Customer {
  const advice = billingPolicyOf(state).defaultSubscription === undefined ? '' : ON_DEFAULT_PLAN;
  return requireRecord(state.customers, 'customer', subject, advice);
}
