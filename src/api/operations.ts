/** The table of all operations. Each feature declares its own, in the form that `db/operation.ts` describes. */

import type { z } from 'zod';
import type { Media, PathValues, RouteText } from '../base/contract/route.js';
import { type ErrorType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { type Actor, OWNER, requireAdmin, requireBilling, requireManager } from '../db/access/actor.js';
import { noteInAudit } from '../db/access/audit-note.js';
import { TOKEN_OPERATIONS } from '../db/access/operations.js';
import { changeCharge } from '../db/access/teams.js';
import { MAINTENANCE_OPERATIONS } from '../db/maintenance/operations.js';
import { NAMESPACE_OPERATIONS } from '../db/namespaces/operations.js';
import type { Answered, Context, Operation } from '../db/operation.js';
import { QUERY_OPERATIONS } from '../db/query/operations.js';
import { VIEW_OPERATIONS } from '../db/views/operations.js';
import { ALERT_OPERATIONS } from '../features/alerts/operations.js';
import { ATTACH_OPERATIONS } from '../features/attach/operations.js';
import { BALANCE_OPERATIONS } from '../features/billing/balances/operations.js';
import { CREDIT_OPERATIONS } from '../features/billing/credit/operations.js';
import { CUSTOMER_OPERATIONS } from '../features/billing/customers/operations.js';
import { METER_OPERATIONS } from '../features/billing/meters/operations.js';
import { BILLING_OPERATIONS } from '../features/billing/operations.js';
import { REPORT_OPERATIONS } from '../features/billing/reports/operations.js';
import { STRIPE_OPERATIONS } from '../features/billing/stripe/operations.js';
import { UNBILLED_OPERATIONS } from '../features/billing/unbilled/operations.js';
import { VOID_OPERATIONS } from '../features/billing/voids/operations.js';
import { DIAGNOSIS_OPERATIONS } from '../features/monitoring/diagnosis/operations.js';
import { MONITORING_OPERATIONS } from '../features/monitoring/operations.js';
import { RETENTION_OPERATIONS } from '../features/retention/operations.js';
import { WEBHOOK_OPERATIONS } from '../features/webhooks/operations.js';
import { APPLY_OPERATIONS } from './apply/operations.js';
import { CLUSTER_OPERATIONS, type NodeServices } from './cluster/operations.js';
import { COLUMN_OPERATIONS } from './columns/operations.js';
import type { Services } from './services.js';

/** Written out, because an inferred type would lose the methods' comments in the published declarations. */
type Operations = typeof QUERY_OPERATIONS &
  typeof NAMESPACE_OPERATIONS &
  typeof COLUMN_OPERATIONS &
  typeof VIEW_OPERATIONS &
  typeof TOKEN_OPERATIONS &
  typeof MAINTENANCE_OPERATIONS &
  typeof CLUSTER_OPERATIONS &
  typeof MONITORING_OPERATIONS &
  typeof RETENTION_OPERATIONS &
  typeof ATTACH_OPERATIONS &
  typeof METER_OPERATIONS &
  typeof VOID_OPERATIONS &
  typeof APPLY_OPERATIONS &
  typeof BILLING_OPERATIONS &
  typeof CUSTOMER_OPERATIONS &
  typeof CREDIT_OPERATIONS &
  typeof BALANCE_OPERATIONS &
  typeof UNBILLED_OPERATIONS &
  typeof REPORT_OPERATIONS &
  typeof STRIPE_OPERATIONS &
  typeof ALERT_OPERATIONS &
  typeof WEBHOOK_OPERATIONS &
  typeof DIAGNOSIS_OPERATIONS;

/** Makes the compiler check that an operation asks only for services that exist. */
type Runnable = { readonly run: (context: Context<Services & NodeServices>, ...args: never) => unknown };

/** By the name of the method, in the order of OpenAPI. */
const OPERATIONS: Operations = {
  ...QUERY_OPERATIONS,
  ...NAMESPACE_OPERATIONS,
  ...COLUMN_OPERATIONS,
  ...VIEW_OPERATIONS,
  ...TOKEN_OPERATIONS,
  ...MAINTENANCE_OPERATIONS,
  ...CLUSTER_OPERATIONS,
  ...MONITORING_OPERATIONS,
  ...RETENTION_OPERATIONS,
  ...ATTACH_OPERATIONS,
  ...METER_OPERATIONS,
  ...VOID_OPERATIONS,
  ...APPLY_OPERATIONS,
  ...BILLING_OPERATIONS,
  ...CUSTOMER_OPERATIONS,
  ...CREDIT_OPERATIONS,
  ...BALANCE_OPERATIONS,
  ...UNBILLED_OPERATIONS,
  ...REPORT_OPERATIONS,
  ...STRIPE_OPERATIONS,
  ...ALERT_OPERATIONS,
  ...WEBHOOK_OPERATIONS,
  ...DIAGNOSIS_OPERATIONS,
} satisfies Record<string, Runnable>;

/** For a front end that checks a request before it does anything else, or that takes one of its fields. */
export function bodySchemaOf<Name extends keyof Operations>(
  name: Name,
): NonNullable<Operations[Name]['body']> {
  return OPERATIONS[name].body as NonNullable<Operations[Name]['body']>;
}

/** An operation as the code that serves all of them sees it. */
export type AnyOperation = Operation<
  Services,
  RouteText,
  unknown[],
  unknown,
  z.ZodObject,
  z.ZodObject,
  z.ZodType | Media,
  string,
  unknown,
  'route' | 'method'
>;

export const NAMED_OPERATIONS = Object.entries<unknown>(OPERATIONS) as readonly [string, AnyOperation][];

type IsOnly<Declared, Only> = Declared extends { readonly only?: infer Own }
  ? Only extends Own
    ? true
    : false
  : false;

/** The library's methods. */
export type Methods = {
  [Name in keyof Operations as IsOnly<Operations[Name], 'route'> extends true
    ? never
    : Name]: Operations[Name] extends { run(context: never, ...args: infer Args): infer Result }
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** What each route takes and answers, by its method and path. The console's client is typed by this. */
export type Routes = {
  [Name in keyof Operations as IsOnly<Operations[Name], 'method'> extends true
    ? never
    : Operations[Name] extends { route: infer Route extends string }
      ? Route
      : never]: Operations[Name] extends Operation<
    infer _Services,
    infer Route,
    infer _Args,
    infer Result,
    infer Query,
    infer Body,
    infer _Answer,
    infer List,
    infer Served,
    infer _Only
  >
    ? {
        path: PathValues<Route>;
        query: Query extends z.ZodObject ? z.output<Query> : never;
        body: Body extends z.ZodObject ? z.input<Body> : never;
        answer: List extends string ? Record<List, Answered<Result, Served>> : Answered<Result, Served>;
      }
    : never;
};

/** Failures of the machine. What they say of files and of the disk is for operators. */
const FOR_TENANTS: Readonly<Partial<Record<ErrorType, string>>> = {
  damaged: 'The request needs stored data that is damaged. An operator can restore it.',
  'disk-full': 'The store has no room. Nothing was stored.',
  unavailable: 'The store is not available. A write may or may not be stored; try again under the same key.',
  internal: "The request failed inside the store; the server's log says why.",
};

/** Runs work for a caller. Only an admin is told the details of a failure of the machine. */
export async function runAs<T>(actor: Actor, work: (actor: Actor) => T | Promise<T>): Promise<T> {
  try {
    return await work(actor);
  } catch (error) {
    const type = error instanceof TallyhouseError ? error.type : 'internal';
    const message = actor.admin ? undefined : FOR_TENANTS[type];
    throw message === undefined ? error : new TallyhouseError(type, message, {}, error);
  }
}

/** Checks who is calling, writes the audit row if the operation asks for one, and only then runs it. */
export function callOperation(
  { access, audit, route, run }: AnyOperation,
  context: Context<Services>,
  args: unknown[],
): Promise<unknown> {
  return runAs(context.actor, async (actor) => {
    if (access === 'billing') requireBilling(actor);
    else if (access === 'manager') requireManager(actor);
    else if (access !== 'tenant') requireAdmin(actor);
    if (access === 'manager' && !actor.admin && !route.startsWith('GET '))
      context.callRates.take([changeCharge(actor)]);
    if (audit !== undefined && !(audit.onlyWithToken && actor === OWNER)) {
      const target = audit.target?.(...args) ?? '';
      await noteInAudit(context.store, actor.id, { action: audit.action, target });
    }
    return run(context, ...args);
  });
}
