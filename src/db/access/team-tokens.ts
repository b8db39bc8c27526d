/** The tokens that managers make. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { matchesAny } from '../../base/model/globs.js';
import { valuesUnder } from '../../storage/state/sorted-map.js';
import type { State } from '../../storage/state/state.js';
import { type Actor, chainOf, rootIdOf } from './actor.js';
import { ceilingsOf } from './teams.js';
import type { Token } from './token.js';

/** The ids in a team start alike, so that finding its tokens costs no pass over everyone's. */
const TEAM_PREFIX_LENGTH = 8;
/** Each request checks all of a token's makers. */
const MAKERS_MAX = 4;
/** Two lists of patterns are compared in a time that grows with the product of their lengths. */
const PATTERN_CHARACTERS_MAX = 1024;

type Unnamed = Omit<Token, 'id' | 'hash'>;

const forbidden = (message: string): TallyhouseError => new TallyhouseError('forbidden', message);

/** What the id of a token starts with, if this actor makes it. */
export function idPrefixFor(actor: Actor): string {
  return actor.admin ? '' : rootIdOf(actor).slice(0, TEAM_PREFIX_LENGTH);
}

/** The tokens that come from this one, however indirectly. */
export function listMadeBy({ tokens }: State, id: string): Token[] {
  const team = valuesUnder(tokens, id.slice(0, TEAM_PREFIX_LENGTH));
  return [...team].filter(({ makers }) => makers?.includes(id));
}

export function requireNoCeilings(actor: Actor, ceilings: object | undefined): void {
  if (!actor.admin && ceilings !== undefined) throw forbidden('Only an admin sets ceilings.');
}

/** Refuses a token that is wider than its maker. One that would outlive its maker expires with it. */
export function asMadeBy(state: State, actor: Actor, token: Unnamed): Unnamed {
  if (actor.admin) return token;
  if (token.admin || token.billing) throw forbidden('Only an admin makes tokens with admin or billing.');
  requireNoCeilings(actor, token.ceilings);
  for (const right of ['read', 'write', 'manage'] as const) {
    if ((token[right] ?? []).join('').length > PATTERN_CHARACTERS_MAX)
      throw forbidden(
        `A manager may give a token ${count(PATTERN_CHARACTERS_MAX, 'character')} of patterns to ${right}.`,
      );
    const wider = token[right]?.find((pattern) => !matchesAny(actor[right] ?? [], pattern));
    if (wider !== undefined)
      throw forbidden(`This token may not ${right} all of ${shown(wider)}, so it cannot let another.`);
  }
  const makers = chainOf(actor).map(({ id }) => id);
  if (token.manage !== undefined && makers.length >= MAKERS_MAX)
    throw forbidden(`Managers may come from one another only ${MAKERS_MAX} deep.`);
  const most = ceilingsOf(state, actor).tokens;
  if (listMadeBy(state, rootIdOf(actor)).length >= most)
    throw forbidden(`This team may have ${count(most, 'token')}. Revoke some first.`);
  const ends = [token.expiresAt, state.tokens.get(actor.id)?.expiresAt].filter((time) => time !== undefined);
  return { ...token, makers, expiresAt: ends.length === 0 ? undefined : Math.min(...ends) };
}
