import { checkedObject } from '../base/errors/checked-object.js';
import { knownOptions } from '../base/errors/known-options.js';
import type { Actor } from '../db/access/actor.js';
import { requireRecord } from '../db/access/named-records.js';
import { OwnReader } from '../db/query/own-reader.js';
import type { CloseRequest } from '../features/billing/billing-job.js';
import type { BillingChanges } from '../features/billing/billing-policy.js';
import { billingDecision } from '../features/billing/billing-policy.js';
import type { BillingStatus } from '../features/billing/billing-status.js';
import { billingStatusOf } from '../features/billing/billing-status.js';
import type { PlanDefinition, PlanInfo } from '../features/billing/plans/plans.js';
import { infoOfPlan, planDecision, planRemoval, requirePlan } from '../features/billing/plans/plans.js';
import type { CustomerDefinition, CustomerInfo } from '../features/billing/plans/subscriptions.js';
import {
  customerDecision,
  customerRemoval,
  infoOfCustomer,
} from '../features/billing/plans/subscriptions.js';
import type { RunInfo } from '../features/billing/run-schedule.js';
import { infoOfRun } from '../features/billing/run-schedule.js';
import type { StatementFilter } from '../features/billing/statements/closed-statements.js';
import {
  findStatement,
  listStatements,
  PAGE_LENGTH_MAX,
} from '../features/billing/statements/closed-statements.js';
import type { CustomerPage } from '../features/billing/statements/drafts.js';
import { CUSTOMER_PAGE, draftOf, draftsOf } from '../features/billing/statements/drafts.js';
import type { ResumeRequest } from '../features/billing/statements/resume.js';
import type { Statement } from '../features/billing/statements/statement.js';
import type { Decide } from '../storage/decision.js';
import type { State } from '../storage/state/state.js';
import { withSnapshot } from '../storage/workshop.js';
import { adminActs } from './admin-acts.js';
import type { ApplyResult } from './apply-steps.js';
import { applyConfiguration } from './apply-steps.js';
import type { Configuration } from './configuration.js';
import type { Services } from './services.js';

/** With a tenant's token, each fails with `forbidden`. */
export interface BillingMethods {
  /** Creates a plan, or gives it a new version if its terms differ. */
  setPlan(name: string, definition: PlanDefinition): Promise<PlanInfo>;
  plan(name: string): Promise<PlanInfo>;
  plans(): Promise<PlanInfo[]>;
  deletePlan(name: string): Promise<void>;
  /** Creates or replaces a customer. A new plan prices its running period too. */
  setCustomer(subject: string, definition: CustomerDefinition): Promise<CustomerInfo>;
  customer(subject: string): Promise<CustomerInfo>;
  /** In order of subject, up to 1,000 at a time. */
  customers(page?: CustomerPage): Promise<CustomerInfo[]>;
  /** What is not closed yet falls to the default. To stop billing it, give it an `end` instead. */
  deleteCustomer(subject: string): Promise<void>;
  billing(): Promise<BillingStatus>;
  configureBilling(changes: BillingChanges): Promise<BillingStatus>;
  /** Runs the daily job now, and resumes it if the clock has paused it. */
  runBilling(): Promise<RunInfo>;
  /** The same, and closes every period that has ended, without waiting for its grace, and however long before its terms were set. */
  closePeriods(request?: CloseRequest): Promise<RunInfo>;
  /** After a restore or a salvage, nothing closes until this is told what has been issued since. */
  resumeBilling(request: ResumeRequest): Promise<BillingStatus>;
  /** A customer's running period, up to the last acknowledged event. */
  draft(customer: string): Promise<Statement>;
  /** Every period that has begun and is not closed, for up to 1,000 customers at a time. */
  drafts(page?: CustomerPage): Promise<Statement[]>;
  statement(number: number): Promise<Statement>;
  /** In order of number, up to 1,000 at a time. */
  statements(filter?: StatementFilter): Promise<Statement[]>;
  /** Sets all that the document has, or, if any of it is wrong, nothing. */
  apply(configuration: Configuration, options?: { readonly dryRun?: boolean }): Promise<ApplyResult>;
}

export function billingMethods(services: Services, actorNow: () => Actor): BillingMethods {
  const { store, queries, billing } = services;
  const { act, audited } = adminActs(store, actorNow);
  const now = (): number => store.workshop.host.clock.now();
  const change = <T>(decision: () => Decide, answer: (after: State) => T): Promise<T> =>
    act((actor) => billing.between(() => store.administer(actor.id, decision())).then(answer));
  const reading = <T>(work: (reader: OwnReader, state: State) => Promise<T>): Promise<T> =>
    act((actor) =>
      withSnapshot(store, (snapshot) => work(new OwnReader(queries, actor, { snapshot }), snapshot.state)),
    );
  const planIn =
    (name: string) =>
    (state: State): PlanInfo =>
      infoOfPlan(requirePlan(state, name));
  const customerIn =
    (subject: string) =>
    (state: State): CustomerInfo =>
      infoOfCustomer(requireRecord(state.customers, 'customer', subject));

  return {
    setPlan: (name, definition) => change(() => planDecision(name, definition), planIn(name)),
    plan: (name) => act(() => planIn(name)(store.applied)),
    plans: () => act(() => [...store.applied.plans.values()].map(infoOfPlan)),
    deletePlan: (name) =>
      change(
        () => planRemoval(name),
        () => {},
      ),
    setCustomer: (subject, definition) =>
      change(() => customerDecision(subject, definition), customerIn(subject)),
    customer: (subject) => act(() => customerIn(subject)(store.applied)),
    customers: (page = {}) =>
      act(() => {
        const { after = '', limit = PAGE_LENGTH_MAX } = checkedObject(CUSTOMER_PAGE, page);
        const found: CustomerInfo[] = [];
        for (const [, customer] of store.applied.customers.entries(`${after}\0`))
          if (found.push(infoOfCustomer(customer)) === limit) break;
        return found;
      }),
    deleteCustomer: (subject) =>
      change(
        () => customerRemoval(subject),
        () => {},
      ),
    billing: () => act(() => billingStatusOf(store.applied, now())),
    configureBilling: (changes) =>
      change(
        () => billingDecision(changes),
        (state) => billingStatusOf(state, now()),
      ),
    runBilling: () => audited('billing.run', '', ({ id }) => billing.run(id).then(infoOfRun)),
    closePeriods: (request = {}) =>
      audited('billing.close', String(request.customer ?? ''), ({ id }) =>
        billing.closePeriods(id, request).then(infoOfRun),
      ),
    resumeBilling: (request) =>
      act(async ({ id }) => {
        await billing.resume(id, request);
        return billingStatusOf(store.applied, now());
      }),
    draft: (customer) => reading((reader, state) => draftOf(reader, state, now(), customer)),
    drafts: (page = {}) =>
      reading(async (reader, state) => {
        const { after, limit = PAGE_LENGTH_MAX } = checkedObject(CUSTOMER_PAGE, page);
        const all: Statement[] = [];
        for await (const own of draftsOf(reader, state, now(), { after, limit })) all.push(...own);
        return all;
      }),
    statement: (number) => reading((reader) => findStatement(reader, number)),
    statements: (filter = {}) => reading((reader) => listStatements(reader, filter)),
    apply: (configuration, options) =>
      act((actor) => {
        const { dryRun = false } = knownOptions(options, { dryRun: true });
        return applyConfiguration(services, actor, configuration, dryRun);
      }),
  };
}
