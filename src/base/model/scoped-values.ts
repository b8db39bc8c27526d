import type { Row } from './row.js';

/**
 * What a token for one `index1` has put into the rows of one namespace, as far as a meter could turn it against a bill.
 * Each field has a bit for each slot, from `blob1` or `double1`.
 */
export interface ScopedValues {
  /** Blobs in which some row has other text than its own `index1`. */
  foreignBlobs: number;
  /** Blobs in which some row's text starts with a minus sign. */
  negativeBlobs: number;
  negativeDoubles: number;
}

export function noScopedValues(): ScopedValues {
  return { foreignBlobs: 0, negativeBlobs: 0, negativeDoubles: 0 };
}

export function noteScopedValues(values: ScopedValues, row: Row): void {
  for (const [position, text] of row.blobs.entries()) {
    if (text !== '' && text !== row.index) values.foreignBlobs |= 1 << position;
    if (text.startsWith('-')) values.negativeBlobs |= 1 << position;
  }
  for (const [position, number] of row.doubles.entries()) {
    if (number < 0) values.negativeDoubles |= 1 << position;
  }
}
