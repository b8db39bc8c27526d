/** `ORDER BY ALL` over many columns is sent as one key, which must give the same order. */
import { expect, onTestFinished, test, vi } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { NOW, rowsOf, sharedStore } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const shared = sharedStore(async (store) => {
  const rows = [1, undefined, 0].flatMap((seats) =>
    ['b', '', 'a'].flatMap((plan) =>
      [[2], [], [1, 3]].map((list) => ({ timestamp: NOW, seats, plan, list })),
    ),
  );
  await store.write('wide', rows, { columns: 'auto' });
});

test.each([
  '* FROM wide ORDER BY ALL',
  '* FROM wide WHERE _timestamp_ms != _received - seats ORDER BY ALL DESC',
  'DISTINCT * EXCEPT (list) FROM wide ORDER BY ALL NULLS FIRST',
  't.* FROM (SELECT seats / seats AS ratio, plan FROM wide) AS t ORDER BY ALL DESC NULLS FIRST LIMIT 20',
])('SELECT %s', async (rest) => {
  const expected = await rowsOf(shared.store, `SELECT ${rest}`);
  const select = vi.spyOn(ChildEngine.prototype, 'select');
  onTestFinished(() => select.mockRestore());
  lower({ 'resolve-columns WIDE_COLUMNS_MIN': 2 });
  expect(await rowsOf(shared.store, `WITH 1 AS another SELECT ${rest}`)).toEqual(expected);
  expect(select.mock.lastCall[0]).toContain('materialize(tuple(');
});
