/** The operations on what a customer is given or charged outside its plan: grants, one-off lines and new prices for the past. */

import { z } from 'zod';
import { SWITCH_OPTION } from '../../../base/contract/result-schemas.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { stateAfter } from '../../../storage/decision.js';
import { ownedBy, requireOwned } from '../customers/owned-records.js';
import { requireCustomer } from '../customers/require-customer.js';
import { changeBetweenRuns, now, operation, readAtOneMoment, readForChange } from '../operation-context.js';
import { sumLines } from '../pricing/price-period.js';
import { findStatement } from '../statements/closed-statements.js';
import {
  findCorrected,
  infoOfOneOff,
  ONE_OFF_DEFINITION,
  ONE_OFF_INFO,
  type OneOffDefinition,
  oneOffDecision,
  oneOffRemoval,
} from '../statements/one-offs.js';
import { previewChange } from '../statements/preview.js';
import { decideReprice, REPRICE_RESULT, type RepriceResult } from '../statements/reprice.js';
import type { ClosedStatement } from '../statements/statement-rows.js';
import {
  GRANT_DEFINITION,
  type GrantDefinition,
  grantDecision,
  grantRemoval,
  grantsOf,
  infoOfGrant,
} from './grants.js';
import { GRANT_INFO } from './results.js';

const REPRICE_OPTIONS = z.strictObject({ dryRun: z.boolean().optional() });

export const CREDIT_OPERATIONS = {
  /** Gives a customer prepaid credit. The same again changes nothing, and the same id with other terms is refused. */
  setGrant: operation({
    route: 'PUT /v1/customers/{subject}/grants/{id}',
    summary: 'Gives a customer prepaid credit, once.',
    body: GRANT_DEFINITION,
    answer: GRANT_INFO,
    async run(context, subject: string, id: string, definition: GrantDefinition) {
      const state = await changeBetweenRuns(context, () => grantDecision(subject, id, definition));
      return infoOfGrant(state, requireOwned(state.grants, 'grant', subject, id));
    },
  }),

  /** In the order in which they are used. */
  grants: operation({
    route: 'GET /v1/customers/{subject}/grants',
    summary: "Lists a customer's grants, each with its ledger.",
    answer: GRANT_INFO,
    listedAs: 'grants',
    run({ store }, subject: string) {
      const state = store.metastore.applied;
      const grants = grantsOf(state, subject);
      if (grants.length === 0) requireCustomer(state, subject);
      return grants.map((grant) => infoOfGrant(state, grant));
    },
  }),

  deleteGrant: operation({
    route: 'DELETE /v1/customers/{subject}/grants/{id}',
    summary: 'Deletes a grant that is on no statement.',
    async run(context, subject: string, id: string) {
      await changeBetweenRuns(context, () => grantRemoval(subject, id));
    },
  }),

  /** Adds a line to a customer's next statement. The same again changes nothing, and the same id with other terms is refused. */
  setOneOff: operation({
    route: 'PUT /v1/customers/{subject}/lines/{id}',
    summary: "Adds a one-off line to a customer's next statement, once.",
    body: ONE_OFF_DEFINITION,
    answer: ONE_OFF_INFO,
    async run(context, subject: string, id: string, definition: OneOffDefinition) {
      checkObject(ONE_OFF_DEFINITION, definition);
      const corrected = await readForChange(context, (reader) => findCorrected(reader, definition));
      const state = await changeBetweenRuns(context, () =>
        oneOffDecision(subject, id, definition, corrected),
      );
      return infoOfOneOff(requireOwned(state.oneOffs, 'one-off line', subject, id));
    },
  }),

  oneOffs: operation({
    route: 'GET /v1/customers/{subject}/lines',
    summary: "Lists a customer's one-off lines.",
    answer: ONE_OFF_INFO,
    listedAs: 'lines',
    run: ({ store }, subject: string) => ownedBy(store.metastore.applied.oneOffs, subject).map(infoOfOneOff),
  }),

  deleteOneOff: operation({
    route: 'DELETE /v1/customers/{subject}/lines/{id}',
    summary: 'Deletes a one-off line that is on no statement.',
    async run(context, subject: string, id: string) {
      await changeBetweenRuns(context, () => oneOffRemoval(subject, id));
    },
  }),

  /** Prices a closed period by the versions that its plans now have for that time. The difference goes on the next statement. */
  reprice: operation({
    route: 'POST /v1/statements/{number}/reprice',
    summary: 'Prices a closed period anew. A dry run only gives the amount.',
    query: z.object({ dryRun: SWITCH_OPTION }),
    answer: REPRICE_RESULT,
    run(context, number: number, options: { readonly dryRun?: boolean } = {}): Promise<RepriceResult> {
      const { store, billing, actor } = context;
      const { dryRun = false } = checkObject(REPRICE_OPTIONS, options);
      const read = dryRun ? readAtOneMoment : readForChange;
      const reprice = (): Promise<RepriceResult> =>
        read(context, async (reader, state, before) => {
          const statement = (await findStatement(reader, number)) as ClosedStatement;
          const { customer, currency } = statement;
          const nowMs = now(store);
          const decision = decideReprice(state, statement, nowMs);
          const after =
            decision === undefined ? before : { ...before, state: stateAfter(state, decision, nowMs) };
          const preview = await previewChange(reader, { before, after }, nowMs, [customer]);
          if (!dryRun)
            await store.metastore.administer(actor.id, (latest) => decideReprice(latest, statement, nowMs));
          return {
            statement: number,
            dryRun,
            currency,
            amount: sumLines(
              preview.change.filter((change) => change.currency === currency),
              currency,
            ),
            lines: preview.after
              .flatMap(({ lines }) => lines)
              .filter(({ adjusts }) => adjusts?.statement === number),
          };
        });
      return dryRun ? reprice() : billing.between(reprice);
    },
  }),
};
