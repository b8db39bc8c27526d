import type { Actor } from '../db/access/actor.js';
import type { RateLimiter } from '../db/access/rates.js';
import type { Tokens } from '../db/access/tokens.js';
import type { Admission } from '../db/ingest/admission.js';
import type { NamespaceChanges } from '../db/namespaces/namespace-changes.js';
import type { QueryRunner } from '../db/query/query-runner.js';
import type { ViewDefinition } from '../db/views/view-definition.js';
import type { AlertDefinition } from '../features/alerts/alert-rules.js';
import type { AlertWatch } from '../features/alerts/alert-watch.js';
import type { Attacher } from '../features/attach/attacher.js';
import type { Balances } from '../features/billing/balances/balances.js';
import type { BillingJob } from '../features/billing/job/billing-job.js';
import type { MeterDefinition } from '../features/billing/meters/meter-definition.js';
import type { StripeChannel } from '../features/billing/stripe/stripe-channel.js';
import type { Purger } from '../features/retention/purger.js';
import type { Sweeper } from '../features/retention/sweeper.js';
import type { Deliveries } from '../features/webhooks/deliveries.js';
import type { StoreInterfaces } from '../storage/interfaces.js';
import type { State } from '../storage/state/state.js';

/** The parts of an open store that requests go to. Each feature's operations name those that they use. */
export interface Services {
  readonly store: StoreInterfaces;
  readonly admission: Admission;
  readonly queries: QueryRunner;
  readonly tokens: Tokens;
  readonly sweeper: Sweeper;
  readonly purger: Purger;
  readonly billing: BillingJob;
  readonly callRates: RateLimiter;
  readonly balances: Balances;
  readonly alerts: AlertWatch;
  readonly deliveries: Deliveries;
  /** Undefined without a key. */
  readonly stripe: StripeChannel | undefined;
  readonly attacher: Attacher;
  readonly checkChanges: (state: State, actor: Actor, namespace: string, changes: NamespaceChanges) => void;
  readonly applyMeter: (actor: Actor, name: string, definition: MeterDefinition) => Promise<unknown>;
  readonly applyView: (actor: Actor, name: string, definition: ViewDefinition) => Promise<unknown>;
  readonly applyAlert: (actor: Actor, name: string, definition: AlertDefinition) => Promise<unknown>;
}
