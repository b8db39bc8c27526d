import type { RunInSlices, Sliced } from '../../base/jobs/slices.js';

/**
 * A claim of more ids than this is a large claim: it is built in slices, and kept apart from the small ones.
 */
const LISTED_IDS_MAX = 20_000;
const IDS_PER_STEP = 256;

type IdsByScope = readonly (readonly [scope: string, ids: readonly string[]])[];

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
 * Locks on the ids of writes in flight, which are not in the dedup index yet. A write claims its ids before
 * it looks them up, and waits for every earlier claim on any of them. So if two writes bring the id "a" at
 * once, the second waits until the first is stored, and then finds a duplicate.
 *
 * A claim on all of a write's ids takes effect in one tick, so two writes can never wait for each other.
 */
export class Claims {
  /** For each scope and id: a promise for the end of the latest small claim on it. */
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
    const claim = { ...newClaim(), idsByScope: await inSlices(buildIdSets(idsByScope)) };
    const earlier = new Set<Promise<void>>();
    for (const [scope, claims] of this.#latest) {
      const claimed = claim.idsByScope.get(scope);
      if (claimed !== undefined) for (const [id, ended] of claims) if (claimed.has(id)) earlier.add(ended);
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

function* buildIdSets(idsByScope: IdsByScope): Sliced<Map<string, IdSet>> {
  const gathered = new Map<string, IdSet>();
  for (const [scope, ids] of idsByScope) {
    const claimed = new IdSet(ids.length);
    gathered.set(scope, claimed);
    for (const id of ids) if (claimed.shardOf(id).add(id).size % IDS_PER_STEP === 0) yield;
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
