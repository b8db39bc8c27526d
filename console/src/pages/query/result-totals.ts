import type { Cell, Result } from '../../api/results.js';
import { listKeys, type Shape } from './result-shape.js';

/** The row of WITH TOTALS, with the word "Total" in place of the zeros and the 1970 that the engine gives its keys. */
export function markTotals({ columns, totals }: Result, shape: Shape): Cell[] | undefined {
  const keys = listKeys(columns, shape);
  return totals?.map((cell, at) => {
    if (keys.length === 0) return at === 0 ? `Total: ${cell}` : cell;
    if (at === keys[0]) return 'Total';
    return keys.includes(at) ? '' : cell;
  });
}
