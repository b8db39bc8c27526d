import { hash } from 'node:crypto';
import { z } from 'zod';
import { checkObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { INSTANT } from '../../base/model/instant.js';
import { INDEX_BYTES_MAX } from '../../base/model/row.js';
import { parseDateTime, timeOrNull, timeText } from '../../base/model/time.js';
import { type Actor, mayManage, OWNER, requireManaged } from '../../db/access/actor.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { DAYS_PER_NAMESPACE } from '../../storage/parts/part-plan.js';
import { stillAttachedOf } from '../../storage/state/attachments.js';
import { findHold, type Span } from '../../storage/state/namespace.js';
import type { Erasure } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { billedThrough } from '../../storage/state/watermarks.js';
import { findSlotValues } from './erased-value.js';
import { citeHold, REASON, requireTenantNamespace } from './holds.js';
import type { ErasureInfo } from './results.js';

/** The most unpurged erasures of one namespace. Every query of it has to check them all. */
const TOMBSTONES_MAX = 1000;
/** An attached table cannot be purged, so its erasures stay until it is backfilled or detached. */
const ATTACHED_ERASURES_MAX = 10_000;
const EXPECTED_INDEX = `expected text of up to ${INDEX_BYTES_MAX} bytes`;
const VALUE_LENGTH_MAX = 4096;
const EXPECTED_VALUE = `expected a boolean, a number, or text of 1 to ${count(VALUE_LENGTH_MAX, 'character')}; give an integer past 2^53 as text`;

/** A larger number may have been rounded on its way here, and would then erase another's rows. */
const isExact = (number: number): boolean => Math.abs(number) <= Number.MAX_SAFE_INTEGER;

/** The rows that match all that is given. */
export interface ErasureRequest {
  /** A value of `index1`. */
  readonly index?: string;
  /** With `value`: the rows that have it in this column, or in this list. Give a long integer as text. */
  readonly column?: string;
  readonly value?: string | number | boolean;
  /** RFC 3339. The range has its start and lacks its end. */
  readonly from?: string;
  readonly to?: string;
  readonly reason?: string;
}

export const ERASURE_REQUEST = z.strictObject({
  index: z
    .string(EXPECTED_INDEX)
    .refine((text) => text.isWellFormed() && Buffer.byteLength(text) <= INDEX_BYTES_MAX, EXPECTED_INDEX)
    .optional()
    .describe('Only the rows with this index1.'),
  column: z.string().optional().describe('Only the rows that have the value in this column.'),
  value: z
    .union(
      [
        z.string().min(1, EXPECTED_VALUE).max(VALUE_LENGTH_MAX, EXPECTED_VALUE),
        z.number().refine(isExact, EXPECTED_VALUE),
        z.boolean(),
      ],
      EXPECTED_VALUE,
    )
    .optional(),
  from: INSTANT.optional().describe('Only the rows from this time on.'),
  to: INSTANT.optional().describe('Only the rows before this time.'),
  reason: REASON,
});

export function infoOfErasure(erasure: Erasure): ErasureInfo {
  const { id, namespace, deletesNamespace = false, indexSha256 = null, reason, purgedAt } = erasure;
  return {
    id,
    namespace,
    status: purgedAt === undefined ? 'hidden' : 'purged',
    deletesNamespace,
    indexSha256,
    ...(erasure.column !== undefined && { column: erasure.column, valueSha256: erasure.valueSha256 ?? null }),
    from: timeOrNull(erasure.fromMs),
    to: timeOrNull(erasure.toMs),
    reason,
    requestedAt: timeText(erasure.requestedAt),
    purgedAt: timeOrNull(purgedAt),
  };
}

export function requireErasure({ erasures }: State, id: string, actor: Actor = OWNER): Erasure {
  const erasure = erasures.get(String(id));
  if (erasure !== undefined && !erasure.isRetired && mayManage(actor, erasure.namespace)) return erasure;
  throw new TallyhouseError('not-found', `There is no erasure ${shown(id)}. An old one is only in _audit.`);
}

function parseSpan({ index, column, from, to }: ErasureRequest, deletesNamespace: boolean): Span {
  const fromMs = from === undefined ? undefined : parseDateTime(from);
  const toMs = to === undefined ? undefined : parseDateTime(to);
  if (deletesNamespace !== ((index ?? column ?? from ?? to) === undefined))
    throw new TallyhouseError(
      'invalid-argument',
      deletesNamespace
        ? 'A namespace is deleted whole.'
        : 'Say which rows to erase, with index, column, from or to.',
    );
  if (toMs !== undefined && toMs <= (fromMs ?? 0))
    throw new TallyhouseError('invalid-argument', `The range must end after it starts, and ${to} does not.`);
  return { fromMs, toMs };
}

/** Hides the rows, or deletes the namespace. Once it resolves, no query sees them. */
export async function erase(
  store: StoreWith<'env' | 'metastore'>,
  actor: Actor,
  target: string,
  request: ErasureRequest,
  deletesNamespace: boolean,
): Promise<ErasureInfo> {
  requireManaged(actor, target);
  const { index, column, value, reason = '' } = checkObject(ERASURE_REQUEST, request);
  if ((column === undefined) !== (value === undefined))
    throw new TallyhouseError('invalid-argument', 'Give a column and a value together.');
  const span = parseSpan(request, deletesNamespace);
  const id = store.env.host.random.bytes(8).toString('hex');
  const after = await store.metastore.administer(actor.id, (state, requestedAt) => {
    const namespace = requireTenantNamespace(state, target);
    const hold = findHold(namespace, span);
    if (hold !== undefined)
      throw new TallyhouseError(
        'conflict',
        `${citeHold(actor, hold)} on ${shown(target)} covers some of that time. Nothing was erased.`,
      );
    if (!deletesNamespace && (namespace.tombstones?.length ?? 0) >= TOMBSTONES_MAX)
      throw new TallyhouseError(
        'overloaded',
        `${count(TOMBSTONES_MAX, 'erasure')} of ${shown(target)} are still being purged. Try again.`,
      );
    if (
      !deletesNamespace &&
      (stillAttachedOf(state, namespace)?.erasures.length ?? 0) >= ATTACHED_ERASURES_MAX
    )
      throw new TallyhouseError(
        'conflict',
        `${shown(target)} has ${count(ATTACHED_ERASURES_MAX, 'erasure')} for its attached table. Finish the backfill, or detach it, first.`,
      );
    if (
      deletesNamespace &&
      Number.isFinite(billedThrough(state.watermarks, target)) &&
      namespace.closedBefore !== DAYS_PER_NAMESPACE
    )
      throw new TallyhouseError(
        'conflict',
        `The meters or the policy of ${shown(target)} have just changed. Try again.`,
      );
    if (column !== undefined && stillAttachedOf(state, namespace) !== undefined)
      throw new TallyhouseError(
        'conflict',
        `The attached table of ${shown(target)} can be erased only by index1 and time. Finish the backfill, or detach it, first.`,
      );
    const values = column === undefined ? undefined : findSlotValues(namespace, column, String(value));
    const erasure: Erasure = {
      id,
      namespaceId: namespace.id,
      namespace: target,
      deletesNamespace,
      ...span,
      reason,
      requestedAt,
      indexSha256: index === undefined ? undefined : hash('sha256', index),
      column,
      valueSha256: value === undefined ? undefined : hash('sha256', String(value)),
      slots: values?.map(({ slot }) => slot),
      textSha256s: values && [...new Set(values.map(({ text }) => hash('sha256', text)))],
    };
    const { indexSha256, valueSha256, from, to } = infoOfErasure(erasure);
    const act = {
      action: deletesNamespace ? 'namespace.delete' : 'erase',
      target,
      details: { id, indexSha256, column, valueSha256, from, to, reason },
    };
    return { entry: { kind: 'erase', erasure, index, values }, acts: [act] };
  });
  return infoOfErasure(requireErasure(after, id));
}
