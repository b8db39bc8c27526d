/** Makes Stripe a target of the deliveries of statements. */

import type { SystemReader } from '../../../db/query/system-reader.js';
import { recording } from '../../../storage/decision.js';
import type { Metastore, StoreWith } from '../../../storage/interfaces.js';
import { SYSTEM_ID } from '../../../storage/state/audit.js';
import { billingGapOf } from '../../../storage/state/gaps.js';
import { counterValue } from '../../../storage/state/records.js';
import { type Channel, cursorIdOf } from '../../webhooks/index.js';
import { allStatements } from '../statements/statement-feed.js';
import type { ClosedStatement } from '../statements/statement-rows.js';
import { handToStripe, type StripeAccount } from './stripe.js';

const TARGET = 'stripe';

/** Stripe gets only the statements that close after the store is first opened with a key. */
export async function startStripeCursor(metastore: Metastore): Promise<void> {
  const id = cursorIdOf('statements', TARGET);
  if (metastore.applied.counters.has(id)) return;
  await metastore.administer(SYSTEM_ID, (state) => {
    const counters = [{ id, last: counterValue(state, 'statements') }];
    // The statements that a restored store is still missing were closed earlier too. Resuming moves the cursor past them.
    const gap = billingGapOf(state);
    const gaps = gap === undefined ? [] : [{ ...gap, laterCursor: id }];
    return recording({ put: { counters, gaps } }, { action: 'stripe.connect' });
  });
}

export function stripeChannel(
  { env, metastore }: StoreWith<'env' | 'metastore'>,
  reader: SystemReader,
  account: StripeAccount,
): Channel<ClosedStatement> {
  return {
    // Handing a statement over twice makes one invoice. So those given back after a restore go too, in case one is half done.
    ...allStatements(reader),
    target: TARGET,
    async send(statement, earlier) {
      // A statement never changes. If Stripe has refused it, try the id that the customer has now.
      const currentId =
        earlier?.isPermanent && metastore.applied.customers.get(statement.customer)?.externalId;
      const externalId = currentId || statement.externalId;
      if (externalId !== null)
        await handToStripe(account, env.storeId, { ...statement, externalId }, env.signal);
    },
  };
}
