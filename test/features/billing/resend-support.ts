import { storageOf } from '../../support/store.js';
import { meteredAt } from './support.js';

export const counts = (accepted, duplicates) => ({ accepted, duplicates });

/** Rows of one unit each for `acme`, with the ids `prefix-0` and so on. Without a prefix they have none. */
export const units = (prefix, length, row = {}) =>
  Array.from({ length }, (_, n) => ({
    event_id: prefix && `${prefix}-${n}`,
    index1: 'acme',
    double1: 1,
    ...row,
  }));

export async function usageOf(store, meter = 'units') {
  return Number((await store.usage(meter)).data[0]?.quantity ?? 0);
}

/** A metered store on 10 March, whose marks are reclaimed only when the test says so. */
export async function meteredStore(configuration, options) {
  const world = await meteredAt('2026-03-10', configuration, options);
  return Object.assign(world, {
    reclaim: () => storageOf(world.store).marks.reclaim(),
    markCount: () => [...storageOf(world.store).marks.counts().values()].reduce((a, b) => a + b, 0),
  });
}
