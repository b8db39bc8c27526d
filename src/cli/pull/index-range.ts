import { bytesOf } from '../../base/engine/quote.js';

/**
 * One value of `index1`, or a range of them. A range keeps the SQL short however many values it has, and includes
 * those that no sample has shown.
 */
export type IndexRange =
  | { readonly only: string }
  | {
      readonly from?: { readonly index: string; readonly isIncluded: boolean };
      readonly before?: string;
    };

export const ALL_INDEXES: IndexRange = {};

/** Only the escapes that every dialect of SQL with backslashes has. */
const literal = (text: string): string => `'${text.replaceAll('\\', '\\\\').replaceAll("'", "''")}'`;

export function indexConditions(range: IndexRange): string[] {
  if ('only' in range) return [`index1 = ${literal(range.only)}`];
  const conditions: string[] = [];
  const { from, before } = range;
  if (from !== undefined) conditions.push(`index1 ${from.isIncluded ? '>=' : '>'} ${literal(from.index)}`);
  if (before !== undefined) conditions.push(`index1 < ${literal(before)}`);
  return conditions;
}

/** Compares by UTF-8 bytes, as the service does. */
const isBefore = (index: string, other: string): boolean => bytesOf(index) < bytesOf(other);

/**
 * Cuts a range at the index in the middle of its rows. That index gets a range of its own if it has half of the rows.
 * Undefined if the range cannot be narrowed.
 */
export function splitRange(
  range: IndexRange,
  rows: readonly { readonly index: string }[],
): IndexRange[] | undefined {
  if ('only' in range) return undefined;
  const { from, before } = range;
  // An index that is not valid UTF-8 comes back as different text, which may lie outside the range.
  const isInside = (index: string): boolean =>
    (from === undefined || isBefore(from.index, index) || (from.isIncluded && index === from.index)) &&
    (before === undefined || isBefore(index, before));
  const indexes = rows
    .map(({ index }) => index)
    .filter(isInside)
    .sort((a, b) => Number(isBefore(b, a)) - Number(isBefore(a, b)));
  const middle = indexes[Math.floor(indexes.length / 2)];
  if (middle === undefined) return undefined;
  const isLarge = 2 * (indexes.lastIndexOf(middle) - indexes.indexOf(middle) + 1) >= indexes.length;
  const lower = middle === (from?.index ?? '') ? [] : [{ from, before: middle }];
  const upper = { from: { index: middle, isIncluded: !isLarge }, before };
  return isLarge ? [...lower, { only: middle }, upper] : [...lower, upper];
}
