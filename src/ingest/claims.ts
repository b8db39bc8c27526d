/**
 * The ids of writes in flight, which have no marks yet. A write claims its ids before it looks them up, and
 * waits for the earlier claims on any of them. All of a claim is made in one tick, so no wait is circular.
 */
export class Claims {
  /** By scope and id: the end of the latest claim. */
  readonly #latest = new Map<string, Map<string, Promise<void>>>();

  /** Resolves, once the earlier claims have ended, with the function that ends this one. */
  async claim(idsByScope: readonly (readonly [scope: string, ids: Iterable<string>])[]): Promise<() => void> {
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    const earlier = new Set<Promise<void>>();
    for (const [scope, ids] of idsByScope) {
      const claims = this.#latest.get(scope) ?? new Map<string, Promise<void>>();
      this.#latest.set(scope, claims);
      for (const id of ids) {
        const other = claims.get(id);
        if (other !== undefined) earlier.add(other);
        claims.set(id, ended);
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
}
