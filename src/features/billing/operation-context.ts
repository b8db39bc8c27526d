/** What billing's operations share. */

import { z } from 'zod';
import { WHOLE_OPTION } from '../../base/contract/result-schemas.js';
import type { RateLimiter } from '../../db/access/rates.js';
import { type Context, operationsOn } from '../../db/operation.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { SystemReader } from '../../db/query/system-reader.js';
import type { Decide } from '../../storage/decision.js';
import { type Snapshot, type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import type { State } from '../../storage/state/state.js';
import type { BillingJob } from './job/billing-job.js';

export interface BillingServices {
  readonly store: StoreWith<'env' | 'metastore'>;
  readonly queries: QueryRunner;
  readonly billing: BillingJob;
  /** How often each customer's token reads its bills. */
  readonly callRates: RateLimiter;
}

export const operation = operationsOn<BillingServices>();

export const PAGE_QUERY = z.object({ after: z.string().optional(), limit: WHOLE_OPTION });

export const now = ({ env }: StoreWith<'env'>): number => env.host.clock.now();

/** Commits a change while no billing run is under way, and gives the state after it. */
export function changeBetweenRuns(
  { store, billing, actor }: Context<BillingServices>,
  decision: () => Decide,
): Promise<State> {
  return billing.between(() => store.metastore.administer(actor.id, decision()));
}

type Read<T> = (reader: SystemReader, state: State, snapshot: Snapshot) => Promise<T>;

/** Its queries stop if the client goes away. */
export function readAtOneMoment<T>(
  { store, queries, actor, clientGone }: Context<BillingServices>,
  read: Read<T>,
): Promise<T> {
  return withSnapshot(store.metastore, (snapshot) =>
    read(new SystemReader(queries, actor, { snapshot }, clientGone?.()), snapshot.state, snapshot),
  );
}

/** The same for what a change needs. A change that was asked for is made, whether or not its client waits. */
export function readForChange<T>(context: Context<BillingServices>, read: Read<T>): Promise<T> {
  return readAtOneMoment({ ...context, clientGone: undefined }, read);
}
