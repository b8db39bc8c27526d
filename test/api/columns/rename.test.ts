import { expect, test } from 'vitest';
import { at, expectReproduced, meteredAt, perUnit } from '../../features/billing/support.js';
import { failureOf, openStore, rowsOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { AUTO } from './support.js';

const messageOf = async (promise) => (await failureOf(promise)).message;
const usageOf = async (store, meter = 'units') => (await store.usage(meter)).data[0].quantity;

test('a renamed column keeps its values and its misfits, and frees its old name', async () => {
  const store = await openStore();
  await store.write('web', [{ index1: 'a', n: 2n ** 60n, path: '/' }], AUTO);
  await store.flush();
  await store.write('web', [{ index1: 'b', n: 'none' }], AUTO);
  expect(await store.renameColumn('web', 'n', { name: 'order.id' })).toEqual({
    name: 'order.id',
    namespaces: ['web'],
    meters: [],
    alerts: [],
    views: [],
  });
  await store.write('web', [{ index1: 'c', n: true, order: { id: 5 } }], AUTO);
  expect(await rowsOf(store, 'SELECT order.id, order.id__text, n FROM web ORDER BY index1')).toEqual([
    [`${2n ** 60n}`, '', null],
    [null, 'none', null],
    ['5', '', true],
  ]);
  const refusal = (column, name) => messageOf(store.renameColumn('web', column, { name }));
  expect(await refusal('n', 'path')).toMatch(/"path": it exists already/);
  expect(await refusal('n', 'blob3')).toMatch(/built-in/);
  expect(await refusal('pathh', 'url')).toMatch(/Did you mean "path"/);
});

test("a billed meter follows a rename, and counts the old name's events; its statements keep their answers", async () => {
  const world = await meteredAt('2026-03-10', {
    plans: { p: perUnit(1) },
    customers: { acme: { plan: 'p', start: '2026-03-01' } },
  });
  const send = (time, row) =>
    world.store.write('api', [{ timestamp: at(time), index1: 'acme', ...row }], AUTO);
  const meter = { namespace: 'api', aggregation: 'sum', filter: 'paid', groupBy: ['llm.model'] };
  await send('2026-03-02', { event_id: 'a', tokens: 5, paid: true, llm: { model: 'm' } });
  await send('2026-03-02', { event_id: 'b', tokens: 100, paid: false });
  await world.store.setMeter('units', { ...meter, value: 'tokens' });
  world.turnTo('2026-04-05');
  await world.store.runBilling();
  const changed = await world.store.setMeter('units', { ...meter, value: '2 * tokens -- tokens' });

  for (const [column, name] of [
    ['tokens', 'usage.in'],
    ['paid', 'end'],
    ['llm.model', 'model'],
  ])
    expect((await world.store.renameColumn('api', column, { name })).meters).toEqual(['units']);
  await world.restart();
  const { store } = world;
  expect(await store.meter('units')).toEqual({
    ...changed,
    value: '2 * usage.in -- tokens',
    filter: '"end"',
    groupBy: { 'llm.model': 'model' },
  });
  await send('2026-04-02', { usage: { in: 10 }, end: true });
  const csv = Buffer.from('index1,tokens,paid\nacme,1000,true\n');
  await store.write('api', csv, { format: 'csv' });
  await send('2026-04-02', { tokens: 10_000, paid: true });
  expect(await usageOf(store)).toBe('22025');

  await store.configure('api', { columns: { paid: 'text' } });
  await send('2026-04-02', { paid: 'another meaning' });
  const statements = await store.statements();
  await expectReproduced(store, statements);
  expect(await rowsOf(store, `SELECT event_id FROM (${statements[0].lines[0].eventsSql})`)).toEqual([['a']]);
  await store.voidEvents('api', { eventIds: ['a'], reason: 'by its former expression' });
  expect(await usageOf(store)).toBe('22020');
});

test('a name for the namespace cannot be taken from a meter, but can be renamed', async () => {
  const { store } = await meteredAt('2026-03-10');
  await store.configure('api', { columns: { team: 'namespace' } });
  await store.setMeter('units', { namespace: 'api', aggregation: 'count', subject: 'team' });
  const changes = { columns: { team: null } };
  for (const change of [
    () => store.configure('api', changes),
    () => store.apply({ namespaces: { api: changes } }),
  ])
    expect(await messageOf(change())).toMatch(/meter "units" reads "team"/);
  await store.renameColumn('api', 'team', { name: 'owner' });
  expect((await store.meter('units')).subject).toBe('owner');
});

test('a rollup counts the same while its column is renamed to and fro', async () => {
  const { store } = await meteredAt('2026-03-10');
  await store.write('api', [{ a: 1 }], AUTO);
  await store.setMeter('units', { namespace: 'api', aggregation: 'sum', value: 'a' });
  for (const [from, to] of ['ab', 'bc', 'ca']) {
    const writes = [from, from].map((key) => store.write('api', [{ [key]: 1 }], AUTO));
    await Promise.all([store.runBilling(), store.renameColumn('api', from, { name: to }), ...writes]);
  }
  expect(await usageOf(store)).toBe('7');
});

test("a pattern's column is renamed in all its namespaces at once", async () => {
  const { store } = await meteredAt('2026-03-10');
  for (const team of ['team-a', 'team-b']) await store.write(team, [{ n: 2 }], AUTO);
  await store.setMeter('teams', { namespace: 'team-*', aggregation: 'sum', value: 'n' });
  const rename = (target) => store.renameColumn(target, 'n', { name: 'calls' });
  expect(await messageOf(rename('team-a'))).toMatch(/reads team-b too.*"team-\*"/);
  expect(await rename('team-*')).toMatchObject({ namespaces: ['team-a', 'team-b'], meters: ['teams'] });
  await store.write('team-later', [{ n: 10 }], AUTO);
  expect(await usageOf(store, 'teams')).toBe('14');
  lower({ 'column-decisions RENAMED_NAMESPACES_MAX': 1 });
  expect((await failureOf(store.renameColumn('team-*', 'calls', { name: 'm' }))).type).toBe('too-large');
});

test.each([
  ["SELECT path AS key FROM web WHERE path != 'path'", "SELECT url AS key FROM web WHERE url != 'path'"],
  [
    'SELECT max(path) FROM (SELECT w.path FROM web AS w)',
    'SELECT max(path) FROM (SELECT w.url AS path FROM web AS w)',
  ],
  ['SELECT max(path) FROM (SELECT * FROM web)', 'SELECT max(url) FROM (SELECT * FROM web)'],
  ['SELECT lower(path) AS path FROM web ORDER BY path', 'SELECT lower(url) AS path FROM web ORDER BY path'],
  [
    'SELECT 1 FROM docs WHERE path IN (SELECT path FROM web)',
    'SELECT 1 FROM docs WHERE path IN (SELECT url AS path FROM web)',
  ],
  ["SELECT 1 FROM _all WHERE path = '' AND namespace = 'docs'", undefined],
  ["SELECT 1 FROM _all WHERE path = ''", /reads "path" in docs too/],
  ['SELECT lower(path) AS url FROM web', /gives the name "url"/],
])('an alert follows a rename, or stops it: %s', async (sql, expected = sql) => {
  const store = await openStore();
  for (const namespace of ['web', 'docs']) await store.write(namespace, [{ path: '/' }], AUTO);
  await store.setAlert('watch', { kind: 'sql', sql });
  const renaming = store.renameColumn('web', 'path', { name: 'url' });
  if (expected instanceof RegExp) expect(await messageOf(renaming)).toMatch(expected);
  else expect(await renaming.then(() => store.alerts())).toMatchObject([{ sql: expected }]);
});

test('apply declares, renames and drops, shows it first, and finds nothing to do the second time', async () => {
  const { store } = await meteredAt('2026-03-10');
  await store.write('api', [{ code: 7, tokens: 3, email: 'e', model: 'm' }], AUTO);
  const units = { namespace: 'api', aggregation: 'sum' };
  await store.setMeter('units', { ...units, value: 'tokens', filter: "email != ''" });
  const document = {
    namespaces: {
      api: {
        renameColumns: { code: 'old_code', tokens: 'usage.tokens' },
        dropColumns: ['email'],
        columns: { code: 'text', tags: 'text[]' },
      },
    },
    meters: { units: { ...units, value: 'usage.tokens' } },
  };
  const { changes } = await store.apply(document, { dryRun: true });
  expect(changes.map(({ kind, name, note }) => [kind, name, note])).toEqual([
    ['column', 'code of api', null],
    ['column', 'tokens of api', 'These follow it: meter units.'],
    ['namespace', 'api', null],
    ['meter', 'units', 'Its usage is counted anew.'],
    ['column', 'email of api', 'Its values are deleted for good.'],
  ]);
  expect(await rowsOf(store, 'SELECT email FROM api')).toEqual([['e']]);
  await store.apply(document);
  expect(await rowsOf(store, 'SELECT code, old_code, usage.tokens, tags, blob1 FROM api')).toEqual([
    ['', 7, 3, [], ''],
  ]);
  expect((await store.apply(document)).changes).toEqual([]);
  const both = { namespaces: { api: { dropColumns: ['model'], columns: { model: 'text' } } } };
  expect(await messageOf(store.apply(both))).toMatch(/each apply would drop it again/);
});
