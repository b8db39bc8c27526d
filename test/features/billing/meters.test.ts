import { describe, expect, test } from 'vitest';
import { countOf, failureOf, openStore, recordingLogger } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { at, meteredAt, perUnit, UNITS } from './support.js';

const totals = async (store, meter, request) =>
  (await store.usage(meter, request)).data.map(({ quantity }) => quantity);

/** The same answer from the rows, from rollups beside the rows, and from rollups alone. */
async function expectThroughout(world, ask, expected) {
  expect(await ask()).toEqual(expected);
  await world.store.runBilling();
  expect(await ask()).toEqual(expected);
  await world.store.configure('api', { retention: '1d' });
  await world.store.sweep();
  expect([await countOf(world.store), await ask()]).toEqual([0, expected]);
}

test('each aggregation is exact, however its rows were rolled up, and outlives them', async () => {
  const kinds = ['sum', 'uniqueCount', 'min', 'max', 'average', 'latest', 'peakHourlySum'];
  const meters = {
    ...Object.fromEntries(kinds.map((aggregation) => [aggregation, { ...UNITS, aggregation }])),
    count: { namespace: 'api', aggregation: 'count' },
    plain: { ...UNITS, useSampleInterval: false },
    some: { ...UNITS, filter: 'double1 < 1 OR double1 > 4 -- both ends' },
  };
  const world = await meteredAt('2026-03-10', { meters });
  await world.use('2026-03-01T10:59:59Z', 4.35);
  await world.use('2026-03-02T10:00:00.002Z', -1);
  await world.store.runBilling();
  await world.use('2026-03-01T10:00Z', 0.1, 'acme', { _sample_interval: 10 });
  await world.use('2026-03-01T11:00Z', 4.35);
  await world.use('2026-03-02T10:00:00.001Z', 2);
  const ask = async () =>
    Object.fromEntries(
      await Promise.all(
        Object.keys(meters).map(async (name) => [name, String(await totals(world.store, name))]),
      ),
    );
  await expectThroughout(world, ask, {
    sum: '10.7',
    uniqueCount: '4',
    min: '-1',
    max: '4.35',
    average: '0.764285714286',
    latest: '-1',
    peakHourlySum: '5.35',
    count: '14',
    plain: '9.8',
    some: '8.7',
  });
});

test('ten of 0.1 are exactly 1, and no digit of a large or a small value is lost', async () => {
  const { store } = await meteredAt('2026-03-10');
  await store.write('api', [
    ...Array(10).fill({ index1: 'a', double1: 0.1 }),
    ...[1e21, 1.5e-12, 2 ** 53].map((double1) => ({ index1: 'b', double1 })),
  ]);
  expect(await totals(store, 'units', { groupBy: ['subject'] })).toEqual([
    '1',
    '1000009007199254740992.0000000000015',
  ]);
});

test('a column of numbers counts as its text would, on both sides of the largest whole number', async () => {
  const kinds = ['sum', 'min', 'max', 'latest'];
  const meters = Object.fromEntries(
    kinds.flatMap((aggregation) => [
      [aggregation, { ...UNITS, aggregation }],
      [`${aggregation}-of-text`, { ...UNITS, aggregation, value: 'toString(double1)' }],
    ]),
  );
  const world = await meteredAt('2026-03-10', { meters });
  const values = [0, -0, 7, -7, 0.1, 1e-40, 2 ** 53 - 1, 2 ** 53, 2 ** 60, -(2 ** 63), 9.9e23, 1e24, -1e300];
  for (const [n, value] of values.entries())
    await world.use('2026-03-01T10:00Z', value, `c${n}`, { _sample_interval: 3 });
  await world.store.runBilling();
  for (const kind of kinds) {
    const { data } = await world.store.usage(kind, { groupBy: ['subject'] });
    expect(data.length).toBe(values.length - 2);
    expect(data).toEqual((await world.store.usage(`${kind}-of-text`, { groupBy: ['subject'] })).data);
  }
  expect(await totals(world.store, 'sum', { subjects: ['c8'] })).toEqual(['3458764513820541000']);
});

test('a day is not 24 hours', async () => {
  const world = await meteredAt('2025-12-01');
  for (const [time, amount] of [
    ['2025-11-02T04:00Z', 1],
    ['2025-11-03T04:30Z', 2],
    ['2025-11-03T05:00Z', 4],
  ])
    await world.use(time, amount);
  const ask = async () =>
    (await world.store.usage('units', { window: 'day', timeZone: 'America/New_York' })).data.map((row) => [
      row.windowStart,
      row.windowEnd,
      row.quantity,
    ]);
  await expectThroughout(world, ask, [
    ['2025-11-02T04:00:00.000Z', '2025-11-03T05:00:00.000Z', '3'],
    ['2025-11-03T05:00:00.000Z', '2025-11-04T05:00:00.000Z', '4'],
  ]);
});

test('windows of any length and zone, and bounds to the millisecond for as long as the rows last', async () => {
  const world = await meteredAt('2026-03-10');
  for (const [time, amount] of [
    ['18:14:59.999', 1],
    ['18:15:00', 2],
    ['18:16:30', 4],
    ['19:20:00', 8],
  ])
    await world.use(`2026-02-28T${time}Z`, amount);
  await world.store.runBilling();
  const kathmandu = { timeZone: 'Asia/Kathmandu' };
  const exact = { from: '2026-02-28T18:14:59.999Z', to: '2026-02-28T19:20:00Z' };
  expect(await totals(world.store, 'units', { window: 'minute' })).toEqual(['1', '2', '4', '8']);
  expect(await totals(world.store, 'units', exact)).toEqual(['7']);
  expect(await totals(world.store, 'units', { from: '2026-02-28T18:16Z', to: '2026-02-28T18:17Z' })).toEqual([
    '4',
  ]);
  const ask = () =>
    Promise.all(
      [{ window: 'hour' }, { window: 'month' }, { from: '2026-03-01' }].map((request) =>
        totals(world.store, 'units', { ...kathmandu, ...request }),
      ),
    );
  await expectThroughout(world, ask, [['1', '6', '8'], ['1', '14'], ['14']]);
  for (const request of [exact, { window: 'minute' }])
    expect((await failureOf(world.store.usage('units', request))).message).toContain(
      'only by the quarter hour',
    );
});

test('groups, subjects and text values stay text, and what cannot be counted is reported', async () => {
  const meter = {
    namespace: 'api',
    aggregation: 'sum',
    value: 'value',
    subject: 'subject',
    groupBy: { model: 'lower(group1)' },
  };
  const { store } = await meteredAt('2026-03-10', {
    namespaces: { api: { columns: { value: 'blob1', subject: 'blob2', group1: 'blob3' } } },
    meters: { tokens: meter },
  });
  const odd = "o'\\ {x:é}\n";
  await store.write('api', [
    ...['12', '1e3', '0.5'].map((value) => ({ value, subject: odd, group1: 'A' })),
    { value: '7', subject: 'b', group1: odd },
    ...['', 'NaN', '-', '1,5', '1e30'].map((value) => ({ value, subject: 'b' })),
    { value: '1', subject: 'x'.repeat(257) },
  ]);
  for (const step of ['head', 'runBilling']) {
    await store[step]?.();
    expect((await store.usage('tokens', { groupBy: ['subject', 'model'] })).data).toMatchObject([
      { subject: 'b', groups: { model: odd }, quantity: '7', events: 1 },
      { subject: odd, groups: { model: 'a' }, quantity: '1012.5', events: 3 },
    ]);
    expect([
      await totals(store, 'tokens', { subjects: [odd] }),
      await totals(store, 'tokens', { where: { model: [odd] } }),
    ]).toEqual([['1012.5'], ['7']]);
  }
  expect((await store.meter('tokens')).skippedRows).toBe(6);
});

test('one id counts once in the bill, sent twice in a request and in eight at once', async () => {
  const { store } = await meteredAt('2026-03-10');
  const row = { index1: 'acme', double1: 5, event_id: 'a' };
  await Promise.all(Array.from({ length: 8 }, () => store.write('api', [row, row])));
  expect(await totals(store, 'units')).toEqual(['5']);
});

test.each([
  [{ value: 'doubel1' }, 'Field "value": Unknown column "doubel1"'],
  [{ value: undefined }, 'sum needs one'],
  [{ value: 'sum(double1)' }, 'Field "value"'],
  [{ filter: '1) OR (1' }, 'Field "filter"'],
  [{ filter: 'blob1' }, 'Field "filter"'],
  [{ filter: 'index1 IN (SELECT index1 FROM _all)' }, 'without a subquery'],
  [{ filter: 'timestamp > now() - 60' }, 'present time'],
  [{ subject: 'index1, blob1' }, 'one expression'],
  [{ value: "file('/etc/passwd')" }, 'Field "value"'],
  [{ groupBy: ['subject'] }, 'cannot name a group'],
  [{ namespace: 'apy' }, 'apy'],
])('a meter with %j is refused', async (change, words) => {
  const { store } = await meteredAt('2026-03-10');
  expect((await failureOf(store.setMeter('bad', { ...UNITS, ...change }))).message).toContain(words);
});

describe('rows that go', () => {
  test('wait for their rollup, late ones too, and a rerun keeps it', async () => {
    const world = await meteredAt('2026-03-10');
    await world.use('2026-03-01', 40);
    await world.store.runBilling();
    await world.use('2026-03-01', 2);
    await world.store.configure('api', { retention: '3d' });
    expect(await world.store.sweep()).toMatchObject({ rows: 0, spared: [{ reason: 'unbilled', rows: 2 }] });
    await world.store.runBilling();
    expect((await world.store.sweep()).rows).toBe(2);
    await world.restart();
    expect([(await world.store.runBilling()).rollupRows, await totals(world.store, 'units')]).toEqual([
      0,
      ['42'],
    ]);
  });

  test('by erasure are still billed, but not by a meter that is made afterwards', async () => {
    const { store, use } = await meteredAt('2026-03-10');
    await use('2026-03-09', 3);
    const { id } = await store.erase('api', { index: 'acme' });
    await store.setMeter('later', UNITS);
    for (const step of ['hidden', 'purge', 'runBilling']) {
      await store[step]?.();
      expect([await countOf(store), await totals(store, 'units'), await totals(store, 'later')]).toEqual([
        0,
        ['3'],
        [],
      ]);
    }
    expect((await store.erasure(id)).status).toBe('purged');
  });

  test('with their namespace are rolled up first, to the last that was acknowledged', async () => {
    const { store, use } = await meteredAt('2026-03-10');
    let accepted = 0;
    let isDeleted = false;
    await use('2026-03-09', 1);
    const deleting = store.deleteNamespace('api').then(() => {
      isDeleted = true;
    });
    while (!isDeleted)
      accepted += await use('2026-03-09', 1).then(
        () => 1,
        () => new Promise((resume) => setTimeout(resume, 5, 0)),
      );
    await deleting;
    expect(await totals(store, 'units')).toEqual([String(1 + accepted)]);
  });
});

test('a meter without backfill counts only later rows', async () => {
  const { store, use } = await meteredAt('2026-03-10');
  await use('2026-03-09', 1);
  await store.setMeter('new', { ...UNITS, backfill: false });
  await use('2026-03-01', 2);
  await store.runBilling();
  expect([await totals(store, 'new'), await totals(store, 'new', { window: 'minute' })]).toEqual([
    ['2'],
    ['2'],
  ]);
});

test('a changed meter counts anew until it is billed, and then goes on from where it is', async () => {
  const { store, use } = await meteredAt('2026-03-10', {
    plans: { p: perUnit(1) },
    billing: { default: { plan: 'p' } },
  });
  await use('2026-02-09', 1);
  await store.closePeriods().then(() => expect(store.statements()).resolves.toHaveLength(1));
  await use('2026-03-09', 2);
  await store.setMeter('spare', UNITS);
  const { changes } = await store.apply({
    meters: { units: { ...UNITS, value: 'double1 * 10' }, spare: { ...UNITS, value: 'double1 * 10' } },
  });
  expect(changes.map(({ note }) => note)).toEqual([
    'It applies to later rows only, since it has been billed.',
    'Its usage is counted anew.',
  ]);
  await use('2026-03-09', 4);
  expect([await totals(store, 'units'), await totals(store, 'spare')]).toEqual([['43'], ['70']]);
  expect((await failureOf(store.setMeter('units', { ...UNITS, aggregation: 'max' }))).type).toBe('conflict');
  expect((await failureOf(store.deleteMeter('units'))).message).toBe('The plan "p" uses the meter "units".');
});

test('a meter that fails stops no other, holds back its bills and its rows, and can be mended', async () => {
  const fragile = (namespace) => ({ namespace, aggregation: 'sum', value: 'factorial(toUInt8(blob1))' });
  lower({ 'bad-rows BAD_INPUTS_MAX': 0 });
  const names = ['api', 'b', 'c', 'd'];
  const { store } = await meteredAt(
    '2026-03-10',
    {
      namespaces: Object.fromEntries(names.map((name) => [name, {}])),
      meters: {
        units: fragile('api'),
        ...Object.fromEntries(names.slice(1).map((name) => [name, fragile(name)])),
      },
      plans: { p: perUnit(1) },
      customers: { acme: { plan: 'p', start: '2026-02-01' } },
    },
    { logger: recordingLogger() },
  );
  await store.write(
    names.map((namespace) => ({
      namespace,
      timestamp: at('2026-02-05'),
      index1: 'acme',
      blob1: namespace === 'api' ? '99' : '2',
    })),
  );
  expect(await store.closePeriods()).toMatchObject({
    rollupRows: 3,
    statements: 0,
    failures: [{ meter: 'units', message: expect.stringContaining('factorial') }],
  });
  await store.setMeter('units', { ...fragile('api'), value: 'toUInt8OrZero(blob1)' });
  expect(await store.closePeriods()).toMatchObject({ statements: 1, failures: [] });
});

test('a token reads the usage of its own namespaces, and one for an index1 only its own', async () => {
  const { store, use } = await meteredAt('2026-03-10', { meters: { paths: { ...UNITS, subject: 'blob1' } } });
  await use('2026-03-09', 1, 'acme');
  await use('2026-03-09', 2, 'bob');
  const [team, customer, stranger] = await Promise.all(
    [{ read: ['api'] }, { read: ['api'], index: 'bob' }, { read: ['web'] }].map(async (scope) =>
      store.withToken((await store.createToken(scope)).token),
    ),
  );
  expect([await totals(team, 'units'), await totals(customer, 'units')]).toEqual([['3'], ['2']]);
  expect(
    await Promise.all([team, customer, stranger].map(async (session) => (await session.meters()).length)),
  ).toEqual([2, 1, 0]);
  const refusals = [
    customer.usage('units', { subjects: ['acme'] }),
    customer.usage('paths'),
    stranger.usage('units'),
    team.query('SELECT * FROM _rollups'),
    team.statements(),
    team.setMeter('x', UNITS),
  ];
  expect((await Promise.all(refusals.map(failureOf))).map(({ type }) => type)).toEqual([
    'forbidden',
    'not-found',
    'not-found',
    'forbidden',
    'forbidden',
    'forbidden',
  ]);
});

test('apply lists only the fields of a namespace that change, and nothing the second time', async () => {
  const store = await openStore();
  await store.write('dev-1', [{}]);
  const configuration = { namespaces: { 'dev-*': { retention: '3d' } } };
  const { changes } = await store.apply(configuration);
  expect(changes.map(({ fields }) => fields)).toEqual([[{ field: 'retention', before: null, after: '3d' }]]);
  expect(await store.apply(configuration)).toMatchObject({ changes: [], unchanged: 1 });
});

test('a misspelt key is named, and not the one that is missed for it', async () => {
  const applying = (await openStore()).apply({
    meters: { calls: { namespace: 'api', aggregaton: 'count' } },
  });
  await expect(applying).rejects.toThrow(/aggregaton.*Did you mean/);
});

test('windows from a date on also show usage that lies in the future', async () => {
  const world = await meteredAt('2026-03-10T10:30:00Z');
  const byHour = async () =>
    (await world.store.usage('units', { from: '2026-03-10', window: 'hour' })).data.map(
      ({ windowStart, quantity }) => `${new Date(windowStart).getUTCHours()}h ${quantity}`,
    );
  await world.use('2026-03-10T08:10:00Z', 1);
  await world.use('2026-03-10T10:59:59Z', 2);
  expect(await byHour()).toEqual(['8h 1', '10h 2']);
  await world.use('2026-03-10T11:00:00Z', 4);
  await world.use('2026-03-10T15:00:00Z', 8);
  expect(await byHour()).toEqual(['8h 1', '10h 2', '11h 4', '15h 8']);
});
