import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { FairCache } from '../../../src/db/query/reuse/fair-cache.js';
import { StateFill } from '../../../src/db/query/reuse/state-fill.js';
import { StatementCache } from '../../../src/db/query/reuse/statement-cache.js';
import { flipBit } from '../../support/damage.js';
import { keepStatesOfFewRows, reusedBy, settleFills, stateFiles, unseen } from '../../support/reuse.js';
import {
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  resultText,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const HOUR = 3_600_000;
const SLIDING =
  'SELECT blob1, count(), sum(double1) FROM web WHERE timestamp > now() - INTERVAL 7 DAY GROUP BY blob1 ORDER BY blob1';

/** Eight days before now, with a row for each 20 minutes. */
async function filledStore(settings = {}) {
  const directory = tempDirectory();
  const host = hostAt(NOW + 1000);
  const store = await openStore(directory, {
    host,
    settings: { ownPartBytesMin: 0, packBytesMax: 0, ...settings },
  });
  const rows = Array.from({ length: 8 * 72 }, (_, n) => {
    const name = ['ada', 'bob', 'cy'][n % 3];
    return { timestamp: NOW - (n * HOUR) / 3, index1: name, blob1: `/of-${name}`, double1: n };
  });
  await store.write('web', rows);
  await store.flush();
  /** Changes the answer, and leaves the parts alone. */
  const addRow = () => store.write('web', [{ index1: 'ada', blob1: '/new', double1: 1 }]);
  /** Leaves states for the query, if it can have any. */
  async function refreshTwice(sql, session = store) {
    for (let run = 0; run < 2; run++) {
      await session.query(sql);
      await addRow();
    }
    await settleFills(store);
  }
  return { store, host, directory, addRow, refreshTwice };
}

async function expectFresh(store, sql, options) {
  expect(await resultText(store, sql, options), sql).toBe(await resultText(store, unseen(sql), options));
}

async function loggedRun(store, sql) {
  const { queryId, body } = await store.stream(sql);
  await body.toArray();
  return (await store.query(`SELECT * FROM _queries WHERE query_id = '${queryId}'`)).data[0];
}

describe('a whole answer', () => {
  test('is reused until the rows that it read change, and the engine does nothing for it', async () => {
    const { store, addRow } = await filledStore({ monitorIntervalMs: HOUR });
    const past = "SELECT sum(double1) FROM web WHERE timestamp < '2026-03-05 00:00:00'";
    expect(await loggedRun(store, past)).toMatchObject({ reused: '', parts_reused: 0, parts_read: 3 });
    await addRow();
    await store.write('other', [{}]);
    expect((await store.query(`EXPLAIN ${past}`)).data).toMatchObject([
      { reused: 'answer', parts_reused: '3' },
    ]);
    expect(await loggedRun(store, past)).toMatchObject({ reused: 'answer', parts_reused: 3, engine_ms: 0 });
    await store.write('web', [{ timestamp: NOW - 7 * DAY, double1: 0.5 }]);
    expect(await reusedBy(store, past)).toBeUndefined();
    await expectFresh(store, past);
  });

  test('follows the format, the parameters and the clock', async () => {
    const { store, host } = await filledStore();
    for (const format of ['JSON', 'CSV', 'Native', 'JSON', 'CSV', 'Native'])
      await expectFresh(store, SLIDING, { format });
    const counts = [];
    for (const least of [570, 574, 570])
      counts.push(await rowsOf(store, 'SELECT count() FROM web WHERE double1 > {least:Float64}', { least }));
    expect(counts.flat(2)).toEqual(['5', '1', '5']);
    const wide = 'SELECT count() FROM web WHERE timestamp > now() - INTERVAL 30 DAY';
    await store.query(wide);
    host.timeMs += HOUR;
    // Only a window that holds all the rows can slide and keep its answer.
    expect([await reusedBy(store, wide), await reusedBy(store, SLIDING)]).toEqual(['answer', undefined]);
  });

  test('is not kept of a query that depends on the order of rows, or reads a system table', async () => {
    const { store } = await filledStore();
    for (const sql of [
      'SELECT any(blob1) FROM web',
      'SELECT argMax(blob1, timestamp) FROM web',
      'SELECT groupArrayIf(double1, double1 < 3) FROM web',
      'SELECT quantile(0.5)(double1) FROM web',
      'SELECT blob1 FROM web LIMIT 1',
      'SELECT row_number() OVER () FROM web',
      'SELECT sum(double1) OVER (ROWS 1 PRECEDING) FROM web',
      'SELECT sum(b.double1) FROM web AS a ANY LEFT JOIN web AS b USING (index1)',
      'SELECT count() FROM web WHERE namespace IN (SELECT name FROM system.tables)',
    ]) {
      await store.query(sql);
      expect(await reusedBy(store, sql), sql).toBeUndefined();
    }
  });

  test("serves only its own tenant, within the token's limit on results", async () => {
    const { store } = await filledStore();
    const sessionFor = async (scope) => store.withToken((await store.createToken(scope)).token);
    const first = await sessionFor({ read: ['web'] });
    const limited = await sessionFor({ read: ['web'], limits: { resultBytesMax: 20 } });
    const other = await sessionFor({ read: ['w*'] });
    await first.query(SLIDING);
    expect(await Promise.all([first, other, store].map((each) => reusedBy(each, SLIDING)))).toEqual([
      'answer',
      undefined,
      undefined,
    ]);
    expect((await failureOf(limited.query(SLIDING))).type).toBe('result-too-large');
  });

  test('is not kept if it is large, and the oldest goes when there are too many', async () => {
    const { store } = await filledStore();
    lower({ 'answer-cache ANSWER_BYTES_MAX': 1000, 'answer-cache ANSWERS_BYTES_MAX': 2000 });
    const statements = ['min(double1)', 'max(double1)', 'count()', 'double1'].map(
      (item) => `SELECT ${item} FROM web`,
    );
    for (const sql of statements) await store.query(sql);
    expect(await Promise.all(statements.map((sql) => reusedBy(store, sql)))).toEqual([
      undefined,
      'answer',
      'answer',
      undefined,
    ]);
  });
});

describe('a statement whose answer was reused', () => {
  const runThrice = async (session, sql, params) => {
    for (let run = 0; run < 2; run++) await rowsOf(session, sql, params);
    return rowsOf(session, sql, params);
  };

  test('still follows its columns, its parameters, the clock and its token', async () => {
    const { store, host } = await filledStore();
    await store.write('typed', [{ a: 1, b: 2 }], { columns: 'auto' });
    expect(await runThrice(store, 'SELECT a FROM typed')).toEqual([[1]]);
    await store.dropColumn('typed', 'a');
    await store.renameColumn('typed', 'b', { name: 'a' });
    expect(await runThrice(store, 'SELECT a FROM typed')).toEqual([[2]]);
    const named = 'SELECT DISTINCT index1 FROM web WHERE index1 = {name:String}';
    for (const name of ['ada', 'bob']) expect(await runThrice(store, named, { name })).toEqual([[name]]);
    const ofAda = store.withToken((await store.createToken({ read: ['*'], index: 'ada' })).token);
    expect(await runThrice(ofAda, named, { name: 'bob' })).toEqual([]);
    await runThrice(store, SLIDING);
    host.timeMs += DAY;
    await expectFresh(store, SLIDING);
  });

  test('is kept only if it is short and there is room', async () => {
    const { store } = await filledStore();
    const finding = vi.spyOn(StatementCache.prototype, 'find');
    onTestFinished(() => finding.mockRestore());
    const isKept = async (sql) => {
      finding.mockClear();
      await runThrice(store, sql);
      return finding.mock.results.some(({ value }) => value !== undefined);
    };
    lower({ 'statement-cache SQL_LENGTH_MAX': 25 });
    expect([await isKept('SELECT count() FROM web'), await isKept(SLIDING)]).toEqual([true, false]);
    lower({ 'statement-cache STATEMENTS_BYTES_MAX': 100 });
    expect(await isKept('SELECT sum(1) FROM web')).toBe(false);
  });
});

describe('states', () => {
  test('are filled after the second run, and then a sliding window reads only new rows', async () => {
    keepStatesOfFewRows();
    const { store, host, directory, addRow } = await filledStore({ monitorIntervalMs: HOUR });
    const refresh = async (stepMs) => {
      host.timeMs += stepMs;
      await addRow();
      const { reused, parts_read, parts_reused } = await loggedRun(store, SLIDING);
      await expectFresh(store, SLIDING);
      await settleFills(store);
      return [reused, parts_read - parts_reused];
    };
    expect(await refresh(0)).toEqual(['', 8]);
    expect(stateFiles(directory)).toEqual([]);
    expect(await refresh(0)).toEqual(['', 8]);
    // Crosses 'state-fill UNMERGED_FILES_MAX'.
    expect(stateFiles(directory)).toHaveLength(8 + 1 + 1);
    expect(await refresh(HOUR / 2)).toEqual(['states', 0]);
    // The window's start has left its hour, and later its day.
    expect(await refresh(HOUR)).toEqual(['states', 1]);
    expect(await refresh(HOUR / 4)).toEqual(['states', 0]);
    expect(await refresh(DAY)).toEqual(['states', 1]);
    // Crosses 'pieces GROUP_ROWS_MIN'.
    await store.write('web', [{ timestamp: NOW - 3 * DAY, blob1: '/late' }]);
    await store.flush();
    expect(await refresh(0)).toEqual(['states', 3]);
    expect(await refresh(0)).toEqual(['states', 2]);
    await store.close();
    expect(stateFiles(directory)).toEqual([]);
  });

  test('leave out a small part of late rows, which a merge would soon replace', async () => {
    keepStatesOfFewRows();
    const { store, refreshTwice } = await filledStore();
    await store.write('web', [{ timestamp: NOW - 3 * DAY }]);
    await store.flush();
    await refreshTwice(SLIDING);
    expect((await store.query(`EXPLAIN ${SLIDING}`)).data).toMatchObject([
      { parts_read: '9', parts_reused: '8' },
    ]);
  });

  test('of a dense part have a shorter edge', async () => {
    keepStatesOfFewRows();
    lower({ 'pieces ROWS_PER_HOUR_MAX': 1 });
    const { store, host, refreshTwice } = await filledStore();
    await refreshTwice(SLIDING);
    const reusedAfter = async (stepMs) => {
      host.timeMs += stepMs;
      return (await store.query(`EXPLAIN ${SLIDING}`)).data[0].parts_reused;
    };
    expect([await reusedAfter(HOUR / 20), await reusedAfter(HOUR / 20)]).toEqual(['8', '7']);
  });

  test('leave the disk, with the answers, before an erasure counts as purged', async () => {
    keepStatesOfFewRows();
    const { store, directory, refreshTwice } = await filledStore();
    const adding = vi.spyOn(FairCache.prototype, 'set');
    onTestFinished(() => adding.mockRestore());
    const answersWithBob = () =>
      [...new Set(adding.mock.contexts)]
        .flatMap((cache) => cache.list())
        .filter(([, , { body }]) => body?.includes('/of-bob'));
    await refreshTwice(SLIDING);
    await store.query("SELECT DISTINCT blob1 FROM web WHERE timestamp < '2026-03-05 00:00:00'");
    await store.write('web', [{ timestamp: NOW - 20 * DAY, index1: 'bob', blob1: '/of-bob' }]);
    await store.query("SELECT blob1 FROM web WHERE timestamp < '2026-03-01 00:00:00'");
    const filesWithBob = () => stateFiles(directory).filter((path) => readFileSync(path).includes('/of-bob'));
    expect(filesWithBob()).not.toEqual([]);
    const { id } = await store.erase('web', { index: 'bob' });
    await refreshTwice(SLIDING);
    expect(await resultText(store, SLIDING)).not.toContain('bob');
    expect(answersWithBob()).toHaveLength(4);
    await store.purge();
    expect((await store.erasure(id)).purgedAt).toEqual(expect.any(String));
    expect(filesWithBob()).toEqual([]);
    expect(answersWithBob()).toEqual([]);
  });

  test('that are damaged cost one more try, and never give a wrong answer', async () => {
    keepStatesOfFewRows();
    const { store, directory, refreshTwice } = await filledStore();
    await refreshTwice(SLIDING);
    for (const path of stateFiles(directory)) flipBit(path, readFileSync(path).length - 10);
    expect(await reusedBy(store, SLIDING)).toBe('states');
    await expectFresh(store, SLIDING);
    await refreshTwice(SLIDING);
    expect(await reusedBy(store, SLIDING)).toBe('states');
    await expectFresh(store, SLIDING);
  });

  test.each([
    ['few rows', () => lower({ 'reuse STATES_ROWS_MIN': 1000 })],
    ['large states', () => lower({ 'state-fill BYTES_PER_ROW_MAX': 1 })],
    ['a large fill', () => lower({ 'state-fill FILL_BYTES_MAX': 1000 })],
    ['a large statement', () => lower({ 'split-query INLINED_STEPS_MAX': 2 })],
    ['no room for files', () => lower({ 'state-cache FILES_BYTES_MAX': 1000 })],
    ['no room for its shape', () => lower({ 'state-cache SHAPES_BYTES_MAX': 100 })],
    ['too many fills', () => lower({ 'reuse FILLS_WAITING_MAX': 0 })],
  ])('are not kept with %s', async (_, limit) => {
    keepStatesOfFewRows();
    limit();
    const { store, directory, refreshTwice } = await filledStore();
    await refreshTwice(SLIDING);
    expect(await reusedBy(store, SLIDING)).toBeUndefined();
    await store.context().queries.clearScratch();
    expect(stateFiles(directory)).toEqual([]);
  });

  test('that a fill does not leave are made ever less often', async () => {
    keepStatesOfFewRows();
    const { store, addRow } = await filledStore();
    const filling = vi.spyOn(StateFill.prototype, 'run').mockResolvedValue();
    onTestFinished(() => filling.mockRestore());
    for (let run = 0; run < 8; run++) {
      await addRow();
      await store.query(SLIDING);
      await settleFills(store);
    }
    expect(filling).toHaveBeenCalledTimes(3);
  });

  test('follow the settings of formats, which can change a value, and not the limit on the result', async () => {
    keepStatesOfFewRows();
    const { store, addRow } = await filledStore();
    const sql =
      'SELECT toJSONString((toStartOfDay(timestamp), length(blob1))) AS key, count() FROM web GROUP BY key ORDER BY key LIMIT 1';
    const resultLimits = { max_result_rows: 1 };
    for (const engine of [
      {},
      { date_time_output_format: 'iso' },
      { output_format_json_quote_64bit_integers: 0 },
    ]) {
      const options = { compat: { dialect: 'clickhouse', settings: { engine, resultLimits } } };
      for (let run = 0; run < 2; run++) await expectFresh(store, sql, options).then(addRow);
      await settleFills(store);
      expect(await resultText(store, `EXPLAIN ${sql}`, options)).toContain('states');
      await expectFresh(store, sql, options);
    }
  });

  test('give the very bytes of a fresh run, for each form that can be split and each that cannot', async () => {
    keepStatesOfFewRows();
    const { store, refreshTwice } = await filledStore();
    const typed = (n) => ({
      timestamp: NOW - n * DAY,
      tags: ['a', `t${n}`],
      ...(n % 2 && { took: n, ok: n > 2 }),
    });
    await store.write('web', [0, 1, 2, 3, 4, 5].map(typed), { columns: 'auto' });
    await store.compact();
    const from = 'FROM web WHERE timestamp > now() - INTERVAL 6 DAY';
    const split = [
      `SELECT count(*), count(took), sum(took), avg(took), min(took), minIf(took, took > 99), count(DISTINCT took) ${from}`,
      `SELECT min(double1), max(blob1), avg(double1), sum(took), quantileExact(0.5)(took) ${from} AND blob1 = 'none'`,
      `SELECT ok, tags, uniq(index1), quantilesExact(0.1, 0.9)(double1), sumCount(double1) ${from} GROUP BY ALL ORDER BY ALL`,
      `SELECT toStartOfDay(timestamp, 'Asia/Tokyo') AS day, max(_timestamp_ms), namespace ${from} GROUP BY 1, 3 ORDER BY day DESC`,
      `SELECT upper(blob1) AS blob1, sum(double1) AS total, total / count() ${from} GROUP BY blob1 HAVING total > 1 ORDER BY 2 LIMIT 2 OFFSET 1`,
      `WITH double1 % 4 AS rest SELECT index1, rest ${from} AND rest < 3 GROUP BY index1, rest ORDER BY count(), 1, 2 LIMIT 1 BY index1`,
      `SELECT sum(toDecimal64(double1, 2)), max(web.index1) ${from} AND index1 >= 'b'`,
    ];
    const whole = [
      `SELECT index1, count() ${from} GROUP BY index1 WITH TOTALS ORDER BY index1`,
      `SELECT index1, count() ${from} GROUP BY ROLLUP(index1) ORDER BY ALL`,
      `SELECT arrayJoin(tags) AS tag, count() ${from} GROUP BY tag ORDER BY tag`,
      `SELECT count() ${from} AND double1 > (SELECT avg(double1) FROM web)`,
      `SELECT 1 ${from} AND double1 < 3`,
    ];
    for (const sql of [...split, ...whole]) {
      await refreshTwice(sql);
      expect(await reusedBy(store, sql), sql).toBe(split.includes(sql) ? 'states' : undefined);
      await expectFresh(store, sql);
    }
  });
});

test('in a full cache no tenant pushes another below an even share', () => {
  const cache = new FairCache(() => 10);
  const fill = (tenant, count) => {
    for (let n = 0; n < count; n++) cache.set(tenant, `${n}`, { bytes: 1 });
  };
  const keysOf = (tenant) => cache.list().flatMap(([owner, key]) => (owner === tenant ? key : []));
  fill('quiet', 3);
  fill('loud', 100);
  expect([keysOf('quiet').length, keysOf('loud').length]).toEqual([3, 7]);
  cache.get('loud', '93');
  fill('third', 3);
  expect([keysOf('quiet').length, keysOf('loud').sort()]).toEqual([3, ['93', '97', '98', '99']]);
  expect(cache.get('quiet', '99')).toBeUndefined();
});
