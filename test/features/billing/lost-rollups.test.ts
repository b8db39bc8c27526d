// Usage whose rollups a salvage gives up is rolled up again from its rows, or shown as lost.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGGREGATIONS } from '../../../src/features/billing/records.js';
import { salvage } from '../../../src/index.js';
import { ROLLUPS_NAMESPACE } from '../../../src/storage/state/system-namespaces.js';
import { flipBit } from '../../support/damage.js';
import { meteredAt, perUnit, UNITS } from './support.js';

const TERMS = { plans: { p: perUnit(1) }, billing: { default: { plan: 'p' } } };

const totalsOf = async ({ store }) => (await store.statements()).map(({ total }) => total);

function partsOf({ store }, id) {
  const parts = [...store.replica.applied.catalog.parts.values()];
  return parts.filter(({ sections }) => sections.some(({ namespaceId }) => namespaceId === id));
}

async function lose(world, parts = partsOf(world, ROLLUPS_NAMESPACE.id)) {
  expect(parts.length).toBeGreaterThan(0);
  await world.store.close();
  for (const { file } of parts) flipBit(join(world.directory, file.key));
  await salvage(world.directory, { host: world.host });
  await world.restart();
}

async function runAt(world, time) {
  world.turnTo(time);
  expect((await world.store.runBilling()).failures).toEqual([]);
}

test('every aggregation is whole again, where other rollups of the same quarter hour are left', async () => {
  const meters = Object.fromEntries(
    AGGREGATIONS.map((aggregation) => [
      aggregation,
      { ...UNITS, aggregation, value: aggregation === 'count' ? undefined : 'double1', groupBy: ['blob1'] },
    ]),
  );
  const world = await meteredAt('2026-03-10', { meters }, { settings: { mergeIntervalMs: Infinity } });
  const usage = () =>
    Promise.all(
      AGGREGATIONS.map((name) => world.store.usage(name, { window: 'day', groupBy: ['subject', 'blob1'] })),
    );
  await world.use('2026-03-05T00:02Z', 0.1, 'acme', { _sample_interval: 3 });
  await world.use('2026-03-05T00:03Z', 9);
  await world.use('2026-03-05T00:00Z', 4);
  await world.use('2026-03-06', 7, 'bolt', { blob1: 'x'.repeat(2000) });
  await world.store.runBilling();
  const first = partsOf(world, ROLLUPS_NAMESPACE.id);
  await world.use('2026-03-05T00:01Z', 4);
  await world.use('2026-03-06', 2, 'bolt', { blob1: 'x'.repeat(2000) });
  await world.store.runBilling();
  await world.use('2026-03-05', 5);
  const before = await usage();

  await lose(world, first);
  expect(await usage()).not.toEqual(before);
  expect((await world.store.billing()).pausedBecause).toContain('lost rollups');
  for (const time of ['2026-03-11', '2026-03-12']) {
    await runAt(world, time);
    expect(await usage()).toEqual(before);
  }
  expect((await world.store.billing()).lostUsage).toEqual([]);
  expect((await world.store.verify()).problems).toEqual([]);
});

test('an open period is billed in full, and a closed one is not billed again', async () => {
  const world = await meteredAt('2026-03-10', TERMS);
  await world.use('2026-03-05', 60);
  await runAt(world, '2026-04-02');
  await world.use('2026-03-05', 2);
  await world.use('2026-04-01', 10);
  await world.store.runBilling();
  await lose(world);
  await runAt(world, '2026-05-02');
  await runAt(world, '2026-06-02');
  expect(await totalsOf(world)).toEqual(['60.00', '12.00']);
});

test('retention keeps the rows until they are rolled up again', async () => {
  const world = await meteredAt('2026-03-10', { ...TERMS, namespaces: { api: { retention: '10d' } } });
  await world.use('2026-03-05', 60);
  await world.store.runBilling();
  await lose(world);
  world.turnTo('2026-03-25');
  await world.store.sweep();
  await runAt(world, '2026-04-02');
  expect(await totalsOf(world)).toEqual(['60.00']);
});

test.each([
  [
    'have expired',
    async ({ store }) => {
      await store.configure('api', { retention: '3d' });
      await store.sweep();
    },
  ],
  [
    'were erased',
    async ({ store }) => {
      await store.erase('api', { index: 'acme', to: '2026-03-06T00:00:00Z' });
      await store.purge();
    },
  ],
  [
    'were counted by other rules',
    async (world) => {
      // An erasure keeps a changed meter from counting everything anew.
      await world.store.erase('api', { index: 'nobody', to: '2026-01-01T00:00:00Z' });
      world.turnTo('2026-03-10T12:00Z');
      await world.store.setMeter('units', { ...UNITS, value: 'double1 * 1 + 0' });
    },
  ],
])('a day whose rows %s is shown as lost, and the others are billed', async (_, removeRows) => {
  const world = await meteredAt('2026-03-10', TERMS);
  await world.use('2026-03-05', 60);
  await world.store.runBilling();
  await removeRows(world);
  world.turnTo('2026-03-12');
  await world.use('2026-03-11', 7);
  await world.store.runBilling();
  await lose(world);
  await runAt(world, '2026-04-02');
  expect(await totalsOf(world)).toEqual(['7.00']);
  expect((await world.store.billing()).lostUsage).toEqual([{ meter: 'units', days: ['2026-03-05'] }]);
});

test.each([
  ['together', (rows, rollups) => [[...rows, ...rollups]]],
  ['in that order', (rows, rollups) => [rows, rollups]],
  ['the other way round', (rows, rollups) => [rollups, rows]],
])('a day that loses its rows and its rollups, %s, is shown as lost', async (_, salvagesOf) => {
  const world = await meteredAt('2026-03-10', TERMS);
  await world.use('2026-03-05', 60);
  await world.store.runBilling();
  await world.store.flush();
  const rows = partsOf(world, world.store.replica.applied.namespaceIds.get('api'));
  for (const parts of salvagesOf(rows, partsOf(world, ROLLUPS_NAMESPACE.id))) await lose(world, parts);
  expect((await world.store.billing()).lostUsage).toEqual([{ meter: 'units', days: ['2026-03-05'] }]);
});
