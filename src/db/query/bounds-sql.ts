import { type Bytes, bytesOf, quoteBytes } from '../../base/engine/quote.js';
import type { Section } from '../../storage/parts/part.js';
import type { Bounds } from './bounds.js';
import { coarsened, type Domain, type RangeSet, successor, TEXTS, TIMES } from './range-set.js';

/** More ranges than this are given as the one range around them all. */
const RANGES_MAX = 8;

const timeLiteral = (timeMs: number): string => `fromUnixTimestamp64Milli(toInt64(${timeMs}))`;

/** What is known of some rows without reading them. A section knows its range of `index1`, and a block of the head does not. */
export type Extent = Pick<Section, 'timeMin' | 'timeMax'> & Partial<Pick<Section, 'indexMin' | 'indexMax'>>;

/** For rows of which nothing is known. */
export const ANY_EXTENT: Extent = { timeMin: TIMES.least, timeMax: TIMES.beyond - 1 };

/** Whether `boundsSql` lets no row outside these bounds pass. */
export function isPrintedExactly({ time, index1 }: Bounds): boolean {
  return time.length <= RANGES_MAX && index1.length <= RANGES_MAX;
}

/** Whether the rows are sure to be within the bounds on time and `index1`. */
export function isWithin(bounds: Bounds, extent: Extent): boolean {
  return !cutsTime(bounds, extent) && !cutsIndex(bounds, extent);
}

/** The bounds as filters, by which the engine also skips row groups and pages. None for a bound that all the rows are within. */
export function boundsSql(
  bounds: Bounds,
  extents: readonly Extent[],
  read: (column: string) => string,
): string[] {
  const filters: (string | undefined)[] = [];
  if (extents.some((extent) => cutsTime(bounds, extent)))
    filters.push(rangesSql(TIMES, bounds.time, read('_timestamp_ms'), timeLiteral));
  if (extents.some((extent) => cutsIndex(bounds, extent)))
    filters.push(textsSql(bounds.index1, read('index1')));
  return filters.filter((filter) => filter !== undefined);
}

function cutsTime({ time }: Bounds, { timeMin, timeMax }: Extent): boolean {
  return !covers(time, timeMin, timeMax);
}

function cutsIndex({ index1 }: Bounds, { indexMin, indexMax }: Extent): boolean {
  if (TEXTS.isAll(index1)) return false;
  return (
    indexMin === undefined || indexMax === undefined || !covers(index1, bytesOf(indexMin), bytesOf(indexMax))
  );
}

function covers<Key extends number | string>(set: RangeSet<Key>, min: Key, max: Key): boolean {
  return set.length <= RANGES_MAX && set.some(([from, to]) => from <= min && max < to);
}

function textsSql(set: RangeSet<Bytes>, column: string): string | undefined {
  const isList = set.length > 0 && set.every(([from, to]) => to === successor(from));
  if (!isList) return rangesSql(TEXTS, set, column, quoteBytes);
  const values = set.map(([from]) => quoteBytes(from));
  return values.length === 1 ? `${column} = ${values[0]}` : `${column} IN (${values.join(', ')})`;
}

function rangesSql<Key extends number | string>(
  domain: Domain<Key>,
  set: RangeSet<Key>,
  column: string,
  literal: (key: Key) => string,
): string | undefined {
  const ranges = set.length > RANGES_MAX ? coarsened(set, 1) : set;
  if (domain.isAll(ranges)) return undefined;
  const tests = ranges.map(([from, to]) => {
    const above = from === domain.least ? [] : [`${column} >= ${literal(from)}`];
    const below = to === domain.beyond ? [] : [`${column} < ${literal(to)}`];
    return [...above, ...below].join(' AND ');
  });
  return `(${tests.join(' OR ') || 0})`;
}
