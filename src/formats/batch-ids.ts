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
import { WordTable } from '../base/model/word-table.js';

const SEED = Math.floor(Math.random() * 2 ** 31);

/** Hashes the ids of one request as its rows are read, and finds those that come twice. */
export class BatchIds {
  /** Each id's hash, with its namespace's number mixed into the first word. */
  readonly #seen = new WordTable(SEED);
  readonly #key = new Int32Array(HASH_WORDS);
  readonly #tagOf = indexTagger();
  /** By the number of each id. */
  readonly #tags: string[] = [];
  readonly #namespaces: number[] = [];

  /** Returns a number for the id, or -1 if the namespace with that number has it already. */
  add(namespace: number, id: string | Uint8Array, index: string): number {
    const key = this.#key;
    writeIdHash(key, 0, id);
    key[0] = (key[0] as number) ^ namespace;
    const number = this.#seen.add(key, 0);
    if (number < this.#tags.length) return -1;
    this.#tags.push(this.#tagOf(index));
    this.#namespaces.push(namespace);
    return number;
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
}
