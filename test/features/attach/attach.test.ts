/** One file, so that its tests share one old server. */

import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Session } from 'chdb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../../src/server/server.js';
import { cli, client, eventually, serve, TOKEN } from '../../support/processes.js';
import { Random, seedFor } from '../../support/random.js';
import { keepStatesOfFewRows, settleFills } from '../../support/reuse.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { hasOldServer, isFetch, READER, relayTo, sharedOldServer } from './old-server.js';

const CUTOVER = Date.parse('2026-03-08T06:00:00Z');
const TEAMS = ['api', 'shop', 'web'];
const CUSTOMERS = ['acme', "o'neil\\", 'Zoë', ''];
const iso = (timeMs) => new Date(timeMs).toISOString();
const sumOf = (rows) => rows.reduce((sum, { bytes }) => sum + bytes, 0);

describe.runIf(hasOldServer('attaching a ClickHouse table'))('an attached table', () => {
  const old = sharedOldServer();
  const random = new Random(seedFor('attach'));
  let tables = 0;

  /** Rows of the six days before the cut-over, but for one that is empty. */
  function history(count) {
    return Array.from({ length: count }, (_, at) => ({
      team: TEAMS[at % 3],
      time: (Math.floor(CUTOVER / DAY) - [1, 2, 3, 5, 6][at % 5]) * 86_400 + random.int(0, 86_399),
      customer: CUSTOMERS[at % 4],
      path: `/${random.int(0, 4)}`,
      bytes: random.int(0, 999),
    }));
  }

  async function oldTable(rows, partition = "toDate(time, 'UTC')") {
    const table = `events${++tables}`;
    await old.sql(
      `CREATE TABLE ${table} (team String, time DateTime, customer String, path String, bytes UInt64) ` +
        `ENGINE = MergeTree PARTITION BY ${partition} ORDER BY (team, customer, time)`,
    );
    await old.insert(table, rows);
    return {
      server: old.url,
      ...READER,
      table,
      cutover: iso(CUTOVER),
      namespaceFrom: 'team',
      index: 'customer',
    };
  }

  /** A store with such a table attached as `old`, through a relay. */
  async function attached(options = {}) {
    const rows = history(120);
    const directory = tempDirectory();
    const relay = await relayTo(old);
    const definition = { ...(await oldTable(rows)), server: relay.url };
    const store = await openStore(directory, options);
    await store.attach('old', definition);
    return { store, rows, directory, relay, definition };
  }

  const onceBefore = (relay, isMeant, action) => {
    relay.before = async (sql) => {
      if (!isMeant(sql)) return;
      relay.before = async () => {};
      await action();
    };
  };

  test('never rounds an id into a number slot, nor reads or backfills one that came later', async () => {
    const { store, definition } = await attached();
    await old.insert(definition.table, [{ ...history(1)[0], bytes: '9007199254740993' }]);
    const refusal = {
      type: 'conflict',
      message: expect.stringContaining('"bytes" has a value that a double would change'),
    };
    expect(await failureOf(store.query('SELECT max(bytes) FROM api'))).toMatchObject(refusal);
    expect(await failureOf(store.backfill('old'))).toMatchObject(refusal);
    // A query that does not need that value is answered.
    expect(await rowsOf(store, 'SELECT max(bytes) < 1000 FROM web')).toEqual([[1]]);
    expect(await countOf(store)).toBe(121);
    const other = await openStore();
    await other.write('api', [{ bytes: 0.5 }], { columns: 'auto' });
    expect((await failureOf(other.attach('old', definition))).message).toContain('has "bytes" in double1');
    const whole = await openStore();
    await whole.write('api', [{ bytes: -1 }], { columns: 'auto' });
    await whole.attach('old', definition);
    expect(await rowsOf(whole, 'SELECT min(bytes), max(bytes) FROM api')).toEqual([
      ['-1', '9007199254740993'],
    ]);
  });

  test('is asked again by a repeated query, which reuses nothing', async () => {
    keepStatesOfFewRows();
    const { store, rows, definition } = await attached();
    await store.write('api', [{ bytes: 1 }]);
    await store.flush();
    const [late] = history(1);
    for (let run = 0; run < 4; run++) {
      expect(await rowsOf(store, 'SELECT sum(bytes) FROM _all')).toEqual([[sumOf(rows) + 1 + run * 7]]);
      await Promise.all([settleFills(store), old.insert(definition.table, [{ ...late, bytes: 7 }])]);
    }
  });

  test('gives the answers of one table before, during and after a backfill', async () => {
    // Crosses 'copy-rows PIECE_BYTES_MAX', which a small flushBytes lowers.
    const edges = [-1, 0, 1].map((offset) => ({ ...history(1)[0], time: CUTOVER / 1000 + offset }));
    const rows = [...history(600), ...edges];
    // Written here: after the cut-over, and into days that the old table has too.
    const own = history(60).map((row, at) => ({ ...row, time: row.time + (at % 2) * 3 * 86_400 }));
    const relay = await relayTo(old);
    const store = await openStore(undefined, { settings: { flushBytes: 2048 } });
    const whole = await openStore();
    const result = await store.attach('old', { ...(await oldTable(rows)), server: relay.url });
    expect(result).toMatchObject({ namespaces: TEAMS, rows: 601, cutover: iso(CUTOVER) });
    const { columns } = await store.namespace('web');
    for (const team of TEAMS) await whole.configure(team, { columns });
    const events = (some) =>
      some.map(({ team, time, ...rest }) => ({ namespace: team, timestamp: time, ...rest }));
    await store.write(events(own));
    await whole.write(events([...rows.filter(({ time }) => time * 1000 < CUTOVER), ...own]));

    const someTime = () =>
      `'${iso(CUTOVER - random.int(0, 7 * DAY))
        .replace('T', ' ')
        .slice(0, -1)}'`;
    const queries = [
      'SELECT * FROM _all ORDER BY ALL',
      'SELECT count() FROM web',
      `SELECT namespace, toDate(time), sum(bytes * _sample_interval) FROM _all WHERE _timestamp_ms >= ${someTime()} AND team != 'shop' GROUP BY ALL ORDER BY ALL`,
      `SELECT path, blob9, count() FROM shop WHERE customer IN ('Zoë', 'o\\'neil\\\\', '') AND _timestamp_ms < ${someTime()} GROUP BY ALL ORDER BY ALL`,
      'SELECT a.path, count() FROM web AS a JOIN api AS b ON a.customer = b.customer GROUP BY ALL ORDER BY ALL',
    ];
    const answersOf = (each) => Promise.all(queries.map((sql) => rowsOf(each, sql)));
    const expected = await answersOf(whole);
    expect(await answersOf(store)).toEqual(expected);

    const days = [];
    for (let isDone = false; !isDone; ) {
      let during = null;
      // The day's parts are written by now, and not yet named.
      onceBefore(
        relay,
        (sql) => sql.includes('sipHash64'),
        async () => {
          during = await answersOf(store);
        },
      );
      const step = await store.backfill('old', { days: 1 });
      days.push(...step.days);
      isDone = step.isDone;
      expect(during).toEqual(step.days.length > 0 ? expected : null);
    }
    expect(days.map(({ day }) => day.slice(-2))).toEqual(['08', '07', '06', '05', '03', '02']);
    relay.statements.length = 0;
    expect(await answersOf(store)).toEqual(expected);
    expect(relay.statements).toEqual([]);
    await store.detach('old');
    await store.compact();
    expect(await answersOf(store)).toEqual(expected);
    expect((await store.verify()).problems).toEqual([]);
    expect(
      await rowsOf(store, "SELECT action, count() FROM _audit WHERE target = 'old' GROUP BY 1 ORDER BY 1"),
    ).toEqual([
      ['attachment.create', '1'],
      ['attachment.delete', '1'],
      ['backfill', '7'],
    ]);
  });

  test('a query counts each row once though a whole backfill passes it', async () => {
    const { store, rows, relay } = await attached();
    onceBefore(relay, isFetch, () => store.backfill('old').then(() => store.compact()));
    expect(await countOf(store)).toBe(rows.length);
    expect((await store.attachments())[0]).toMatchObject({ cutover: null, backfilledRows: rows.length });
  });

  test('asks only for the namespaces, times, customers and columns of a query', async () => {
    const { store, rows, relay, directory } = await attached();
    const received = [];
    relay.answer = (_, bytes, out) => received.push(bytes.length) && out.end(bytes);
    const from = CUTOVER - 3 * DAY;
    const sql = `SELECT sum(bytes) FROM _all WHERE team = 'web' AND customer = 'acme' AND time >= toDateTime(${from / 1000})`;
    const wanted = rows.filter(
      ({ team, customer, time }) => team === 'web' && customer === 'acme' && time * 1000 >= from,
    );
    expect(await rowsOf(store, sql)).toEqual([[sumOf(wanted)]]);
    expect(await rowsOf(store, 'SELECT bytes FROM web LIMIT 3')).toHaveLength(3);
    // Each row ends with one more byte.
    expect(received).toEqual([wanted.length * (5 + 8 + 8 + 1), 3 * (8 + 1)]);
    await countOf(store, `web WHERE time >= toDateTime(${CUTOVER / 1000})`);
    const explained = (await store.query(`EXPLAIN ${sql}`)).data;
    expect(explained[0].attached_time).toBe('>= 2026-03-05 06:00:00 and < 2026-03-08 06:00:00');
    expect(received).toHaveLength(2);
    expect(readdirSync(join(directory, 'scratch')).filter((name) => name.endsWith('.fetched'))).toEqual([]);
  });

  test('bounds that are too long for the old server are widened, and the answer is the same', async () => {
    const { store, rows } = await attached();
    lower({
      'attached-reads RANGES_MAX': 1,
      'attached-reads INDEX_BYTES_MAX': 3,
      'attached-source UNCHECKED_BYTES_MAX': 16,
    });
    const days = [1, 5].map((ago) => Math.floor(CUTOVER / DAY) - ago);
    const dates = days.map((day) => `'${iso(day * DAY).slice(0, 10)}'`);
    const sql = `SELECT sum(bytes) FROM _all WHERE customer = 'acme' AND toDate(time) IN (${dates})`;
    const wanted = rows.filter(
      ({ customer, time }) => customer === 'acme' && days.includes(Math.floor(time / 86_400)),
    );
    expect(await rowsOf(store, sql)).toEqual([[sumOf(wanted)]]);
  });

  test('a backfill that is stopped, cut off or overtaken by a late row stores nothing of that day', async () => {
    const { store, rows, relay, directory, definition } = await attached();
    await store.backfill('old', { days: 1 });
    const [before] = await store.attachments();
    const files = partFiles(directory);
    const isCheck = (sql) => sql.includes('sipHash64');
    const fails = async (message, options) => {
      expect((await failureOf(store.backfill('old', {}, options))).message).toContain(message);
      expect([await store.attachments(), partFiles(directory)]).toEqual([[before], files]);
    };

    const stop = new AbortController();
    onceBefore(relay, isCheck, async () => {
      expect(partFiles(directory).length).toBeGreaterThan(files.length);
      expect((await failureOf(store.backfill('old'))).message).toContain('running already');
      stop.abort();
    });
    await fails('cancelled', { signal: stop.signal });
    relay.answer = (sql, bytes, out) =>
      isFetch(sql) ? out.write(bytes.subarray(0, 99), () => out.destroy()) : out.end(bytes);
    await fails('broke off');
    const reason = 'Code: 241. DB::Exception: Out of memory. (MEMORY_LIMIT_EXCEEDED) (version 26.7.2.1)\n';
    const ending = `\r\n__exception__\r\ntag\r\n${reason}${reason.length} tag\r\n__exception__\r\n`;
    relay.answer = (sql, bytes, out) =>
      isFetch(sql) ? out.write(bytes, () => out.write(ending, () => out.destroy())) : out.end(bytes);
    await fails('refused: Out of memory. (MEMORY_LIMIT_EXCEEDED) (code 241)');
    relay.answer = (sql, bytes, out) =>
      out.end(isFetch(sql) ? Buffer.from(bytes.toString('latin1').replace('acme', 'acne'), 'latin1') : bytes);
    await fails('another sum of customer');
    relay.answer = (_, bytes, out) => out.end(bytes);
    const late = { ...rows[0], time: CUTOVER / 1000 - 2 * 86_400 };
    onceBefore(relay, isFetch, () => old.insert(definition.table, [late]));
    await fails('the table changed meanwhile');

    await store.backfill('old');
    expect(await rowsOf(store, 'SELECT count(), sum(bytes) FROM _all')).toEqual([
      ['121', sumOf([...rows, late])],
    ]);
  });

  test('a backfill goes on after kill -9 in the middle of a day', async () => {
    const rows = history(120);
    const directory = tempDirectory();
    const relay = await relayTo(old);
    const server = await serve(directory);
    await server.send(
      'PUT',
      '/v1/attachments/old',
      JSON.stringify({ ...(await oldTable(rows)), server: relay.url }),
    );
    // A day starts with a count by partition, and ends with checks.
    const isCheck = (sql) => sql.includes('sipHash64');
    const isPastFirstDay = () =>
      relay.statements.findLastIndex((sql) => sql.includes('_partition_id')) >
      relay.statements.findIndex(isCheck);
    onceBefore(
      relay,
      (sql) => isCheck(sql) && isPastFirstDay(),
      () => server.stop('SIGKILL'),
    );
    await failureOf(server.send('POST', '/v1/attachments/old/backfill'));
    const store = await openStore(directory);
    const totals = () => rowsOf(store, 'SELECT count(), sum(bytes) FROM _all');
    expect(await totals()).toEqual([['120', sumOf(rows)]]);
    expect((await store.backfill('old')).days).toHaveLength(4);
    expect(await totals()).toEqual([['120', sumOf(rows)]]);
    expect((await store.verify()).problems).toEqual([]);
  });

  test('no meter counts attached or backfilled rows, or needs the old server', async () => {
    const { store, relay } = await attached();
    const meter = { namespace: 'web', aggregation: 'sum', value: 'bytes' };
    relay.statements.length = 0;
    await store.setMeter('before', meter);
    await store.write('web', [{ timestamp: CUTOVER - 2 * DAY, customer: 'acme', bytes: 7 }]);
    const usage = async (name, request) =>
      (await store.usage(name, request)).data.map(({ quantity }) => quantity);
    expect([await usage('before'), await usage('before', { window: 'minute' })]).toEqual([['7'], ['7']]);
    expect((await store.runBilling()).failures).toEqual([]);
    expect(relay.statements).toEqual([]);
    await store.backfill('old');
    await store.compact();
    await store.setMeter('after', meter);
    await store.runBilling();
    expect([await usage('before'), await usage('after'), await usage('after', { window: 'minute' })]).toEqual(
      [['7'], ['7'], ['7']],
    );
  });

  test('erased rows stay hidden: after their purge, in a backfill, and when the table is attached again', async () => {
    const { store, rows, relay, definition } = await attached();
    let left = rows;
    const erase = async (team, request, isErased) => {
      await (request ? store.erase(team, request) : store.deleteNamespace(team));
      await store.purge();
      left = left.filter((row) => row.team !== team || !isErased(row));
    };
    const check = async () =>
      expect(await rowsOf(store, 'SELECT count(), sum(bytes) FROM _all')).toEqual([
        [`${left.length}`, sumOf(left)],
      ]);
    const from = CUTOVER - 2 * DAY;
    await erase('web', { index: 'Zoë' }, ({ customer }) => customer === 'Zoë');
    await erase(
      'api',
      { index: 'acme', from: iso(from) },
      ({ customer, time }) => customer === 'acme' && time * 1000 >= from,
    );
    await erase('shop', undefined, () => true);
    await check();
    expect(await rowsOf(store, 'SELECT path FROM web LIMIT 30')).toHaveLength(30);
    await store.detach('old');
    expect(await countOf(store)).toBe(0);
    await store.configure('shop', {});
    expect((await store.attach('old', definition)).namespaces).toEqual(['api', 'web']);
    await check();

    // This one is purged between the copying of a day and its entry.
    onceBefore(
      relay,
      (sql) => sql.includes('sipHash64'),
      () => erase('web', { index: 'acme' }, ({ customer }) => customer === 'acme'),
    );
    const { days } = await store.backfill('old');
    await check();
    expect(days.reduce((sum, { leftOutRows }) => sum + leftOutRows, 0)).toBe(rows.length - left.length);
    expect((await store.stats()).rows).toBe(left.length);
    // Erasing one customer must spare the others' backfilled rows.
    await erase('api', { index: 'Zoë' }, ({ customer }) => customer === 'Zoë');
    await check();
  });

  test('a customer who was erased before the attach does not come back with it', async () => {
    const rows = history(120);
    const store = await openStore();
    await store.write('web', [{ index1: 'acme' }]);
    await store.erase('web', { index: 'acme' });
    await store.erase('web', { to: iso(CUTOVER) });
    await store.purge();
    await store.attach('old', await oldTable(rows));
    const left = rows.filter(({ team, customer }) => team !== 'web' || customer !== 'acme');
    expect(await countOf(store)).toBe(left.length);
    await store.backfill('old');
    expect((await store.stats()).rows).toBe(left.length);
  });

  test('nor do a value or a customer whose erasure is no longer listed', async () => {
    const rows = history(120);
    const host = hostAt(NOW);
    const store = await openStore(tempDirectory(), { host });
    await store.write('web', [{ index1: 'acme', path: '/1', bytes: 1 }], { columns: 'auto' });
    const { bytes } = rows.find(
      ({ team, customer, path }) => team === 'web' && customer !== 'acme' && path !== '/1',
    );
    const oldest = await store.erase('web', { index: 'Zoë' });
    host.timeMs += 1000;
    await store.erase('web', { index: 'acme' });
    await store.erase('web', { column: 'path', value: '/1' });
    await store.erase('web', { column: 'bytes', value: `${bytes}.0` });
    await store.purge();
    host.timeMs += 91 * DAY;
    lower({ 'purger RETIRED_MAX': 3 });
    await store.erase('web', { to: iso(CUTOVER) });
    await store.purge();
    expect(await store.erasures()).toHaveLength(1);
    expect((await failureOf(store.erasure(oldest.id))).type).toBe('not-found');
    await store.attach('old', await oldTable(rows));
    const left = rows.filter(
      (row) => row.team !== 'web' || (row.customer !== 'acme' && row.path !== '/1' && row.bytes !== bytes),
    );
    expect(await countOf(store)).toBe(left.length);
    await store.backfill('old');
    expect((await store.stats()).rows).toBe(left.length);
  });

  test('a value of any type stays erased when the table is attached again, and a dropped column needs a choice', async () => {
    const table = `events${++tables}`;
    await old.sql(
      `CREATE TABLE ${table} (time DateTime, id UInt64, size Float64, due DateTime, tags Array(String), email String) ENGINE = MergeTree ORDER BY time`,
    );
    const time = (CUTOVER - DAY) / 1000;
    const row = { time, id: '1', size: 1, due: time, tags: ['a'], email: 'ada@example.com' };
    const erased = { id: '9007199254740993', size: 1e21, due: time + 1, tags: ['a', 'b'] };
    await old.insert(table, [
      row,
      ...Object.entries(erased).map(([name, value]) => ({ ...row, [name]: value })),
    ]);
    const definition = {
      server: old.url,
      ...READER,
      table,
      cutover: iso(CUTOVER),
      namespace: 'web',
      timestamp: 'time',
    };
    const store = await openStore();
    await store.attach('old', definition);
    await store.detach('old');
    for (const [column, value] of Object.entries({
      ...erased,
      size: '1e+21',
      due: iso(erased.due * 1000),
      tags: 'b',
    }))
      await store.erase('web', { column, value });
    await store.dropColumn('web', 'email');
    await store.purge();
    expect((await failureOf(store.attach('old', definition))).message).toContain('has dropped "email"');
    await store.attach('old', { ...definition, columns: { email: 'text' } });
    expect(await rowsOf(store, 'SELECT id, email FROM web')).toEqual([['1', row.email]]);
  });

  test('retention hides days unless they are held, and what a sweep has expired stays away', async () => {
    const host = hostAt(NOW);
    const { store, rows, relay } = await attached({ host });
    const daysOf = async (team) =>
      (await rowsOf(store, `SELECT DISTINCT toDayOfMonth(time) FROM ${team} ORDER BY 1`)).flat();
    await store.placeHold('web', 'case', { from: '2026-03-03', to: '2026-03-03' });
    const ofWeb = [
      { namespace: 'web', from: null, to: '2026-03-02' },
      { namespace: 'web', from: '2026-03-04', to: '2026-03-05' },
    ];
    expect((await store.previewChange('web', { retention: '4d' })).attached).toEqual(ofWeb);
    await store.configure('web', { retention: '4d' });
    expect((await store.previewChange('web', { liftHold: 'case' })).attached).toEqual([
      { namespace: 'web', from: '2026-03-03', to: '2026-03-03' },
    ]);
    expect([await daysOf('web'), await daysOf('api')]).toEqual([
      [3, 6, 7],
      [2, 3, 5, 6, 7],
    ]);
    await store.configure('shop', { retention: '1d' });
    relay.statements.length = 0;
    expect([await daysOf('shop'), relay.statements]).toEqual([[], []]);
    const expiring = [{ namespace: 'shop', from: null, to: '2026-03-08' }, ...ofWeb];
    const manager = store.withToken((await store.createToken({ manage: ['api'] })).token);
    const { sweep, preview } = await manager.apply(
      { namespaces: { api: { retention: '7d' } } },
      { dryRun: true },
    );
    for (const own of [sweep, preview])
      expect(own.attached).toEqual([{ namespace: 'api', from: null, to: '2026-03-02' }]);
    expect((await store.previewSweep()).attached).toEqual(expiring);
    expect((await store.sweep()).attached).toEqual(expiring);
    expect((await store.previewSweep()).attached).toEqual([]);
    await store.configure('web', { retention: null });
    expect(await daysOf('web')).toEqual([3, 6, 7]);
    await store.backfill('old');
    expect([await daysOf('web'), await daysOf('shop'), await countOf(store, 'api')]).toEqual([
      [3, 6, 7],
      [],
      rows.length / 3,
    ]);
    await store.configure('api', { retention: '4d' });
    await store.sweep();
    expect(await daysOf('api')).toEqual([6, 7]);
  });

  test('tenants see only their own rows, and nobody sees the credentials', async () => {
    const logger = recordingLogger();
    const { store, rows, relay, definition } = await attached({ logger });
    const sessionOf = async (request) => store.withToken((await store.createToken(request)).token);
    const team = await sessionOf({ read: ['web'] });
    const customer = await sessionOf({ read: ['*'], index: 'acme' });
    expect(await rowsOf(team, 'SELECT namespace, count() FROM _all GROUP BY 1')).toEqual([['web', '40']]);
    // It would fail on any other customer's row.
    const sql = "SELECT customer, count() FROM _all WHERE intDiv(0, customer = 'acme') = 0 GROUP BY 1";
    expect(await rowsOf(customer, sql)).toEqual([['acme', `${rows.length / 4}`]]);
    expect(await rowsOf(customer, 'SELECT customer FROM web LIMIT 2')).toEqual([['acme'], ['acme']]);
    expect(await countOf(customer, "web WHERE customer = 'Zoë'")).toBe(0);
    for (const call of [
      () => team.attachments(),
      () => team.attach('x', definition),
      () => team.backfill('old'),
      () => team.detach('old'),
    ])
      expect((await failureOf(call())).type).toBe('forbidden');

    const server = await startServer(store, { host: '127.0.0.1', port: 0, adminToken: TOKEN, logger });
    onTestFinished(() => server.close());
    const told = [
      'EXPLAIN SELECT * FROM _all',
      'SHOW TABLES',
      'SELECT * FROM system.tables',
      'SELECT * FROM system.columns',
    ];
    const forTenant = await Promise.all(told.map((each) => rowsOf(team, each)));
    const forAdmin = [await store.attachments(), await rowsOf(store, 'EXPLAIN ANALYZE SELECT * FROM web')];
    const inAddress = `http://${READER.user}:${encodeURIComponent(READER.password)}@${relay.url.slice(7)}`;
    const bare = { ...definition, user: undefined, password: undefined };
    forAdmin.push(await store.attach('old', { ...bare, server: inAddress }));
    expect(await countOf(store)).toBe(rows.length);
    for (const wrong of [
      { password: `${READER.password}!` },
      { server: `${relay.url}/?password=${READER.password}` },
      { server: `http://${READER.user}:1/${READER.password}` },
    ])
      forAdmin.push(await failureOf(store.attach('old', { ...definition, ...wrong })));
    expect(forAdmin.at(-3)).toMatchObject({
      type: 'invalid-argument',
      message: expect.stringContaining('does not accept'),
    });

    // A server may fail after its status, and quote anything.
    relay.answer = (_, bytes, out) =>
      out.end(
        Buffer.concat([
          bytes,
          Buffer.from(`Code: 6. DB::Exception: ${READER.user}: cannot parse 'shop' or ${READER.password}\n`),
        ]),
      );
    const failure = await failureOf(countOf(store));
    const hidden = await failureOf(countOf(team));
    expect([failure.type, hidden.type, failure.message]).toEqual([
      'unavailable',
      'unavailable',
      expect.stringContaining("cannot parse 'shop'"),
    ]);
    forAdmin.push(
      failure,
      hidden,
      await client(server.url).sql('SELECT count() FROM web'),
      logger.lines,
      await rowsOf(store, 'SELECT * FROM _audit'),
    );
    expect(logger.lines).not.toEqual([]);
    const everything = inspect(forAdmin, { depth: null, maxArrayLength: null, maxStringLength: null });
    expect(everything).not.toMatch(new RegExp(`${READER.user}|pa55`));
    expect(JSON.stringify([forTenant, hidden.message, hidden.details])).not.toMatch(
      /shop|127\.0|events\d|"old"/,
    );
  });

  test('when the old server hangs or is down, only the queries that need it fail', async () => {
    const rows = history(30);
    const store = await openStore(undefined, { settings: { queriesAtOnce: 1, attachedSilenceMsMax: 5000 } });
    await store.attach('old', await oldTable(rows));
    await store.write([{ namespace: 'web' }, { namespace: 'other' }]);
    const others = async () => [
      await countOf(store, 'other'),
      await countOf(store, 'web WHERE time > now() - 3600'),
    ];
    await store.ready();
    old.pause();
    let ended = 0;
    const stuck = Array.from({ length: 12 }, () => failureOf(countOf(store, 'web')).finally(() => ended++));
    expect([await others(), ended]).toEqual([[1, 1], 0]);
    for (const { type, message } of await Promise.all(stuck))
      expect([type, message]).toEqual(['unavailable', expect.stringContaining('has not answered')]);
    await old.stop();
    expect((await failureOf(countOf(store, 'web'))).message).toMatch(
      /before 2026-03-08T06.*"old".*cannot be reached/,
    );
    expect(await others()).toEqual([1, 1]);
    await old.start();
    expect(await countOf(store, 'web')).toBe(11);
  });

  test('a server that needs 20 s to wake is waited for', async () => {
    const store = await openStore();
    await store.attach('old', await oldTable(history(30)));
    old.pause();
    const waking = sleep(20_000).then(() => old.resume());
    onTestFinished(() => waking);
    expect(await countOf(store, 'web')).toBe(10);
  });

  test.each([
    { read_overflow_mode: 'break', max_rows_to_read: 100_000 },
    { read_overflow_mode: 'break', max_rows_to_read: 1 },
    { result_overflow_mode: 'break', max_result_rows: 1 },
    { timeout_overflow_mode: 'break' },
    { group_by_overflow_mode: 'any', max_rows_to_group_by: 1 },
    { skip_unavailable_shards: 1 },
  ])('a profile that cuts answers short is refused, also after the attach: %o', async (profile) => {
    const { store, rows, definition } = await attached();
    await old.setProfile(profile);
    const message = expect.stringContaining(Object.keys(profile)[0]);
    expect(await failureOf(countOf(store))).toMatchObject({ type: 'unavailable', message });
    expect(await failureOf(store.backfill('old'))).toMatchObject({ message });
    expect(await failureOf(store.attach('old', definition))).toMatchObject({
      type: 'invalid-argument',
      message,
    });
    await old.setProfile({});
    expect(await countOf(store)).toBe(rows.length);
  });

  test('a profile that changes just as a statement is sent is noticed', async () => {
    const { store, relay } = await attached();
    onceBefore(relay, isFetch, () => old.setProfile({ result_overflow_mode: 'break', max_result_rows: 5 }));
    expect((await failureOf(countOf(store))).message).toContain('result_overflow_mode = break');
  });

  test('an engine that is too old is refused at the start', async () => {
    expect(await failureOf(openStore(undefined, { engine: old.url }))).toMatchObject({
      type: 'invalid-argument',
      message: expect.stringMatching(/is ClickHouse \d+\.\d+.*Upgrade it to 25\.8 or newer/),
    });
  });

  test('lists a partition only once it can go, and never writes to the old server', async () => {
    const rows = history(300);
    const unnamed = { ...rows[0], team: 'no name!', time: CUTOVER / 1000 - 6 * 86_400 };
    const definition = await oldTable([...rows, unnamed], 'toDate(time)');
    const store = await openStore();
    expect(await store.attach('old', definition)).toMatchObject({
      invalidRows: 1,
      invalidNames: ['no name!'],
    });
    const dropAll = async ({ partitions }) => {
      const safe = partitions.filter(({ dropSql }) => dropSql);
      for (const { dropSql } of safe) await old.sql(dropSql);
      expect(await countOf(store)).toBe(rows.length);
      return safe.map(({ id }) => id.slice(-2));
    };
    // A day in Tokyo starts in the UTC day before.
    expect(await dropAll(await store.backfill('old', { from: '2026-03-06' }))).toEqual(['07', '08']);
    await store.backfill('old');
    await old.insert(definition.table, [{ ...rows[0], time: CUTOVER / 1000 - 3 * 86_400 }]);
    expect(await dropAll(await store.backfill('old', { days: 0 }))).toEqual(['03', '04', '06']);
    await store.detach('old');
    expect((await failureOf(store.attach('again', definition))).message).toContain('would count twice');
  });

  test('reads odd names, types and values alike before and after a backfill', async () => {
    await old.sql(
      'CREATE TABLE odd (day Date, at DateTime, seen DateTime, account UInt32, `it``s é` Nullable(String), code FixedString(4), ' +
        "level Enum8('low' = 1), ratio Nullable(Float64), price Decimal(18, 2), trace UInt64, tags Array(String), weight Int32, blob7 String, " +
        '_own UInt8) ENGINE = MergeTree(day, account, 8192)',
    );
    await old.sql(
      "INSERT INTO odd VALUES ('2026-03-02', 1772400000, 0, 42, 'a\\xFF\\xFEb', 'ab', 'low', nan, 1.25, 18446744073709551615, ['x'], 0, 'seven', 1), " +
        "('2026-03-02', 1772400001, 86400, 42, NULL, 'abcd', 'low', NULL, -3, 7, [], 10, '', 1)",
    );
    const store = await openStore();
    await store.write('42', [{ level: 'high', other: 'x', timestamp: NOW }], { columns: 'auto' });
    const definition = {
      server: old.url,
      table: 'default.odd',
      cutover: '2026-03-08',
      namespaceFrom: 'account',
      sampleInterval: 'weight',
      date: 'day',
    };
    for (const [changes, message] of [
      [{}, 'say which column has the time: "at", "seen"'],
      [{ timestamp: 'ratio' }, 'takes a DateTime'],
      [{ timestamp: 'at', index: 'cod' }, 'Did you mean "code"'],
      [{ timestamp: 'at', columns: { code: 'double1' } }, 'takes a number'],
      [{ table: 'none' }, "doesn't exist"],
    ])
      expect(await failureOf(store.attach('odd', { ...definition, ...changes }))).toMatchObject({
        type: 'invalid-argument',
        message: expect.stringContaining(message),
      });
    const mapped = { ...definition, timestamp: 'at', index: 'it`s é', columns: { day: null } };
    expect((await store.attach('odd', mapped, { dryRun: true })).leftOutColumns).toEqual(['day', '_own']);
    expect(await store.attachments()).toEqual([]);
    await store.attach('odd', mapped);
    const read = () =>
      rowsOf(
        store,
        'SELECT index1, code, level, other, ratio, price, trace, tags, _sample_interval, blob7, seen FROM `42` ORDER BY timestamp',
      );
    const expected = [
      [
        'a\ufffdb',
        'ab',
        'low',
        '',
        null,
        1.25,
        '18446744073709551615',
        ['x'],
        1,
        'seven',
        '1970-01-01 00:00:00.000',
      ],
      ['', 'abcd', 'low', '', null, -3, '7', [], 10, '', '1970-01-02 00:00:00.000'],
      ['', '', 'high', 'x', null, 0, null, [], 1, '', null],
    ];
    expect(await read()).toEqual(expected);
    expect([
      await countOf(store, "`42` WHERE index1 = 'a\ufffdb'"),
      await countOf(store, "`42` WHERE index1 = ''"),
    ]).toEqual([1, 2]);
    expect((await store.backfill('odd')).partitions).toMatchObject([
      { rows: 2, dropSql: expect.any(String) },
    ]);
    expect(await read()).toEqual(expected);
  });

  test.each([
    ['maps', {}],
    ['columns of their own', { 'fill OWN_PART_BYTES_MIN': 0, 'fill OWN_COLUMN_BYTES_MIN': 0 }],
  ])('keeps each type, and NULL apart from 0, through a backfill into %s', async (_, lowered) => {
    lower(lowered);
    const table = `typed${++tables}`;
    const wide = Array.from({ length: 21 }, (_, at) => `n${at} Float64 DEFAULT 0.1 * ${at} + 1e-300`);
    await old.sql(
      `CREATE TABLE ${table} (time DateTime, n UInt8, paid Nullable(UInt8), id Nullable(UInt64), debt Int64, seats Nullable(Int32), ` +
        `seen Nullable(DateTime), tags Array(String), ids Array(Int64), sizes Array(Float64), times Array(DateTime), ${wide}) ENGINE = Log`,
    );
    await old.sql(
      `INSERT INTO ${table} (time, n, paid, id, debt, seats, seen, tags, ids, sizes, times) VALUES ` +
        "(1772400000, 1, 0, 18446744073709551615, -9223372036854775808, 0, 86400, ['a\\'\\\\\\n', ''], [-9007199254740993], [0, 0.3], [86400]), " +
        '(1772400000, 2, NULL, NULL, 0, NULL, NULL, [], [], [], [])',
    );
    const store = await openStore();
    const definition = { server: old.url, table, cutover: '2026-03-08', namespace: 'web', timestamp: 'time' };
    const refusal = await failureOf(store.attach('old', { ...definition, columns: { id: 'number' } }));
    expect(refusal.message).toContain('cannot keep the values');
    await store.attach('old', { ...definition, columns: { paid: 'boolean' } });
    await store.write('web', [{ n: 3, paid: true, id: 5, seats: 7, tags: ['new'] }]);
    const day = '1970-01-02 00:00:00.000';
    const expected = [
      [
        false,
        '18446744073709551615',
        '-9223372036854775808',
        0,
        day,
        ["a'\\\n", ''],
        ['-9007199254740993'],
        [0, 0.3],
        [day],
        0.1 * 19,
      ],
      [null, null, '0', null, null, [], [], [], [], 0.1 * 19],
      [true, '5', null, 7, null, ['new'], [], [], [], null],
    ];
    const sql = 'SELECT paid, id, debt, seats, seen, tags, ids, sizes, times, n19 FROM web ORDER BY n';
    expect(await rowsOf(store, sql)).toEqual(expected);
    expect((await failureOf(store.dropColumn('web', 'id'))).message).toContain('attached table "old"');
    expect((await failureOf(store.erase('web', { column: 'id', value: 5 }))).type).toBe('conflict');
    await store.renameColumn('web', 'seats', { name: 'users' });
    for (const step of [() => {}, () => store.backfill('old'), () => store.compact()]) {
      await step();
      expect(await rowsOf(store, sql.replace('seats', 'users'))).toEqual(expected);
    }
    await store.dropColumn('web', 'users');
    await store.erase('web', { column: 'paid', value: false });
    await store.purge();
    expect(await rowsOf(store, 'SELECT n, double2 FROM web ORDER BY n')).toEqual([
      [2, 0],
      [3, 0],
    ]);
    expect((await store.verify()).problems).toEqual([]);
  });

  test('before its cut-over a table gives its new rows and namespaces, and is not backfilled', async () => {
    const { store, rows, definition } = await attached({
      settings: { attachIntervalMs: 10, attachedBytesMax: 1000 },
    });
    await store.attach('old', { ...definition, cutover: iso(NOW + DAY) });
    await old.insert(definition.table, [{ ...rows[0], team: 'newcomer', time: NOW / 1000 }]);
    await eventually(() => store.namespace('newcomer'));
    expect(await countOf(store)).toBe(rows.length + 1);
    expect((await failureOf(rowsOf(store, 'SELECT * FROM _all'))).type).toBe('too-large');
    expect((await failureOf(store.backfill('old'))).message).toContain('Wait until then');
    expect((await failureOf(store.attach('twin', definition))).message).toContain('can have only one');
    expect((await failureOf(store.attach('old', { ...definition, index: 'path' }))).message).toContain(
      'Detach it first',
    );
  });

  test('a large day is copied in pieces, but not past a disk budget, which would evict it', async () => {
    const definition = await oldTable([]);
    const directory = tempDirectory();
    await old.sql(
      `INSERT INTO ${definition.table} SELECT toString(number % 2), toDateTime(1772409600 + number), '', concat(hex(SHA256(toString(number))), hex(SHA256(toString(-number)))), number FROM system.numbers LIMIT 8000`,
    );
    const small = await openStore(directory, { diskBudget: '256KiB' });
    await small.attach('old', definition);
    const totalsOf = (store) => rowsOf(store, 'SELECT count(), sum(bytes), uniqExact(path) FROM _all');
    expect([(await failureOf(small.backfill('old'))).type, partFiles(directory)]).toEqual(['over-share', []]);
    await small.close();
    const store = await openStore(directory, { diskBudget: null, settings: { flushBytes: 256 * 1024 } });
    await store.backfill('old');
    expect(await totalsOf(store)).toEqual([['8000', (8000 * 7999) / 2, '8000']]);
    expect((await store.stats()).parts).toBeGreaterThan(3);
  });

  test('the command line attaches, backfills and detaches, in a directory and through a server', async () => {
    const { table } = await oldTable(history(10));
    const directory = tempDirectory();
    const env = { CLICKHOUSE_PASSWORD: READER.password };
    const attach = [
      'attach',
      'old',
      '--server',
      old.url,
      '--user',
      READER.user,
      '--table',
      table,
      '--cutover',
      '2026-03-08',
      '--namespace',
      'web',
      '--skip',
      'team',
      '--column',
      'path=blob5',
    ];
    expect((await cli([...attach, '--data', directory], { env })).stdout).toMatch(
      /path +│ String +│ blob5.*"team".*10 rows in 1 namespace/s,
    );
    const server = await startServer(await openStore(directory), {
      host: '127.0.0.1',
      port: 0,
      adminToken: TOKEN,
      logger: recordingLogger(),
    });
    onTestFinished(() => server.close());
    const run = (...args) => cli([...args, '--url', server.url], { env });
    const [again, listed, refused] = await Promise.all([
      run(...attach, '--dry-run'),
      run('attachments'),
      run('detach', 'old'),
    ]);
    expect([again.stdout, listed.stdout, refused]).toMatchObject([
      expect.stringContaining('Would attach'),
      expect.stringContaining(table),
      { code: 1, stderr: expect.stringContaining('--yes') },
    ]);
    expect(await run('backfill', 'old')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('2026-03-07: 2 rows'),
      stdout: expect.stringMatching(/10 rows of 5 days.*DROP PARTITION ID '20260302'/s),
    });
    expect((await run('detach', 'old')).stdout).toBe('Detached old.\n');
  });
});

test('reads a table of a current ClickHouse, the embedded one, with its newer types', async () => {
  const current = new Session(tempDirectory());
  current.query(
    "CREATE TABLE hits (team LowCardinality(String), at DateTime64(6, 'Asia/Tokyo'), who LowCardinality(Nullable(String)), " +
      "ok Bool, labels Map(String, String), ip IPv4, born Nullable(DateTime64(3, 'UTC')), fine DateTime64(6, 'UTC'), " +
      'flags Array(Bool), gaps Array(Nullable(UInt8))) ENGINE = MergeTree PARTITION BY toYYYYMM(at) ORDER BY (team, at)',
  );
  current.query(
    "INSERT INTO hits VALUES ('a', '2026-03-08 08:59:59.999999', NULL, true, {'k': 'v'}, '10.0.0.1', '1969-07-20 20:17:40.123', '2026-01-01 00:00:00.000001', [true, false], [1, NULL]), " +
      "('b', '2026-02-01 09:00:00.25', 'ada', false, {}, '10.0.0.2', NULL, 0, [], []), ('b', '2026-03-08 09:00:00', 'late', false, {}, '10.0.0.3', NULL, 0, [], [])",
  );
  const front = createServer(async (incoming, out) =>
    out.end((await current.queryAsync(await text(incoming))).bytes()),
  );
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => front.close() && current.close());
  const store = await openStore();
  const server = `http://127.0.0.1:${front.address().port}`;
  await store.attach('new', {
    server,
    table: 'hits',
    timestamp: 'at',
    cutover: '2026-03-08',
    namespaceFrom: 'team',
    index: 'who',
  });
  const read = () =>
    rowsOf(
      store,
      "SELECT team, _timestamp_ms, who, ok, labels, ip, born, fine, flags, gaps FROM _all WHERE who IN ('', 'ada', 'late') ORDER BY 1",
    );
  const expected = [
    [
      'a',
      '2026-03-07 23:59:59.999',
      '',
      true,
      "{'k':'v'}",
      '10.0.0.1',
      '1969-07-20 20:17:40.123',
      '2026-01-01 00:00:00.000001',
      [true, false],
      '[1,NULL]',
    ],
    [
      'b',
      '2026-02-01 00:00:00.250',
      'ada',
      false,
      '{}',
      '10.0.0.2',
      null,
      '1970-01-01 00:00:00.000000',
      [],
      '[]',
    ],
  ];
  expect(await read()).toEqual(expected);
  expect((await store.backfill('new')).partitions).toMatchObject([
    { id: '202602', dropSql: expect.any(String) },
    { id: '202603', dropSql: null },
  ]);
  expect(await read()).toEqual(expected);

  // Settings that the old server has not got.
  const other = await openStore();
  const harmful = {
    limit: 1_000_000,
    offset: 1,
    read_overflow_mode_leaf: "'break'",
    additional_table_filters: "{'hits': 'ok'}",
  };
  for (const [name, value] of Object.entries(harmful)) {
    current.query(`SET ${name} = ${value}`);
    const attaching = other.attach('new', {
      server,
      table: 'hits',
      timestamp: 'at',
      cutover: '2026-03-08',
      namespace: 'hits',
    });
    expect((await failureOf(attaching)).message).toMatch(new RegExp(`profile has (an? )?${name}`));
    current.query(`SET ${name} = DEFAULT`);
  }
  current.query('SET limit = 0');
  await other.attach('new', {
    server,
    table: 'hits',
    timestamp: 'at',
    cutover: '2026-03-08',
    namespace: 'hits',
  });
});
