import { z } from 'zod';
import { checkObject } from '../../../base/errors/checked-object.js';
import { type Decide, stateAfter } from '../../../storage/decision.js';
import type { State } from '../../../storage/state/state.js';
import { GRANT_DEFINITION, type GrantDefinition, grantDecision } from '../credit/grants.js';
import {
  changeBetweenRuns,
  now,
  operation,
  PAGE_QUERY,
  readAtOneMoment,
  readForChange,
} from '../operation-context.js';
import { PLAN_DEFINITION, type PlanDefinition, planDecision } from '../plans/plans.js';
import { accountOf } from '../records.js';
import { CUSTOMER_INFO, type CustomerInfo } from '../results.js';
import { PAGE_LENGTH_MAX } from '../statements/closed-statements.js';
import { CUSTOMER_PAGE, type CustomerPage } from '../statements/drafts.js';
import { draftUnbilled, PREVIEW, previewChange } from '../statements/preview.js';
import { isPricedKind, type Statement } from '../statements/statement.js';
import { customerChange, customerDecision, customerRemoval } from './customer-changes.js';
import { infoOfCustomer } from './customer-info.js';
import {
  CUSTOMER_CHANGES,
  CUSTOMER_DEFINITION,
  type CustomerChanges,
  type CustomerDefinition,
  SUBJECT,
} from './definitions.js';
import { requireCustomer } from './require-customer.js';

/** Changes to try out. They are made in this order. */
export interface PreviewRequest {
  /** New versions, by the plan's name. */
  readonly plans?: Readonly<Record<string, PlanDefinition>>;
  readonly changes?: CustomerChanges;
  /** New grants, by id. */
  readonly grants?: Readonly<Record<string, GrantDefinition>>;
}

const PREVIEW_REQUEST = z.strictObject({
  plans: z.record(z.string(), PLAN_DEFINITION).optional(),
  changes: CUSTOMER_CHANGES.optional(),
  grants: z.record(z.string(), GRANT_DEFINITION).optional(),
});

function findCustomer(state: State, subject: string, nowMs: number): CustomerInfo {
  return infoOfCustomer(requireCustomer(state, subject), nowMs);
}

/** One that has had no statement and no usage was listed by mistake, and owes no fees. */
function needsLastStatement(state: State, subject: string, drafts: readonly Statement[]): boolean {
  const { startMs } = requireCustomer(state, subject);
  const open = drafts.filter(
    ({ terms, periodEnd }) => terms !== undefined && Date.parse(periodEnd) > startMs,
  );
  if (open.length > 0 && accountOf(state, subject).billedThroughMs > startMs) return true;
  return open.some(({ lines }) =>
    lines.some(({ kind, quantity = '0' }) => quantity !== '0' || !(isPricedKind(kind) || kind === 'credit')),
  );
}

export const CUSTOMER_OPERATIONS = {
  /** Creates a customer, or replaces all its fields. Other terms hold from `from` on, which is by default now. */
  setCustomer: operation({
    route: 'PUT /v1/customers/{subject}',
    summary: 'Creates or replaces a customer.',
    body: CUSTOMER_DEFINITION,
    answer: CUSTOMER_INFO,
    async run(context, subject: string, definition: CustomerDefinition) {
      const state = await changeBetweenRuns(context, () => customerDecision(subject, definition));
      return findCustomer(state, subject, now(context.store));
    },
  }),

  /** Changes the fields that are given, and no other. `null` clears one. With a plan, it creates a customer that is not listed. */
  changeCustomer: operation({
    route: 'PATCH /v1/customers/{subject}',
    summary: 'Changes the fields that are given, from a time on.',
    body: CUSTOMER_CHANGES,
    answer: CUSTOMER_INFO,
    async run(context, subject: string, changes: CustomerChanges) {
      const state = await changeBetweenRuns(context, () => customerChange(subject, changes));
      return findCustomer(state, subject, now(context.store));
    },
  }),

  /** In order of subject, up to 1,000 at a time. */
  customers: operation({
    route: 'GET /v1/customers',
    summary: 'Lists up to 1,000 customers, in order of subject.',
    query: PAGE_QUERY,
    answer: CUSTOMER_INFO,
    listedAs: 'customers',
    run({ store }, page: CustomerPage = {}) {
      const { after = '', limit = PAGE_LENGTH_MAX } = checkObject(CUSTOMER_PAGE, page);
      const found: CustomerInfo[] = [];
      for (const [, customer] of store.metastore.applied.customers.entries(`${after}\0`)) {
        if (found.push(infoOfCustomer(customer, now(store))) === limit) break;
      }
      return found;
    },
  }),

  customer: operation({
    route: 'GET /v1/customers/{subject}',
    summary: 'Gives a listed customer.',
    answer: CUSTOMER_INFO,
    run: ({ store }, subject: string) => findCustomer(store.metastore.applied, subject, now(store)),
  }),

  /** Drafts all that a customer has not been billed for, without some changes and with them. It changes nothing. */
  previewCustomer: operation({
    route: 'POST /v1/customers/{subject}/preview',
    summary: "Gives a customer's drafts without some changes and with them.",
    body: PREVIEW_REQUEST,
    answer: PREVIEW,
    run(context, subject: string, request: PreviewRequest) {
      checkObject(z.object({ subject: SUBJECT }), { subject });
      checkObject(PREVIEW_REQUEST, request);
      const { plans = {}, changes, grants = {} } = request;
      const steps: Decide[] = [
        ...Object.entries(plans).map(([name, plan]) => planDecision(name, plan)),
        ...(changes === undefined ? [] : [customerChange(subject, changes)]),
        ...Object.entries(grants).map(([id, grant]) => grantDecision(subject, id, grant)),
      ];
      const nowMs = now(context.store);
      return readAtOneMoment(context, (reader, before, snapshot) => {
        const state = steps.reduce((known, decide) => {
          const decision = decide(known, nowMs);
          return decision === undefined ? known : stateAfter(known, decision, nowMs);
        }, before);
        return previewChange(reader, { before: snapshot, after: { ...snapshot, state } }, nowMs, [subject]);
      });
    },
  }),

  /** If it has anything unbilled, it ends now and gets a last statement first. The default covers its subject from then on. */
  deleteCustomer: operation({
    route: 'DELETE /v1/customers/{subject}',
    summary: 'Ends a customer with a last statement, and leaves its subject to the default.',
    async run(context, subject: string) {
      const { store, billing, actor } = context;
      const after = await billing.between(() =>
        readForChange(context, async (reader, state, snapshot) => {
          requireCustomer(state, subject);
          const drafts = await draftUnbilled(reader, snapshot, now(store), [subject]);
          return store.metastore.administer(
            actor.id,
            customerRemoval(subject, needsLastStatement(state, subject, drafts)),
          );
        }),
      );
      const endMs = after.customers.get(subject)?.endMs;
      if (endMs !== undefined) await billing.closeLastPeriod(actor.id, subject, endMs);
    },
  }),
};
