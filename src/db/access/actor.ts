import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Ticket } from '../../base/jobs/fair-queue.js';
import { matchesAny, outOfScope } from '../../base/model/globs.js';
import type { State } from '../../storage/state/state.js';
import type { Token } from './token.js';

/** Who makes a request, and what it may do. */
export interface Actor
  extends Pick<Token, 'admin' | 'read' | 'write' | 'index' | 'trusted' | 'billing' | 'manage' | 'limits'> {
  /** A token's id, `admin` for the server's own token, or empty for the program that opened the store. */
  readonly id: string;
  /**
   * The key by which resources are shared fairly. Tokens that reach the same rows are one tenant, so that
   * having many tokens earns no larger share. So are the tokens of a team, whatever they reach.
   */
  readonly tenant: string;
  /** The managers that its token comes from, starting with the one that an admin made. */
  readonly makers?: readonly Actor[];
}

export const OWNER: Actor = { id: '', tenant: '', admin: true, read: ['*'], write: ['*'], limits: {} };
export const SERVER_ADMIN: Actor = { ...OWNER, id: 'admin' };

/** A cache: each request asks several times. */
const actors = new WeakMap<Token, Actor>();

export function actorOf(token: Token, makers: readonly Token[] = []): Actor {
  if (makers[0] !== undefined)
    return {
      ...actorOf(token),
      tenant: actorOf(makers[0]).tenant,
      makers: makers.map((each) => actorOf(each)),
    };
  const known = actors.get(token);
  if (known !== undefined) return known;
  const actor = makeActor(token);
  actors.set(token, actor);
  return actor;
}

function makeActor({ id, admin, read, write, index, trusted, billing, manage, limits }: Token): Actor {
  if (admin) return { ...OWNER, id, limits };
  const globs = read.length > 0 ? read : write;
  return {
    id,
    admin,
    read,
    write,
    index,
    trusted,
    billing,
    manage,
    limits,
    tenant: JSON.stringify([globs.toSorted(), index]),
  };
}

/** The actor after its makers. The limits of each hold for it, and it uses up the allowance of each. */
export const chainOf = (actor: Actor): readonly Actor[] => [...(actor.makers ?? []), actor];

/** The id of the token that an admin made: the actor's own, or that of its first maker. */
export const rootIdOf = ({ id, makers }: Actor): string => makers?.[0]?.id ?? id;

/**
 * The actor's ticket for a FairQueue. A store without tokens has one tenant, which need leave no room for
 * others.
 */
export function ticketOf({ tenant }: Actor, state: State): Ticket {
  return { tenant, leavesRoom: state.tokens.size > 0 };
}

export function mayRead(actor: Actor, namespace: string): boolean {
  return actor.admin || matchesAny(actor.read, namespace);
}

export function mayWrite(actor: Actor, namespace: string): boolean {
  return actor.admin || matchesAny(actor.write, namespace);
}

/** A token for one `index1` is taken to be in a customer's hands, until an admin says otherwise. */
export function isUntrusted(actor: Actor): boolean {
  return actor.index !== undefined && actor.trusted !== true;
}

export function requireAdmin(actor: Actor): void {
  if (!actor.admin) throw new TallyhouseError('forbidden', "This needs an admin's token.");
}

export function requireManager(actor: Actor): void {
  if (!actor.admin && actor.manage === undefined)
    throw new TallyhouseError('forbidden', "This needs an admin's token, or one that was made with manage.");
}

/** `target` is a namespace or a pattern. */
export function mayManage({ admin, manage = [] }: Actor, target: string): boolean {
  return admin || matchesAny(manage, target);
}

export function requireManaged(actor: Actor, target: string): void {
  if (!mayManage(actor, String(target))) throw outOfScope('manage', target);
}

export function requireBilling(actor: Actor): void {
  if (!actor.admin && actor.billing !== true)
    throw new TallyhouseError('forbidden', "This needs an admin's token, or one that was made with billing.");
}
