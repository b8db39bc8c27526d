import { checkObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { Job } from '../../base/jobs/job.js';
import { inSlices, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { DAY_MS } from '../../base/model/time.js';
import { recording } from '../../storage/decision.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { tokenGapOf } from '../../storage/state/gaps.js';
import type { State } from '../../storage/state/state.js';
import { type Actor, actorOf, OWNER } from './actor.js';
import { changedLimits } from './limit-changes.js';
import type { NewToken, TokenInfo } from './results.js';
import { asMadeBy, idPrefixFor, listMadeBy, requireNoCeilings } from './team-tokens.js';
import { isSuspended, type Token } from './token.js';
import { matchesDigest, tokenDigest } from './token-digest.js';
import {
  buildToken,
  changedCeilings,
  TOKEN_CHANGES,
  type TokenChanges,
  type TokenRequest,
} from './token-request.js';

const TOKENS_MAX = 1_000_000;
/** An expired token is kept this long, so that its holder is told why it no longer works. */
const EXPIRED_KEPT_MS = DAY_MS;
const SWEEP_INTERVAL_MS = 3_600_000;
/** The error for a suspended token has a retry delay, so that a client keeps its rows and tries again. */
const SUSPENDED_RETRY_MS = 1000;
const ID_BYTES = 8;
const TOKEN_TEXT = /^th_([\da-f]{16})_[\w-]{43}$/;

const hasExpired = ({ expiresAt }: Token, nowMs: number): boolean =>
  expiresAt !== undefined && nowMs >= expiresAt;

function describeToken(state: State, token: Token, nowMs: number): TokenInfo {
  const {
    hash: _,
    vouchedIndex: __,
    index,
    trusted = false,
    billing = false,
    manage = [],
    ceilings = {},
    makers,
    createdAt,
    expiresAt,
    ...rest
  } = token;
  const expiry = expiresAt === undefined ? null : new Date(expiresAt).toISOString();
  return {
    ...rest,
    index: index ?? null,
    trusted,
    billing,
    manage,
    ceilings,
    madeBy: makers?.at(-1) ?? null,
    createdAt: new Date(createdAt).toISOString(),
    expiresAt: expiry,
    expired: hasExpired(token, nowMs),
    suspended: isSuspended(state, token),
  };
}

const invalidTokenError = (): TallyhouseError =>
  new TallyhouseError('unauthorized', 'The token is not valid.');

/** Makes, checks and revokes tokens. */
export class Tokens {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #sweep: Job;

  constructor(store: StoreWith<'env' | 'metastore'>) {
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#sweep = new Job('removal of expired tokens', store.env, () => this.#removeExpired());
    if (store.metastore.applied.tokens.size > 0 && !store.metastore.isFollower)
      this.#sweep.schedule(SWEEP_INTERVAL_MS);
  }

  /** Checks a token's secret text, and returns the token's id. */
  authenticate(text: unknown): string {
    const token = this.#metastore.applied.tokens.get(TOKEN_TEXT.exec(String(text))?.[1] ?? '');
    if (token === undefined || !matchesDigest(String(text), token.hash)) throw invalidTokenError();
    return this.actor(token.id).id;
  }

  /** Fails if the token, or one that it comes from, has been revoked, is suspended, or has expired. */
  actor(id: string): Actor {
    const token = this.#requireValid(id);
    return actorOf(
      token,
      token.makers?.map((maker) => this.#requireValid(maker)),
    );
  }

  #requireValid(id: string): Token {
    const token = this.#metastore.applied.tokens.get(id);
    if (token === undefined) throw invalidTokenError();
    if (isSuspended(this.#metastore.applied, token))
      throw new TallyhouseError(
        'unauthorized',
        'The token is suspended until an admin resumes it, since the store has been restored or salvaged.',
        { retryAfterMs: SUSPENDED_RETRY_MS },
      );
    if (token.expiresAt === undefined || !hasExpired(token, this.#env.host.clock.now())) return token;
    throw new TallyhouseError(
      'unauthorized',
      `The token expired at ${new Date(token.expiresAt).toISOString()}.`,
    );
  }

  /** Oldest first. */
  async list(actor: Actor): Promise<TokenInfo[]> {
    const { clock } = this.#env.host;
    const state = this.#metastore.applied;
    const infos = await inSlices(
      clock,
      slicedMap(actor.admin ? state.tokens.values() : listMadeBy(state, actor.id), (token) =>
        describeToken(state, token, clock.now()),
      ),
    );
    return inSlices(
      clock,
      slicedSort(infos, (a, b) => Number(a.createdAt > b.createdAt) - Number(a.createdAt < b.createdAt)),
    );
  }

  async create(actor: Actor, request: TokenRequest): Promise<NewToken> {
    const { random } = this.#env.host;
    const id = (idPrefixFor(actor) + random.bytes(ID_BYTES).toString('hex')).slice(0, 2 * ID_BYTES);
    const text = `th_${id}_${random.bytes(32).toString('base64url')}`;
    const after = await this.#metastore.administer(actor.id, (state, nowMs) => {
      if (state.tokens.size >= TOKENS_MAX)
        throw new TallyhouseError('too-large', `A store may have ${count(TOKENS_MAX, 'token')}.`);
      if (state.tokens.has(id)) throw new TallyhouseError('overloaded', 'Its random id is taken. Try again.');
      // Its maker may have been revoked since the request began.
      if (!actor.admin && !state.tokens.has(actor.id)) throw invalidTokenError();
      const token = {
        id,
        hash: tokenDigest(text),
        ...asMadeBy(state, actor, buildToken(request, nowMs)),
        vouchedIndex: vouchingIndex(state),
      };
      const acts = [{ action: 'token.create', target: id, details: request }];
      return { entry: { kind: 'records', put: { tokens: [token] } }, acts };
    });
    this.#sweep.schedule(SWEEP_INTERVAL_MS);
    return { ...describeToken(after, requireToken(after, id), this.#env.host.clock.now()), token: text };
  }

  async change(actor: Actor, id: string, changes: TokenChanges): Promise<TokenInfo> {
    const { name, limits, trusted, ceilings } = checkObject(TOKEN_CHANGES, changes);
    requireNoCeilings(actor, ceilings);
    const after = await this.#metastore.administer(actor.id, (state) => {
      const old = requireToken(state, id, actor);
      const token = {
        ...old,
        name: name ?? old.name,
        trusted: trusted ?? old.trusted,
        limits: changedLimits(old.limits, limits),
        ceilings: changedCeilings(old, ceilings),
      };
      const acts = [{ action: 'token.change', target: id, details: changes }];
      return { entry: { kind: 'records', put: { tokens: [token] } }, acts };
    });
    return describeToken(after, requireToken(after, id), this.#env.host.clock.now());
  }

  /** Ends the suspension of one token, or without an id of all. */
  async resume(actor: Actor, id: string | undefined): Promise<{ resumed: number }> {
    let resumed = 0;
    await this.#metastore.administer(actor.id, (state) => {
      const chosen = id === undefined ? [...state.tokens.values()] : [requireToken(state, id)];
      const suspended = chosen.filter((token) => isSuspended(state, token));
      resumed = suspended.length;
      if (resumed === 0) return undefined;
      const act = { action: 'token.resume', target: id, details: { count: resumed } };
      if (id === undefined) return recording({ remove: { gaps: ['tokens'] } }, act);
      const tokens = suspended.map((token) => ({ ...token, vouchedIndex: vouchingIndex(state) }));
      return recording({ put: { tokens } }, act);
    });
    return { resumed };
  }

  /** The tokens that come from it go too. */
  async revoke(actor: Actor, id: string): Promise<void> {
    await this.#metastore.administer(actor.id, (state) => {
      const { name } = requireToken(state, id, actor);
      const made = listMadeBy(state, id).map((token) => token.id);
      const details = { name, ...(made.length > 0 && { alsoRevoked: made.length }) };
      return recording(
        { remove: { tokens: [id, ...made] } },
        { action: 'token.revoke', target: id, details },
      );
    });
  }

  close(): Promise<void> {
    return this.#sweep.close();
  }

  async #removeExpired(): Promise<number> {
    await this.#metastore.administer(SYSTEM_ID, ({ tokens }, nowMs) => {
      const removedIds: string[] = [];
      for (const { id, expiresAt = Number.POSITIVE_INFINITY } of tokens.values())
        if (expiresAt + EXPIRED_KEPT_MS < nowMs) removedIds.push(id);
      if (removedIds.length === 0) return undefined;
      const acts = [{ action: 'token.expire', details: { count: removedIds.length, ids: removedIds } }];
      return { entry: { kind: 'records', remove: { tokens: removedIds } }, acts };
    });
    return SWEEP_INTERVAL_MS;
  }
}

/** The `vouchedIndex` for a token in the next log entry. Undefined if no tokens are suspended. */
function vouchingIndex(state: State): number | undefined {
  return tokenGapOf(state) === undefined ? undefined : state.appliedIndex + 1;
}

/** A manager finds only the tokens that come from it. */
function requireToken(state: State, id: string, actor: Actor = OWNER): Token {
  const token = state.tokens.get(String(id));
  if (token !== undefined && (actor.admin || token.makers?.includes(actor.id))) return token;
  // Show no more than an id's length, in case someone has pasted the secret.
  throw new TallyhouseError(
    'not-found',
    `There is no token with the id ${shown(String(id).slice(0, 2 * ID_BYTES))}.`,
  );
}
