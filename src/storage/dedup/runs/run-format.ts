/**
 * A *run* is an immutable file with the marks of some ids of one generation, sorted by the first word of their places.
 * It has pages of records, then pages of the values that those refer to, then an index. See docs/format.md.
 */

import { crc32 } from 'node:zlib';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { KEY_WORDS } from '../../../base/model/word-table.js';
import { ARRIVAL_AT, KIND_AT, MARK_WORDS, TAGS_AT } from './flat-mark.js';
import { BLOCK_WORDS } from './run-filter.js';

export const RUN_SUFFIX = '.ids';
export const PAGE_BYTES = 1024;
/** A page starts with its checksum, and with the offset at which its content ends. */
export const PAGE_HEADER_BYTES = 6;
/** A place, or a value: an arrival, or a pair of tags. */
export const KEY_BYTES: number = 4 * KEY_WORDS;
export const VALUES_PER_PAGE: number = Math.floor((PAGE_BYTES - PAGE_HEADER_BYTES) / KEY_BYTES);
/** In place of a value's number: the value itself is in the record. */
export const INLINE = -1;
/** Fences are a sixteenth of the filter's size, and so are kept whole until the filter has shrunk to theirs. */
const FOLDS_BEFORE_FENCES = 4;
/** For each owner, the index has its number, its count of marks, and its last expiry. */
export const OWNER_FIELDS = 3;

/** What the manifest says of a run. */
export interface RunInfo {
  readonly name: string;
  readonly generation: number;
  readonly marks: number;
  readonly recordPages: number;
  readonly values: number;
  readonly owners: number;
  readonly filterBlocks: number;
  readonly indexCrc32: number;
}

/** The part of a run that is kept in memory. Each fold halves its filter, and in the end its fences too. */
export interface RunIndex {
  readonly owners: Float64Array;
  /** The first word of the first place of each page. */
  readonly fences: Uint32Array;
  readonly filter: Int32Array;
  readonly folds: number;
}

export function pagesIn({ recordPages, values }: RunInfo): number {
  return recordPages + Math.ceil(values / VALUES_PER_PAGE);
}

export function fenceFoldsOf(folds: number): number {
  return Math.max(0, folds - FOLDS_BEFORE_FENCES);
}

/** The memory that its fences and its filter take. */
export function foldedBytesOf({ recordPages, filterBlocks }: RunInfo, folds: number): number {
  return 4 * (recordPages / 2 ** fenceFoldsOf(folds) + (filterBlocks * BLOCK_WORDS) / 2 ** folds);
}

export function indexBytesOf(run: RunInfo): number {
  return 8 * OWNER_FIELDS * run.owners + foldedBytesOf(run, 0);
}

export function fileBytesOf(run: RunInfo): number {
  return pagesIn(run) * PAGE_BYTES + indexBytesOf(run);
}

export function damagedRunError({ name }: RunInfo, where: string): TallyhouseError {
  return new TallyhouseError('damaged', `The marks are damaged: ${where} of ${name} fails its checksum.`);
}

/** It starts from the page's number, so a page in the wrong place fails too. */
export function checksumOfPage(pages: Buffer, start: number, number: number): number {
  return crc32(pages.subarray(start + 4, start + PAGE_BYTES), number);
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Steps through the records of some pages. Its fields describe the record that `next` has just passed. */
export class RecordWalk {
  /** A flat mark. Of its two values it has only those that are inline. */
  readonly mark: Int32Array = new Int32Array(MARK_WORDS);
  /** The numbers of its two values, or `INLINE`. */
  arrival = 0;
  tags = 0;
  #view = viewOf(new Uint8Array(0));
  #at = 0;
  #contentEnd = 0;
  #nextPage = 0;
  #end = 0;

  /** Goes to the pages between these offsets. */
  start(view: DataView, from: number, to: number): void {
    this.#view = view;
    this.#at = 0;
    this.#contentEnd = 0;
    this.#nextPage = from;
    this.#end = to;
  }

  next(): boolean {
    const view = this.#view;
    if (this.#at >= this.#contentEnd) {
      if (this.#nextPage >= this.#end) return false;
      this.#at = this.#nextPage + PAGE_HEADER_BYTES;
      this.#contentEnd = this.#nextPage + view.getUint16(this.#nextPage + 4, true);
      this.#nextPage += PAGE_BYTES;
    }
    this.#readKey(0);
    this.mark[KIND_AT] = this.#readVarint();
    this.arrival = this.#readValue(ARRIVAL_AT);
    this.tags = this.#readValue(TAGS_AT);
    return true;
  }

  #readKey(to: number): void {
    for (let word = 0; word < KEY_WORDS; word++)
      this.mark[to + word] = this.#view.getInt32(this.#at + 4 * word, true);
    this.#at += KEY_BYTES;
  }

  #readValue(to: number): number {
    const number = this.#readVarint() - 1;
    if (number === INLINE) this.#readKey(to);
    return number;
  }

  #readVarint(): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.#view.getUint8(this.#at++);
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }
}
