import type { RunInSlices, Sliced } from '../../base/jobs/slices.js';

/** A claim of more ids is gathered in slices, and kept apart. */
const LISTED_IDS_MAX = 20_000;
const IDS_PER_STEP = 256;

export type IdsByScope = readonly (readonly [scope: string, ids: readonly string[]])[];

interface Claim {
  readonly ended: Promise<void>;
  readonly end: () => void;
}

/** Many small sets, chosen by a hash's first byte. One set of a million would hold the main thread as it grows. */
class IdSet {
  readonly #shards: Set<string>[];

  constructor(size: number) {
    this.#shards = Array.from({ length: Math.ceil(size / LISTED_IDS_MAX) || 1 }, () => new Set());
  }

  shardOf(id: string): Set<string> {
    return this.#shards[id.charCodeAt(0) % this.#shards.length] as Set<string>;
  }

  has(id: string): boolean {
    return this.shardOf(id).has(id);
  }
}

interface LargeClaim extends Claim {
  readonly idsByScope: ReadonlyMap<string, IdSet>;
}

function newClaim(): Claim {
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  return { ended, end };
}

/**
 * The ids of writes in flight, which have no marks yet. A write claims its ids before it looks them up, and
 * waits for the earlier claims on any of them. All of a claim takes effect in one tick, so no wait is circular.
 */
export class Claims {
  /** By scope and id: the end of the latest claim, of those that are not large. */
  readonly #latest = new Map<string, Map<string, Promise<void>>>();
  readonly #large = new Set<LargeClaim>();

  /** Resolves, once the earlier claims have ended, with the function that ends this one. */
  claim(idsByScope: IdsByScope, inSlices?: RunInSlices): Promise<() => void> {
    const total = idsByScope.reduce((sum, [, ids]) => sum + ids.length, 0);
    return inSlices !== undefined && total > LISTED_IDS_MAX
      ? this.#claimMany(idsByScope, inSlices)
      : this.#claimFew(idsByScope);
  }

  async #claimFew(idsByScope: IdsByScope): Promise<() => void> {
    const { ended, end } = newClaim();
    const earlier = new Set<Promise<void>>();
    for (const [scope, ids] of idsByScope) {
      const claims = this.#latest.get(scope) ?? new Map<string, Promise<void>>();
      this.#latest.set(scope, claims);
      for (const id of ids) {
        const other = claims.get(id);
        if (other !== undefined) earlier.add(other);
        claims.set(id, ended);
      }
      for (const large of this.#large) {
        const claimed = large.idsByScope.get(scope);
        if (claimed !== undefined && ids.some((id) => claimed.has(id))) earlier.add(large.ended);
      }
    }
    await Promise.all(earlier);
    return () => {
      for (const [scope, ids] of idsByScope) {
        const claims = this.#latest.get(scope);
        for (const id of ids) if (claims?.get(id) === ended) claims.delete(id);
        if (claims?.size === 0) this.#latest.delete(scope);
      }
      end();
    };
  }

  async #claimMany(idsByScope: IdsByScope, inSlices: RunInSlices): Promise<() => void> {
    const claim = { ...newClaim(), idsByScope: await inSlices(gather(idsByScope)) };
    const earlier = new Set<Promise<void>>();
    for (const [scope, claims] of this.#latest) {
      const own = claim.idsByScope.get(scope);
      if (own !== undefined) for (const [id, ended] of claims) if (own.has(id)) earlier.add(ended);
    }
    const others = [...this.#large];
    this.#large.add(claim);
    for (const other of others) if (await inSlices(overlaps(idsByScope, other))) earlier.add(other.ended);
    await Promise.all(earlier);
    return () => {
      this.#large.delete(claim);
      claim.end();
    };
  }
}

function* gather(idsByScope: IdsByScope): Sliced<Map<string, IdSet>> {
  const gathered = new Map<string, IdSet>();
  for (const [scope, ids] of idsByScope) {
    const own = new IdSet(ids.length);
    gathered.set(scope, own);
    for (const id of ids) if (own.shardOf(id).add(id).size % IDS_PER_STEP === 0) yield;
    yield;
  }
  return gathered;
}

function* overlaps(idsByScope: IdsByScope, other: LargeClaim): Sliced<boolean> {
  let looked = 0;
  for (const [scope, ids] of idsByScope) {
    const claimed = other.idsByScope.get(scope);
    for (const id of claimed === undefined ? [] : ids) {
      if (claimed?.has(id)) return true;
      if (++looked % IDS_PER_STEP === 0) yield;
    }
  }
  return false;
}
