import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { METERS_PER_QUERY } from '../../../src/features/billing/rollups/rollup-batches.js';
import { DAY, recordingLogger, rowsOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { at, meteredAt, perUnit, UNITS } from './support.js';

const QUARTER_HOUR = 900_000;
const totalOf = async (store, meter) => (await store.usage(meter)).data[0]?.quantity;
const spoolsIn = (directory) =>
  readdirSync(join(directory, 'scratch')).filter((name) => name.endsWith('.rollups'));

test('a day with over 32 MiB of rollups is rolled up, and its meter can be changed afterwards', async () => {
  const { store, directory } = await meteredAt('2026-03-10');
  const customers = Array.from({ length: 1000 }, (_, number) => `${number}`.padEnd(250, '-'));
  for (let quarter = 0; quarter < 96; quarter++) {
    const timestamp = at('2026-03-09') + quarter * QUARTER_HOUR;
    await store.write(
      'api',
      customers.map((index1) => ({ index1, timestamp, double1: 2 })),
    );
  }
  expect(await store.runBilling()).toMatchObject({ rollupRows: 96_000, failures: [] });
  const [[bytes]] = await rowsOf(store, 'SELECT sum(length(series) + length(subject)) FROM _rollups');
  expect(Number(bytes)).toBeGreaterThan(32 * 2 ** 20);
  expect([await totalOf(store, 'units'), spoolsIn(directory)]).toEqual(['192000', []]);
  await store.setMeter('units', { ...UNITS, value: 'double1 / 2' });
  expect(await totalOf(store, 'units')).toBe('96000');
});

test.each([
  ['parts of days', { 'roll-up WAITING_BYTES_MAX': 1, 'rollup-batches PIECE_BYTES_MAX': 700 }],
  ['runs of days', { 'roll-up WAITING_BYTES_MAX': 6000 }],
  ['one piece for each meter', { 'roll-up WAITING_BYTES_MAX': 20_000, 'job-engine GROUPING_BYTES_MAX': 1 }],
])('rows that are rolled up in %s give the same usage', async (_, thresholds) => {
  lower(thresholds);
  const meters = { calls: { namespace: 'api', aggregation: 'count', groupBy: ['blob1'] } };
  const { store } = await meteredAt('2026-03-10', { meters });
  await store.write(
    'api',
    Array.from({ length: 300 }, (_, row) => ({
      index1: `customer-${row % 7}`,
      timestamp: at('2026-03-01') + (row % 6) * DAY + Math.floor((row / 299) * (DAY - 1)),
      blob1: `group-${row % 5}`,
      double1: row,
    })),
  );
  const request = { window: 'day', groupBy: ['subject'] };
  const ask = () =>
    Promise.all([store.usage('units', request), store.usage('calls', { ...request, groupBy: ['blob1'] })]);
  const fromRows = await ask();
  expect((await store.runBilling()).failures).toEqual([]);
  expect([await ask(), await totalOf(store, 'units')]).toEqual([fromRows, '44850']);
});

// Crosses 'rollup-batches METERS_PER_QUERY'.
test('more meters of one kind than a query takes each count their own namespace', async () => {
  const names = Array.from({ length: METERS_PER_QUERY + 1 }, (_, number) => `n${number}`);
  const { store } = await meteredAt('2026-03-10', {
    namespaces: Object.fromEntries(['api', ...names].map((name) => [name, {}])),
    meters: Object.fromEntries(names.map((name) => [name, { ...UNITS, namespace: name }])),
  });
  await store.write(names.map((namespace, number) => ({ namespace, index1: namespace, double1: number })));
  await store.runBilling();
  const serials = new Map((await store.meters()).map(({ name, serial }) => [name, serial]));
  expect(await rowsOf(store, 'SELECT series, value FROM _rollups ORDER BY toUInt32(value)')).toEqual(
    names.map((name, number) => [`${serials.get(name)}/${name}`, `${number}`]),
  );
});

test('a disk that fills up under a later piece leaves none of the earlier ones, and the next run counts all', async () => {
  const { store, host, use, directory } = await meteredAt('2026-03-10', {}, { logger: recordingLogger() });
  lower({ 'roll-up WAITING_BYTES_MAX': 1 });
  for (const day of ['01', '02', '03']) await use(`2026-03-${day}`, 1);
  const { open } = host.disk;
  let spools = 0;
  host.disk.open = (path, mode) =>
    path.endsWith('.rollups') && ++spools === 3
      ? Promise.reject(Object.assign(new Error('no space left on device'), { code: 'ENOSPC' }))
      : open(path, mode);
  expect(await store.runBilling()).toMatchObject({ rollupRows: 0, failures: [{ meter: 'units' }] });
  expect(await store.runBilling()).toMatchObject({ rollupRows: 3, failures: [] });
  expect([await totalOf(store, 'units'), spoolsIn(directory)]).toEqual(['3', []]);
});

test('a unique count is billed though its values do not fit in the memory of a query', async () => {
  // Each row stands for a hundred, so a query must take fewer of them.
  lower({ 'roll-up WAITING_BYTES_MAX': 1 });
  const { store, turnTo } = await meteredAt(
    '2026-02-20',
    {
      meters: {
        units: {
          ...UNITS,
          aggregation: 'uniqueCount',
          value: 'arrayJoin(range(toUInt32(double1), toUInt32(double1) + 100))',
        },
      },
      plans: { p: perUnit(1) },
      customers: { acme: { plan: 'p' } },
    },
    { settings: { queryMemoryBytesMax: 160 * 2 ** 20 } },
  );
  for (let day = 0; day < 20; day++) {
    await store.write(
      'api',
      Array.from({ length: 1100 }, (_, row) => ({
        index1: 'acme',
        timestamp: at('2026-02-01') + day * DAY,
        double1: 100 * (1100 * day + row),
      })),
    );
  }
  turnTo('2026-03-02');
  expect((await store.runBilling()).failures).toEqual([]);
  expect(await store.statements()).toMatchObject([{ total: '2200000.00' }]);
});
