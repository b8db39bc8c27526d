import { KEY_WORDS } from '../../../base/model/word-table.js';
import type { ListedRun } from './run-files.js';
import { passFilter } from './run-filter.js';
import { fenceFoldsOf, OWNER_FIELDS, type RunIndex, type RunInfo } from './run-format.js';

export interface Owned {
  readonly owner: number;
  readonly count: number;
  readonly lastExpiry: number;
}

/** What is kept in memory of one run. */
export class Run {
  readonly info: RunInfo;
  index: RunIndex;
  readonly #dropped = new Set<number>();
  #liveMarks: number;
  #hasErased = false;

  constructor(info: RunInfo, index: RunIndex, dropped: Iterable<number> = []) {
    this.info = info;
    this.index = index;
    this.#liveMarks = info.marks;
    const owners = new Set(dropped);
    if (owners.size > 0) for (const owned of this.owners()) if (owners.has(owned.owner)) this.drop(owned);
  }

  /** How many marks are not dropped. */
  get liveMarks(): number {
    return this.#liveMarks;
  }

  /** Whether it has marks that must leave the disk at once. */
  get hasErased(): boolean {
    return this.#hasErased;
  }

  get listed(): ListedRun {
    return { ...this.info, dropped: [...this.#dropped] };
  }

  /** All whose marks are in the file, also those that are dropped. */
  *owners(): Generator<Owned> {
    const { owners } = this.index;
    for (let at = 0; at < owners.length; at += OWNER_FIELDS)
      yield {
        owner: owners[at] as number,
        count: owners[at + 1] as number,
        lastExpiry: owners[at + 2] as number,
      };
  }

  isDropped(owner: number): boolean {
    return this.#dropped.has(owner);
  }

  /** Returns how many marks no longer count. They stay in the file until it is merged. */
  drop({ owner, count }: Owned): number {
    if (this.isDropped(owner)) return 0;
    this.#dropped.add(owner);
    this.#liveMarks -= count;
    return count;
  }

  /** The same, and makes the merge due. */
  erase(owned: Owned): number {
    this.#hasErased = true;
    return this.drop(owned);
  }

  /** The probes for the places that the filter lets through, numbered by their positions. */
  planProbes(places: Int32Array, bits: Int32Array): number[] {
    const { filter, folds } = this.index;
    const fenceFolds = fenceFoldsOf(folds);
    const probes: number[] = [];
    for (const position of passFilter(filter, this.info.filterBlocks, folds, places, bits)) {
      const at = position * KEY_WORDS;
      const firstWord = (places[at] as number) >>> 0;
      // Places with one first word may lie on both sides of a fence.
      const from = Math.max(this.#countFencesBelow(firstWord) - 1, 0) << fenceFolds;
      const to = Math.min(this.#countFencesBelow(firstWord + 1) << fenceFolds, this.info.recordPages);
      for (let word = 0; word < KEY_WORDS; word++) probes.push(places[at + word] as number);
      probes.push(position, from, to);
    }
    return probes;
  }

  #countFencesBelow(word: number): number {
    const { fences } = this.index;
    let low = 0;
    let high = fences.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((fences[middle] as number) < word) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
