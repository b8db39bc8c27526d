import { z } from 'zod';
import { CONFIGURATION } from '../../api/configuration.js';
import { CLOSE_REQUEST } from '../../features/billing/billing-job.js';
import { BILLING_CHANGES } from '../../features/billing/billing-policy.js';
import { PLAN_DEFINITION } from '../../features/billing/plans/plans.js';
import { CUSTOMER_DEFINITION } from '../../features/billing/plans/subscriptions.js';
import { STATEMENT_FILTER } from '../../features/billing/statements/closed-statements.js';
import type { CustomerPage } from '../../features/billing/statements/drafts.js';
import { RESUME_REQUEST } from '../../features/billing/statements/resume.js';
import type { Statement } from '../../features/billing/statements/statement.js';
import { STATEMENT } from '../../features/billing/statements/statement.js';
import { statementsCsvPieces } from '../../features/billing/statements/statement-csv.js';
import { statementsHtmlPieces } from '../../features/billing/statements/statement-html.js';
import { APPLY_RESULT, BILLING_STATUS, CUSTOMER_INFO, PLAN_INFO, RUN_INFO } from '../billing-answers.js';
import { streamOfText } from '../large-answers.js';
import type { Call, Route } from '../route.js';
import { forAdmins, numberOf, route, SWITCH, WHOLE_OPTION } from '../route.js';

const CONFIGURATION_BYTES_MAX = 32 * 1024 * 1024;
const STATEMENTS_BYTES_MAX = 4 * 1024 * 1024;
const FORMAT = z.enum(['json', 'csv', 'html'], 'expected json, csv or html').optional();
const PAGE = z.object({ after: z.string().optional(), limit: WHOLE_OPTION });
const STATEMENTS = z.object({ statements: z.array(STATEMENT) });

const pageOf = ({ after, limit }: z.input<typeof PAGE>): CustomerPage => ({ after, limit: numberOf(limit) });

/** One statement, or a list. */
function exported(
  call: Call<{ format?: z.input<typeof FORMAT> }, unknown>,
  found: Statement | Statement[],
): unknown {
  const { reply } = call;
  const { format } = call.options;
  const statements = [found].flat();
  if (format === 'csv')
    return reply.type('text/csv; charset=utf-8').send(streamOfText(call, statementsCsvPieces(statements)));
  if (format !== 'html') return Array.isArray(found) ? { statements } : found;
  return reply
    .type('text/html; charset=utf-8')
    .header('content-security-policy', "default-src 'none'; style-src 'unsafe-inline'")
    .send(streamOfText(call, statementsHtmlPieces(statements)));
}

export const BILLING_ROUTES: readonly Route[] = forAdmins([
  route({
    method: 'POST',
    path: '/v1/apply',
    name: 'apply',
    summary:
      'Sets namespaces, meters, plans, customers and alerts from one document, and answers what changed.',
    options: z.object({ dry_run: SWITCH }),
    json: CONFIGURATION,
    jsonBytesMax: CONFIGURATION_BYTES_MAX,
    answer: APPLY_RESULT,
    handle: ({ session, json, options }) => session.apply(json, { dryRun: options.dry_run === 'true' }),
  }),
  route({
    method: 'PUT',
    path: '/v1/plans/{name}',
    name: 'setPlan',
    summary: 'Creates a plan, or gives it a new version.',
    json: PLAN_DEFINITION,
    answer: PLAN_INFO,
    handle: ({ session, at, json }) => session.setPlan(at('name'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/plans',
    name: 'listPlans',
    summary: 'Lists the plans.',
    answer: z.object({ plans: z.array(PLAN_INFO) }),
    handle: async ({ session }) => ({ plans: await session.plans() }),
  }),
  route({
    method: 'GET',
    path: '/v1/plans/{name}',
    name: 'getPlan',
    summary: 'Gives a plan with all of its versions.',
    answer: PLAN_INFO,
    handle: ({ session, at }) => session.plan(at('name')),
  }),
  route({
    method: 'PUT',
    path: '/v1/customers/{subject}',
    name: 'setCustomer',
    summary: 'Creates or replaces a customer.',
    json: CUSTOMER_DEFINITION,
    answer: CUSTOMER_INFO,
    handle: ({ session, at, json }) => session.setCustomer(at('subject'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/customers',
    name: 'listCustomers',
    summary: 'Lists up to 1,000 customers, in order of subject.',
    options: PAGE,
    answer: z.object({ customers: z.array(CUSTOMER_INFO) }),
    handle: async ({ session, options }) => ({ customers: await session.customers(pageOf(options)) }),
  }),
  route({
    method: 'GET',
    path: '/v1/customers/{subject}',
    name: 'getCustomer',
    summary: 'Gives a listed customer.',
    answer: CUSTOMER_INFO,
    handle: ({ session, at }) => session.customer(at('subject')),
  }),
  route({
    method: 'GET',
    path: '/v1/customers/{subject}/draft',
    name: 'getDraft',
    summary: "Gives the statement of a subject's running period, as it is now.",
    options: z.object({ format: FORMAT }),
    answer: STATEMENT,
    handle: async (call) => exported(call, await call.session.draft(call.at('subject'))),
  }),
  route({
    method: 'GET',
    path: '/v1/drafts',
    name: 'listDrafts',
    summary: 'Lists the periods that are not closed, for up to 1,000 customers.',
    options: PAGE.extend({ format: FORMAT }),
    answer: STATEMENTS,
    handle: async (call) => exported(call, await call.session.drafts(pageOf(call.options))),
  }),
  route({
    method: 'GET',
    path: '/v1/billing',
    name: 'getBilling',
    summary: "Gives billing's settings, and the daily job's runs and outlook.",
    answer: BILLING_STATUS,
    handle: ({ session }) => session.billing(),
  }),
  route({
    method: 'PATCH',
    path: '/v1/billing',
    name: 'configureBilling',
    summary: 'Changes those settings.',
    json: BILLING_CHANGES,
    answer: BILLING_STATUS,
    handle: ({ session, json }) => session.configureBilling(json),
  }),
  route({
    method: 'POST',
    path: '/v1/billing/run',
    name: 'runBilling',
    summary: 'Runs the daily job now.',
    answer: RUN_INFO,
    handle: ({ session }) => session.runBilling(),
  }),
  route({
    method: 'POST',
    path: '/v1/billing/close',
    name: 'closePeriods',
    summary: 'The same, and closes every period that has ended, without waiting for its grace.',
    json: CLOSE_REQUEST,
    answer: RUN_INFO,
    handle: ({ session, json }) => session.closePeriods(json),
  }),
  route({
    method: 'POST',
    path: '/v1/billing/resume',
    name: 'resumeBilling',
    summary:
      'After a restore or a salvage: takes the statements that were issued since, and resumes billing.',
    json: RESUME_REQUEST,
    jsonBytesMax: STATEMENTS_BYTES_MAX,
    answer: BILLING_STATUS,
    handle: ({ session, json }) => session.resumeBilling(json),
  }),
  route({
    method: 'GET',
    path: '/v1/statements',
    name: 'listStatements',
    summary: 'Lists up to 1,000 closed statements, in order of number.',
    options: STATEMENT_FILTER.extend({ after: WHOLE_OPTION, limit: WHOLE_OPTION, format: FORMAT }),
    answer: STATEMENTS,
    async handle(call) {
      const { format: _, after, limit, ...filter } = call.options;
      const page = { after: numberOf(after), limit: numberOf(limit) };
      return exported(call, await call.session.statements({ ...filter, ...page }));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/statements/{number}',
    name: 'getStatement',
    summary: 'Gives one.',
    options: z.object({ format: FORMAT }),
    answer: STATEMENT,
    handle: async (call) => exported(call, await call.session.statement(Number(call.at('number')))),
  }),
  route({
    method: 'DELETE',
    path: '/v1/customers/{subject}',
    name: 'deleteCustomer',
    summary: 'Leaves a customer to the default.',
    handle: ({ session, at }) => session.deleteCustomer(at('subject')),
  }),
  route({
    method: 'DELETE',
    path: '/v1/plans/{name}',
    name: 'deletePlan',
    summary: 'Deletes a plan that has no subscriber and no statement.',
    handle: ({ session, at }) => session.deletePlan(at('name')),
  }),
]);
