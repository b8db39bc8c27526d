import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeBinaryBatch, restore } from '../../../src/index.js';
import { eventually } from '../../support/processes.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  tempDirectory,
  turnedHost,
} from '../../support/store.js';
import { agesIn, auditOf, daysAgo, range } from './support.js';

const APART = { packBytesMax: 0 };
const fill = (store, namespace, ages) =>
  store.write(
    namespace,
    ages.map((age) => daysAgo(age)),
  );

describe('a retention', () => {
  test.each([0, -1, '30', '0d', '-1d', '23h', '6m', '1.5d', '1001y', '', 'Forever'])(
    'of %j is refused',
    async (retention) => {
      const store = await openStore();
      expect((await failureOf(store.configure('a', { retention }))).message).toMatch(
        /^Field "retention": expected from a day/,
      );
      expect(await store.namespaces()).toEqual([]);
    },
  );

  test('takes a day once its end is older, to the millisecond, and rewrites nothing', async () => {
    const directory = tempDirectory();
    const host = turnedHost();
    const store = await openStore(directory, { host, settings: APART });
    await fill(store, 'a', [0, 1, 2, 3]);
    await store.configure('a', { retention: '3d' });
    await store.compact();
    const files = partFiles(directory);
    host.timeMs = NOW + DAY / 2;
    expect((await store.sweep()).rows).toBe(0);
    host.timeMs++;
    const line = {
      namespace: 'a',
      reason: 'retention',
      from: '2026-03-07',
      to: '2026-03-07',
      days: 1,
      rows: 1,
    };
    expect(await store.sweep()).toMatchObject({ dryRun: false, deletions: [line], rows: 1 });
    expect(await agesIn(store, 'a')).toEqual([0, 1, 2]);
    expect(files.filter((file) => partFiles(directory).includes(file))).toHaveLength(files.length - 1);
    expect((await store.namespace('a')).parts).toBe(3);
    expect(await auditOf(store, 'drop%')).toEqual([
      ['drop.retention', 'a', 1, '{"from":"2026-03-07","to":"2026-03-07","days":1,"retention":"3d"}'],
    ]);
  });

  test.each(['head', 'flush', 'compact'])(
    'takes old days out of packs and shared parts, after %s',
    async (step) => {
      const store = await openStore();
      for (const namespace of 'abc') await fill(store, namespace, range(0, 9));
      await store[step]?.();
      await store.configure('a', { retention: '4d' });
      await store.configure('b', { retention: '1w' });
      const { deletions } = await store.previewSweep();
      expect([deletions.map(({ rows }) => rows), await countOf(store)]).toEqual([[5, 2], 30]);
      expect((await store.sweep()).deletions).toEqual(deletions);
      for (const [namespace, last] of Object.entries({ a: 4, b: 7, c: 9 }))
        expect(await agesIn(store, namespace)).toEqual(range(0, last));
      await store.compact();
      expect([await countOf(store), (await store.verify()).problems]).toEqual([23, []]);
    },
  );

  test('of a namespace wins over the default, also after a restart, and the default gives way to a minimum', async () => {
    const directory = tempDirectory();
    let store = await openStore(directory);
    for (const namespace of ['own', 'plain', 'least', 'kept']) await fill(store, namespace, [1, 45]);
    await store.configure('own', { retention: '60d' });
    await store.configure('least', { minRetention: '1y' });
    await store.configure('kept', { retention: 'forever' });
    await store.close();
    store = await openStore(directory, { defaultRetention: '30d' });
    expect((await store.sweep()).deletions.map(({ namespace }) => namespace)).toEqual(['plain']);
    expect((await store.namespaces()).map((each) => [each.retention, each.effectiveRetention])).toEqual([
      ['forever', 'forever'],
      [null, '1y'],
      ['60d', '60d'],
      [null, '30d'],
    ]);
    expect((await failureOf(store.configure('least', { retention: '30d' }))).message).toContain(
      '1y is longer than the retention of 30d',
    );
    expect((await failureOf(fill(store, 'new', [45]))).message).toContain('retention of 30d');
  });

  test('refuses a row that is past it, or whose day is gone, in every format and on every thread', async () => {
    const store = await openStore();
    await fill(store, 'a', [10]);
    await store.configure('a', { retention: '5d' });
    const refusals = async (words) => {
      for (const good of [2, 20_000]) {
        const rows = [...range(1, good).map(() => daysAgo(0)), daysAgo(10)].map((row) => ({
          namespace: 'a',
          ...row,
        }));
        for (const body of [rows, Buffer.from(JSON.stringify(rows)), encodeBinaryBatch(rows)]) {
          expect(await failureOf(store.write(body))).toMatchObject({
            type: 'invalid-row',
            details: { row: good + 1, field: 'timestamp', reason: expect.stringContaining(words) },
          });
          expect(await store.write(body, { onError: 'skip' })).toMatchObject({ accepted: good, skipped: 1 });
        }
      }
    };
    await refusals("2026-02-28 is past the namespace's retention of 5d. It takes rows from 2026-03-05 on.");
    await store.sweep();
    await store.configure('a', { retention: 'forever' });
    await refusals('2026-02-28 is closed');
    await fill(store, 'a', [9]);
  });

  test('a dry run shows what a change would delete, and changes nothing', async () => {
    const store = await openStore();
    for (const namespace of 'ab') await fill(store, namespace, range(0, 9));
    const rowsBy = async (assumed) =>
      (await store.previewSweep(assumed)).deletions.map(({ namespace, rows }) => `${namespace} ${rows}`);
    expect(await rowsBy({ defaultRetention: '8d', namespaces: { a: { retention: '1d' } } })).toEqual([
      'a 8',
      'b 1',
    ]);
    expect((await failureOf(rowsBy({ namespaces: { c: {} } }))).type).toBe('not-found');
    expect([await rowsBy(), await countOf(store), (await store.namespaces()).length]).toEqual([[], 20, 2]);
  });

  test('a damaged part is dropped when all of it is due, and no other day is taken with it', async () => {
    const directory = tempDirectory();
    const store = await openStore(directory, { logger: recordingLogger() });
    await fill(store, 'a', range(3, 6));
    await store.flush();
    rmSync(join(directory, 'parts', partFiles(directory)[0]));
    await store.configure('a', { retention: '4d' });
    expect((await store.sweep()).rows).toBe(0);
    await store.configure('a', { retention: '1d' });
    expect([(await store.sweep()).rows, (await store.verify()).problems]).toEqual([4, []]);
  });
});

describe('a hold', () => {
  test('keeps its days through sweeps and restarts, until it is lifted', async () => {
    const directory = tempDirectory();
    let store = await openStore(directory);
    await fill(store, 'a', range(0, 9));
    await store.placeHold('a', 'case-1', { reason: 'Audit', from: '2026-03-03', to: '2026-03-04' });
    await store.configure('a', { retention: '1d' });
    await store.close();
    store = await openStore(directory);
    expect((await store.sweep()).spared).toMatchObject([
      { reason: 'held', from: '2026-03-03', to: '2026-03-04', days: 2 },
    ]);
    expect(await agesIn(store, 'a')).toEqual([0, 1, 6, 7]);
    expect((await store.namespace('a')).holds).toMatchObject([
      { name: 'case-1', reason: 'Audit', to: '2026-03-04' },
    ]);
    const tenant = store.withToken((await store.createToken({ read: ['a'] })).token);
    expect(await tenant.namespace('a')).not.toHaveProperty('holds');
    await store.liftHold('a', 'case-1');
    await store.sweep();
    expect(await agesIn(store, 'a')).toEqual([0, 1]);
    expect((await auditOf(store, 'hold%')).map(([action]) => action)).toEqual(['hold.place', 'hold.lift']);
  });

  test('wins against a sweep that is already copying the other days', async () => {
    const host = hostAt(NOW);
    const store = await openStore(undefined, { host });
    await fill(store, 'a', range(2, 9));
    await store.configure('a', { retention: '5d' });
    await store.flush();
    const { syncFile } = host.disk;
    host.disk.syncFile = async (path) => {
      host.disk.syncFile = syncFile;
      await store.placeHold('a', 'late');
      return syncFile(path);
    };
    expect([(await store.sweep()).rows, (await store.namespace('a')).holds.length]).toEqual([0, 1]);
    expect([await agesIn(store, 'a'), await auditOf(store, 'drop%')]).toEqual([range(2, 9), []]);
  });

  test.each([
    [['b', 'x'], 'There is no namespace "b"'],
    [['a', 'a b'], "A hold's name"],
    [['a', 'x', { from: '2026-02-30' }], 'Field "from"'],
    [['a', 'x', { from: '2026-03-02', to: '2026-03-01' }], 'before it starts'],
    [['a', 'x', { until: '2026-03-01' }], 'no such setting'],
  ])('%j is refused', async (request, words) => {
    const store = await openStore();
    await fill(store, 'a', [0]);
    expect((await failureOf(store.placeHold(...request))).message).toContain(words);
  });
});

describe('the automatic sweep', () => {
  const options = (host, logger = recordingLogger()) => ({
    host,
    logger,
    defaultRetention: '5d',
    settings: { sweepIntervalMs: 10 },
  });
  const sweeps = async (store) => (await store.metrics()).stages.sweep.total.count;
  const pause = async (store) => eventually(async () => (await store.storage()).pausedBecause);

  test('follows the days as they pass', async () => {
    const host = turnedHost();
    const store = await openStore(undefined, options(host));
    await fill(store, 'a', range(0, 5));
    await store.flush();
    host.timeMs += 2 * DAY;
    // The sweep counts its rows after they have gone.
    await eventually(async () => (await store.metrics()).counters.rowsDropped === 2);
    expect(await countOf(store)).toBe(4);
  });

  test('pauses at a jump of the clock, says so, stays paused, and resumes with a sweep', async () => {
    const directory = tempDirectory();
    const host = hostAt(NOW);
    const logger = recordingLogger();
    let store = await openStore(directory, options(host, logger));
    await fill(store, 'a', range(0, 5));
    await store.flush();
    host.timeMs += 3 * DAY;
    expect(await pause(store)).toMatch(/^the clock jumped from 2026-03-10.* to 2026-03-13/);
    expect(logger.lines.filter(({ message }) => message.includes('paused'))).toHaveLength(1);
    await store.close();
    store = await openStore(directory, options(host, logger));
    await eventually(() => logger.lines.filter(({ message }) => message.includes('paused')).length === 2);
    expect([await countOf(store), (await store.metrics()).gauges.sweepsPaused]).toEqual([6, 1]);
    expect((await store.sweep()).rows).toBe(3);
    await eventually(async () => (await sweeps(store)) > 2);
    expect((await auditOf(store, 'sweep%')).map(([action]) => action)).toEqual([
      'sweep.pause',
      'sweep',
      'sweep.resume',
    ]);
  });

  test('pauses when a restart finds the clock a year on, and in a restored store', async () => {
    const [directory, backup, restored] = range(1, 3).map(() => tempDirectory());
    let store = await openStore(directory, options(hostAt(NOW)));
    await fill(store, 'a', [0]);
    await store.flush();
    await eventually(async () => (await sweeps(store)) > 0);
    await store.backup(backup);
    await store.close();
    store = await openStore(directory, options(hostAt(NOW + 365 * DAY)));
    expect([await pause(store), await countOf(store)]).toEqual([
      expect.stringContaining('last ran at 2026-03-10'),
      1,
    ]);
    await restore(backup, restored);
    store = await openStore(restored, options(hostAt(NOW + 6 * DAY)));
    expect([await pause(store), await countOf(store)]).toEqual([expect.stringContaining('restored'), 1]);
  });
});
