import type { Bytes } from '../../base/engine/quote.js';

/** From the first key up to, but not including, the second. */
export type Range<Key> = readonly [from: Key, to: Key];

/** Ranges in order, none empty and no two touching. */
export type RangeSet<Key> = readonly Range<Key>[];

/** Set operations over keys that `<` orders, between a least key and one above all others. */
export class Domain<Key extends number | string> {
  readonly least: Key;
  readonly beyond: Key;
  readonly all: RangeSet<Key>;

  constructor(least: Key, beyond: Key) {
    this.least = least;
    this.beyond = beyond;
    this.all = [[least, beyond]];
  }

  isAll(set: RangeSet<Key>): boolean {
    return set[0]?.[0] === this.least && set[0][1] === this.beyond;
  }

  /** Takes ranges in any order. */
  of(ranges: readonly Range<Key>[]): RangeSet<Key> {
    const sorted = ranges.filter(([from, to]) => from < to).sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    const merged: [Key, Key][] = [];
    for (const [from, to] of sorted) {
      const last = merged.at(-1);
      if (last === undefined || last[1] < from) merged.push([from, to]);
      else if (last[1] < to) last[1] = to;
    }
    return merged;
  }

  union(sets: readonly RangeSet<Key>[]): RangeSet<Key> {
    return sets.includes(this.all) ? this.all : this.of(sets.flat());
  }

  intersection(sets: readonly RangeSet<Key>[]): RangeSet<Key> {
    const bounded = sets.filter((set) => set !== this.all);
    if (bounded.length <= 1) return bounded[0] ?? this.all;
    return this.complement(this.union(bounded.map((set) => this.complement(set))));
  }

  complement(set: RangeSet<Key>): RangeSet<Key> {
    const gaps = [...set, undefined].map(
      (range, position): Range<Key> => [set[position - 1]?.[1] ?? this.least, range?.[0] ?? this.beyond],
    );
    return gaps.filter(([from, to]) => from < to);
  }
}

/** Milliseconds that a DateTime can hold. */
export const TIMES = new Domain<number>(0, 2 ** 32 * 1000);

/** Each character of Bytes is at most 0xff, so U+0100 sorts after every text. */
export const TEXTS = new Domain<Bytes>('', '\u0100');

/** The least text above `text`. */
export function successor(text: Bytes): Bytes {
  return `${text}\0`;
}

export function startingWith(start: Bytes): Range<Bytes> {
  let end = start.length;
  while (end > 0 && start[end - 1] === '\xff') end--;
  return [
    start,
    end === 0 ? TEXTS.beyond : start.slice(0, end - 1) + String.fromCharCode(start.charCodeAt(end - 1) + 1),
  ];
}

/** A set that holds all of this one, in at most so many ranges. */
export function coarsened<Key>(set: RangeSet<Key>, rangesMax: number): RangeSet<Key> {
  if (set.length <= rangesMax) return set;
  const joined = Math.ceil(set.length / rangesMax);
  return Array.from({ length: Math.ceil(set.length / joined) }, (_, position): Range<Key> => {
    const first = set[position * joined] as Range<Key>;
    const last = set[Math.min((position + 1) * joined, set.length) - 1] as Range<Key>;
    return [first[0], last[1]];
  });
}

/** Whether the set has a key from `min` to `max`, both included. */
export function overlaps<Key extends number | string>(set: RangeSet<Key>, min: Key, max: Key): boolean {
  let low = 0;
  let high = set.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((set[middle] as Range<Key>)[1] <= min) low = middle + 1;
    else high = middle;
  }
  const range = set[low];
  return range !== undefined && range[0] <= max;
}
