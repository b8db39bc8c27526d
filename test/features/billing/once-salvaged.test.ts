// After a salvage, lost rows can be sent again. They come back, and each is billed once.
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { systemHost } from '../../../src/base/host/system-host.js';
import { salvage } from '../../../src/index.js';
import { flipBit } from '../../support/damage.js';
import { countOf, failureOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { counts, meteredStore, units, usageOf } from './resend-support.js';
import { at, UNITS } from './support.js';

const OWN_PARTS = { settings: { ownPartBytesMin: 1 } };

/** Closes the store, and damages the part that holds the first day of `api`. */
async function damageFirstDay({ store, directory }) {
  await store.flush();
  const { catalog, namespaceIds } = store.replica.applied;
  const [sections] = catalog.holdings.get(namespaceIds.get('api')).days.values();
  await store.close();
  for (const { file } of sections) flipBit(join(directory, file.key));
}

async function salvaged(world) {
  const result = await salvage(world.directory, { host: world.host });
  await world.restart();
  return result;
}

async function expectTotals({ store }, rows, usage) {
  for (const step of ['stats', 'runBilling']) {
    await store[step]();
    expect({ rows: await countOf(store, 'api'), usage: await usageOf(store) }).toEqual({ rows, usage });
  }
  expect((await store.verify()).problems).toEqual([]);
}

describe.each([
  ['ids', (store, name, length, row) => store.write('api', units(name, length, row))],
  [
    'a key',
    (store, name, length, row) => store.write('api', units('', length, row), { idempotencyKey: name }),
  ],
  [
    'a key for any namespace',
    (store, name, length, row) =>
      store.write(units('', length, { ...row, namespace: 'api' }), { idempotencyKey: name }),
  ],
])('with %s', (_, send) => {
  test('rows of a damaged part come back; those that were billed are not billed again, and the others are', async () => {
    const world = await meteredStore({}, OWN_PARTS);
    await send(world.store, 'billed', 1000);
    await world.store.runBilling();
    await send(world.store, 'unbilled', 30);
    await world.store.flush();
    world.turnTo('2026-03-11');
    await send(world.store, 'sound', 5);
    await damageFirstDay(world);
    expect(await salvaged(world)).toMatchObject({ rebuiltMarks: true, forgotMarks: undefined });
    await expectTotals(world, 5, 1005);
    const resend = async () => [
      await send(world.store, 'billed', 1000),
      await send(world.store, 'unbilled', 30),
      await send(world.store, 'sound', 5),
    ];
    expect(await resend()).toEqual([counts(1000, 0), counts(30, 0), counts(0, 5)]);
    expect(await resend()).toEqual([counts(0, 1000), counts(0, 30), counts(0, 5)]);
    await expectTotals(world, 1035, 1035);
  });

  test('billed rows of a lost entry of the log come back unbilled, also after a kill', async () => {
    const world = await meteredStore();
    await send(world.store, 'a', 10, { blob1: 'to be lost' });
    await world.store.runBilling();
    // What a kill would leave.
    const killed = tempDirectory();
    cpSync(world.directory, killed, { recursive: true });
    await world.store.close();
    rmSync(world.directory, { recursive: true });
    cpSync(killed, world.directory, { recursive: true });
    const log = join(world.directory, 'log', readdirSync(join(world.directory, 'log')).at(-1));
    flipBit(log, readFileSync(log).indexOf('to be lost'));
    expect((await salvaged(world)).lostEntries).toHaveLength(1);
    expect(await send(world.store, 'a', 10, { blob1: 'to be lost' })).toEqual(counts(10, 0));
    expect([await countOf(world.store, 'api'), await usageOf(world.store)]).toEqual([10, 10]);
  });

  test('meters that lagged at the loss, or were made after it, count the rows that come back', async () => {
    const world = await meteredStore({}, OWN_PARTS);
    await send(world.store, 'early', 10);
    await world.store.runBilling();
    await world.store.setMeter('lagging', UNITS);
    await damageFirstDay(world);
    await salvaged(world);
    await world.store.setMeter('later', UNITS);
    await world.store.setMeter('unfilled', { ...UNITS, backfill: false });
    await world.store.runBilling();
    await send(world.store, 'early', 10);
    for (const step of ['stats', 'flush', 'runBilling']) {
      await world.store[step]();
      const usage = {};
      for (const meter of ['units', 'lagging', 'later', 'unfilled'])
        usage[meter] = await usageOf(world.store, meter);
      expect(usage).toEqual({ units: 10, lagging: 10, later: 10, unfilled: 0 });
    }
  });

  test('rows that are lost again before the next run come back again, and are billed once', async () => {
    const world = await meteredStore({}, OWN_PARTS);
    await send(world.store, 'a', 10);
    await world.store.runBilling();
    for (let loss = 0; loss < 2; loss++) {
      await damageFirstDay(world);
      await salvaged(world);
      expect(await send(world.store, 'a', 10)).toEqual(counts(10, 0));
    }
    await expectTotals(world, 10, 10);
  });

  test.each([
    ['a range of time', { from: '2026-03-10T00:00:00Z', to: '2026-03-10T01:00:00Z' }, 5],
    ['a customer', { index: 'leaver' }, 2],
    ['a customer in a range', { index: 'leaver', from: '2026-03-10T01:00:00Z' }, 4],
  ])('rows that were erased as %s stay away, and the lost ones come back', async (_what, erasure, left) => {
    const world = await meteredStore({}, OWN_PARTS);
    const sendAll = async () => {
      await send(world.store, 'untimed', 1, { index1: 'leaver' });
      await send(world.store, 'early', 1, { index1: 'leaver', timestamp: at('2026-03-10T00:30Z') });
      await send(world.store, 'late', 3, { index1: 'leaver', timestamp: at('2026-03-10T02:00Z') });
      await send(world.store, 'other', 2, { timestamp: at('2026-03-10T02:00Z') });
    };
    await sendAll();
    await world.store.erase('api', erasure);
    await world.store.purge();
    await damageFirstDay(world);
    world.turnTo('2026-03-12');
    await salvaged(world);
    await sendAll();
    await expectTotals(world, left, 7);
  });

  test('rows that were erased by a value of any type stay away', async () => {
    const erased = {
      email: 'ada@example.com',
      seats: 0,
      id: 2n ** 63n,
      ok: true,
      due: new Date(1),
      tags: ['a', 'b'],
    };
    const columns = {
      email: 'text',
      seats: 'number',
      id: 'integer',
      ok: 'boolean',
      due: 'time',
      tags: 'text[]',
    };
    const world = await meteredStore({}, OWN_PARTS);
    await world.store.write('api', units('', 1, { timestamp: at('2026-03-11') }));
    await world.store.configure('api', { columns });
    const sendAll = async () => {
      for (const [name, value] of Object.entries(erased)) await send(world.store, name, 1, { [name]: value });
      await send(world.store, 'other', 2, { blob9: erased.email, id: -1, ok: false, tags: ['a'] });
    };
    await sendAll();
    for (const [column, value] of Object.entries({
      ...erased,
      id: `${erased.id}`,
      due: erased.due.toISOString(),
      tags: 'b',
    }))
      await world.store.erase('api', { column, value });
    await world.store.purge();
    await damageFirstDay(world);
    await salvaged(world);
    await sendAll();
    await expectTotals(world, 3, 9);
  });

  test('a second salvage still knows what the first gave up', async () => {
    const world = await meteredStore({}, OWN_PARTS);
    for (const name of ['first', 'second']) {
      await send(world.store, name, 10);
      await world.store.runBilling();
      await damageFirstDay(world);
      await salvaged(world);
    }
    world.turnTo('2026-08-01');
    await world.reclaim();
    for (const name of ['first', 'second']) await send(world.store, name, 10);
    await expectTotals(world, 20, 20);
  });
});

test.each(['a', ''])(
  'of a request that lost one of its days, only that day comes back (ids: %j)',
  async (prefix) => {
    lower({
      'mark-store MARKS_PER_PAGE': 2,
      'rebuild-marks STATEMENT_ROWS_MAX': 4,
      'rebuild-marks STATEMENT_SECTIONS_MAX': 1,
      'rebuild-marks ROWS_PER_TURN': 2,
    });
    const world = await meteredStore({}, OWN_PARTS);
    const rows = units(prefix, 9).map((row, n) => ({ ...row, timestamp: at(`2026-03-0${1 + (n % 3)}`) }));
    const send = () => world.store.write('api', rows, prefix ? {} : { idempotencyKey: 'key' });
    await send();
    await world.store.runBilling();
    await damageFirstDay(world);
    await salvaged(world);
    expect(await send()).toEqual(counts(3, 6));
    await expectTotals(world, 9, 9);
  },
);

test('erased rows stay away, and a deleted namespace stays billed', async () => {
  const world = await meteredStore(
    { namespaces: { api: {}, web: {} }, meters: { web: { ...UNITS, namespace: 'web' } } },
    OWN_PARTS,
  );
  const rows = [...units('a', 2), ...units('b', 3, { index1: 'leaver' })];
  for (const name of ['api', 'web']) await world.store.write(name, rows);
  await world.store.erase('api', { index: 'leaver' });
  await world.store.deleteNamespace('web');
  await world.store.purge();
  await damageFirstDay(world);
  await salvaged(world);
  expect(await world.store.write('api', rows)).toEqual(counts(2, 3));
  await world.store.write('web', rows);
  await expectTotals(world, 2, 5);
  expect(await usageOf(world.store, 'web')).toBe(5);
});

test('a meter that was made after the loss counts the rows that come back', async () => {
  const world = await meteredStore({}, OWN_PARTS);
  await world.store.write('api', units('a', 10));
  await world.store.runBilling();
  await damageFirstDay(world);
  await salvaged(world);
  await world.store.deleteMeter('units');
  await world.store.setMeter('units', UNITS);
  await world.store.runBilling();
  await world.store.write('api', units('a', 10));
  await expectTotals(world, 10, 10);
});

test('marks that are gone are rebuilt for rows of any age, and the salvage says what is forgotten', async () => {
  const world = await meteredStore();
  await world.store.write('api', units('a', 10));
  await world.store.flush();
  await world.store.close();
  world.turnTo('2027-03-10');
  rmSync(join(world.directory, 'marks'), { recursive: true });
  expect(await salvaged(world)).toMatchObject({ rebuiltMarks: true, forgotMarks: true });
  expect(await world.store.write('api', units('a', 11))).toEqual(counts(1, 10));
});

test('a corrected event whose part is lost comes back, though its voided copy is sound', async () => {
  const world = await meteredStore({}, OWN_PARTS);
  await world.store.write('api', units('a', 1, { double1: 50 }));
  await world.store.runBilling();
  await world.store.voidEvents('api', { eventIds: ['a-0'], reason: 'r', allowResend: true });
  const correct = () => world.store.write('api', units('a', 1, { timestamp: at('2026-03-09') }));
  await correct();
  await world.store.runBilling();
  await damageFirstDay(world);
  await salvaged(world);
  expect([await correct(), await correct()]).toEqual([counts(1, 0), counts(0, 1)]);
  await world.store.runBilling();
  expect(await usageOf(world.store)).toBe(1);
});

const flipAt = (share) => (path) => flipBit(path, Math.floor(share * (statSync(path).size - 1)));

test.each([
  ['a page of a run', /\.ids$/, flipAt(0), { hasKey: true, idsMin: 200 }],
  ['the index of a run', /\.ids$/, flipAt(1), { hasKey: true, idsMin: 150 }],
  ['a missing run', /\.ids$/, rmSync, { hasKey: true, idsMin: 150 }],
  ['the list of runs', /^ids-manifest$/, flipAt(0.5), { hasKey: true, idsMin: 0 }],
  ['RocksDB', /^CURRENT$/, flipAt(0), { hasKey: false, idsMin: 300 }],
])(
  'a salvage of %s forgets only the marks that depend on it',
  async (_, pattern, damage, { hasKey, idsMin }) => {
    lower({ 'id-store PAGES_PER_SCAN': 1 });
    const world = await meteredStore({}, OWN_PARTS);
    const sendKeyed = () => world.store.write('other', [{}], { idempotencyKey: 'key' });
    await sendKeyed();
    for (const prefix of ['a', 'b']) {
      await world.store.write('api', units(prefix, 150));
      await world.store.runBilling();
    }
    await damageFirstDay(world);
    const marks = join(world.directory, 'marks');
    damage(
      join(
        marks,
        readdirSync(marks).find((name) => pattern.test(name)),
      ),
    );
    expect((await salvaged(world)).forgotMarks).toBe(true);
    expect((await sendKeyed()).duplicates).toBe(Number(hasKey));
    await world.store.write('api', [...units('a', 150), ...units('b', 150)]);
    await world.store.runBilling();
    // Each id that is forgotten is billed again.
    expect(await usageOf(world.store)).toBeLessThanOrEqual(600 - idsMin);
  },
);

test.each([1, 2, 3, 4])(
  'a salvage that fails at its rename number %i, and is run again, forgets nothing',
  async (failing) => {
    const world = await meteredStore({}, OWN_PARTS);
    await world.store.write('api', units('a', 10));
    await world.store.runBilling();
    await damageFirstDay(world);
    let renames = 0;
    const rename = (from, to) =>
      ++renames === failing ? Promise.reject(new Error('EIO')) : systemHost.disk.rename(from, to);
    await failureOf(
      salvage(world.directory, { host: { ...world.host, disk: { ...systemHost.disk, rename } } }),
    );
    await salvaged(world);
    expect(await world.store.write('api', units('a', 10))).toEqual(counts(10, 0));
    await expectTotals(world, 10, 10);
  },
);
