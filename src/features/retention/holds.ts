import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { requireNamespaceName } from '../../base/model/row.js';
import { DAY_MS, parseDateTime } from '../../base/model/time.js';
import type { Actor } from '../../db/access/actor.js';
import { describeHold } from '../../db/namespaces/namespace-info.js';
import type { HoldInfo } from '../../db/namespaces/results.js';
import type { Decision } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import type { LegalHold, Namespace } from '../../storage/state/namespace.js';
import { findNamespace, type State } from '../../storage/state/state.js';

const HOLDS_MAX = 1000;
const HOLD_NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;
const EXPECTED_DATE = 'expected a date such as "2026-03-10"';

const parseMidnight = (date: string): number => parseDateTime(`${date}T00:00:00Z`) ?? Number.NaN;

const DATE = z.string(EXPECTED_DATE).refine((date) => parseMidnight(date) >= 0, EXPECTED_DATE);
export const REASON = z.string().max(1000, 'expected at most 1,000 characters').optional();
export const HOLD_REQUEST = requestSchema({
  reason: REASON,
  /** The first and the last UTC day that it holds. Without either it is open on that side. */
  from: DATE.optional().describe('The first UTC day that it holds.'),
  to: DATE.optional().describe('The last.'),
});
export interface HoldRequest extends Given<typeof HOLD_REQUEST> {}

/** Only admins are told a hold's name. */
export const citeHold = ({ admin }: Actor, { name }: LegalHold): string =>
  admin ? `The hold ${shown(name)}` : 'A hold';

/**
 * Throws if there is no such namespace, so that a hold or an erasure on a misspelt name does not seem to have
 * worked.
 */
export function requireTenantNamespace(state: State, name: string): Namespace {
  requireNamespaceName(name);
  const namespace = findNamespace(state, name);
  if (namespace !== undefined) return namespace;
  throw new TallyhouseError('not-found', `There is no namespace ${shown(name)}.`);
}

function holdsEntry({ id, name, columns, types }: Namespace, holds: readonly LegalHold[]): Decision['entry'] {
  return { kind: 'namespace', definition: { id, name, columns: [...columns], types, holds } };
}

/** Places a legal hold. It replaces one of the same name, or with `onlyNew` is refused if there is one. */
export async function placeHold(
  store: StoreWith<'env' | 'metastore'>,
  actor: Actor,
  target: string,
  name: string,
  request: HoldRequest,
  onlyNew: boolean,
): Promise<HoldInfo> {
  const { reason = '', from, to } = checkObject(HOLD_REQUEST, request);
  if (typeof name !== 'string' || !HOLD_NAME.test(name))
    throw new TallyhouseError(
      'invalid-argument',
      `A hold's name has up to 128 letters, digits, "_", "." and "-", unlike ${shown(name)}.`,
    );
  if (from !== undefined && to !== undefined && to < from)
    throw new TallyhouseError(
      'invalid-argument',
      `The hold would end on ${to}, before it starts on ${from}.`,
    );
  const span = {
    fromMs: from === undefined ? undefined : parseMidnight(from),
    toMs: to === undefined ? undefined : parseMidnight(to) + DAY_MS,
  };
  const hold = { name, reason, ...span, placedAt: store.env.host.clock.now() };
  await store.metastore.administer(actor.id, (state) => {
    const namespace = requireTenantNamespace(state, target);
    const others = namespace.holds?.filter((other) => other.name !== name) ?? [];
    if (onlyNew && namespace.holds?.some((other) => other.name === name))
      throw new TallyhouseError(
        'conflict',
        `${shown(target)} has a hold ${shown(name)} already. Choose another name.`,
      );
    if (others.length >= HOLDS_MAX)
      throw new TallyhouseError('too-large', `A namespace may have ${count(HOLDS_MAX, 'hold')}.`);
    return {
      entry: holdsEntry(namespace, [...others, hold]),
      acts: [{ action: 'hold.place', target, details: { name, ...request } }],
    };
  });
  return describeHold(hold);
}

function pickHold(
  { name: target, holds = [] }: Namespace,
  name: string,
): { hold: LegalHold; others: LegalHold[] } {
  const hold = holds.find((each) => each.name === name);
  if (hold === undefined)
    throw new TallyhouseError('not-found', `${shown(target)} has no hold ${shown(name)}.`);
  return { hold, others: holds.filter((other) => other !== hold) };
}

/** The state as it would be once the hold is lifted, for a preview. */
export function withoutHold(state: State, target: string, name: string): State {
  const namespace = requireTenantNamespace(state, target);
  const namespaces = state.namespaces.clone();
  namespaces.set(namespace.id, { ...namespace, holds: pickHold(namespace, name).others });
  return { ...state, namespaces };
}

export async function liftHold(
  store: StoreWith<'env' | 'metastore'>,
  actor: Actor,
  target: string,
  name: string,
): Promise<void> {
  await store.metastore.administer(actor.id, (state) => {
    const namespace = requireTenantNamespace(state, target);
    const { hold, others } = pickHold(namespace, name);
    return {
      entry: holdsEntry(namespace, others),
      acts: [{ action: 'hold.lift', target, details: describeHold(hold) }],
    };
  });
}
