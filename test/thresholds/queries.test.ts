import { describe, expect, test } from 'vitest';
import { EngineError } from '../../src/base/engine/engine-error.js';
import { systemHost } from '../../src/base/host/system-host.js';
import { EngineLanes } from '../../src/db/query/engine-lanes.js';
import { explainEngineError } from '../../src/db/query/engine-messages.js';
import { withRowCounts } from '../../src/db/query/row-counts.js';
import { reasonOf, SYSTEM_ACTOR, SystemReader } from '../../src/db/query/system-reader.js';
import { normalizeSql } from '../../src/db/sql/normalize.js';
import { systemBackends } from '../../src/storage/backends.js';
import {
  countOf,
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  recordingLogger,
  rowsOf,
  sharedStore,
} from '../support/store.js';
import { lower } from '../support/thresholds.js';

const list = (length, itemAt) => Array.from({ length }, (_, at) => itemAt(at));

// Twenty days of one row, a part for each.
const shared = sharedStore(
  async (store) => {
    await store.write(
      'web',
      list(20, (at) => ({ timestamp: NOW - at * DAY, index1: `c${at}` })),
    );
    await store.flush();
  },
  { ownPartBytesMin: 0 },
);
const refusalOf = (sql) => failureOf(shared.store.query(sql));

/** The rows that it counts, and the parts that it reads. */
async function countWhere(where, before = '') {
  const sql = `${before} SELECT count() FROM web WHERE ${where}`;
  const [scan] = (await shared.store.query(`EXPLAIN ${sql}`)).data;
  return [Number((await rowsOf(shared.store, sql))[0][0]), Number(scan.parts_read)];
}

describe('past a limit on bounds, a query reads more and answers the same', () => {
  test('the steps for one table', async () => {
    const where = "index1 = 'c1' OR index1 = 'c2' OR index1 = 'c3'";
    expect(await countWhere(where)).toEqual([3, 3]);
    lower({ 'conditions STEPS_MAX': 5 });
    expect(await countWhere(where)).toEqual([3, 20]);
    expect(await countWhere(`NOT (${where})`)).toEqual([17, 19]);
  });

  test('the depth of aliases', async () => {
    // Crosses 'inliner DEPTH_MAX'.
    const chain = (length) => `WITH 'c1' AS a0, ${list(length, (at) => `a${at} AS a${at + 1}`)}`;
    expect(await countWhere('index1 = a5', chain(5))).toEqual([1, 1]);
    expect(await countWhere('index1 = a260', chain(260))).toEqual([1, 20]);
  });

  test('the constants that the engine is asked for, and their size', async () => {
    // Crosses 'ask-constants CONSTANTS_MAX', 'ask-constants RESULT_BYTES_MAX'.
    const lowered = (length) => `index1 IN (${list(length, (at) => `lower('C${at + 18}')`)})`;
    // A statement may ask twice.
    expect(await countWhere(lowered(512))).toEqual([2, 2]);
    expect(await countWhere(lowered(513))).toEqual([2, 20]);
    expect(await countWhere("index1 IN ['c1', repeat('ab', 600000)]")).toEqual([1, 20]);
  });

  test('the ranges that a statement keeps apart', async () => {
    lower({ 'draft RANGES_MAX': 2 });
    expect(await countWhere("index1 IN ('c2', 'c4', 'c6', 'c8')")).toEqual([4, 6]);
  });

  test('the ranges that the engine is given, and that EXPLAIN shows', async () => {
    // Crosses 'bounds-sql RANGES_MAX', 'explain RANGES_SHOWN_MAX'.
    const where = list(9, (at) => `toDate(timestamp) = today() - ${2 * at}`).join(' OR ');
    expect(await countWhere(where)).toEqual([9, 9]);
    const { data } = await shared.store.query(`EXPLAIN SELECT 1 FROM web WHERE ${where}`);
    expect(data[0].time).toMatch(/, 1 more$/);
  });
});

test.each([
  [`SELECT arrayMap((${list(33, (at) => `p${at}`)}) -> 1, [1])`, 'A lambda may have 32 parameters'],
  [
    'SELECT toDate(now(), toString(toDate(now(), toString(toDate(now(), lower(index1)))))) FROM web',
    'nested too deeply',
  ],
  ['SELECT sumIfIfIfIfIf(1, 1)', 'Unknown or disallowed function'],
  [`SELECT ${'('.repeat(600_001)}`, 'more than 200,000 parts'],
])('SQL past a limit is refused: %#', async (sql, words) => {
  // Crosses 'limits LAMBDA_PARAMETERS_MAX', 'printer SCREEN_DEPTH_MAX', 'functions COMBINATORS_MAX',
  // 'lexer TOKENS_MAX', 'lexer TOKENS_PER_STEP'.
  expect((await refusalOf(sql)).message).toContain(words);
});

test('system.columns and query() refuse what is too large for them', async () => {
  lower({ 'system-tables COLUMN_ROWS_MAX': 10, 'collect-result COLLECTED_BYTES_MAX': 1000 });
  expect((await refusalOf('SELECT name FROM system.columns')).message).toContain('up to 10 rows');
  expect((await refusalOf('SELECT range(1000)')).message).toContain('Use stream()');
});

test('a name past those that are listed still works', async () => {
  const store = await openStore();
  await store.write('web', [{ first: 'a', second: 'b' }], { columns: 'auto' });
  lower({ 'table-schema NAMES_LISTED_MAX': 1 });
  const names = (await rowsOf(store, 'DESCRIBE web')).map(([name]) => name);
  expect([names.includes('first'), names.includes('second')]).toEqual([true, false]);
  expect(await rowsOf(store, 'SELECT second FROM web')).toEqual([['b']]);
});

test('a query of many rows or parts gets threads', async () => {
  // Crosses 'attempt-planner SMALL_ROWS_MAX', 'attempt-planner SMALL_PARTS_MAX'.
  const host = hostAt(NOW);
  const backends = systemBackends(host, recordingLogger());
  const sizes = [];
  const engine = (...args) => {
    const real = backends.engine(...args);
    const select = real.select.bind(real);
    real.select = (sql, format, output, options) => {
      if (sql.includes('`counted`')) sizes.push(options.isSmall);
      return select(sql, format, output, options);
    };
    return real;
  };
  const store = await openStore(undefined, {
    host,
    backends: { ...backends, engine },
    settings: { ownPartBytesMin: 0 },
  });
  await store.write(
    'days',
    list(17, (at) => ({ timestamp: NOW - at * DAY })),
  );
  await store.write(
    'rows',
    list(65_537, () => ({})),
  );
  await store.flush();
  expect(await countOf(store, 'days AS counted WHERE timestamp < now()')).toBe(16);
  expect(await countOf(store, 'days AS counted')).toBe(17);
  expect(await countOf(store, 'rows AS counted')).toBe(65_537);
  expect(sizes).toEqual([true, false, false]);
});

test('the shared lane takes one query of over 250,000 rows from a tenant, and none of over 4 million', () => {
  // Crosses 'engine-lanes LIGHT_ROWS_MAX', 'engine-lanes QUICK_ROWS_MAX'.
  const lanes = new EngineLanes(undefined, undefined, systemHost.clock);
  const admit = (rows) => lanes.admit({ tenant: 'a', leavesRoom: true, lane: 'shared' }, rows);
  expect(admit(4_000_001)).toBeUndefined();
  admit(4_000_000);
  admit(250_000);
  expect(admit(250_001)).toBeUndefined();
});

test('_queries lists the first namespaces of a query, and the start of its SQL', async () => {
  // Crosses 'query-trace NAMESPACES_LISTED_MAX', 'normalize LENGTH_MAX', 'normalize READ_LENGTH_MAX'.
  const store = await openStore(undefined, { settings: { monitorIntervalMs: 60_000 } });
  await store.write(list(17, (at) => ({ namespace: `n${at}` })));
  await store.query('SELECT count() FROM _all');
  const [[names]] = await rowsOf(store, 'SELECT namespaces FROM _queries');
  expect([names.split(',').length, names.at(-1)]).toEqual([17, '…']);
  expect(normalizeSql(`SELECT ${'abc + '.repeat(1000)}1`)).toHaveLength(4097);
  expect(normalizeSql(`SELECT${' '.repeat(16 * 1024)}unread`)).toBe('SELECT…');
});

test('long reasons are cut', () => {
  // Crosses 'engine-messages REASON_LENGTH_MAX', 'system-reader REASON_LENGTH_MAX'.
  const error = new EngineError(`Code: 36. DB::Exception: ${'x'.repeat(600)}. (BAD_ARGUMENTS)`);
  expect(explainEngineError(error, undefined, 0).message).toBe(`${'x'.repeat(500)} (BAD_ARGUMENTS).`);
  expect(reasonOf(new Error('x'.repeat(1001)))).toHaveLength(1000);
});

test("the store's own reader hands on its rows 2,000 at a time", async () => {
  // Crosses 'system-reader ROWS_PER_TURN'.
  const queries = { stream: (_, sql, { format }) => shared.store.stream(sql, { format }) };
  const lengths = [];
  for await (const batch of new SystemReader(queries, SYSTEM_ACTOR).batches('SELECT arrayJoin(range(4001))'))
    lengths.push(batch.length);
  expect(lengths).toEqual([2000, 2000, 1]);
});

test('the counts at the end of a result are found wherever its pieces are cut', async () => {
  // Crosses 'row-counts TRAILER_BYTES_MAX'.
  const data = `{"data": ["${'x'.repeat(300)}"], "rows": 1`;
  const whole = Buffer.from(`${data},\n\n\t"rows_before_limit_at_least": 1\n}\n`);
  for (let cut = 1; cut < whole.length; cut++) {
    const pieces = [];
    const produce = async (output) => {
      output(whole.subarray(0, cut));
      output(whole.subarray(cut));
    };
    await withRowCounts('omitted', produce, (piece) => void pieces.push(piece));
    expect(String(Buffer.concat(pieces))).toBe(`${data}\n}\n`);
  }
});

test('a head that takes several files is read whole', async () => {
  lower({
    'head-files FILE_BYTES': 100,
    'head-files SMALL_BYTES_MAX': 50,
    'head-source INLINE_BYTES_MAX': 0,
  });
  const store = await openStore();
  for (let at = 0; at < 9; at++) await store.write('web', [{ blob1: 'x'.repeat(60) }]);
  expect(await rowsOf(store, 'SELECT sum(length(blob1)) FROM web')).toEqual([['540']]);
});

test('a query of many sections reads each of them, and no other rows of their files', async () => {
  lower({ 'scan-sql LISTED_SECTIONS_MAX': 1 });
  const store = await openStore();
  const write = async (names, blob1) => {
    await store.write([...names].map((namespace) => ({ namespace, blob1 })));
    await store.flush();
  };
  await write('abcd', 'first');
  await write('bc', 'second');
  const sql = "SELECT concat(namespace, ' ', blob1) FROM _all WHERE namespace != 'b' ORDER BY 1";
  const expected = ['a first', 'c first', 'c second', 'd first'];
  expect((await rowsOf(store, sql)).flat()).toEqual(expected);
  await store.compact();
  expect((await rowsOf(store, sql)).flat()).toEqual(expected);
});

test('a list of times that is too long to search gives no bounds, and the right answer', async () => {
  // Crosses 'bounds LISTED_TIMES_MAX'.
  const end = Math.floor(NOW / 1000) + 1;
  const sql = `SELECT count() FROM web WHERE timestamp IN range(${end - 200_000}, ${end})`;
  expect(await rowsOf(shared.store, sql)).toEqual([['3']]);
});
