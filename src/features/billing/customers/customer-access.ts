/** What a token with `billing` may see. With an `index` it belongs to that customer, and must learn nothing of any other. */

import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { isPattern } from '../../../base/model/globs.js';
import type { Actor } from '../../../db/access/actor.js';
import type { Context } from '../../../db/operation.js';
import { SYSTEM_ACTOR, type SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { IS_VOIDED_SQL } from '../../../storage/state/voided-rows.js';
import { findReadableSubjects } from '../meters/meter-access.js';
import { isFaultOfMeter } from '../meters/usage-sql.js';
import { type BillingServices, readAtOneMoment } from '../operation-context.js';
import type { Statement, StatementLine } from '../statements/statement.js';

/** Each draft and each page of statements takes several queries. */
const BILLS_RATE = { amount: 1, perSecond: 2, burst: 30, owner: 'A customer', unit: 'reads of its bills' };

/** All that a customer is told of a meter's error. */
export const METER_FAILS = 'A meter fails.';

/** The last conditions of a line's `eventsSql`. Only an admin may read those columns, which tell how much others write. */
const LOG_CONDITIONS = new RegExp(
  `( AND _seq > \\d+)?( AND NOT ${IS_VOIDED_SQL.replace(/[()]/g, '\\$&')})? AND _seq <= \\d+$`,
);

/** The refusal is the same whether or not the subject is a customer. */
export function requireOwnSubject({ admin, index }: Actor, subject: unknown): void {
  if (admin || index === undefined || subject === index) return;
  throw new TallyhouseError('forbidden', `This token is only for the customer ${shown(index)}.`);
}

/** A meter's error quotes its SQL, and may quote another customer's row. */
export function withoutDetails(actor: Actor, error: unknown): unknown {
  if (actor.admin || !isFaultOfMeter(error)) return error;
  return new TallyhouseError('internal', METER_FAILS, {}, error);
}

/** The line without the SQL that its customer could not run. That over a pattern names the namespaces of others too. */
function showLine(
  state: State,
  actor: Actor,
  { sql: _, eventsSql = '', ...line }: StatementLine,
): StatementLine {
  const meter = state.meters.get(line.meter ?? '');
  const mayRun =
    meter !== undefined &&
    !isPattern(meter.namespace) &&
    findReadableSubjects(state, actor, meter).length > 0 &&
    LOG_CONDITIONS.test(eventsSql);
  return mayRun ? { ...line, eventsSql: eventsSql.replace(LOG_CONDITIONS, '') } : line;
}

/** The statement as the caller may see it. */
export function showStatement(state: State, actor: Actor, statement: Statement): Statement {
  if (actor.admin) return statement;
  return { ...statement, lines: statement.lines.map((line) => showLine(state, actor, line)) };
}

type ReadOwn<Found> = (reader: SystemReader, state: State, own: string | undefined) => Promise<Found>;

/** Reads for an admin, or for a customer's token. `read` must then keep to the customer `own`. */
export async function readOwn<Found>(
  context: Context<BillingServices>,
  read: ReadOwn<Found>,
): Promise<Found> {
  const { actor, callRates } = context;
  if (actor.admin) return readAtOneMoment(context, (reader, state) => read(reader, state, undefined));
  const { index: own, tenant } = actor;
  if (own === undefined)
    throw new TallyhouseError(
      'forbidden',
      "Drafts and statements need an admin's token, or that customer's own.",
    );
  callRates.take([{ ...BILLS_RATE, key: own }]);
  // The queries are the store's own, so the token cannot list their SQL. They take their turns as its tenant's.
  return readAtOneMoment({ ...context, actor: { ...SYSTEM_ACTOR, tenant } }, (reader, state) =>
    read(reader, state, own).catch((error: unknown) => {
      throw withoutDetails(actor, error);
    }),
  );
}

/** The same for drafts or statements. */
export function readBills(
  context: Context<BillingServices>,
  read: ReadOwn<readonly Statement[]>,
): Promise<Statement[]> {
  return readOwn(context, async (reader, state, own) =>
    (await read(reader, state, own)).map((statement) => showStatement(state, context.actor, statement)),
  );
}
