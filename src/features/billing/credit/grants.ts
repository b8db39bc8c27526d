/** A *grant* is prepaid credit. Its ledger has an entry for each line of a statement that used it or refilled it. */

import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { timeText } from '../../../base/model/time.js';
import { isSameRecord } from '../../../db/named-records.js';
import { type Decide, recording } from '../../../storage/decision.js';
import type { State } from '../../../storage/state/state.js';
import { findHeadingNear } from '../customers/billing-periods.js';
import { lifeOf } from '../customers/memberships.js';
import { ownedBy, ownedKeyOf, requireOwned, requireOwnRoom } from '../customers/owned-records.js';
import { requireCustomer } from '../customers/require-customer.js';
import { parseTime } from '../customers/subscriptions.js';
import { Decimal, fixedText, sumOf, ZERO } from '../decimal.js';
import { DECIMAL } from '../decimal-schemas.js';
import { decimalsOf, parseAmount } from '../plans/currencies.js';
import { FOREVER_MS, LOCAL_TIME, overlaps, type Period, toQuarterHour } from '../plans/periods.js';
import { accountOf, type Grant, type Heading } from '../records.js';
import type { GrantInfo } from './results.js';

export interface GrantDefinition {
  /** In the currency of the customer's plan. */
  readonly amount: string | number;
  /** It pays for the periods that overlap these dates. By default from now, and for ever. */
  readonly from?: string;
  readonly until?: string;
  /** What the customer pays for it. It is billed once, when the grant starts. */
  readonly fee?: string | number;
}

export const GRANT_DEFINITION = z.strictObject({
  amount: DECIMAL,
  from: LOCAL_TIME.optional(),
  until: LOCAL_TIME.optional(),
  fee: DECIMAL.optional().describe('Billed once, when the grant starts.'),
});

/** In the order in which they are used: the soonest to expire first, and then the oldest. */
export const grantsOf = ({ grants }: State, customer: string): Grant[] =>
  ownedBy(grants, customer).sort((a, b) => a.endMs - b.endMs || a.startMs - b.startMs);

/** Whether its dates meet the time that its customer is listed for. Otherwise its fee is not billed. */
export function isWithinContract({ customers }: State, grant: Grant): boolean {
  const customer = customers.get(grant.customer);
  return customer !== undefined && overlaps(grant, lifeOf(customer));
}

/** Those that statements use or refill, in the same order. A grant whose fee is never billed gives no credit. */
export function grantsInForce(state: State, customer: string): Grant[] {
  return grantsOf(state, customer).filter((grant) => {
    const { fee, feeStatement, ledger } = grant;
    return (
      fee === undefined || feeStatement !== undefined || ledger.length > 0 || isWithinContract(state, grant)
    );
  });
}

/** What the closed statements have left of it, whether or not it has expired. */
export const creditLeft = ({ amount, ledger }: Grant): Decimal =>
  sumOf([amount, ...ledger.map((entry) => entry.amount)]);

export const paysFor = (grant: Grant, period: Period, currency: string): boolean =>
  grant.currency === currency && overlaps(grant, period);

export function infoOfGrant(state: State, grant: Grant): GrantInfo {
  const { customer, name, currency, amount, startMs, endMs, fee = null, feeStatement = null, ledger } = grant;
  const text = (value: Decimal): string => fixedText(value, decimalsOf(currency));
  const left = creditLeft(grant);
  const hasExpired = endMs <= accountOf(state, customer).billedThroughMs;
  return {
    id: name,
    customer,
    currency,
    amount,
    from: timeText(startMs),
    until: endMs === FOREVER_MS ? null : timeText(endMs),
    fee,
    feeStatement,
    used: text(new Decimal(amount).minus(left)),
    expired: text(hasExpired ? left : ZERO),
    remaining: text(hasExpired ? ZERO : left),
    ledger: ledger.map((entry) => ({
      statement: entry.statement,
      periodStart: timeText(entry.periodStartMs),
      amount: entry.amount,
    })),
  };
}

export function grantDecision(customer: string, name: string, definition: GrantDefinition): Decide {
  const given = checkObject(GRANT_DEFINITION, definition);
  const id = ownedKeyOf(customer, name);
  return (state, nowMs) => {
    const owner = requireCustomer(state, customer);
    const old = state.grants.get(id);
    const { timeZone } = old ?? owner;
    const startMs = parseTime(given.from, timeZone) ?? old?.startMs ?? toQuarterHour(nowMs);
    const endMs = parseTime(given.until, timeZone) ?? FOREVER_MS;
    const { currency } = old ?? (findHeadingNear(state, customer, Math.max(startMs, nowMs)) as Heading);
    const amount = parseAmount('amount', given.amount, currency);
    const fee = new Decimal(given.fee ?? 0).eq(ZERO)
      ? undefined
      : parseAmount('fee', given.fee ?? 0, currency);
    const terms = { amount, startMs, endMs, fee };
    if (old !== undefined && isSameRecord(old, { ...old, ...terms })) return undefined;
    if (old !== undefined)
      throw new TallyhouseError(
        'conflict',
        `The grant ${shown(name)} has other terms. For more credit, make another.`,
      );
    if (new Decimal(amount).eq(ZERO)) throw invalidField('amount', 'expected more than zero.');
    if (endMs <= startMs)
      throw invalidField('until', `expected a time after its start, ${timeText(startMs)}.`);
    requireOwnRoom(state.grants, 'grant', customer);
    return recording(
      { put: { grants: [{ id, customer, name, currency, timeZone, ...terms, ledger: [] }] } },
      { action: 'grant.create', target: customer, details: { id: name, ...definition } },
    );
  };
}

export function grantRemoval(customer: string, name: string): Decide {
  return (state) => {
    const { id, ledger, feeStatement } = requireOwned(state.grants, 'grant', customer, name);
    const statement = feeStatement ?? ledger[0]?.statement;
    if (statement !== undefined)
      throw new TallyhouseError(
        'conflict',
        `The grant ${shown(name)} is on statement ${statement}, so it stays.`,
      );
    return recording(
      { remove: { grants: [id] } },
      { action: 'grant.delete', target: customer, details: { id: name } },
    );
  };
}
