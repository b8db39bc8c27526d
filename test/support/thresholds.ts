import { onTestFinished } from 'vitest';

/**
 * Sets constants of the source until the test ends, as in `lower({ 'batch-builder ROWS_MAX': 10 })`. It reaches the code that
 * runs on this thread and reads the constant from now on: not a worker, a child or a schema that is built on loading.
 */
export function lower(values) {
  for (const [id, value] of Object.entries(values)) {
    const swaps = globalThis.thresholds.filter(([known]) => known === id).map(([, swap]) => swap);
    if (swaps.length === 0) throw new Error(`No module that is loaded has the threshold "${id}".`);
    for (const swap of swaps) {
      const old = swap(value);
      onTestFinished(() => void swap(old));
    }
  }
}
