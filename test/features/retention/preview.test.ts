import { expect, test } from 'vitest';
import { countOf, failureOf, openStore } from '../../support/store.js';
import { agesIn, daysAgo } from './support.js';

const settings = { sweepIntervalMs: Number.POSITIVE_INFINITY };
const linesOf = (days) => days.map(({ namespace, reason, rows }) => `${namespace} ${reason} ${rows}`);

test("a change's preview has what then goes because of it, for an admin and for a manager", async () => {
  const store = await openStore(undefined, { settings });
  await store.write(
    'web',
    [40, 20, 12, 12, 0].map((age) => daysAgo(age)),
  );
  await store.write('other', [daysAgo(40)]);
  await store.setMeter('calls', { namespace: 'web', aggregation: 'count' });
  await store.runBilling();
  await store.write(
    'web',
    [10, 10, 10].map((age) => daysAgo(age)),
  );
  for (const name of ['web', 'other']) await store.configure(name, { retention: '30d' });
  await store.placeHold('web', 'case', { from: '2026-02-18', to: '2026-02-18' });
  const manager = store.withToken((await store.createToken({ manage: ['web'] })).token);

  // The manager's comes first, while the rows are not flushed.
  for (const asker of [manager, store]) {
    const preview = await asker.previewChange('web', { retention: '7d' });
    expect(preview).toMatchObject({ rows: 5, unbilledRows: 3, dueRows: 1 });
    expect(linesOf([...preview.deletions, ...preview.held])).toEqual([
      'web retention 2',
      'web unbilled 3',
      'web held 1',
    ]);
  }
  expect([await countOf(store), (await store.namespace('web')).retention]).toEqual([9, '30d']);
  await store.configure('web', { retention: '7d' });
  await store.runBilling();
  await store.sweep();
  expect(await countOf(store, 'web')).toBe(8 - 5 - 1);

  expect(linesOf((await store.previewChange('web', { liftHold: 'case' })).deletions)).toEqual([
    'web retention 1',
  ]);
  const refusals = [
    manager.previewChange('web', { liftHold: 'case' }),
    manager.previewChange('web', { weight: 2 }),
    manager.previewChange('other', {}),
    store.previewChange('web', { liftHold: 'none' }),
    store.previewChange('none', {}),
  ];
  expect((await Promise.all(refusals.map(failureOf))).map(({ type }) => type)).toEqual([
    'forbidden',
    'forbidden',
    'forbidden',
    'not-found',
    'not-found',
  ]);
});

test('under a hold from a later day on, the report says which days will be kept', async () => {
  const store = await openStore(undefined, { settings });
  await store.write(
    'web',
    [20, 8, 6, 0].map((age) => daysAgo(age)),
  );
  await store.configure('web', { retention: '3d' });
  await store.placeHold('web', 'case', { from: '2026-03-03' });
  await store.flush();
  expect((await store.storage()).namespaces).toMatchObject([
    { expectedDays: 3, heldFrom: '2026-03-03', holds: 1, isCutShort: false, isOverShare: false },
  ]);
  await store.sweep();
  expect(await agesIn(store, 'web')).toEqual([0, 6]);

  expect((await failureOf(store.placeHold('web', 'case', {}, { onlyNew: true }))).type).toBe('conflict');
  await store.placeHold('web', 'all', {}, { onlyNew: true });
  expect((await store.storage()).namespaces).toMatchObject([
    { expectedDays: null, heldFrom: null, holds: 2 },
  ]);
});
