/**
 * A hash with a TTL for each field. Deleting expired fields one by one would leave tombstones, which every
 * seek must step over. So expiry is checked on read, and records sort by *generation* first: the time by which
 * they will all have expired. A read visits only live generations, and the dead ones go as one range.
 *
 * Calls that change it must not overlap, and after one has failed it must be opened anew. Reads may overlap.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { inBatches } from '../../base/jobs/cut-into-runs.js';
import type { FilterRoom } from './field-filter.js';
import { Generation } from './generation.js';
import type { ByteString, Change, OrderedStore } from './ordered-store.js';
import {
  CURSOR_KEY,
  decodeNumber,
  END,
  encodeNumber,
  endOfPrefix,
  FIELDS,
  fieldPrefix,
  KEYS,
  keyRecord,
  parseKeyRecord,
  placeExpiry,
  valueIn,
} from './records.js';

/** One call into the store holds the event loop for a few milliseconds. */
const RECORDS_PER_CALL = 2048;
/** This many checks of a filter hold it about as long. */
const LOOKS_PER_TURN = 20_000;
/** For all generations together. A field takes 2 bytes, and up to 6 just after its filter has grown. */
const FILTER_BYTES_MAX = 224 * 1024 * 1024;

export interface Fields {
  readonly key: ByteString;
  readonly fields: readonly ByteString[];
  /** The time at which a lookup judges them, if it is not that of the call. */
  readonly nowMs?: number;
}

export interface NewFields extends Fields {
  /** In the order of `fields`. Without them, every value is empty. */
  readonly values?: readonly ByteString[];
  /** What every value starts with. */
  readonly valuePrefix?: ByteString;
  readonly setAt: number;
  readonly ttlMs: number;
}

export interface LiveField {
  readonly field: ByteString;
  readonly value: ByteString;
  readonly expiresAt: number;
}

/** Whether a key's fields in one generation must stay, though they had all expired by `lastExpiry`. */
export type IsNeeded = (key: ByteString, lastExpiry: number) => boolean;

/** Takes the value of a live field, with the positions of its group and of the field in that group. */
export type OnLive = (group: number, position: number, value: ByteString, record: ByteString) => void;

interface KeyInGeneration {
  readonly generation: Generation;
  readonly key: ByteString;
}

export class TtlHash {
  readonly store: OrderedStore;
  readonly #generations = new Map<number, Generation>();
  /** Over all generations. They all use this copy of the key, since a year of 100,000 keys is over a million entries. */
  readonly #totals = new Map<ByteString, { readonly key: ByteString; count: number }>();
  /** Ranges that were deleted, and still take space. */
  #dead: { from: ByteString; to: ByteString }[] = [];
  #cursor = 0;
  readonly #filterRoom: FilterRoom = { freeBytes: FILTER_BYTES_MAX };

  /** It owns the store from here on, also if this fails. */
  static async open(store: OrderedStore): Promise<TtlHash> {
    const hash = new TtlHash(store);
    try {
      hash.#cursor = decodeNumber((await store.get([CURSOR_KEY]))[0] ?? encodeNumber(0));
      for await (const [record, value] of hash.#records(KEYS, END)) {
        const parsed = parseKeyRecord(record);
        const generation = hash.#generation(parsed.generation, true);
        const key = hash.#addToCount(generation, parsed.key, decodeNumber(valueIn(value)));
        generation.lastExpiries.set(key, decodeNumber(value));
      }
    } catch (error) {
      await store.close().catch(() => {});
      throw error;
    }
    return hash;
  }

  private constructor(store: OrderedStore) {
    this.store = store;
  }

  /** The number given to the last `add` that is stored whole. */
  get cursor(): number {
    return this.#cursor;
  }

  /** Stores fields without reading. A field that is live already may keep its old value and expiry. */
  async add(groups: readonly NewFields[], cursor?: number): Promise<void> {
    for (const changes of this.#batchesToAdd(groups)) await this.store.write(changes);
    if (cursor === undefined) return;
    await this.store.write([{ kind: 'put', key: CURSOR_KEY, value: encodeNumber(cursor) }]);
    this.#cursor = cursor;
  }

  /** Stores fields, each of them once, in place of any that are live. */
  async set(group: NewFields): Promise<void> {
    const { generation } = placeExpiry(group.setAt + group.ttlMs, group.ttlMs);
    const prefix = fieldPrefix(generation, group.key);
    const replaced: Change[] = [];
    await this.lookUp([group], group.setAt, (_group, _position, _value, record) => {
      if (!record.startsWith(prefix)) replaced.push({ kind: 'delete', key: record });
    });
    await this.store.write([...replaced, ...[...this.#batchesToAdd([group])].flat()]);
  }

  /** For each group, the value of each field that is live. */
  async get(groups: readonly Fields[], nowMs: number): Promise<(ByteString | undefined)[][]> {
    const values = groups.map(({ fields }) =>
      new Array<ByteString | undefined>(fields.length).fill(undefined),
    );
    await this.lookUp(groups, nowMs, (group, position, value) => {
      (values[group] as ByteString[])[position] = value;
    });
    return values;
  }

  has(key: ByteString): boolean {
    return this.#totals.has(key);
  }

  async *scan(key: ByteString, nowMs: number): AsyncGenerator<LiveField> {
    for (const { end } of this.#liveGenerations(key, nowMs)) {
      const prefix = fieldPrefix(end, key);
      for await (const [record, stored] of this.#records(prefix, endOfPrefix(prefix))) {
        const expiresAt = decodeNumber(stored);
        if (expiresAt > nowMs)
          yield { field: record.slice(prefix.length), value: valueIn(stored), expiresAt };
      }
    }
  }

  async drop(key: ByteString): Promise<void> {
    await this.#deleteKeys(this.#liveGenerations(key, 0).map((generation) => ({ generation, key })));
  }

  /** By key, about how many fields take space. After a crash it lacks those since the last `saveCounts`. */
  counts(): Map<ByteString, number> {
    return new Map(Array.from(this.#totals.values(), ({ key, count }) => [key, count]));
  }

  async saveCounts(): Promise<void> {
    for (const generation of this.#generations.values()) {
      const changes = [...generation.unsavedKeys].map((key) => generation.recordOf(key));
      generation.unsavedKeys.clear();
      for (const some of inBatches(changes, RECORDS_PER_CALL)) await this.store.write(some);
    }
  }

  /** Deletes the generations that have ended, but for the keys in them that are needed. */
  async expire(nowMs: number, isNeeded: IsNeeded = () => false): Promise<void> {
    let keysSeen = 0;
    for (const generation of [...this.#generations.values()].filter(({ end }) => end <= nowMs)) {
      const expired: KeyInGeneration[] = [];
      for (const [key, lastExpiry] of generation.lastExpiries) {
        if (!isNeeded(key, lastExpiry)) expired.push({ generation, key });
        if (++keysSeen % RECORDS_PER_CALL === 0) await nextTurn();
      }
      if (expired.length === generation.lastExpiries.size) await this.#deleteGeneration(generation);
      else await this.#deleteKeys(expired);
    }
  }

  /** Gives back the space of what was dropped or has expired. It may run beside any other call. */
  async compact(): Promise<void> {
    const dead = this.#dead;
    this.#dead = [];
    for (const { from, to } of dead) await this.store.compact(from, to);
  }

  /** Reads every record, so that the store checks its checksums, and returns how many there are. */
  async check(signal?: AbortSignal): Promise<number> {
    let records = 0;
    for await (const _ of this.#records(CURSOR_KEY, END)) {
      if (++records % RECORDS_PER_CALL === 0) signal?.throwIfAborted();
    }
    return records;
  }

  /** Returns the copy of the key that the generations share. */
  #addToCount({ counts }: Generation, key: ByteString, more: number): ByteString {
    const total = this.#totals.get(key) ?? { key, count: 0 };
    total.count += more;
    if (total.count > 0) this.#totals.set(total.key, total);
    else this.#totals.delete(key);
    counts.set(total.key, (counts.get(key) ?? 0) + more);
    return total.key;
  }

  #forget(generation: Generation, key: ByteString): void {
    this.#addToCount(generation, key, -(generation.counts.get(key) ?? 0));
    generation.forget(key);
  }

  async #deleteGeneration(generation: Generation): Promise<void> {
    const first = encodeNumber(generation.end);
    const next = encodeNumber(generation.end + 1);
    await this.#delete(
      [{ from: FIELDS + first, to: FIELDS + next }],
      [{ kind: 'delete-range', from: KEYS + first, to: KEYS + next }],
    );
    this.#generations.delete(generation.end);
    generation.release();
    for (const [at, key] of [...generation.counts.keys()].entries()) {
      this.#forget(generation, key);
      if ((at + 1) % RECORDS_PER_CALL === 0) await nextTurn();
    }
  }

  async #deleteKeys(all: readonly KeyInGeneration[]): Promise<void> {
    for (const some of inBatches(all, RECORDS_PER_CALL)) {
      const prefixes = some.map(({ generation, key }) => fieldPrefix(generation.end, key));
      await this.#delete(
        prefixes.map((from) => ({ from, to: endOfPrefix(from) })),
        some.map(({ generation, key }) => ({ kind: 'delete', key: keyRecord(generation.end, key) })),
      );
      for (const { generation, key } of some) this.#forget(generation, key);
    }
  }

  /** Fields are deleted before their key's record. The other way round, a crash could leave fields that nothing reclaims. */
  async #delete(
    ranges: readonly { from: ByteString; to: ByteString }[],
    keyChanges: readonly Change[],
  ): Promise<void> {
    if (ranges.length === 0) return;
    await this.store.write([
      ...ranges.map((range) => ({ kind: 'delete-range' as const, ...range })),
      ...keyChanges,
    ]);
    for (const range of ranges) {
      // One compaction for each generation, however many keys were dropped from it.
      const generation = range.from.slice(0, keyRecord(0, '').length);
      const near = this.#dead.find(({ from }) => from.startsWith(generation));
      if (near === undefined) this.#dead.push({ ...range });
      else
        Object.assign(near, { from: [near.from, range.from].sort()[0], to: [near.to, range.to].sort()[1] });
    }
  }

  /** A key's record is written before its fields, so that a crash leaves no field that nothing reclaims. */
  *#batchesToAdd(groups: readonly NewFields[]): Generator<Change[]> {
    let changes: Change[] = [];
    for (const group of groups) {
      const { fields, values, valuePrefix = '', setAt, ttlMs } = group;
      if (fields.length === 0) continue;
      const { generation: end, lastExpiry } = placeExpiry(setAt + ttlMs, ttlMs);
      const generation = this.#generation(end, false);
      const key = this.#addToCount(generation, group.key, fields.length);
      if (lastExpiry > (generation.lastExpiries.get(key) ?? 0)) {
        generation.lastExpiries.set(key, lastExpiry);
        changes.push(generation.recordOf(key));
      } else generation.unsavedKeys.add(key);
      const prefix = fieldPrefix(end, key);
      const start = encodeNumber(setAt + ttlMs) + valuePrefix;
      for (let position = 0; position < fields.length; position++) {
        const field = fields[position] as ByteString;
        generation.note(key, field);
        changes.push({
          kind: 'put',
          key: prefix + field,
          value: values ? start + values[position] : start,
        });
        if (changes.length < RECORDS_PER_CALL) continue;
        yield changes;
        changes = [];
      }
    }
    if (changes.length > 0) yield changes;
  }

  /** A field that was added in several generations is reported for each. */
  async lookUp(groups: readonly Fields[], nowMs: number, onLive: OnLive): Promise<void> {
    let probes: { group: number; position: number; record: ByteString }[] = [];
    const probe = async (): Promise<void> => {
      const found = await this.store.get(probes.map(({ record }) => record));
      for (const [at, { group, position, record }] of probes.entries()) {
        const stored = found[at];
        if (stored !== undefined && decodeNumber(stored) > (groups[group]?.nowMs ?? nowMs))
          onLive(group, position, valueIn(stored), record);
      }
      probes = [];
    };
    let looks = 0;
    for (const [group, { key, fields, nowMs: groupMs = nowMs }] of groups.entries()) {
      if (++looks % LOOKS_PER_TURN === 0) await nextTurn();
      for (const generation of this.#liveGenerations(key, groupMs)) {
        const prefix = fieldPrefix(generation.end, key);
        for (let position = 0; position < fields.length; position++) {
          const field = fields[position] as ByteString;
          if (++looks % LOOKS_PER_TURN === 0) await nextTurn();
          if (!generation.mayHave(key, field)) continue;
          if (probes.push({ group, position, record: prefix + field }) === RECORDS_PER_CALL) await probe();
        }
      }
    }
    if (probes.length > 0) await probe();
    // The filters only save time, and a fault that stops them is met by the lookups too.
    for (const generation of this.#generations.values()) generation.learn(this.store).catch(() => {});
  }

  #liveGenerations(key: ByteString, nowMs: number): Generation[] {
    return [...this.#generations.values()].filter(({ lastExpiries }) => (lastExpiries.get(key) ?? 0) > nowMs);
  }

  #generation(end: number, isStored: boolean): Generation {
    const generation = this.#generations.get(end) ?? new Generation(end, isStored, this.#filterRoom);
    this.#generations.set(end, generation);
    return generation;
  }

  async *#records(from: ByteString, to: ByteString): AsyncGenerator<[ByteString, ByteString]> {
    for (let start = from; ; ) {
      const page = await this.store.page(start, to, RECORDS_PER_CALL);
      yield* page;
      if (page.length < RECORDS_PER_CALL) return;
      start = `${page.at(-1)?.[0]}\0`;
    }
  }
}
