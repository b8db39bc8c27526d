import { z } from 'zod';
import { WHOLE_OPTION } from '../../base/contract/result-schemas.js';
import { TextAnswer } from '../../base/contract/route.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { BILLING_CHANGES, type BillingChanges, billingDecision } from './billing-policy.js';
import { getBillingStatus } from './billing-status.js';
import { readBills, requireOwnSubject } from './customers/customer-access.js';
import { CLOSE_REQUEST, type CloseRequest } from './job/billing-job.js';
import { infoOfRun } from './job/run-schedule.js';
import { changeBetweenRuns, now, operation, PAGE_QUERY } from './operation-context.js';
import {
  infoOfPlan,
  PLAN_DEFINITION,
  type PlanDefinition,
  planDecision,
  planRemoval,
  requirePlan,
} from './plans/plans.js';
import { BILLING_STATUS, PLAN_INFO, RUN_INFO } from './results.js';
import {
  findStatement,
  listStatements,
  PAGE_LENGTH_MAX,
  STATEMENT_FILTER,
  type StatementFilter,
} from './statements/closed-statements.js';
import {
  CUSTOMER_PAGE,
  type CustomerPage,
  draftOpenPeriods,
  draftRunningPeriod,
} from './statements/drafts.js';
import { RESUME_REQUEST, type ResumeRequest } from './statements/resume.js';
import { STATEMENT, type Statement } from './statements/statement.js';
import { statementsCsvPieces } from './statements/statement-csv.js';
import { statementsHtmlPieces } from './statements/statement-html.js';
import { withInvoices } from './stripe/invoice-rows.js';

const STATEMENTS_BYTES_MAX = 4 * 1024 * 1024;
const FORMAT = z.enum(['json', 'csv', 'html'], 'expected json, csv or html').optional();

function inFormat<Found extends Statement | Statement[]>(
  format: z.output<typeof FORMAT>,
  found: Found,
): Found | TextAnswer {
  const statements: Statement[] = Array.isArray(found) ? found : [found];
  if (format === 'csv') return new TextAnswer('text/csv; charset=utf-8', statementsCsvPieces(statements));
  if (format !== 'html') return found;
  return new TextAnswer('text/html; charset=utf-8', statementsHtmlPieces(statements), {
    'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'",
  });
}

export const BILLING_OPERATIONS = {
  /** Creates a plan, or gives it a new version if its terms differ. */
  setPlan: operation({
    route: 'PUT /v1/plans/{name}',
    summary: 'Creates a plan, or gives it a new version.',
    body: PLAN_DEFINITION,
    answer: PLAN_INFO,
    async run(context, name: string, definition: PlanDefinition) {
      const state = await changeBetweenRuns(context, () => planDecision(name, definition));
      return infoOfPlan(requirePlan(state, name));
    },
  }),

  plans: operation({
    route: 'GET /v1/plans',
    summary: 'Lists the plans.',
    answer: PLAN_INFO,
    listedAs: 'plans',
    run: ({ store }) => [...store.metastore.applied.plans.values()].map(infoOfPlan),
  }),

  plan: operation({
    route: 'GET /v1/plans/{name}',
    summary: 'Gives a plan with all of its versions.',
    answer: PLAN_INFO,
    run: ({ store }, name: string) => infoOfPlan(requirePlan(store.metastore.applied, name)),
  }),

  /** A customer's running period, up to the last acknowledged event. */
  draft: operation({
    route: 'GET /v1/customers/{subject}/draft',
    summary: "Gives the statement of a subject's running period, as it is now.",
    query: z.object({ format: FORMAT }),
    answer: STATEMENT,
    access: 'billing',
    async run(context, customer: string): Promise<Statement> {
      requireOwnSubject(context.actor, customer);
      const [draft] = await readBills(context, async (reader, state) => [
        await draftRunningPeriod(reader, state, now(context.store), customer),
      ]);
      return draft as Statement;
    },
    serve: async ({ path, query }, draft) => inFormat(query.format, await draft(path.subject)),
  }),

  /** Every period that has begun and is not closed, for up to 1,000 customers at a time. */
  drafts: operation({
    route: 'GET /v1/drafts',
    summary: 'Lists the periods that are not closed, for up to 1,000 customers.',
    query: PAGE_QUERY.extend({ format: FORMAT }),
    answer: STATEMENT,
    listedAs: 'statements',
    access: 'billing',
    run: (context, page: CustomerPage = {}) =>
      readBills(context, async (reader, state, own) => {
        const { after, limit = PAGE_LENGTH_MAX } = checkObject(CUSTOMER_PAGE, page);
        const choice = { after, limit, subjects: own === undefined ? undefined : [own] };
        const all: Statement[] = [];
        for await (const some of draftOpenPeriods(reader, state, now(context.store), choice))
          all.push(...some);
        return all;
      }),
    serve: async ({ query: { format, ...page } }, drafts) => inFormat(format, await drafts(page)),
  }),

  billing: operation({
    route: 'GET /v1/billing',
    summary: "Gives billing's settings, and the daily job's runs and outlook.",
    answer: BILLING_STATUS,
    run: ({ store }) => getBillingStatus(store.metastore.applied, now(store)),
  }),

  configureBilling: operation({
    route: 'PATCH /v1/billing',
    summary: "Changes billing's settings.",
    body: BILLING_CHANGES,
    answer: BILLING_STATUS,
    async run(context, changes: BillingChanges) {
      const state = await changeBetweenRuns(context, () => billingDecision(changes));
      return getBillingStatus(state, now(context.store));
    },
  }),

  /** Runs the daily job now, and resumes it if the clock has paused it. */
  runBilling: operation({
    route: 'POST /v1/billing/run',
    summary: 'Runs the daily job now.',
    answer: RUN_INFO,
    run: ({ billing, actor }) => billing.run(actor.id).then(infoOfRun),
    audit: { action: 'billing.run' },
  }),

  /** Runs the daily job, and closes every period that has ended, without waiting for its grace, and however long before its terms were set. */
  closePeriods: operation({
    route: 'POST /v1/billing/close',
    summary: 'Runs the daily job now, and closes every period that has ended, without waiting for its grace.',
    body: CLOSE_REQUEST,
    answer: RUN_INFO,
    run: ({ billing, actor }, request: CloseRequest = {}) =>
      billing.closePeriods(actor.id, request).then(infoOfRun),
    audit: { action: 'billing.close', target: (request) => String(request?.customer ?? '') },
  }),

  /** After a restore or a salvage, nothing closes until this is told what has been issued since. */
  resumeBilling: operation({
    route: 'POST /v1/billing/resume',
    summary:
      'After a restore or a salvage: takes the statements that were issued since, and resumes billing.',
    body: RESUME_REQUEST,
    bodyBytesMax: STATEMENTS_BYTES_MAX,
    answer: BILLING_STATUS,
    async run({ store, billing, actor }, request: ResumeRequest) {
      await billing.resume(actor.id, request);
      return getBillingStatus(store.metastore.applied, now(store));
    },
  }),

  /** In order of number, up to 1,000 at a time. */
  statements: operation({
    route: 'GET /v1/statements',
    summary: 'Lists up to 1,000 closed statements, in order of number.',
    query: STATEMENT_FILTER.extend({ after: WHOLE_OPTION, limit: WHOLE_OPTION, format: FORMAT }),
    answer: STATEMENT,
    listedAs: 'statements',
    access: 'billing',
    run: (context, filter: StatementFilter = {}) =>
      readBills(context, async (reader, state, own) => {
        const { customer = own, ...rest } = checkObject(STATEMENT_FILTER, filter);
        requireOwnSubject(context.actor, customer);
        return withInvoices(reader, state, await listStatements(reader, { ...rest, customer }));
      }),
    serve: async ({ query: { format, ...filter } }, statements) => inFormat(format, await statements(filter)),
  }),

  statement: operation({
    route: 'GET /v1/statements/{number}',
    summary: 'Gives a closed statement.',
    query: z.object({ format: FORMAT }),
    answer: STATEMENT,
    access: 'billing',
    async run(context, number: number): Promise<Statement> {
      const [statement] = await readBills(context, async (reader, state, own) =>
        withInvoices(reader, state, [await findStatement(reader, number, own)]),
      );
      return statement as Statement;
    },
    serve: async ({ path, query }, statement) => inFormat(query.format, await statement(path.number)),
  }),

  deletePlan: operation({
    route: 'DELETE /v1/plans/{name}',
    summary: 'Deletes a plan that has no subscriber and no statement.',
    async run(context, name: string) {
      await changeBetweenRuns(context, () => planRemoval(name));
    },
  }),
};
