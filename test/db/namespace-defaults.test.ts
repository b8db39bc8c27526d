import { expect, test } from 'vitest';
import { fileWith, importFiles } from '../cli/transfer/support.js';
import { DAY, failureOf, NOW, openStore, resultText, rowsOf, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

const namespaceDefaults = {
  '*': { retention: '7d', limits: { queriesAtOnce: 4 }, columns: { env: 'text', host: 'blob1' } },
  'team-*': {
    minRetention: '30d',
    weight: 2,
    limits: { rowsPerSecond: 1e6 },
    columns: { path: 'blob1', order: 'integer' },
  },
};
const OF_TEAMS = {
  retention: '30d',
  minRetention: '30d',
  weight: 2,
  limits: { queriesAtOnce: 4, rowsPerSecond: 1e6 },
  columns: { path: 'blob1' },
  declared: ['env', 'order'],
};

test('a namespace starts with the defaults, however it is created, and those that exist stay as they are', async () => {
  lower({ 'namespace-defaults CACHED_STARTS_MAX': 1 });
  const directory = tempDirectory();
  const first = await openStore(directory);
  await first.write('team-old', [{}]);
  const applied = await first.apply({ namespaceDefaults, namespaces: { 'team-named': { weight: 5 } } });
  expect(applied.changes.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    'defaults *',
    'defaults team-*',
    'namespace team-named',
  ]);
  await first.close();

  const store = await openStore(directory);
  const row = { path: '/', order: '9007199254740993' };
  await store.write('other', [{ host: 'h' }]);
  await store.write('team-small', [row]);
  // So large a body is decoded on a thread.
  await store.write('team-large', `${JSON.stringify(row)}\n`.repeat(10_000));
  await store.write('team-wider', [{ ...row, more: true }], { columns: 'auto' });
  await store.configure('team-made', {});
  for (const name of ['small', 'large', 'wider', 'made'])
    expect(await store.namespace(`team-${name}`)).toMatchObject(OF_TEAMS);
  expect(await store.namespace('team-named')).toMatchObject({ ...OF_TEAMS, weight: 5 });
  expect(await store.namespace('other')).toMatchObject({
    retention: '7d',
    weight: 1,
    columns: { host: 'blob1' },
  });
  expect(await store.namespace('team-old')).toMatchObject({
    retention: null,
    weight: 1,
    limits: {},
    declared: [],
  });
  expect(await rowsOf(store, 'SELECT DISTINCT toString(order) FROM "team-large"')).toEqual([
    ['9007199254740993'],
  ]);

  for (const bad of [{ timestamp: NOW - 40 * DAY }, { order: 'many' }])
    expect((await failureOf(store.write('team-refused', [bad]))).type).toBe('invalid-row');
  expect(await store.namespace('team-refused')).toBeUndefined();
});

test('patterns keep the order of their document, and null removes one', async () => {
  const store = await openStore();
  const changesOf = async (given) => (await store.apply({ namespaceDefaults: given })).changes.length;
  const weightOf = async (name) => (await store.configure(name, {})).weight;
  const both = { 'a*': { weight: 2 }, 'ab*': { weight: 3 } };
  expect([
    await changesOf(both),
    await changesOf({ 'z*': { dedupWindow: '1h' } }),
    await changesOf(both),
  ]).toEqual([2, 1, 0]);
  expect(await weightOf('ab1')).toBe(3);
  await changesOf({ 'ab*': { weight: 3 }, 'a*': { weight: 2 } });
  expect(await weightOf('ab2')).toBe(2);
  await changesOf({ 'a*': null });
  expect([await weightOf('ab3'), await weightOf('a4')]).toEqual([3, 1]);
  await store.write('z1', [{ event_id: '1' }]);
  expect((await store.namespace('z1')).dedupWindow).toBe('1h');

  lower({ 'default-steps DEFAULT_PATTERNS_MAX': 3 });
  for (const [given, field] of [
    [{ 'a b': {} }, 'namespaceDefaults.a b'],
    [{ 'c*': { retention: '2d', minRetention: '3d' } }, 'namespaceDefaults.c*.minRetention'],
    [{ 'c*': {}, 'd*': {} }, 'namespaceDefaults.d*'],
  ])
    expect((await failureOf(changesOf(given))).details.field).toBe(field);
});

test('import and DESCRIBE know the columns that a namespace will start with', async () => {
  const store = await openStore();
  await store.apply({
    namespaceDefaults: { 'team-*': { columns: { price: 'text', host: 'blob1', order: 'integer' } } },
  });
  const reader = store.withToken((await store.createToken({ read: ['other'] })).token);
  expect((await failureOf(reader.namespace('team-a', { orDefaults: true }))).type).toBe('forbidden');
  expect(await store.namespace('team-a', { orDefaults: true })).toMatchObject({
    declared: ['price', 'order'],
    rows: 0,
  });
  expect(await resultText(store, 'DESCRIBE TABLE "team-a"', { compat: { dialect: 'clickhouse' } })).toContain(
    '"order"',
  );
  await importFiles(store, [fileWith('path,price,order,host\n/,1.50,7,12\n', 'rows.csv')], {
    namespace: 'team-a',
  });
  expect(await rowsOf(store, 'SELECT path, price, toString(order), blob1 FROM "team-a"')).toEqual([
    ['/', '1.50', '7', '12'],
  ]);
});
