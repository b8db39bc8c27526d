import type { ByteSource } from '../base/model/byte-source.js';
import {
  copyWords,
  HASH_WORDS,
  ID_WORDS,
  indexTagger,
  NO_IDS,
  TAG_WORDS,
  writeIdHash,
  writeWords,
} from '../base/model/id-hash.js';
import type { RawRow } from '../base/model/raw-row.js';
import type { Row } from '../base/model/row.js';
import { hashOneBlock, ONE_BLOCK_BYTES } from '../base/model/sha256.js';
import { EVENT_ID_BIT, INDEX_BIT } from '../base/model/slot-set.js';
import { EVENT_ID_ROLE, INDEX_ROLE } from '../base/model/target.js';
import { WordTable } from '../base/model/word-table.js';
import { NameTable } from './values/name-table.js';

/** In place of a number, for an id that its namespace has already. */
export const REPEATED = -1;
/** So many values of `index1` are found by their bytes. */
const NAMED_TAGS_MAX = 65_536;
const SEED = Math.floor(Math.random() * 2 ** 31);

/** Hashes the ids of one request as its rows are read, and finds those that come twice. */
export class BatchIds {
  /** Each id's hash, with its namespace's number mixed into the first word. */
  readonly #seen = new WordTable(SEED);
  readonly #key = new Int32Array(HASH_WORDS);
  readonly #tagOf = indexTagger();
  readonly #namedTags = new NameTable((index) =>
    Buffer.byteLength(index) === index.length && this.#namedTagCount++ < NAMED_TAGS_MAX
      ? this.#tagOf(index)
      : undefined,
  );
  /** By the number of each id. */
  readonly #tags: string[] = [];
  readonly #namespaces: number[] = [];
  #namedTagCount = 0;

  /** Returns a number for the row's id, if it has one, or `REPEATED`. `namespace` is a number for its namespace. */
  add(namespace: number, { eventId, index }: Row): number | undefined {
    if (eventId === '') return undefined;
    writeIdHash(this.#key, 0, eventId);
    return this.#addKey(namespace, this.#tagOf(index));
  }

  /** The same without making a string. */
  addRaw(namespace: number, row: RawRow): number | undefined {
    if ((row.textBits & EVENT_ID_BIT) === 0) return undefined;
    const source = row.textSources[EVENT_ID_ROLE] as ByteSource;
    const start = row.textStarts[EVENT_ID_ROLE] as number;
    const length = row.textLengths[EVENT_ID_ROLE] as number;
    if (length <= ONE_BLOCK_BYTES) hashOneBlock(this.#key, source, start, length);
    else writeIdHash(this.#key, 0, source.bytes.subarray(start, start + length));
    return this.#addKey(namespace, this.#findTag(row));
  }

  /** Returns a function that gives the `ids` of each block in turn, from their numbers. They fill one buffer. */
  finish(): (numbers: readonly number[]) => Int32Array {
    const all = new Int32Array(this.#tags.length * ID_WORDS);
    const { keys } = this.#seen;
    let end = 0;
    return (numbers) => {
      const start = end;
      for (const number of numbers) {
        copyWords(keys, number * HASH_WORDS, all, end, HASH_WORDS);
        all[end] = (all[end] as number) ^ (this.#namespaces[number] as number);
        writeWords(all, end + HASH_WORDS, this.#tags[number] as string, TAG_WORDS);
        end += ID_WORDS;
      }
      return start === end ? NO_IDS : all.subarray(start, end);
    };
  }

  free(): void {
    this.#seen.free();
  }

  #findTag(row: RawRow): string {
    const source = row.textSources[INDEX_ROLE] as ByteSource;
    const start = row.textStarts[INDEX_ROLE] as number;
    const length = row.textBits & INDEX_BIT ? (row.textLengths[INDEX_ROLE] as number) : 0;
    return this.#namedTags.findAt(source.bytes, start, length) ?? this.#tagOf(source.text(start, length));
  }

  #addKey(namespace: number, tag: string): number {
    const key = this.#key;
    key[0] = (key[0] as number) ^ namespace;
    const number = this.#seen.add(key, 0);
    if (number < this.#tags.length) return REPEATED;
    this.#tags.push(tag);
    this.#namespaces.push(namespace);
    return number;
  }
}
