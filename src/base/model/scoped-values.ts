import type { Row } from './row.js';

/**
 * What a token for one `index1` has written to one namespace that could lower its bill, or bill another
 * customer, if a meter read that slot. Each field has one bit for each slot, starting with `blob1` or
 * `double1`.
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
