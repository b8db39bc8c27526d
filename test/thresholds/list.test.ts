import { expect, test } from 'vitest';
import { failureOf, openStore } from '../support/store.js';
import { lower } from '../support/thresholds.js';

test('a threshold can be lowered, and only one that exists', async () => {
  const store = await openStore();
  lower({ 'batch-builder ROWS_MAX': 2 });
  expect((await failureOf(store.write('web', [{}, {}, {}]))).message).toContain('at most 2 rows');
  expect(() => lower({ 'batch-builder NO_SUCH_MAX': 1 })).toThrow('NO_SUCH_MAX');
});
