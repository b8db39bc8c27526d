// A meter outlives its namespace, and must not count its events a second time.
import { expect, test } from 'vitest';
import { fileWith, importFiles } from '../../cli/transfer/support.js';
import { countOf } from '../../support/store.js';
import { counts, meteredStore, units, usageOf } from './resend-support.js';
import { UNITS } from './support.js';

async function deleteApi(world) {
  await world.store.deleteNamespace('api');
  await world.store.purge();
  await world.restart();
}

test.each([
  ['ids', (store) => store.write('api', units('a', 100))],
  ['a key', (store) => store.write('api', units('', 100), { idempotencyKey: 'key' })],
  [
    'a key for any namespace',
    (store) => store.write(units('', 100, { namespace: 'api' }), { idempotencyKey: 'key' }),
  ],
])('rows that are sent again with %s come back, and are not billed again', async (_, send) => {
  const world = await meteredStore();
  await send(world.store);
  for (const day of ['2026-03-11', '2026-08-01']) {
    await deleteApi(world);
    world.turnTo(day);
    await world.reclaim();
    expect([await send(world.store), await send(world.store)]).toEqual([counts(100, 0), counts(0, 100)]);
    for (const step of ['stats', 'compact', 'runBilling']) {
      await world.store[step]();
      expect([await countOf(world.store, 'api'), await usageOf(world.store)]).toEqual([100, 100]);
    }
    expect((await world.store.verify()).problems).toEqual([]);
  }
});

test('new rows among them are billed, also after a replay of the log, and a later meter counts all', async () => {
  const world = await meteredStore();
  await world.store.write('api', units('a', 10));
  await deleteApi(world);
  expect(await world.store.write('api', [...units('a', 13), ...units('', 2)])).toEqual(counts(15, 0));
  await world.restart();
  await world.store.setMeter('later', UNITS);
  await world.store.runBilling();
  expect([await usageOf(world.store), await usageOf(world.store, 'later')]).toEqual([15, 15]);
});

test('a meter that has run since the deletion counts the rows that come back, after a merge too', async () => {
  const world = await meteredStore();
  await world.store.write('api', units('a', 10));
  await deleteApi(world);
  await world.store.write('api', units('b', 1));
  await world.store.flush();
  await world.store.setMeter('later', UNITS);
  await world.store.runBilling();
  await world.store.write('api', units('a', 10));
  await world.store.compact();
  await world.store.runBilling();
  expect([await usageOf(world.store), await usageOf(world.store, 'later')]).toEqual([11, 11]);
});

test('an erasure from before rows come back does not hide them', async () => {
  const world = await meteredStore();
  await world.store.write('api', units('a', 10));
  await deleteApi(world);
  await world.store.write('api', units('b', 1));
  await world.store.erase('api', { index: 'acme' });
  expect(await world.store.write('api', units('a', 10))).toEqual(counts(10, 0));
  expect(await countOf(world.store, 'api')).toBe(10);
});

test('a request to two namespaces brings back only the rows of the deleted one', async () => {
  const world = await meteredStore();
  const rows = [...units('', 2, { namespace: 'api' }), ...units('', 3, { namespace: 'web' })];
  const send = () => world.store.write(rows, { idempotencyKey: 'key' });
  await send();
  await deleteApi(world);
  expect([await send(), await send()]).toEqual([counts(2, 3), counts(0, 5)]);
  expect([await countOf(world.store), await usageOf(world.store)]).toEqual([5, 2]);
});

test('the next tenant of the name detects no id and no key, and its own usage is billed', async () => {
  const world = await meteredStore();
  const tenant = async () => world.store.withToken((await world.store.createToken({ write: ['api'] })).token);
  const send = async (session, index1) => [
    await session.write('api', units('a', 3, { index1 })),
    await session.write('api', units('', 3, { index1 }), { idempotencyKey: 'key' }),
    await session.write(units('', 3, { index1, namespace: 'api' }), { idempotencyKey: 'key' }),
  ];
  const first = await send(await tenant(), 'acme');
  await deleteApi(world);
  expect(await send(await tenant(), 'globex')).toEqual(first);
  expect([await countOf(world.store, 'api'), await usageOf(world.store)]).toEqual([9, 18]);
});

test('an import fills the namespace again, and only what the file has gained is billed', async () => {
  const world = await meteredStore();
  const lines = (length) =>
    units('', length)
      .map((row, n) => `${JSON.stringify({ ...row, event_id: undefined, blob1: `${n}` })}\n`)
      .join('');
  const importLines = (length) =>
    importFiles(world.store, [fileWith(lines(length), 'rows.ndjson')], { namespace: 'api' });
  await importLines(20);
  await deleteApi(world);
  await importLines(25);
  expect([await countOf(world.store, 'api'), await usageOf(world.store)]).toEqual([25, 25]);
});

test('the marks go once the meter has gone', async () => {
  const world = await meteredStore();
  await world.store.write('api', units('a', 10));
  await deleteApi(world);
  world.turnTo('2026-08-01');
  await world.reclaim();
  expect(world.markCount()).toBe(10);
  await world.store.deleteMeter('units');
  await world.reclaim();
  expect(world.markCount()).toBe(0);
});
