import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { selectBytes } from '../../../src/base/engine/engine.js';
import { silentLogger } from '../../../src/base/host/loggers.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { enginesIn, eventually, serve } from '../../support/processes.js';
import { countOf, failureOf, NOW, openStore, tempDirectory, turnedHost } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const STALL_MS = 3000;
const LARGE_RESULT = 'SELECT number FROM numbers(3000000)';

function backgroundEngine(directory, sessions, stallMs = STALL_MS) {
  const engine = new ChildEngine({
    workingDirectory: directory,
    scratchDirectory: directory,
    sessions,
    memoryBytesMax: 2 ** 30,
    niceness: 0,
    stalls: { stallMs, evidence: 'counters' },
    host: systemHost,
    logger: silentLogger,
  });
  onTestFinished(() => engine.close());
  return engine;
}

function stopEngines(directory) {
  const pids = enginesIn(directory).map(({ pid }) => pid);
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  return pids;
}

test('a stopped background engine is replaced, and the doctor, an alert and /metrics tell of it', async () => {
  const directory = tempDirectory();
  const settings = [`engineStallMs=${STALL_MS}`, 'flushIntervalMs=50', 'billingIntervalMs=100'];
  const { send, sql } = await serve(
    directory,
    settings.flatMap((setting) => ['--set', setting]),
  );
  const get = async (path) => (await send('GET', path)).text();
  await send('POST', '/v1/namespaces/web/events', '{}');
  await send('POST', '/v1/admin/flush');
  expect(await sql('SELECT count() FROM web')).toEqual([['1']]);
  expect(await get('/metrics')).toContain('tallyhouse_engine_stalls_total 0\n');

  const stopped = stopEngines(directory);
  expect(stopped).toHaveLength(2);
  await send('POST', '/v1/namespaces/web/events', '{}');
  expect(await sql('SELECT count() FROM web')).toEqual([['2']]);
  await eventually(async () => (await sql('EXPLAIN SELECT count() FROM web'))[0].at(-1) === '0');

  expect(enginesIn(directory).filter(({ pid }) => stopped.includes(pid))).toEqual([]);
  expect(await sql('SELECT count() FROM web')).toEqual([['2']]);
  expect(await get('/metrics')).toMatch(/tallyhouse_engine_stalls_total [2-9]\n/);
  expect(JSON.parse(await get('/v1/doctor')).findings).toContainEqual(
    expect.objectContaining({ condition: 'stalled', summary: expect.stringContaining('was replaced') }),
  );
  await eventually(async () => (await get('/v1/firing')).includes('"_stalled"'));
});

test('a statement that hangs in a live engine ends, and the next one runs', async () => {
  // Crosses 'stall-check CHECKS_PER_STALL'.
  const directory = tempDirectory();
  const engine = backgroundEngine(directory, 2);
  execFileSync('mkfifo', [join(directory, 'never-written')]);
  const hanging =
    "INSERT INTO FUNCTION null('a String') SELECT * FROM file('never-written', CSV, 'a String')";
  expect((await failureOf(engine.execute(hanging))).message).toContain('made no progress');
  expect(String(await selectBytes(engine, 'SELECT 1', 'CSV'))).toBe('1\n');
});

test('a statement that advances outlasts the limit, and so does one with a slow reader', async () => {
  const engine = backgroundEngine(tempDirectory(), 2);
  const slow = 'SELECT sum(sleepEachRow(0.1)), count() FROM numbers(60)';
  const advancing = selectBytes(engine, slow, 'CSV', { settings: { max_block_size: 1 } });
  let bytes = 0;
  await engine.select(LARGE_RESULT, 'RowBinary', (piece) => {
    bytes += piece.length;
    return advancing.then(() => {});
  });
  expect(String(await advancing)).toBe('0,60\n');
  expect(bytes).toBe(8 * 3_000_000);
});

test.runIf(process.platform === 'linux')(
  'a statement that computes for long on one block is not stalled, unless it goes on far longer',
  async () => {
    const engine = backgroundEngine(tempDirectory(), 1, 1200);
    const distances = (rows) =>
      `SELECT sum(editDistance(repeat('a', 10000 + number % 2), repeat('b', 10000))) FROM numbers(${rows})`;
    // The machine may be very busy.
    lower({ 'stall-check BUSY_FACTOR_MAX': 100 });
    expect(String(await selectBytes(engine, distances(12), 'CSV'))).toBe('120006\n');
    lower({ 'stall-check BUSY_FACTOR_MAX': 2 });
    expect((await failureOf(engine.execute(distances(2000)))).message).toContain('made no progress');
  },
);

test('a reader that waits for the session which its own statement holds gets an error, not a hang', async () => {
  const engine = backgroundEngine(tempDirectory(), 1);
  const writing = engine.select(LARGE_RESULT, 'RowBinary', () =>
    engine.execute("INSERT INTO FUNCTION null('a UInt8') SELECT 1").catch(() => {}),
  );
  expect((await failureOf(writing)).message).toContain('made no progress');
});

async function reportsOf(store) {
  await store.checkAlerts();
  return {
    gauge: (await store.metrics()).gauges.jobsStalled,
    findings: (await store.doctor())
      .filter(({ condition }) => condition === 'stalled')
      .map(({ summary }) => summary),
    firing: (await store.firing()).map(({ alert, key }) => `${alert} ${key}`),
  };
}

const NOTHING = { gauge: 0, findings: [], firing: [] };

test('a job that waits for the disk is reported after five minutes, until it goes on', async () => {
  let resume = null;
  const host = turnedHost(NOW, {
    rename: async (from, to) => {
      if (to.endsWith('.parquet'))
        await new Promise((resolve) => {
          resume = resolve;
        });
      return systemHost.disk.rename(from, to);
    },
  });
  const store = await openStore(undefined, { host });
  await store.write('web', [{}]);
  const flushing = store.flush();
  await eventually(() => resume !== null);
  host.timeMs += 299_000;
  expect(await reportsOf(store)).toEqual(NOTHING);
  host.timeMs += 1000;
  expect(await reportsOf(store)).toEqual({
    gauge: 1,
    findings: ['The flush has made no progress for 300 s.'],
    firing: ['_stalled flush'],
  });
  resume();
  await flushing;
  expect(await reportsOf(store)).toEqual(NOTHING);
  expect(await countOf(store)).toBe(1);
});

test('a job that only fails is reported with its error, until it succeeds', async () => {
  let failures = 0;
  let isBroken = true;
  const host = turnedHost(NOW, {
    rename: async (from, to) => {
      if (!isBroken || !to.endsWith('.parquet')) return systemHost.disk.rename(from, to);
      failures++;
      throw new Error('the disk says no');
    },
  });
  const store = await openStore(undefined, { host, logger: silentLogger, settings: { flushIntervalMs: 10 } });
  await store.write('web', [{}]);
  await eventually(() => failures >= 2);
  host.timeMs += 300_000;
  expect(await reportsOf(store)).toMatchObject({ gauge: 1, firing: ['_stalled flush'] });
  await eventually(async () => (await reportsOf(store)).findings[0]?.includes('the disk says no'));
  isBroken = false;
  await store.flush();
  expect(await reportsOf(store)).toEqual(NOTHING);
});
