import { rmSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { playYear } from '../../../bench/support/budget-year.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { open } from '../../../src/index.js';
import { journalRoomOf } from '../../../src/storage/disk/disk-budget.js';
import { eventually } from '../../support/processes.js';
import { seedFor } from '../../support/random.js';
import { DAY, failureOf, NOW, openStore, storageOf, tempDirectory, turnedHost } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { agesIn, auditOf, bulk, daysAgo, range, sizeOfFiles } from './support.js';

const UNIT = 100_000;
const settings = { packBytesMax: 0, writeWaitMsMax: 60_000, sweepIntervalMs: 2 ** 31 - 1 };

/** Fills each namespace with so many days of one unit, and opens the store again with room for about `units`. */
async function filled(days, units, prepare = async () => {}) {
  const directory = tempDirectory();
  const host = turnedHost();
  const store = await openStore(directory, { settings });
  for (const [name, count] of Object.entries(days))
    await store.write(
      name,
      range(0, count - 1).flatMap((age) => bulk(UNIT, daysAgo(age))),
    );
  await prepare(store);
  await store.compact();
  const unitBytes = (await store.stats()).bytes / Object.values(days).reduce((sum, count) => sum + count);
  await store.close();
  const stateBytes = statSync(`${directory}/state.sqlite`).size;
  const lastingBytes = (units + 0.4) * unitBytes + stateBytes;
  const budgetBytes = Math.round((lastingBytes + journalRoomOf(lastingBytes, stateBytes)) / (0.98 - 1 / 32));
  return {
    store: await openStore(directory, { host, settings, diskBudget: `${budgetBytes}` }),
    directory,
    host,
    budgetBytes,
  };
}
const daysKept = async (store) => (await store.namespaces()).map(({ partitions }) => partitions);
const HOLDINGS = { a: 10, b: 50, c: 100 };

test('a sweep that runs out of rounds leaves the rest to the next', async () => {
  lower({ 'sweeper ROUNDS_MAX': 1 });
  const { store, directory, budgetBytes } = await filled({ a: 2, b: 20 }, 10);
  expect((await store.sweep()).rows).toBeGreaterThan(0);
  await store.sweep();
  await store.flush();
  expect((await daysKept(store))[0]).toBe(2);
  expect(sizeOfFiles(directory)).toBeLessThanOrEqual(budgetBytes);
});

test('with room for 90 and holdings of 10, 50 and 100, they keep their newest 10, 40 and 40', async () => {
  const { store, directory, budgetBytes } = await filled(HOLDINGS, 90);
  await store.write('a', [{}]);
  await store.sweep();
  expect([await daysKept(store), await agesIn(store, 'c')]).toEqual([[10, 40, 40], range(0, 39)]);
  expect(sizeOfFiles(directory)).toBeLessThan(budgetBytes);
  expect((await auditOf(store, 'drop%')).map(([action, target]) => `${action} ${target}`)).toEqual([
    'drop.budget b',
    'drop.budget c',
  ]);
  expect((await failureOf(store.write('c', [daysAgo(40)]))).message).toContain('is closed');
  const { namespaces, usedBytes } = await store.storage();
  expect(namespaces[2]).toMatchObject({
    oldestDay: '2026-01-30',
    bytesPerDay: expect.closeTo(1.05 * UNIT, -4),
    isRefused: false,
  });
  // All three grow alike, so in the end each has a third.
  expect([namespaces.map(({ expectedDays }) => expectedDays), usedBytes]).toEqual([
    [30, 30, 30],
    sizeOfFiles(directory),
  ]);
});

test.each([
  ['a weight', (store) => store.configure('c', { weight: 3 })],
  ['a minimum', (store) => store.configure('c', { minRetention: '59d' })],
  ['a hold', (store) => store.placeHold('c', 'case', { from: '2025-12-01', to: '2026-01-28' })],
])('%s moves room from one to another', async (_, prepare) => {
  const { store } = await filled(HOLDINGS, 90, prepare);
  await store.write('a', [{}]);
  await store.sweep();
  expect(await daysKept(store)).toEqual([10, 20, 60]);
});

test('if the floors do not fit, only who is over its share is refused, and the others keep their shares', async () => {
  const { store, host } = await filled(HOLDINGS, 90, (open) => open.configure('c', { retention: 'forever' }));
  expect(await failureOf(store.write('c', [{}]))).toMatchObject({
    type: 'over-share',
    message: expect.stringContaining('"c"'),
  });
  expect(await store.doctor()).toMatchObject([
    { condition: 'over-share', summary: expect.stringContaining('507: "c".') },
  ]);
  lower({ 'room-checks NAMES_MAX': 0 });
  expect((await store.doctor())[0].summary).toContain('and others');
  for (const name of ['a', 'b', 'new']) for (const _ of range(1, 3)) await store.write(name, bulk(10_000));
  expect((await store.storage()).namespaces.map(({ isRefused }) => isRefused)).toEqual([
    false,
    false,
    true,
    false,
  ]);
  const [a, b, c] = await daysKept(store);
  expect([a, b >= 39, c]).toEqual([10, true, 100]);
  await store.configure('c', { retention: null });
  host.timeMs += 5000;
  await store.write('c', [{}]);
});

test("a flood of today's rows takes no more than its share, and is then refused until tomorrow", async () => {
  const { store, directory, host, budgetBytes } = await filled({ a: 10, b: 50 }, 60);
  let refusal = null;
  while (refusal === null) {
    await store.write('flood', bulk(UNIT / 5)).catch((error) => {
      refusal = error;
    });
    expect(sizeOfFiles(directory)).toBeLessThanOrEqual(budgetBytes);
  }
  const [a, b] = await daysKept(store);
  expect([refusal.type, a, b >= 24 && b <= 26]).toEqual(['over-share', 10, true]);
  await store.write('a', [{}]);
  host.timeMs += DAY;
  await store.write('flood', [{}]);
});

test('a write far larger in the log than in its part evicts nothing for that', async () => {
  const { store } = await filled({ a: 10, b: 30 }, 45);
  await store.write(
    'c',
    range(1, 30_000).map(() => daysAgo(3, { blob1: 'x'.repeat(100) })),
  );
  await store.sweep();
  expect(await daysKept(store)).toEqual([10, 30, 1]);
});

test('a tenant kept for ever is refused before a small one that has only today', async () => {
  const { store } = await filled({ hog: 44, small: 2 }, 44, (open) =>
    open.configure('hog', { retention: 'forever' }),
  );
  await store.write('small', [{}]);
  expect((await failureOf(store.write('hog', [{}]))).type).toBe('over-share');
});

test('failing queries fill _queries, and cost no tenant a day', async () => {
  const { store: first, directory, host } = await filled({ a: 10 }, 12);
  await first.close();
  const store = await openStore(directory, {
    host,
    settings: { ...settings, monitorIntervalMs: 2 ** 31 - 1 },
  });
  for (const [row] of range(1, 150).map(() => bulk(5000)))
    await failureOf(store.query(`SELECT x${row.blob1.slice(0, 4000).replace(/\W/g, ', x')}`));
  await store.query('SELECT count() FROM _queries');
  await store.flush();
  expect((await store.namespace('_queries')).bytes).toBeGreaterThan(3 * UNIT);
  expect((await store.sweep()).rows).toBe(0);
});

test("a tenant's rollups count toward its own share, and cost no other a day", async () => {
  const { store } = await filled({ a: 4, b: 4 }, 12, async (first) => {
    for (const name of ['reverse', 'lower', 'upper', 'trim'])
      await first.setMeter(name, {
        namespace: 'b',
        aggregation: 'count',
        // In pieces, since rollups shorten a longer value.
        groupBy: Object.fromEntries(
          range(0, 6).map((n) => [`text${n}`, `substring(${name}(blob1), ${1 + 1000 * n}, 1000)`]),
        ),
      });
  });
  expect((await store.runBilling()).failures).toEqual([]);
  await store.sweep();
  expect([await daysKept(store), (await failureOf(store.write('b', [{}]))).message]).toEqual([
    [4, 1],
    expect.stringContaining('rollups'),
  ]);
});

test('writers that share files stay within the budget while those are split', async () => {
  const { store, directory, host, budgetBytes } = await filled({ old: 80 }, 100);
  const { remove } = host.disk;
  let peakBytes = 0;
  host.disk.remove = (path) => {
    peakBytes = Math.max(peakBytes, sizeOfFiles(directory));
    return remove(path);
  };
  for (let round = 0; round < 110; round++)
    await store.write([...'abcdef'].flatMap((namespace) => bulk(5000, { namespace })));
  await store.compact();
  expect([peakBytes <= budgetBytes, peakBytes > 0.95 * budgetBytes]).toEqual([true, true]);
}, 300_000);

const addRunOfMarks = (store, run) =>
  store
    .write(
      'ids',
      range(1, 5000).map((id) => ({ event_id: `${run}.${id}` })),
    )
    .then(() => store.flush());

/** Five runs of marks, so the next makes a merge due, and some old days. The budget has so many bytes more. */
async function beforeMergeOfRuns(moreBytes, onRunWritten) {
  lower({ 'run-tasks LOCAL_MARKS_MAX': 1e9, 'disk-budget SPARE_BYTES_MIN': 0 });
  const directory = tempDirectory();
  const first = await openStore(directory, { settings });
  await first.write(
    'old',
    range(1, 25).flatMap((age) => bulk(UNIT, daysAgo(age))),
  );
  for (const run of range(1, 5)) await addRunOfMarks(first, run);
  await first.close();
  rmSync(`${directory}/reserve`);
  const budgetBytes = sizeOfFiles(directory) + moreBytes;
  const open = async (path, mode) => {
    const file = await systemHost.disk.open(path, mode);
    return path.endsWith('.ids') ? { ...file, sync: () => file.sync().then(onRunWritten) } : file;
  };
  const host = turnedHost(NOW, { open });
  const store = await openStore(directory, { host, settings, diskBudget: `${budgetBytes}` });
  return { directory, store, budgetBytes };
}

test('a merge of marks stays within the budget', async () => {
  const sizes = [];
  const { directory, store, budgetBytes } = await beforeMergeOfRuns(700_000, () =>
    sizes.push(sizeOfFiles(directory)),
  );
  await addRunOfMarks(store, 6);
  await storageOf(store).marks.reclaim();
  expect(sizes).not.toEqual([]);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(budgetBytes);
});

test('no day is evicted for the second copy that a merge of marks makes', async () => {
  let runs = 0;
  let resume = null;
  const stall = () =>
    new Promise((resolve) => {
      resume = resolve;
    });
  const { store, budgetBytes } = await beforeMergeOfRuns(5e6, () => ++runs === 2 && stall());
  await addRunOfMarks(store, 6);
  await eventually(() => resume !== null);
  const diskBudget = `${budgetBytes - 5e6 + 900_000}`;
  const { deletions } = await store.previewSweep({ diskBudget }).finally(resume);
  expect(deletions).toEqual([]);
});

test('the log and the marks count, and the marks against their namespace', async () => {
  const directory = tempDirectory();
  let store = await openStore(directory);
  await store.write('parts', bulk(8e6, daysAgo(1)));
  await store.write(
    'ids',
    range(1, 20_000).map((id) => ({ event_id: `${id}` })),
  );
  await store.write(
    'ids',
    range(1, 20_000).map((id) => ({ event_id: `more ${id}` })),
  );
  await store.write(
    'few',
    range(1, 10_000).map((id) => ({ event_id: `${id}` })),
  );
  await store.flush();
  await store.write('parts', bulk(3e6));
  await store.close();
  store = await openStore(directory, { diskBudget: '10MB' });
  const { usedBytes, use, budgetBytes, namespaces } = await store.storage();
  expect([budgetBytes, usedBytes, use.log > 3e6, use.parts > 8e6]).toEqual([
    1e7,
    sizeOfFiles(directory),
    true,
    true,
  ]);
  expect(namespaces.map(({ marksBytes }) => (5 * marksBytes) / use.marks)).toEqual([
    expect.closeTo(1, 1),
    expect.closeTo(4, 1),
    0,
  ]);
});

test.each([
  ['90%', true],
  ['10GiB', true],
  ['1.5 TB', true],
  ['0', false],
  ['90', false],
  ['101%', false],
  ['0%', false],
  ['10G', false],
  ['-1GB', false],
])('a budget of %j is taken: %s', async (diskBudget, isTaken) => {
  const opening = openStore(undefined, { diskBudget });
  if (isTaken) expect((await (await opening).storage()).budgetBytes).toBeGreaterThan(1e8);
  else expect((await failureOf(opening)).message).toContain('Field "diskBudget"');
});

test('a small budget leaves room for a checkpoint that changes every page of the state', async () => {
  const store = await openStore(undefined, { settings, diskBudget: '6MiB' });
  await store.apply({
    namespaces: Object.fromEntries(range(1, 1000).map((n) => [`t${n}`, { retention: '9d' }])),
  });
  await store.compact();
  const { budgetBytes, roomBytes, usedBytes, use } = await store.storage();
  expect(use.state).toBeGreaterThan(150_000);
  expect(budgetBytes - usedBytes - roomBytes).toBeGreaterThan(use.state);
});

test('weeks of skewed and bursty tenants never pass the budget, stay close to it, and cost no small tenant a day', async () => {
  const size = {
    tenants: 20,
    days: 24,
    rowsPerDay: 12_000,
    budgetBytes: 6 * 2 ** 20,
    seed: seedFor('budget'),
  };
  const { peakShare, leastShareOnceFull, daysFull, wronged } = await playYear(
    open,
    turnedHost(),
    tempDirectory(),
    size,
  );
  expect({ wronged, isFullLong: daysFull > 5 }).toEqual({ wronged: [], isFullLong: true });
  expect(peakShare).toBeLessThanOrEqual(1);
  // At this size, one day of the largest tenant and the room for the journal are two points or more each.
  expect(leastShareOnceFull).toBeGreaterThan(0.88);
}, 300_000);
