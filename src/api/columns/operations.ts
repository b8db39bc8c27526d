import { z } from 'zod';
import {
  type Given,
  list,
  type Result,
  requestSchema,
  result,
  text,
} from '../../base/contract/result-schemas.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { type Context, operationsOn } from '../../db/operation.js';
import { infoOfErasure, requireErasure } from '../../features/retention/erasures.js';
import { REASON } from '../../features/retention/holds.js';
import { ERASURE_INFO, type ErasureInfo } from '../../features/retention/results.js';
import type { Decide } from '../../storage/decision.js';
import { type ApplyServices, applyStep, inBillingTurn } from '../apply/apply-steps.js';
import { type ColumnsDecision, decideDrop } from './column-decisions.js';
import { renameStep } from './column-steps.js';

const operation = operationsOn<ApplyServices>();

const COLUMN_RENAME = requestSchema({ name: z.string('expected the new name') });
export interface ColumnRename extends Given<typeof COLUMN_RENAME> {}

const RENAMED_COLUMN = result({
  name: text,
  /** Those in which it was renamed. */
  namespaces: list(text),
  /** Those that have followed it. If there are any, writes under its old name go on filling it. */
  meters: list(text),
  alerts: list(text),
  views: list(text),
});
export interface RenamedColumn extends Result<typeof RENAMED_COLUMN> {}

const COLUMN_DROP = z.strictObject({ reason: REASON });

async function renameColumn(
  context: Context<ApplyServices>,
  namespace: string,
  column: string,
  request: ColumnRename,
): Promise<RenamedColumn> {
  const { name } = checkObject(COLUMN_RENAME, request);
  const step = renameStep(context.actor, String(namespace), String(column), name);
  // It is decided more than once, and the last decision is the one that is logged.
  let last: ColumnsDecision | undefined;
  const decide: Decide = (state, nowMs) => {
    last = step.decide(state, nowMs) as ColumnsDecision;
    return last;
  };
  await applyStep(context, context.actor, () => ({ ...step, decide }));
  const { definitions, put: { meters = [], alerts = [], views = [] } = {} } = (last as ColumnsDecision).entry;
  return {
    name,
    namespaces: definitions.map((each) => each.name),
    meters: meters.map(({ id }) => id),
    alerts: alerts.map(({ id }) => id),
    views: views.map(({ id }) => id),
  };
}

async function dropColumn(
  { store, billing, purger, actor }: Context<ApplyServices>,
  namespace: string,
  column: string,
  request: { readonly reason?: string | undefined } = {},
): Promise<ErasureInfo> {
  const { reason = '' } = checkObject(COLUMN_DROP, request);
  let id = '';
  const after = await inBillingTurn(billing, actor, () =>
    store.metastore.administer(actor.id, (state, nowMs) => {
      const decision = decideDrop(state, actor, namespace, String(column), reason, nowMs);
      id = decision.entry.drop?.erasure.id as string;
      return decision;
    }),
  );
  purger.schedule();
  return infoOfErasure(requireErasure(after, id));
}

export const COLUMN_OPERATIONS = {
  /** `namespace` may be a pattern, for all that have the column. Its meters, alerts and views follow it. */
  renameColumn: operation({
    route: 'PATCH /v1/namespaces/{namespace}/columns/{column}',
    summary: 'Renames a column, also in the meters, alerts and views that read it.',
    access: 'manager',
    body: COLUMN_RENAME,
    answer: RENAMED_COLUMN,
    run: renameColumn,
  }),

  /** Its values are hidden at once, and purged in the background. Its name is free at once. */
  dropColumn: operation({
    route: 'DELETE /v1/namespaces/{namespace}/columns/{column}',
    summary:
      'Drops a column that no hold keeps and no meter, alert or view reads, and purges its values in the background.',
    access: 'manager',
    query: COLUMN_DROP,
    answer: ERASURE_INFO,
    run: dropColumn,
  }),
};
