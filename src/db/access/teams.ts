/** What holds a manager within its bounds: its team's ceilings, and whose an alert or a view is. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { atOnce, type Sliced, slicedFilter } from '../../base/jobs/slices.js';
import { coversAll } from '../../base/model/globs.js';
import type { Limits } from '../../storage/state/limits.js';
import type { SortedMap } from '../../storage/state/sorted-map.js';
import type { State } from '../../storage/state/state.js';
import { requireRecord } from '../named-records.js';
import { type Actor, chainOf, rootIdOf } from './actor.js';
import type { Charge } from './rates.js';
import type { Ceilings } from './token.js';

const CHANGES_PER_SECOND = 20;
const CHANGES_BURST_MAX = 1000;
const USUAL_CEILINGS = { retention: 'forever', tokens: 10_000, alerts: 100, views: 100 };

/**
 * The namespaces for which a manager set an alert or a view. It belongs to all who manage those, so it outlasts the token.
 */
export interface Owner extends Pick<Actor, 'id' | 'tenant'> {
  readonly manage: readonly string[];
  readonly limits: Limits;
}

/** Without an owner, it is the admins'. */
export interface Owned {
  readonly id: string;
  readonly owner?: Owner;
}

/** Each change is kept in `_audit` for good, on a disk that all share. */
export const changeCharge = ({ tenant }: Actor): Charge => ({
  key: `changes ${tenant}`,
  amount: 1,
  perSecond: CHANGES_PER_SECOND,
  burst: CHANGES_BURST_MAX,
  owner: 'A team',
  unit: 'changes',
});

export function ceilingsOf({ tokens }: State, actor: Actor): Required<Ceilings> {
  return { ...USUAL_CEILINGS, ...tokens.get(rootIdOf(actor))?.ceilings };
}

export function ownerFor(actor: Actor): Owner | undefined {
  if (actor.admin) return undefined;
  const { id, tenant, limits } = chainOf(actor)[0] as Actor;
  return { id, tenant, limits, manage: (actor.manage ?? []).toSorted() };
}

/** As whom an owner's SQL runs. Its limits are those of the team's first token, or those that it had when the SQL was set, if it is gone. */
export function actorOfOwner({ tokens }: State, { manage, limits, ...rest }: Owner): Actor {
  return { ...rest, admin: false, read: manage, write: [], limits: tokens.get(rest.id)?.limits ?? limits };
}

export function managesAll({ admin, manage = [] }: Actor, patterns: readonly string[] | undefined): boolean {
  return admin || (patterns !== undefined && coversAll(manage, patterns));
}

export const owns = (actor: Actor, { owner }: Owned): boolean => managesAll(actor, owner?.manage);

export function listOwned<Value extends Owned>(
  actor: Actor,
  records: SortedMap<string, Value>,
): Sliced<Value[]> {
  return slicedFilter(records.values(), (record) => owns(actor, record));
}

/** Another's record is as good as absent, and no name of another is suggested. */
export function requireOwned<Value extends Owned>(
  actor: Actor,
  records: SortedMap<string, Value>,
  noun: string,
  id: string,
): Value {
  const record = records.get(String(id));
  if (actor.admin || (record !== undefined && owns(actor, record))) return requireRecord(records, noun, id);
  throw new TallyhouseError('not-found', `There is no ${noun} ${shown(id)}.`);
}

/** Refuses a manager's alert or view if its name is another's, or its team has all that it may. */
export function requireRoomInTeam(state: State, actor: Actor, noun: 'alert' | 'view', id: string): void {
  if (actor.admin) return;
  const records: SortedMap<string, Owned> = state[`${noun}s`];
  const old = records.get(id);
  if (old !== undefined && !owns(actor, old))
    throw new TallyhouseError('forbidden', `The name ${shown(id)} is taken by someone else's ${noun}.`);
  const most = ceilingsOf(state, actor)[`${noun}s`];
  if (old === undefined && atOnce(listOwned(chainOf(actor)[0] as Actor, records)).length >= most)
    throw new TallyhouseError('forbidden', `This team may have ${count(most, noun)}.`);
}
