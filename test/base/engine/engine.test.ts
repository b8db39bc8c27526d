import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { selectBytes } from '../../../src/base/engine/engine.js';
import { Execution } from '../../../src/base/engine/execution.js';
import { encodeTrailer } from '../../../src/base/engine/protocol.js';
import { silentLogger } from '../../../src/base/host/loggers.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { enginesIn, eventually } from '../../support/processes.js';
import { unseen } from '../../support/reuse.js';
import {
  countOf,
  DEAF_QUERY,
  ENDLESS_QUERY,
  failureOf,
  OWN_ENGINES,
  openStore,
  repeated,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';

const BRIEF = `SELECT count() FROM (SELECT 1) ARRAY JOIN range(20) AS n ${repeated(3)} WHERE sipHash64(n, r0, r1, r2) != 0`;

function killEngines(directory) {
  const engines = enginesIn(directory);
  for (const { pid } of engines) process.kill(pid, 'SIGKILL');
  return engines.length;
}

test('killing the engines loses nothing, and the next query and flush work', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  for (let round = 1; round <= 3; round++) {
    await store.write('web', [{}]);
    await store.flush();
    await store.write('web', [{}]);
    expect(await countOf(store)).toBe(2 * round);
    expect(killEngines(directory)).toBe(2);
    expect(await rowsOf(store, unseen('SELECT count() FROM web'))).toEqual([[`${2 * round}`]]);
  }
});

test('a query under way when the engine dies is run again', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  await store.ready();
  const answers = Promise.all([rowsOf(store, BRIEF), rowsOf(store, BRIEF)]);
  await sleep(50);
  expect(killEngines(directory)).toBe(1);
  expect(await answers).toEqual([[['20000000']], [['20000000']]]);
});

test('a flush whose engine dies stores every row once', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  await store.write('web', [{}]);
  await store.flush();
  await store.write(
    'web',
    Array.from({ length: 300_000 }, (_, n) => ({ index1: `c${n}` })),
  );
  const flushing = store.flush().catch((error) => error.type);
  await sleep(60);
  killEngines(directory);
  expect([undefined, 'unavailable']).toContain(await flushing);
  await store.flush();
  expect(await countOf(store)).toBe(300_001);
});

test('a query past its time is stopped, in the same engine', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, { ...OWN_ENGINES, settings: { queryMsMax: 500 } });
  await store.ready();
  const [before] = enginesIn(directory);
  expect((await failureOf(store.query(ENDLESS_QUERY))).type).toBe('query-timeout');
  expect(enginesIn(directory).map(({ pid }) => pid)).toEqual([before.pid]);
});

test('a query that cannot be stopped costs the engine its life, and no other query its answer', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  await store.ready();
  const [before] = enginesIn(directory);
  const runaway = failureOf(store.query(DEAF_QUERY, { signal: AbortSignal.timeout(1000) }));
  let isOver = false;
  void runaway.then(() => {
    isOver = true;
  });
  while (!isOver) expect(await rowsOf(store, BRIEF)).toEqual([['20000000']]);
  expect((await runaway).type).toBe('cancelled');
  expect(enginesIn(directory).map(({ pid }) => pid)).not.toContain(before.pid);
});

test('a query past its memory fails alone', async () => {
  const store = await openStore(undefined, {
    ...OWN_ENGINES,
    settings: { queryMemoryBytesMax: 64 * 2 ** 20 },
  });
  const error = await failureOf(store.query(ENDLESS_QUERY.replace('sum(', 'groupArray(')));
  expect(error).toMatchObject({ type: 'query-memory', message: expect.stringContaining('64 MiB') });
  expect(await rowsOf(store, 'SELECT 1')).toEqual([[1]]);
});

test('queries past the queue are refused, and closing ends the rest and the engines', async () => {
  const directory = tempDirectory();
  const store = await openStore(directory, {
    ...OWN_ENGINES,
    settings: { queriesAtOnce: 1, queriesWaitingMax: 1 },
  });
  await store.ready();
  const [running, waiting, refused] = [1, 2, 3].map(() => failureOf(store.query(ENDLESS_QUERY)));
  expect((await refused).type).toBe('overloaded');
  await store.close();
  expect([(await running).type, (await waiting).type]).toEqual(['unavailable', 'unavailable']);
  await eventually(() => enginesIn(directory).length === 0);
  expect((await failureOf(store.query('SELECT 1'))).message).toBe('The store is closed.');
  expect((await failureOf(store.write('web', [{}]))).message).toBe('The store is closed.');
});

test('the settings of a small statement hold for it alone, also after a failure', async () => {
  const directory = tempDirectory();
  const engine = new ChildEngine({
    workingDirectory: directory,
    scratchDirectory: directory,
    sessions: 1,
    memoryBytesMax: 2 ** 30,
    niceness: 0,
    host: systemHost,
    logger: silentLogger,
  });
  onTestFinished(() => engine.close());
  const sql = "SELECT getSetting('compile_expressions'), getSetting('max_memory_usage')";
  const ask = async (options) => String(await selectBytes(engine, sql, 'CSV', options)).trim();
  expect(await ask({ isSmall: true, memoryBytesMax: 2 ** 29 })).toBe(`false,${2 ** 29}`);
  await expect(selectBytes(engine, 'SELECT throwIf(1)', 'CSV', { isSmall: true })).rejects.toThrow('throwIf');
  expect(await ask({})).toBe(`true,${2 ** 30}`);
  expect(await ask({ isSmall: true })).toBe(`false,${2 ** 30}`);
});

test('a result and its outcome are told apart wherever the pipe cuts them', async () => {
  // Crosses 'protocol OUTCOME_BYTES'.
  const tag = '0123456789abcdef'.repeat(2);
  const cost = { micros: 1.5, cpuMicros: 7 };
  const bytes = Buffer.concat([
    Buffer.from('rows'.repeat(20)),
    encodeTrailer({ cost, hasFailed: false }, tag),
  ]);
  for (let length = 1; length <= bytes.length; length++) {
    const pieces = [];
    const execution = new Execution(tag, new PassThrough(), (piece) => void pieces.push(piece));
    for (let at = 0; at < bytes.length; at += length) execution.receiveBytes(bytes.subarray(at, at + length));
    await execution.finished;
    expect([pieces.join(''), execution.cost]).toEqual(['rows'.repeat(20), cost]);
  }
});
