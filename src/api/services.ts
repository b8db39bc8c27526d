import { resolve } from 'node:path';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { Tokens } from '../db/access/tokens.js';
import type { Admission } from '../db/ingest/admission.js';
import type { QueryRunner } from '../db/query/query-runner.js';
import type { AlertWatch } from '../features/alerts/alert-watch.js';
import type { Attacher } from '../features/attach/attacher.js';
import type { BillingJob } from '../features/billing/billing-job.js';
import type { Purger } from '../features/retention/purger.js';
import type { Sweeper } from '../features/retention/sweeper.js';
import type { Deliveries } from '../features/webhooks/deliveries.js';
import type { Store } from '../storage/store.js';

/** The parts of an open store that requests go to. */
export interface Services {
  readonly store: Store;
  readonly admission: Admission;
  readonly queries: QueryRunner;
  readonly tokens: Tokens;
  readonly sweeper: Sweeper;
  readonly purger: Purger;
  readonly billing: BillingJob;
  readonly alerts: AlertWatch;
  readonly deliveries: Deliveries;
  readonly attacher: Attacher;
}

export function pathOf(directory: unknown, method: string): string {
  if (typeof directory === 'string' && directory !== '' && !directory.includes('\0'))
    return resolve(directory);
  throw new TallyhouseError('invalid-argument', `${method}() takes the path of a directory.`);
}
