import { FieldFilter, type FilterRoom } from './field-filter.js';
import type { ByteString, Change, OrderedStore } from './ordered-store.js';
import { encodeNumber, FIELDS, keyRecord, parseFieldRecord } from './records.js';

/** Reading a field in order costs about half as much as looking one up. */
const FIELDS_LEARNT_PER_LOOKUP = 2;
const LEARNING_PAGE_FIELDS = 2048;

/** What is kept in memory about the fields that have all expired by one time. */
export class Generation {
  readonly end: number;
  /** For each key, a time by which its fields here have expired. */
  readonly lastExpiries: Map<ByteString, number> = new Map();
  /** For each key, about how many fields it has here, and the keys whose records say less. */
  readonly counts: Map<ByteString, number> = new Map();
  readonly unsavedKeys: Set<ByteString> = new Set();
  readonly #filter: FieldFilter;
  /** Where the stored fields start that the filter does not know yet. */
  #unlearnt: ByteString | undefined;
  #blindLookups = 0;
  #isLearning = false;

  constructor(end: number, isStored: boolean, memory: FilterRoom) {
    this.#filter = new FieldFilter(memory);
    this.end = end;
    this.#unlearnt = isStored ? FIELDS + encodeNumber(end) : undefined;
  }

  /** The record that says that a key has fields here. */
  recordOf(key: ByteString): Change {
    const value = encodeNumber(this.lastExpiries.get(key) ?? 0) + encodeNumber(this.counts.get(key) ?? 0);
    return { kind: 'put', key: keyRecord(this.end, key), value };
  }

  forget(key: ByteString): void {
    this.lastExpiries.delete(key);
    this.counts.delete(key);
    this.unsavedKeys.delete(key);
  }

  /** Gives the filter's memory back, once the generation is deleted. */
  release(): void {
    this.#filter.release();
  }

  note(key: ByteString, field: ByteString): void {
    this.#filter.add(key, field);
  }

  mayHave(key: ByteString, field: ByteString): boolean {
    if (this.#unlearnt === undefined) return this.#filter.mayHave(key, field);
    this.#blindLookups++;
    return true;
  }

  /** Refills the filter after a restart, a page for every so many lookups that missed it. An unused filter costs nothing. */
  async learn(store: OrderedStore): Promise<void> {
    if (this.#isLearning) return;
    this.#isLearning = true;
    try {
      while (
        this.#unlearnt !== undefined &&
        this.#blindLookups * FIELDS_LEARNT_PER_LOOKUP >= LEARNING_PAGE_FIELDS
      ) {
        this.#blindLookups -= LEARNING_PAGE_FIELDS / FIELDS_LEARNT_PER_LOOKUP;
        const page = await store.page(
          this.#unlearnt,
          FIELDS + encodeNumber(this.end + 1),
          LEARNING_PAGE_FIELDS,
        );
        for (const [record] of page) {
          const { key, field } = parseFieldRecord(record);
          this.note(key, field);
        }
        const isDone = page.length < LEARNING_PAGE_FIELDS || this.#filter.isOverfull;
        this.#unlearnt = isDone ? undefined : `${page.at(-1)?.[0]}\0`;
      }
    } finally {
      this.#isLearning = false;
    }
  }
}
