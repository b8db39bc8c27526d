import { free } from '../../base/host/memory.js';
import { atOnce, type RunInSlices, type Sliced } from '../../base/jobs/slices.js';
import { copyWords, countIds, ID_WORDS, type RowIds } from '../../base/model/id-hash.js';
import { KEY_WORDS, WordTable } from '../../base/model/word-table.js';

/**
 * A claim of more ids than this is a large claim: it is built in slices, and kept apart from the small ones.
 */
const LISTED_IDS_MAX = 20_000;
const IDS_PER_STEP = 2048;
/** The table of the small claims is made anew when it is full, with this many times the room that the open ones need. */
const TABLE_SLACK = 4;
const TABLE_IDS_MIN = 4096;

/** Ids count within a name. */
type IdsByName = readonly { readonly name: string; readonly blocks: readonly RowIds[] }[];

interface Claim {
  /** For each id, its hash mixed with that of its name. */
  readonly keys: Int32Array;
  readonly ended: Promise<void>;
  readonly end: () => void;
}

function newClaim(keys: Int32Array): Claim {
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  return { keys, ended, end };
}

/**
 * Locks on the ids of writes in flight, which are not in the dedup index yet. A write claims its ids before
 * it looks them up, and waits for every earlier claim on any of them. So if two writes bring the id "a" at
 * once, the second waits until the first is stored, and then finds a duplicate.
 *
 * A claim on all of a write's ids takes effect in one tick, so two writes can never wait for each other.
 */
export class Claims {
  readonly #seed: number;
  /** The open small claims, by their numbers, in their order. */
  readonly #small = new Map<number, Claim>();
  readonly #large = new Map<Claim, WordTable>();
  /** The keys of small claims. Ending a claim leaves them there. */
  #table: WordTable;
  /** By the number of a key in the table, that of the latest small claim on it. */
  #latest = new Float64Array(0);
  #lastNumber = 0;

  constructor(seed: number) {
    this.#seed = seed;
    this.#table = new WordTable(seed);
  }

  /** Resolves, once the earlier claims have ended, with the function that ends this one. */
  async claim(idsByName: IdsByName, inSlices?: RunInSlices): Promise<() => void> {
    let total = 0;
    for (const { blocks } of idsByName) for (const block of blocks) total += countIds(block);
    const building = buildKeys(idsByName, total, this.#seed);
    return inSlices !== undefined && total > LISTED_IDS_MAX
      ? this.#claimMany(newClaim(await inSlices(building)), inSlices)
      : this.#claimFew(newClaim(atOnce(building)));
  }

  async #claimFew(claim: Claim): Promise<() => void> {
    const number = ++this.#lastNumber;
    this.#makeRoom(claim.keys.length / KEY_WORDS);
    const earlier = [...this.#list(claim, number)].map((other) => this.#small.get(other)?.ended);
    for (const [large, table] of this.#large) if (atOnce(overlaps(claim, table))) earlier.push(large.ended);
    this.#small.set(number, claim);
    await Promise.all(earlier);
    return () => {
      this.#small.delete(number);
      claim.end();
    };
  }

  async #claimMany(claim: Claim, inSlices: RunInSlices): Promise<() => void> {
    const table = await inSlices(buildTable(claim, this.#seed));
    const others = [...this.#small.values(), ...this.#large.keys()];
    this.#large.set(claim, table);
    for (const other of others) if (await inSlices(overlaps(other, table))) await other.ended;
    return () => {
      this.#large.delete(claim);
      // A later claim that is still comparing them then finds no keys, and rightly does not wait.
      free([claim.keys]);
      table.free();
      claim.end();
    };
  }

  /** Makes it the latest claim on its keys, and returns the numbers of those that were. */
  #list({ keys }: Claim, number: number): Set<number> {
    const earlier = new Set<number>();
    for (let at = 0; at < keys.length; at += KEY_WORDS) {
      const key = this.#table.add(keys, at);
      if (this.#latest[key] !== 0) earlier.add(this.#latest[key] as number);
      this.#latest[key] = number;
    }
    return earlier;
  }

  #makeRoom(more: number): void {
    if (this.#table.size + more <= this.#latest.length) return;
    let open = more;
    for (const { keys } of this.#small.values()) open += keys.length / KEY_WORDS;
    const room = Math.max(TABLE_SLACK * open, TABLE_IDS_MIN);
    this.#table = new WordTable(this.#seed, room);
    this.#latest = new Float64Array(room);
    for (const [number, claim] of this.#small) this.#list(claim, number);
  }
}

/** If two names had one hash, their writes might wait for each other needlessly, and that is all. */
function hashName(name: string, seed: number): number {
  let hash = seed;
  for (let at = 0; at < name.length; at++) {
    hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

function* buildKeys(idsByName: IdsByName, total: number, seed: number): Sliced<Int32Array> {
  const keys = new Int32Array(total * KEY_WORDS);
  let end = 0;
  for (const { name, blocks } of idsByName) {
    const nameHash = hashName(name, seed);
    for (const { ids } of blocks) {
      for (let at = 0; at < ids.length; at += ID_WORDS) {
        copyWords(ids, at, keys, end, KEY_WORDS);
        keys[end] = (keys[end] as number) ^ nameHash;
        end += KEY_WORDS;
        if (end % (IDS_PER_STEP * KEY_WORDS) === 0) yield;
      }
    }
  }
  return keys;
}

function* buildTable({ keys }: Claim, seed: number): Sliced<WordTable> {
  const table = new WordTable(seed, keys.length / KEY_WORDS);
  for (let at = 0; at < keys.length; at += KEY_WORDS) {
    table.add(keys, at);
    if (at % (IDS_PER_STEP * KEY_WORDS) === 0) yield;
  }
  return table;
}

function* overlaps({ keys }: Claim, table: WordTable): Sliced<boolean> {
  for (let at = 0; at < keys.length; at += KEY_WORDS) {
    if (table.find(keys, at) >= 0) return true;
    if (at % (IDS_PER_STEP * KEY_WORDS) === 0) yield;
  }
  return false;
}
