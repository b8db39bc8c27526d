import { readdirSync } from 'node:fs';
import { getPriority } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { FairQueue } from '../../../src/base/jobs/fair-queue.js';
import { enginesIn, eventually } from '../../support/processes.js';
import { unseen } from '../../support/reuse.js';
import {
  countOf,
  DEAF_QUERY,
  ENDLESS_QUERY,
  failureOf,
  hostAt,
  NOW,
  OWN_ENGINES,
  openStore,
  repeated,
  rowsOf,
  tempDirectory,
  turnedHost,
} from '../../support/store.js';

const holder = async (store, request) => store.withToken((await store.createToken(request)).token);
const rows = (length, row = {}) => Array.from({ length }, () => row);
const statesOf = async (store) => (await store.queries()).map(({ state }) => state).join();

describe('the fair queue', () => {
  function queueOf(...size) {
    const queue = new FairQueue(...size);
    const started = [];
    const turns = [];
    const enter = (tenant, ticket) =>
      queue.enter({ tenant, ...ticket }).then((turn) => started.push(tenant) && turns.push(turn));
    return { enter, started, turns };
  }

  test('serves tenants in turn, however many requests one has', async () => {
    const { enter, started, turns } = queueOf(1);
    for (const tenant of 'aaaaabbc') void enter(tenant);
    for (let left = 8; left > 0; left--) await nextTurn().then(() => turns.shift().leave());
    expect(started.join('')).toBe('aabcabaa');
  });

  test('leaves half of the places, and of the waiting room, to whoever comes next', async () => {
    const { enter, started } = queueOf(8, 8);
    const refused = [];
    for (const tenant of `${'a'.repeat(10)}bbbbbcd`)
      enter(tenant, { leavesRoom: true }).catch(({ type }) => refused.push(`${tenant} ${type}`));
    await nextTurn();
    expect([started.join(''), refused]).toEqual([
      'aaaabbcd',
      ['a overloaded', 'a overloaded', 'b overloaded'],
    ]);
  });

  test('passes over a request whose cap is reached, and forgets one that gives up', async () => {
    const { enter, started, turns } = queueOf(2);
    const caps = [['table', 1]];
    const controller = new AbortController();
    await enter('a', { caps });
    const gone = failureOf(enter('b', { caps, signal: controller.signal }));
    void enter('c', { caps });
    await enter('d');
    controller.abort(new Error('gone'));
    await gone;
    turns[0].leave();
    await nextTurn();
    expect(started.join('')).toBe('adc');
  });
});

describe('writes', () => {
  test('a token gets its burst, then its rate, and is told when to come back', async () => {
    const host = turnedHost();
    const store = await openStore(undefined, { host });
    const tenant = await holder(store, { write: ['*'], limits: { rowsPerSecond: 10, rowsBurst: 50 } });
    await tenant.write('a', rows(45));
    expect(await failureOf(tenant.write('b', rows(25)))).toMatchObject({
      type: 'rate-limited',
      details: { retryAfterMs: 2000 },
    });
    host.timeMs += 2000;
    await tenant.write('b', rows(25));
    // More than a burst passes when the bucket is full, and is paid off.
    host.timeMs += 5000;
    await tenant.write('b', rows(150));
    expect((await failureOf(tenant.write('b', rows(1)))).details.retryAfterMs).toBe(10_000);
    expect(await countOf(store)).toBe(220);
  });

  test("a namespace's limit holds for all of its writers, and a refusal takes nothing from another", async () => {
    const store = await openStore(undefined, { host: turnedHost() });
    await store.configure('slow', { limits: { bytesPerSecond: 100 } });
    await store.configure('other', { limits: { rowsPerSecond: 1, rowsBurst: 1 } });
    const large = { namespace: 'slow', blob1: 'x'.repeat(600) };
    await (await holder(store, { write: ['slow'] })).write([large]);
    const refusal = await failureOf(store.write([{ namespace: 'other' }, large]));
    expect(refusal.message).toMatch(/^The namespace slow is limited to 100 bytes a second/);
    await store.write('other', [{}]);
    await store.configure('slow', { limits: { bytesPerSecond: null } });
    await store.write([large]);
  });

  test('a token creates only so many namespaces, across restarts', async () => {
    const directory = tempDirectory();
    let store = await openStore(directory);
    const { id, token } = await store.createToken({ write: ['*'], limits: { namespacesMax: 2 } });
    await store.write('old', [{}]);
    await store.withToken(token).write(['old', 'a', 'b'].map((namespace) => ({ namespace })));
    await store.close();
    store = await openStore(directory);
    expect((await failureOf(store.withToken(token).write('c', [{}]))).message).toContain(
      'may create 2 namespaces',
    );
    await store.withToken(token).write('a', [{}]);
    await store.changeToken(id, { limits: { namespacesMax: 3 } });
    await store.withToken(token).write('c', [{}]);
    expect((await store.tokens())[0].namespacesCreated).toBe(3);
  });

  test('a full head refuses the tenant that filled it, and not a quiet one', async () => {
    const host = hostAt(NOW);
    const { write } = host.disk;
    host.disk.write = (path, data) =>
      path.endsWith('/blocks') ? Promise.reject(new Error('no flush')) : write(path, data);
    const logger = { info() {}, warn() {}, error() {} };
    const store = await openStore(undefined, {
      host,
      logger,
      settings: { headBytesMax: 2 ** 20, writeWaitMsMax: 10 },
    });
    const loud = await holder(store, { write: ['loud'] });
    const quiet = await holder(store, { write: ['quiet'] });
    await loud.write('loud', rows(1100, { blob1: 'x'.repeat(1000) }));
    expect((await failureOf(loud.write('loud', [{}]))).type).toBe('overloaded');
    expect((await quiet.write('quiet', [{}])).accepted).toBe(1);
  });
});

describe('queries', () => {
  test.each([
    [{ queryMsMax: 100 }, ENDLESS_QUERY, 'query-timeout', 'more than its 0.1 s'],
    [
      { queryMemoryBytesMax: 2 ** 25 },
      `SELECT length(groupArray(toString(r0 + r1 + r2 + r3))) FROM (SELECT 1) ${repeated(4)}`,
      'query-memory',
      '32 MiB',
    ],
    [{ resultBytesMax: 100 }, 'SELECT range(100)', 'result-too-large', '100 bytes'],
  ])('%j holds for a token, and for a namespace', async (limits, sql, type, words) => {
    const store = await openStore();
    await store.configure('limited', { limits });
    await store.write([{ namespace: 'limited' }, { namespace: 'free' }]);
    const expected = { type, message: expect.stringContaining(words) };
    expect(await failureOf((await holder(store, { read: ['*'], limits })).query(sql))).toMatchObject(
      expected,
    );
    expect(await failureOf(store.query(`SELECT * FROM (${sql}) AS heavy, _all`))).toMatchObject(expected);
    expect((await store.query("SELECT range(100) FROM _all WHERE namespace = 'free'")).rows).toBe(1);
  });

  test.each(['token', 'namespace'])(
    'those past queriesAtOnce of a %s wait, and others pass them',
    async (owner) => {
      const store = await openStore();
      const limits = { queriesAtOnce: 1 };
      await store.configure('a', owner === 'namespace' ? { limits } : {});
      await store.write([{ namespace: 'a' }, { namespace: 'b' }]);
      const tenant = await holder(store, { read: ['a'], limits: owner === 'token' ? limits : {} });
      const endless = failureOf(tenant.query(`SELECT * FROM (${ENDLESS_QUERY}) AS heavy, a`));
      // By then it has left the shared lane, and holds its place for good.
      await eventually(async () => (await store.queries())[0].elapsedMs > 1500);
      const second = countOf(tenant, '_all');
      await eventually(async () => (await statesOf(store)) === 'running,waiting');
      expect([await countOf(store, 'b'), await statesOf(store)]).toEqual([1, 'running,waiting']);
      await store.cancelQuery((await store.queries())[0].id);
      expect([(await endless).type, await second]).toEqual(['cancelled', 1]);
    },
  );

  test('endless queries of many tenants leave a quick one its turn', async () => {
    const store = await openStore(undefined, { settings: { queriesAtOnce: 2 } });
    const floods = [];
    for (const name of 'abc') {
      const loud = await holder(store, { read: [name] });
      floods.push(...rows(3).map(() => failureOf(loud.query(ENDLESS_QUERY))));
    }
    expect(await rowsOf(await holder(store, { read: ['quiet'] }), 'SELECT 1')).toEqual([[1]]);
    expect(await store.queries()).toHaveLength(9);
    await store.close();
    await Promise.all(floods);
  });

  test("a runaway that forces kills of the engine fails no other tenant's query, not even one in mid-answer", async () => {
    const directory = tempDirectory();
    const store = await openStore(directory, OWN_ENGINES);
    const quiet = await holder(store, { read: ['a'] });
    const reader = await holder(store, { read: ['b'] });
    const loud = await holder(store, { read: ['c'], limits: { queryMsMax: 4000 } });
    const { body } = await reader.stream(`SELECT 1234567 FROM (SELECT 1) ${repeated(3)}`, { format: 'CSV' });
    const before = enginesIn(directory).map(({ pid }) => pid);
    let failure = null;
    void failureOf(loud.query(DEAF_QUERY)).then((error) => {
      failure = error;
    });
    while (failure === null) expect(await rowsOf(quiet, 'SELECT 1')).toEqual([[1]]);
    const survivors = enginesIn(directory).filter(({ pid }) => before.includes(pid));
    expect([failure.type, before.length, survivors.length]).toEqual(['query-timeout', 2, 1]);
    let bytes = 0;
    for await (const piece of body) bytes += piece.length;
    expect(bytes).toBe(8 * 1e6);
  });

  test.runIf(process.platform === 'linux')(
    'of large queries at once, all but one run apart, in threads that give way',
    async () => {
      const directory = tempDirectory();
      const store = await openStore(directory, OWN_ENGINES);
      await store.write('a', rows(300_000));
      const tenant = await holder(store, { read: ['a'] });
      const count = () => rowsOf(tenant, unseen('SELECT count() FROM a'));
      expect(await Promise.all(rows(3).map(count))).toEqual(rows(3, [['300000']]));
      // As root, the engine raises one idle thread of its own.
      const priorities = enginesIn(directory).map(({ pid }) =>
        [...new Set(readdirSync(`/proc/${pid}/task`).map(Number).map(getPriority))].filter(
          (nice) => nice > -20,
        ),
      );
      expect(priorities.sort(([a], [b]) => a - b)).toEqual([
        [getPriority()],
        [Math.min(getPriority() + 15, 19)],
      ]);
    },
  );

  test('queries of a large head write only the rows that those before them have not', async () => {
    const host = hostAt(NOW);
    const directory = tempDirectory();
    const { write } = host.disk;
    let writtenBytes = 0;
    host.disk.write = (path, data) => {
      if (path.endsWith('.blocks')) writtenBytes += Buffer.concat(data).length;
      return write(path, data);
    };
    const store = await openStore(directory, { host });
    const lengths = async (where) =>
      (await rowsOf(store, `SELECT sum(length(blob1)) / 1e6 FROM a ${where}`))[0][0];
    for (let hours = 1; hours <= 10; hours++) {
      await store.write('a', rows(1000, { timestamp: NOW - hours * 3_600_000, blob1: 'x'.repeat(1000) }));
      expect(await Promise.all([lengths(''), lengths('')])).toEqual([hours, hours]);
    }
    expect(await lengths('WHERE timestamp >= now() - INTERVAL 3 HOUR')).toBe(3);
    expect(writtenBytes).toBeLessThan(11e6);
    await eventually(() => !readdirSync(`${directory}/scratch`).some((name) => name.endsWith('.blocks')));
  });

  test('a tenant that sends megabytes of SQL a second is slowed', async () => {
    const store = await openStore(undefined, { host: turnedHost() });
    const tenant = await holder(store, { read: ['a'] });
    const long = `SELECT 1${' '.repeat(1_000_000)}`;
    for (let left = 8; left > 0; left--) await tenant.query(long);
    expect((await failureOf(tenant.query(long))).type).toBe('rate-limited');
  });
});
