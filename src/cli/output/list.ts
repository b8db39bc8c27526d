/** Prints lists for people. */

import { count } from '../../base/errors/wording.js';
import { drawTable } from './table.js';

/** A table with a column for each function, or `none` if there are no items. */
export function drawList<Item>(
  items: readonly Item[],
  none: string,
  columns: Readonly<Record<string, (item: Item) => string | number>>,
): string {
  const [first] = items;
  if (first === undefined) return none;
  const header = Object.entries(columns).map(([name, cell]) => ({
    name,
    isNumeric: typeof cell(first) === 'number',
  }));
  const readCells = (item: Item): string[] =>
    Object.values(columns)
      .map((cell) => cell(item))
      .map((value) => (typeof value === 'number' ? count(value) : value));
  return drawTable(header, items.map(readCells));
}

/** The first few names of a list that may have thousands. */
export const listFirstFew = (names: readonly string[]): string =>
  names.length <= 4
    ? names.join(', ')
    : `${names.slice(0, 3).join(', ')} and ${count(names.length - 3)} more`;

export const describeLimits = (limits: object): string =>
  Object.entries(limits)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');
