/** A *one-off* line is an amount that an admin adds to a customer's next statement. */

import { z } from 'zod';
import { type Result, result, text, whole } from '../../../base/contract/result-schemas.js';
import { invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { type Decide, recording } from '../../../storage/decision.js';
import { findHeadingNear } from '../customers/billing-periods.js';
import { ownedKeyOf, requireOwned, requireOwnRoom } from '../customers/owned-records.js';
import { DECIMAL_OUTPUT, SIGNED_DECIMAL } from '../decimal-schemas.js';
import { parseAmount } from '../plans/currencies.js';
import { LINE_OF_TEXT } from '../plans/plan-terms.js';
import { accountOf, type OneOff } from '../records.js';
import { findStatement } from './closed-statements.js';
import { headingOfStatement } from './record-statements.js';
import type { Statement } from './statement.js';

export interface OneOffDefinition {
  /** Negative for a refund. */
  readonly amount: string | number;
  readonly description: string;
  /** The number of a closed statement that it corrects. It then has that statement's currency, and otherwise the plan's. */
  readonly corrects?: number;
}

export const ONE_OFF_DEFINITION = z.strictObject({
  amount: SIGNED_DECIMAL.describe('Negative for a refund.'),
  description: LINE_OF_TEXT,
  corrects: z.int().positive().optional().describe('The number of a closed statement that it corrects.'),
});

export const ONE_OFF_INFO = result({
  id: text,
  description: text,
  currency: text,
  amount: DECIMAL_OUTPUT,
  corrects: whole.nullable(),
  /** The statement that billed it. */
  statement: whole.nullable(),
});
export interface OneOffInfo extends Result<typeof ONE_OFF_INFO> {}

export function infoOfOneOff({
  name,
  description,
  heading,
  amount,
  corrects,
  statement,
}: OneOff): OneOffInfo {
  return {
    id: name,
    description,
    currency: heading.currency,
    amount,
    corrects: corrects ?? null,
    statement: statement ?? null,
  };
}

/** The statement that a definition cites. */
export const findCorrected = async (
  reader: SystemReader,
  { corrects }: OneOffDefinition,
): Promise<Statement | undefined> => (corrects === undefined ? undefined : findStatement(reader, corrects));

/** `corrected` comes from `findCorrected`. A line that exists already does not need it. */
export function oneOffDecision(
  customer: string,
  name: string,
  definition: OneOffDefinition,
  corrected: Statement | undefined,
): Decide {
  const id = ownedKeyOf(customer, name);
  const { description, corrects } = definition;
  if (corrected !== undefined && corrected.customer !== customer)
    throw invalidField('corrects', `that statement is for the customer ${shown(corrected.customer)}.`);
  return (state, nowMs) => {
    const old = state.oneOffs.get(id);
    const heading =
      old?.heading ?? (corrected ? headingOfStatement(corrected) : findHeadingNear(state, customer, nowMs));
    if (heading === undefined)
      throw new TallyhouseError(
        'not-found',
        `${shown(customer)} is not a listed customer, and no default covers it.`,
      );
    const amount = parseAmount('amount', definition.amount, heading.currency);
    if (old?.amount === amount && old.description === description && old.corrects === corrects)
      return undefined;
    if (old !== undefined)
      throw new TallyhouseError('conflict', `The one-off line ${shown(name)} has other terms.`);
    requireOwnRoom(state.oneOffs, 'one-off line', customer);
    const account = accountOf(state, customer);
    const put = {
      oneOffs: [{ id, name, description, amount, corrects, heading }],
      accounts: [{ ...account, lateSinceMs: account.lateSinceMs ?? nowMs }],
    };
    return recording(
      { put },
      { action: 'line.create', target: customer, details: { id: name, ...definition } },
    );
  };
}

export function oneOffRemoval(customer: string, name: string): Decide {
  return (state) => {
    const { id, statement } = requireOwned(state.oneOffs, 'one-off line', customer, name);
    if (statement !== undefined)
      throw new TallyhouseError(
        'conflict',
        `The one-off line ${shown(name)} is on statement ${statement}. Add another that undoes it.`,
      );
    return recording(
      { remove: { oneOffs: [id] } },
      { action: 'line.delete', target: customer, details: { id: name } },
    );
  };
}
