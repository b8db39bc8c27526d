// How long a metered namespace remembers.
import { describe, expect, test } from 'vitest';
import { restore } from '../../../src/index.js';
import { countOf, failureOf, openStore, storageOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { counts, meteredStore, units, usageOf } from './resend-support.js';
import { at, UNITS } from './support.js';

const MARCH_10 = { timestamp: at('2026-03-10') };

describe('a billed event that is sent again', () => {
  test.each(['2026-04-12', '2031-01-01'])('on %s is a duplicate, by its id or by its key', async (day) => {
    const world = await meteredStore();
    const send = async () => [
      await world.store.write('api', units('timed', 2, MARCH_10)),
      await world.store.write('api', units('untimed', 2)),
      await world.store.write('api', units('', 2), { idempotencyKey: 'key' }),
      await world.store.write(units('', 2, { namespace: 'api' }), { idempotencyKey: 'key' }),
    ];
    await send();
    await world.store.runBilling();
    world.turnTo(day);
    await world.reclaim();
    await world.restart();
    expect(await send()).toEqual(Array(4).fill(counts(0, 2)));
    expect(await world.store.write('api', units('late', 1, MARCH_10))).toEqual(counts(1, 0));
    await world.store.runBilling();
    expect(await usageOf(world.store)).toBe(9);
  });

  test('is a duplicate for a meter that is made later than its row, or made again', async () => {
    const world = await meteredStore();
    await world.store.write('web', units('a', 3));
    for (const day of ['2026-07-01', '2026-11-01']) {
      world.turnTo(day);
      await world.reclaim();
      expect(world.markCount()).toBe(0);
      await world.store.setMeter('later', { ...UNITS, namespace: 'web' });
      expect(await world.store.write('web', units('a', 3))).toEqual(counts(0, 3));
      expect(await usageOf(world.store, 'later')).toBe(3);
      await world.store.deleteMeter('later');
      await world.store.flush();
    }
  });

  test('is a duplicate by its key for a meter that is made later, for as long as its rows are kept', async () => {
    const world = await meteredStore();
    await world.store.deleteMeter('units');
    const send = async () => [
      await world.store.write('web', units('', 2), { idempotencyKey: 'key' }),
      await world.store.write(units('', 2, { namespace: 'web' }), { idempotencyKey: 'key' }),
    ];
    await send();
    await world.store.flush();
    world.turnTo('2026-07-01');
    await world.reclaim();
    await world.store.setMeter('later', { ...UNITS, namespace: 'web' });
    expect(await send()).toEqual([counts(0, 2), counts(0, 2)]);
    expect(await usageOf(world.store, 'later')).toBe(4);
    await world.store.deleteMeter('later');
    await world.store.configure('web', { retention: '30d' });
    await world.store.sweep();
    await world.reclaim();
    expect(world.markCount()).toBe(0);
  });

  test('waits while the ids for a new meter are read, and is refused if that takes long; recent rows pass', async () => {
    const world = await meteredStore({}, { settings: { writeWaitMsMax: 10 } });
    await world.store.write('web', units('a', 3, MARCH_10));
    await world.store.flush();
    world.turnTo('2026-07-01');
    await world.reclaim();
    const { files } = storageOf(world.store).parts;
    const isIntact = files.isIntact.bind(files);
    let goOn = () => {};
    const slowDisk = new Promise((resolve) => {
      goOn = resolve;
    });
    files.isIntact = (file, extent, signal) =>
      extent === 'whole'
        ? slowDisk.then(() => isIntact(file, extent, signal))
        : isIntact(file, extent, signal);
    await world.store.setMeter('later', { ...UNITS, namespace: 'web' });
    for (const row of [MARCH_10, {}])
      expect((await failureOf(world.store.write('web', units('a', 3, row)))).type).toBe('overloaded');
    expect(await world.store.write('web', units('b', 1, { timestamp: at('2026-06-30') }))).toEqual(
      counts(1, 0),
    );
    goOn();
    await world.restart();
    expect(await world.store.write('web', units('a', 3, MARCH_10))).toEqual(counts(0, 3));
  });

  test('is a duplicate in a store that is restored from a backup', async () => {
    const world = await meteredStore();
    const backup = tempDirectory();
    const restored = tempDirectory();
    await world.store.write('api', units('a', 3));
    await world.store.flush();
    world.turnTo('2026-07-01');
    await world.reclaim();
    await world.store.backup(backup);
    await restore(backup, restored);
    const store = await openStore(restored, { host: world.host });
    expect(await store.write('api', units('a', 4))).toEqual(counts(1, 3));
  });

  test('is a duplicate after its row was erased', async () => {
    const world = await meteredStore();
    await world.store.write('api', units('a', 3));
    await world.store.erase('api', { index: 'acme' });
    await world.store.purge();
    world.turnTo('2026-07-01');
    await world.reclaim();
    expect(await world.store.write('api', units('a', 3))).toEqual(counts(0, 3));
    expect([await countOf(world.store, 'api'), await usageOf(world.store)]).toEqual([0, 3]);
  });

  test.each(['32d', '1h'])(
    'counts again once the window of %s that an admin has set is over',
    async (dedupWindow) => {
      const world = await meteredStore({ namespaces: { api: { dedupWindow } } });
      await world.store.write('api', units('a', 1));
      expect(await world.store.write('api', units('a', 1))).toEqual(counts(0, 1));
      world.turnTo('2026-06-01');
      await world.reclaim();
      expect(world.markCount()).toBe(0);
      expect(await world.store.write('api', units('a', 1))).toEqual(counts(1, 0));
    },
  );
});

describe('under a retention', () => {
  async function sweptOn(world, day) {
    world.turnTo(day);
    await world.store.runBilling();
    await world.store.sweep();
    await world.reclaim();
  }

  test('an id outlasts its row until its 32 days are over, and the row cannot come back with its own time', async () => {
    const world = await meteredStore({ namespaces: { api: { retention: '2d' } } });
    await world.store.write('api', units('a', 3));
    await sweptOn(world, '2026-04-10');
    expect(await countOf(world.store, 'api')).toBe(0);
    expect(await world.store.write('api', units('a', 3))).toEqual(counts(0, 3));
    await world.store.configure('api', { retention: 'forever' });
    await sweptOn(world, '2026-06-01');
    expect((await failureOf(world.store.write('api', units('a', 3, MARCH_10)))).type).toBe('invalid-row');
    expect(await usageOf(world.store)).toBe(3);
  });

  test('marks go after their rows, and only those of that namespace', async () => {
    lower({ 'ttl-hash RECORDS_PER_CALL': 2 });
    const names = ['api', 'a', 'b'];
    const world = await meteredStore({
      namespaces: Object.fromEntries(names.map((name) => [name, { retention: '100d' }])),
    });
    await world.store.configure('kept', {});
    for (const namespace of ['a', 'b', 'kept'])
      await world.store.setMeter(namespace, { ...UNITS, namespace });
    const send = (name, prefix) => world.store.write(name, units(prefix, 10));
    for (const name of [...names, 'kept']) await send(name, 'march');
    await sweptOn(world, '2026-06-15');
    await send('api', 'june');
    expect(world.markCount()).toBe(50);
    await sweptOn(world, '2026-06-25');
    await world.restart();
    expect(world.markCount()).toBe(20);
    expect([await send('api', 'march'), await send('api', 'june')]).toEqual([counts(10, 0), counts(0, 10)]);
  });

  test.each([
    ['a hold', (store) => store.placeHold('api', 'case', { from: '2026-03-10', to: '2026-03-10' })],
    ['a longer retention', (store) => store.configure('api', { retention: '1y' })],
  ])('%s keeps the ids with the rows', async (_, keep) => {
    const world = await meteredStore({ namespaces: { api: { retention: '60d' } } });
    await world.store.write('api', units('a', 3));
    world.turnTo('2026-03-20');
    await world.store.write('api', units('b', 1));
    await keep(world.store);
    await sweptOn(world, '2026-09-01');
    expect(await world.store.write('api', units('a', 3))).toEqual(counts(0, 3));
  });

  test('a row that arrives a day before its time keeps its id to its end', async () => {
    const world = await meteredStore({ namespaces: { api: { retention: '60d' } } });
    await world.store.write('api', [...units('a', 1, { timestamp: at('2026-03-11') }), ...units('b', 1)]);
    await sweptOn(world, '2026-05-10T12:00Z');
    expect(await countOf(world.store, 'api')).toBe(1);
    expect(await world.store.write('api', units('a', 1))).toEqual(counts(0, 1));
  });
});
