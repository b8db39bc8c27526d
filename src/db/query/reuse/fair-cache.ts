export interface Weighed {
  readonly bytes: number;
}

/** One tenant's entries. The one that was used last is at the end. */
interface Share<Entry> {
  readonly entries: Map<string, Entry>;
  bytes: number;
}

/**
 * A cache of bounded size in which each tenant finds only its own entries. When it is full, a tenant that holds at least an
 * even share loses its least recently used entry. So no tenant can push another below that share.
 */
export class FairCache<Entry extends Weighed> {
  readonly #bytesMax: () => number;
  readonly #onDrop: (entry: Entry) => void;
  /** The next to be asked for room is first. */
  readonly #shares = new Map<string, Share<Entry>>();
  #bytes = 0;

  constructor(bytesMax: () => number, onDrop: (entry: Entry) => void = () => {}) {
    this.#bytesMax = bytesMax;
    this.#onDrop = onDrop;
  }

  get isEmpty(): boolean {
    return this.#shares.size === 0;
  }

  /** Counts as a use of the entry. */
  get(tenant: string, key: string): Entry | undefined {
    const entries = this.#shares.get(tenant)?.entries;
    const entry = entries?.get(key);
    if (entry !== undefined && entries?.delete(key)) entries.set(key, entry);
    return entry;
  }

  /** An entry for which there is no room is dropped at once. */
  set(tenant: string, key: string, entry: Entry): void {
    this.delete(tenant, key);
    const share = this.#shares.get(tenant) ?? { entries: new Map(), bytes: 0 };
    this.#shares.set(tenant, share);
    share.entries.set(key, entry);
    share.bytes += entry.bytes;
    this.#bytes += entry.bytes;
    this.shrink();
  }

  delete(tenant: string, key: string): void {
    const share = this.#shares.get(tenant);
    const entry = share?.entries.get(key);
    if (share === undefined || entry === undefined) return;
    share.entries.delete(key);
    share.bytes -= entry.bytes;
    this.#bytes -= entry.bytes;
    if (share.entries.size === 0) this.#shares.delete(tenant);
    this.#onDrop(entry);
  }

  /** A copy, so the cache may change while the caller goes through it. */
  list(): [tenant: string, key: string, entry: Entry][] {
    const all: [string, string, Entry][] = [];
    for (const [tenant, { entries }] of this.#shares)
      for (const [key, entry] of entries) all.push([tenant, key, entry]);
    return all;
  }

  /** Drops entries until the rest fit. */
  shrink(): void {
    const bytesMax = this.#bytesMax();
    while (this.#bytes > bytesMax) {
      const [tenant, share] = this.#shares.entries().next().value as [string, Share<Entry>];
      if (share.bytes * this.#shares.size >= this.#bytes)
        this.delete(tenant, share.entries.keys().next().value as string);
      else if (this.#shares.delete(tenant)) this.#shares.set(tenant, share);
    }
  }
}
