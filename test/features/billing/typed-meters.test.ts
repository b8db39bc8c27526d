import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FIXTURE, OPENED_AT } from '../../api/interface/format-1.js';
import { failureOf, hostAt, openStore, rowsOf, storageOf, tempDirectory } from '../../support/store.js';
import { at, expectReproduced, meteredAt } from './support.js';

async function storeAt(time) {
  const world = await meteredAt(time);
  return Object.assign(world, {
    send: (namespace, ...rows) =>
      world.store.write(
        namespace,
        rows.map((row) => ({ timestamp: at('2026-04-02'), index1: 'acme', ...row })),
        { columns: 'auto' },
      ),
  });
}

/** Each meter's quantity, or its quantities by its groups' values. */
async function quantities(store, meters) {
  const found = {};
  for (const name of meters) {
    const groupBy = Object.keys((await store.meter(name)).groupBy);
    const { data } = await store.usage(name, { groupBy });
    const byGroup = data.map(({ groups, quantity }) => [Object.values(groups ?? {}).join(), quantity]);
    found[name] = groupBy.length === 0 ? data[0]?.quantity : Object.fromEntries(byGroup);
  }
  return found;
}

/** Live from the head, live from parts, and from rollups. */
async function expectQuantities(store, expected) {
  for (const step of [() => {}, () => store.flush(), () => store.runBilling()]) {
    await step();
    expect(await quantities(store, Object.keys(expected))).toEqual(expected);
  }
}

const skippedBy = async (store, name) => (await store.meter(name)).skippedRows;

const SEATS = {
  seats_latest: { namespace: 'seats', aggregation: 'latest', value: 'seats' },
  seats_min: { namespace: 'seats', aggregation: 'min', value: 'seats' },
  seats_avg: { namespace: 'seats', aggregation: 'average', value: 'seats' },
  seats_uniq: { namespace: 'seats', aggregation: 'uniqueCount', value: 'seats' },
};

test.each([
  ['an automatic column', undefined],
  ['a column that comes after its meters', {}],
  ['a named slot', { seats: 'double7' }],
  ['a declared integer', { seats: 'integer' }],
  ['a declared number', { seats: 'number' }],
])('a row without seats is not 0 seats, in %s', async (_, columns) => {
  const { store, send, turnTo } = await storeAt('2026-04-25');
  const billing = {
    meters: SEATS,
    plans: {
      seats: {
        currency: 'USD',
        charges: [{ name: 'Seats', meter: 'seats_latest', model: 'perUnit', price: 5 }],
      },
    },
    customers: { acme: { plan: 'seats', start: '2026-04-01', end: '2026-05-01' } },
  };
  if (columns !== undefined) await store.apply({ namespaces: { seats: { columns } }, ...billing });
  await send(
    'seats',
    { timestamp: '2026-04-02T08:00:00Z', kind: 'seats', seats: 10 },
    { timestamp: '2026-04-10T08:00:00Z', kind: 'seats', seats: 20 },
    { timestamp: '2026-04-20T08:00:00Z', kind: 'login' },
  );
  await store.apply(billing);
  await expectQuantities(store, { seats_latest: '20', seats_min: '10', seats_avg: '15', seats_uniq: '2' });
  expect(await skippedBy(store, 'seats_latest')).toBe(0);

  turnTo('2026-05-05');
  await store.runBilling();
  const statements = await store.statements();
  expect(statements.map(({ total }) => total)).toEqual(['100.00']);
  await expectReproduced(store, statements);
  expect(await rowsOf(store, `SELECT count() FROM (${statements[0].lines[0].eventsSql})`)).toEqual([['2']]);

  await send('seats', { timestamp: '2026-05-02T08:00:00Z', seats: 0 });
  await expectQuantities(store, { seats_latest: '0', seats_min: '0', seats_avg: '10', seats_uniq: '3' });
});

test('in the rows of format 1 nothing is missing, and their columns can be renamed and dropped', async () => {
  const directory = tempDirectory();
  cpSync(join(FIXTURE, 'data'), directory, { recursive: true });
  const store = await openStore(directory, { host: hostAt(OPENED_AT) });
  const [[rows, bytes]] = await rowsOf(store, 'SELECT count(), sum(bytes) FROM api1');
  const meter = { namespace: 'api1', aggregation: 'average', useSampleInterval: false };
  await store.setMeter('unset', { ...meter, value: 'double7' });
  await store.write('api1', [{ index1: 'new', double7: Number(rows) + 1 }, { index1: 'new' }]);
  await expectQuantities(store, { unset: '1' });

  const billed = await quantities(store, ['api1']);
  await store.renameColumn('api1', 'bytes', { name: 'size' });
  await store.dropColumn('api1', 'blob20');
  await store.purge();
  expect(await quantities(store, ['api1'])).toEqual(billed);
  expect(await rowsOf(store, 'SELECT sum(size), max(blob20) FROM api1')).toEqual([[bytes, '']]);
});

test('dotted names, booleans and lists serve as value, filter, subject and group', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await send(
    'llm',
    { org: { id: 'a' }, usage: { input: 100, cached: 30 }, stream: true, tags: ['x', 'y'], code: '7' },
    { org: { id: 'a' }, usage: { input: 50 }, stream: false, code: 'oops' },
    { org: { id: 'b' }, usage: { cached: 5 }, code: '1' },
  );
  const sum = (value, more) => ({ namespace: 'llm', aggregation: 'sum', value, ...more });
  await store.apply({
    meters: {
      fresh: sum('usage.input - usage.cached', { subject: 'org.id', groupBy: ['org.id', 'stream'] }),
      whole: sum('usage.input', { filter: 'NOT stream AND usage.cached < 10' }),
      streams: sum('stream'),
      tagged: sum('length(tags)', { filter: "NOT has(tags, 'z')" }),
      assumed: sum('ifNull(usage.cached, 1000)'),
      untold: sum('1', { filter: 'stream IS NULL' }),
      guarded: sum('intDiv(toInt64(usage.input) * toInt64(code), toInt64(usage.cached))'),
      least: { ...sum('usage.input + usage.cached'), aggregation: 'min' },
    },
  });
  await expectQuantities(store, {
    fresh: { 'a,false': '50', 'a,true': '70', 'b,false': '-5' },
    whole: '50',
    streams: '1',
    tagged: '2',
    assumed: '1035',
    untold: '1',
    guarded: '23',
    least: '5',
  });
  expect(await skippedBy(store, 'guarded')).toBe(1);
  expect((await store.usage('fresh', { subjects: ['b'] })).data[0].quantity).toBe('-5');
  expect((await failureOf(store.setMeter('odd', sum('usage.input * code')))).message).toMatch(
    /"code" is text/,
  );
  expect((await failureOf(store.setMeter('odd', sum('usage.later')))).message).toMatch(/Unknown.*declare/);
});

test('integers stay exact, also when their column is widened under a meter', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await store.configure('big', { columns: { credit: 'integer' } });
  await send('big', { bytes: 5 });
  const meter = (aggregation, value) => ({ namespace: 'big', aggregation, value });
  await store.apply({
    meters: {
      total: meter('sum', 'bytes'),
      bySlot: meter('sum', 'double1'),
      ids: meter('uniqueCount', 'bytes'),
      net: meter('sum', '2 * bytes - credit'),
      most: meter('max', 'bytes'),
    },
  });
  await store.runBilling();
  const top = 2n ** 64n - 1n;
  await send('big', { bytes: top, credit: 1 }, { bytes: top - 1n }, { bytes: 5 }, { credit: 2 });
  const total = 2n * top + 9n;
  await expectQuantities(store, {
    total: `${total}`,
    bySlot: `${total}`,
    ids: '3',
    net: `${2n * total - 3n}`,
    most: `${top}`,
  });
});

test('a value of another type is reported by the meters that read its column, and by no other', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await send('jobs', { units: 5, size: 1 });
  await send('jobs', { units: 'many', size: 2 }, { units: '7', size: 4 }, { size: 8 });
  const meters = {
    added: { namespace: 'jobs', aggregation: 'sum', value: 'units' },
    least: { namespace: 'jobs', aggregation: 'min', value: 'units' },
    chosen: { namespace: 'jobs', aggregation: 'sum', value: 'size', filter: 'units > 5' },
    other: { namespace: 'jobs', aggregation: 'sum', value: 'size' },
  };
  await store.apply({ meters });
  await expectQuantities(store, { added: '12', least: '5', chosen: '4', other: '15' });
  expect(await Promise.all(Object.keys(meters).map((name) => skippedBy(store, name)))).toEqual([1, 1, 1, 0]);
});

test('a meter may await its columns until the first event, and counts the rows that come before them', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await store.configure('llm', {});
  const { awaitedColumns } = await store.setMeter('fresh', {
    namespace: 'llm',
    aggregation: 'sum',
    value: 'usage.input - usage.cached',
    filter: "NOT free AND model != 'test' AND status < 500 AND NOT has(tags, 'x')",
    groupBy: ['model'],
  });
  expect(awaitedColumns).toEqual(['free', 'model', 'status', 'tags', 'usage.input', 'usage.cached']);
  await send('llm', { usage: { input: 10 } });
  await expectQuantities(store, { fresh: { '': '10' } });
  await send(
    'llm',
    { usage: { input: 20, cached: 5 }, model: 'm', free: false, status: '200', tags: ['y'] },
    { usage: { input: 40 }, free: true },
    { usage: { input: 80 }, status: '503' },
  );
  await expectQuantities(store, { fresh: { '': '10', m: '15' } });
  expect((await store.meter('fresh')).awaitedColumns).toBeUndefined();
});

test("a pattern's namespaces may give a name different types, and none holds up the others", async () => {
  const { store, send } = await storeAt('2026-04-25');
  const teams = { namespace: 'team-*', subject: 'namespace', groupBy: ['namespace'] };
  await store.setMeter('doubled', { ...teams, aggregation: 'sum', value: 'job.units * 2' });
  await store.setMeter('last', { ...teams, aggregation: 'latest', value: 'job.units' });
  await send('team-number', { job: { units: 1.5 } }, {});
  await send('team-integer', { job: { units: 2n ** 60n } });
  await send('team-text', { job: { units: '4' } }, { job: { units: 'four' } });
  await send('team-boolean', { job: { units: true } });
  await send('team-time', { job: { units: new Date(0) } });
  await send('team-none', { other: 1 });
  await expectQuantities(store, {
    doubled: {
      'team-number': '3',
      'team-integer': `${2n ** 61n}`,
      'team-text': '8',
      'team-boolean': '2',
      'team-none': '0',
    },
    last: { 'team-number': '1.5', 'team-integer': `${2n ** 60n}`, 'team-text': '4', 'team-boolean': '1' },
  });
  expect([await skippedBy(store, 'doubled'), await skippedBy(store, 'last')]).toEqual([2, 2]);
});

test('a void takes typed rows away as they were counted', async () => {
  const { store, send } = await storeAt('2026-04-25');
  const meter = { namespace: 'llm', value: 'usage.tokens', groupBy: ['stream'] };
  await send(
    'llm',
    { event_id: 'a', usage: { tokens: 2n ** 62n + 1n }, stream: true },
    { event_id: 'b', usage: { tokens: 7 }, stream: true },
    { event_id: 'c', usage: { tokens: 3 } },
    { event_id: 'd', stream: true },
  );
  await send('llm', { event_id: 'e', usage: { tokens: 'lots' } });
  await store.apply({
    meters: { total: { ...meter, aggregation: 'sum' }, least: { ...meter, aggregation: 'min' } },
  });
  await store.runBilling();
  await store.voidEvents('llm', { where: 'usage.tokens = 7 OR usage.tokens IS NULL', reason: 'test' });
  const left = { true: `${2n ** 62n + 1n}`, false: '3' };
  await expectQuantities(store, { total: left, least: left });
});

test('an alert reads typed and dotted columns', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await send('llm', { usage: { tokens: 2n ** 63n }, stream: true }, { stream: true });
  await store.setAlert('large', {
    kind: 'sql',
    sql: 'SELECT usage.tokens AS key FROM llm WHERE stream AND usage.tokens > 1000',
  });
  await store.checkAlerts();
  expect([...storageOf(store).metastore.applied.firings.values()].map(({ key }) => key)).toEqual([
    `${2n ** 63n}`,
  ]);
});

test("one customer's huge integer changes no other customer's usage, and wraps around in no meter", async () => {
  const { store, send } = await storeAt('2026-04-25');
  await send('jobs', { units: 4, rate: 0.5, start: 1 }, { units: -2, rate: 0.5, start: 1 });
  // Each expression, with its sum for those rows, and for a row with the greatest UInt64.
  const cases = [
    ['units * 1.5', '3'],
    ['units * rate', '1'],
    ['greatest(units, rate)', '4.5'],
    ['if(units > 0, units, rate) * 2', '9'],
    ['ifNull(units, 0.5)', '2'],
    ['intDiv(units, 2) * rate', '0.5'],
    ['ceil(units / 4) + sqrt(abs(units - units))', '1'],
    ['length(toString(units + 2))', '2'],
    ['(units - start) * rate', '0', '0.5'],
    ['round(units * 1000)', '2000', '18446744073709551615000'],
    ['greatest(ifNull(units, 0) * 10 - start, 0)', '39', '166020696663385964536'],
  ];
  const meters = cases.map(([value], at) => [`m${at}`, { namespace: 'jobs', aggregation: 'sum', value }]);
  await store.apply({ meters: Object.fromEntries(meters) });
  const sumOf = async (at, subject) =>
    (await store.usage(`m${at}`, { subjects: [subject] })).data[0]?.quantity;
  const expectSums = async () => {
    for (const [at, [value, sum]] of cases.entries()) expect(await sumOf(at, 'acme'), value).toBe(sum);
  };
  await send('jobs', { index1: 'long', units: 2n ** 62n });
  await expectSums();
  expect(await sumOf(9, 'long')).toBe(`${2n ** 62n * 1000n}`);
  await send('jobs', { index1: 'top', units: 2n ** 64n - 1n, start: 2n ** 64n - 2n, rate: 0.5 });
  await store.runBilling();
  await expectSums();
  for (const [at, [value, , sum]] of cases.entries())
    if (sum !== undefined) expect(await sumOf(at, 'top'), value).toBe(sum);
});

test('a row stays in the group that counted it when that column comes later, so its void corrects that group', async () => {
  const { store, send } = await storeAt('2026-04-25');
  await store.configure('team-a', {});
  const meter = { aggregation: 'sum', value: 'n', groupBy: ['stream', 'tier'] };
  await store.apply({
    meters: { one: { ...meter, namespace: 'team-a' }, all: { ...meter, namespace: 'team-*' } },
  });
  await send('team-a', { event_id: 'a1', n: 1 }, { event_id: 'a2', n: 2 });
  await send('team-b', { event_id: 'b1', n: 4 });
  await store.runBilling();
  await send('team-a', { n: 10, stream: false, tier: 0 }, { event_id: 'a3', n: 20 });
  await send('team-b', { event_id: 'b2', n: 40 });
  await store.runBilling();
  await send('team-b', { n: 100, stream: false, tier: 2n ** 60n });
  await store.setMeter('later', { ...meter, namespace: 'team-a' });
  const own = { [`false,${2n ** 60n}`]: '100' };
  await expectQuantities(store, {
    one: { ',': '3', 'false,0': '30' },
    all: { ',': '7', 'false,0': '70', ...own },
    later: { 'false,0': '33' },
  });
  await store.voidEvents('team-a', { eventIds: ['a1', 'a3'], reason: 'test' });
  await store.voidEvents('team-b', { eventIds: ['b1', 'b2'], reason: 'test' });
  await expectQuantities(store, {
    one: { ',': '2', 'false,0': '10' },
    all: { ',': '2', 'false,0': '10', ...own },
    later: { 'false,0': '12' },
  });
});

test.each(['team-a', 'team-*'])(
  'a void in %s is refused if a later column may have moved its rows to another group',
  async (namespace) => {
    const { store, send } = await storeAt('2026-04-25');
    await store.configure('team-a', {});
    const meter = { namespace, aggregation: 'sum', value: 'n' };
    await store.setMeter('steady', { ...meter, groupBy: { mode: "if(stream, 'stream', 'whole')" } });
    await store.setMeter('moved', { ...meter, groupBy: { mode: "concat('is-', toString(stream))" } });
    await send('team-a', { event_id: 'a', n: 1 }, { event_id: 'b', n: 2 });
    await store.runBilling();
    await send('team-a', { n: 10, stream: false }, { event_id: 'c', n: 20 });
    await store.runBilling();
    const failure = await failureOf(store.voidEvents('team-a', { eventIds: ['a'], reason: 'test' }));
    expect(failure.message).toContain('"moved" cannot tell where it had counted these rows');
    await store.voidEvents('team-a', { eventIds: ['c'], reason: 'test' });
    await expectQuantities(store, { moved: { 'is-': '3', 'is-false': '10' } });
    await store.deleteMeter('moved');
    await store.voidEvents('team-a', { eventIds: ['a'], reason: 'test' });
    await expectQuantities(store, { steady: { whole: '12' } });
  },
);
