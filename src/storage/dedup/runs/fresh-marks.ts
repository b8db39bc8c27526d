import {
  copyWords,
  HASH_WORDS,
  ID_WORDS,
  type RowIds,
  TAG_WORDS,
  writeWords,
} from '../../../base/model/id-hash.js';
import { isSameKey, KEY_WORDS, spreadKey } from '../../../base/model/word-table.js';
import type { ByteString } from '../ordered-store.js';
import { placeExpiry } from '../records.js';
import {
  ARRIVAL_AT,
  KIND_AT,
  kindOf,
  MARK_WORDS,
  NO_SEQ,
  NOTE_AT,
  ownerOf,
  TAGS_AT,
  writePlace,
  writeWide,
} from './flat-mark.js';

/** They take 32 MiB. It is a power of two. */
const FRESH_MARKS_MAX = 512 * 1024;
/** A flush writes a run for each generation, so under a short window those still span a minute. */
const GENERATION_MS_MIN = 2 ** 16;
/** The low bits of a slot have its mark's number plus one. The others repeat some of the place, to save a look at the mark. */
const NUMBER_MASK = 2 ** 20 - 1;

/** That of the ids which are being added. */
const ARRIVAL = new Int32Array(KEY_WORDS);

/** The marks for the ids of one block. */
export interface NewIds extends RowIds {
  readonly namespaceId: number;
  /** Whether they end with their window, and do not last while their rows do. */
  readonly isTimed: boolean;
  /** Whether each id counts only within its `index1`. */
  readonly isIndexed: boolean;
  /** A short hash of each id's row. Only set if an untrusted token wrote them. */
  readonly rowTags?: readonly ByteString[];
  /** Marks of format 1 have none. */
  readonly seq: number | undefined;
  readonly setAt: number;
  readonly ttlMs: number;
}

/** The marks of ids that are in no run yet: a hash table that grows up to a limit, whose marks another thread can read. */
export class FreshMarks {
  readonly #capacity = FRESH_MARKS_MAX;
  readonly #seed: number;
  #marks = new Int32Array(new SharedArrayBuffer(0));
  #slots = new Int32Array(0);
  #size = 0;
  /** A mark's note is its generation's position here. */
  #generations: number[] = [];

  constructor(seed: number) {
    this.#seed = seed;
  }

  get room(): number {
    return this.#capacity - this.#size;
  }

  get marks(): Int32Array {
    return this.#marks.subarray(0, this.#size * MARK_WORDS);
  }

  get generations(): readonly number[] {
    return this.#generations;
  }

  /** Adds the ids from position `from` up to `to`, for which it must have room. */
  add(group: NewIds, from: number, to: number): void {
    const { ids, namespaceId, isIndexed, rowTags, seq = NO_SEQ } = group;
    this.#growFor(this.#size + to - from);
    const marks = this.#marks;
    const kind = kindOf(ownerOf(namespaceId, group.isTimed), isIndexed);
    const expiresAt = group.setAt + group.ttlMs;
    const note = this.#noteOf(placeExpiry(expiresAt, Math.max(group.ttlMs, GENERATION_MS_MIN)).generation);
    writeWide(ARRIVAL, 0, seq);
    writeWide(ARRIVAL, 2, expiresAt);
    const first = this.#size * MARK_WORDS;
    let at = first;
    for (let position = from; position < to; position++, at += MARK_WORDS) {
      writePlace(ids, position * ID_WORDS, marks, at, namespaceId, isIndexed);
      marks[at + KIND_AT] = kind;
      copyWords(ARRIVAL, 0, marks, at + ARRIVAL_AT, KEY_WORDS);
      copyWords(ids, position * ID_WORDS + HASH_WORDS, marks, at + TAGS_AT, TAG_WORDS);
      if (rowTags === undefined) writeWide(marks, at + TAGS_AT + TAG_WORDS, 0);
      else writeWords(marks, at + TAGS_AT + TAG_WORDS, rowTags[position] as string, TAG_WORDS);
      marks[at + NOTE_AT] = note;
    }
    // In a short loop of its own, the processor waits for several cache misses at once.
    for (let start = first; start < at; start += MARK_WORDS) this.#takeSlot(start);
  }

  /** Copies of the marks at these places, each noted with its place's position. */
  find(places: Int32Array): Int32Array {
    const marks = this.#marks;
    const slots = this.#slots;
    const mask = slots.length - 1;
    const found: number[] = [];
    for (let at = 0; at < places.length && this.#size > 0; at += KEY_WORDS) {
      for (let slot = spreadKey(places, at, this.#seed) & mask; slots[slot] !== 0; slot = (slot + 1) & mask) {
        const taken = slots[slot] as number;
        if (((taken ^ (places[at + 1] as number)) & ~NUMBER_MASK) !== 0) continue;
        const start = ((taken & NUMBER_MASK) - 1) * MARK_WORDS;
        if (!isSameKey(marks, start, places, at)) continue;
        for (let word = 0; word < NOTE_AT; word++) found.push(marks[start + word] as number);
        found.push(at / KEY_WORDS);
      }
    }
    return new Int32Array(found);
  }

  clear(): void {
    this.#slots.fill(0);
    this.#size = 0;
    this.#generations = [];
  }

  /** A store with few ids takes little memory. V8 is slow to free a shared buffer, so it grows in few steps. */
  #growFor(wanted: number): void {
    if (wanted * MARK_WORDS <= this.#marks.length) return;
    const size = Math.min(this.#capacity, 8 ** Math.ceil(Math.log2(wanted + 1) / 3));
    const old = this.marks;
    this.#marks = new Int32Array(new SharedArrayBuffer(size * MARK_WORDS * Int32Array.BYTES_PER_ELEMENT));
    this.#marks.set(old);
    this.#slots = new Int32Array(2 * size);
    this.#size = 0;
    for (let at = 0; at < old.length; at += MARK_WORDS) this.#takeSlot(at);
  }

  #noteOf(generation: number): number {
    const known = this.#generations.lastIndexOf(generation);
    return known < 0 ? this.#generations.push(generation) - 1 : known;
  }

  #takeSlot(at: number): void {
    const slots = this.#slots;
    const mask = slots.length - 1;
    let slot = spreadKey(this.#marks, at, this.#seed) & mask;
    while (slots[slot] !== 0) slot = (slot + 1) & mask;
    slots[slot] = ((this.#marks[at + 1] as number) & ~NUMBER_MASK) | ++this.#size;
  }
}
