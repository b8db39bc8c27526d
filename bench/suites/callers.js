// What is built on queries: meters' usage, alerts, the console, the Analytics Engine route, and SQL as tools write it.
// New rows arrive before each call, so a repeated query may reuse its parts' states, but not its whole answer.
// BENCH_ONLY=regex picks rows by their names.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { encodeBinaryBatch } from '../../dist/index.js';
import {
  builtDirectory,
  cpuMillis,
  DAY,
  isQuick,
  millisOf,
  options,
  race,
  workDirectory,
} from '../support/measure.js';
import { ms, printTable, times, whole } from '../support/report.js';
import { randomSource, webEvent } from '../support/rows.js';
import { MAIN, serve } from '../support/server.js';

const ROWS = isQuick ? 100_000 : 2_000_000;
const ROUNDS = isQuick ? 3 : 10;
const DAYS = 30;
const BATCH_ROWS = 100_000;
const NEW_ROWS = 20;
const WIDE_COLUMNS = isQuick ? 100 : 1000;
const WIDE_SORT = `Tools: ORDER BY ALL, ${whole(WIDE_COLUMNS)} columns`;
const ONLY = new RegExp(process.env.BENCH_ONLY ?? '');
const BY_HAND = { billingIntervalMs: 'Infinity', mergeIntervalMs: 'Infinity', flushIntervalMs: 'Infinity' };
const MAINS = [
  MAIN,
  ...(options.against === undefined ? [] : [resolve(options.against, 'dist/cli/main.js')]),
];

const START = Date.now() - (Date.now() % 3_600_000) - DAYS * DAY;
const dateOf = (daysAgo) => new Date(Date.now() - daysAgo * DAY).toISOString().slice(0, 10);
const post = (server, path, body = {}) => server.send('POST', path, JSON.stringify(body));

async function fill(server) {
  const random = randomSource(0);
  for (let first = 0; first < ROWS; first += BATCH_ROWS) {
    const timeOf = (row) => START + Math.floor(((first + row) * DAYS * DAY) / ROWS);
    await server.write(
      encodeBinaryBatch(Array.from({ length: BATCH_ROWS }, (_, row) => webEvent(random, 'api', timeOf(row)))),
    );
  }
  const wideRow = (row) =>
    Object.fromEntries(Array.from({ length: WIDE_COLUMNS - 1 }, (_, n) => [`c${n}`, (row * n) % 7]));
  const wideRows = Array.from({ length: 100 }, (_, row) => ({
    namespace: 'wide',
    timestamp: START,
    ...wideRow(row),
  }));
  await server.send('POST', '/v1/events?columns=auto', JSON.stringify(wideRows));
  const meters = {
    bytes: { namespace: 'api', aggregation: 'sum', value: 'double1', groupBy: { method: 'blob3' } },
    paths: { namespace: 'api', aggregation: 'uniqueCount', value: 'blob1' },
  };
  await post(server, '/v1/apply', { meters });
  await post(server, '/v1/billing/run');
  await post(server, '/v1/admin/compact');
}

const usage = (meter, request) => (server) =>
  post(server, `/v1/meters/${meter}/usage`, { from: dateOf(DAYS), ...request });
const sql = (text) => (server) => server.repeat(text);
/** For a query that the new rows do not reach. */
const unseenSql = (text) => (server) => server.sql(text);
const analyticsEngine = (text) => async (server) =>
  (await server.send('POST', '/client/v4/accounts/a/analytics_engine/sql', text)).data;

/** It is the only alert, since a check runs them all. */
function alert(definition) {
  const ready = new Set();
  return async (server) => {
    if (!ready.has(server)) await server.send('PUT', '/v1/alerts/only', JSON.stringify(definition));
    ready.add(server);
    return (await post(server, '/v1/admin/check-alerts')).firing.map(({ key }) => key);
  };
}

const CALLS = {
  "Usage: a customer's month": usage('bytes', { subjects: ['customer-7'] }),
  "Usage: a customer's month, by day and group": usage('bytes', {
    subjects: ['customer-7'],
    window: 'day',
    groupBy: ['method'],
  }),
  "Usage: a customer's unique count": usage('paths', { subjects: ['customer-7'] }),
  "Usage: every customer's month": usage('bytes', { groupBy: ['subject'] }),
  'Alert: errors in two hours': alert({
    kind: 'sql',
    sql: "SELECT index1 AS key FROM api WHERE blob4 = '500' AND timestamp > now() - INTERVAL 2 HOUR GROUP BY key HAVING count() > 1000",
  }),
  'Alert: no rows of late': alert({
    kind: 'sql',
    sql: 'SELECT max(timestamp) AS latest FROM api HAVING latest < now() - 600',
  }),
  'Alert: the fraud check': alert({ kind: 'fraud', meter: 'bytes' }),
  'Console: events by hour': sql(
    'SELECT toUInt32(intDiv(toUInt32(timestamp), 3600) * 3600) AS time, toFloat64(sum(_sample_interval)) AS events FROM _all WHERE timestamp > now() - INTERVAL 1 DAY GROUP BY time ORDER BY time',
  ),
  'Console: recent rows': sql(
    'SELECT * EXCEPT (namespace) FROM api WHERE timestamp > now() - INTERVAL 1 HOUR ORDER BY _timestamp_ms DESC LIMIT 50',
  ),
  'Console: a month by day and country': sql(
    'SELECT toStartOfDay(timestamp) AS day, blob2, sum(double1 * _sample_interval) AS sum FROM api WHERE timestamp > now() - INTERVAL 30 DAY GROUP BY day, blob2 ORDER BY day, blob2',
  ),
  "Analytics Engine: a customer's day": analyticsEngine(
    "SELECT blob1, sum(_sample_interval) AS hits FROM api WHERE index1 = 'customer-7' AND timestamp > now() - INTERVAL '1' DAY GROUP BY blob1 ORDER BY hits DESC, blob1 LIMIT 10",
  ),
  'Analytics Engine: a week by hour': analyticsEngine(
    "SELECT intDiv(toUInt32(timestamp), 3600) * 3600 AS t, sum(_sample_interval * double1) / sum(_sample_interval) AS mean FROM api WHERE timestamp > now() - INTERVAL '7' DAY GROUP BY t ORDER BY t",
  ),
  'Tools: a day of a virtual dataset': unseenSql(
    `SELECT blob2, count() FROM (SELECT * FROM api) AS virtual_table WHERE timestamp >= '${dateOf(2)}' AND timestamp < '${dateOf(1)}' GROUP BY blob2 ORDER BY blob2`,
  ),
  'Tools: the newest ten rows': sql('SELECT * FROM api ORDER BY timestamp DESC, double1, index1 LIMIT 10'),
  [WIDE_SORT]: unseenSql('SELECT * FROM wide ORDER BY ALL LIMIT 10'),
};

const servers = [];
for (const [at, main] of MAINS.entries()) {
  const built = await builtDirectory(`callers-${at}-${ROWS}-${START}`, async (path) => {
    const server = await serve(path, BY_HAND, main);
    await fill(server);
    await server.stop();
  });
  // The calls add rows, so they get a copy.
  const directory = workDirectory();
  cpSync(built, directory, { recursive: true });
  servers.push(await serve(directory, BY_HAND, main));
}

const random = randomSource(1);
let lastMs = 0;
/** Each server gets the same batches in the same order. No two rows have the same time. */
const batches = [];
const written = new Map(servers.map((server) => [server, 0]));
async function writeNext(server) {
  const position = written.get(server);
  written.set(server, position + 1);
  const nextMs = () => (lastMs = Math.max(lastMs + 1, Date.now()));
  batches[position] ??= encodeBinaryBatch(
    Array.from({ length: NEW_ROWS }, () => webEvent(random, 'api', nextMs())),
  );
  await server.write(batches[position]);
}

/** A window that ends at `now()` may move between two servers' answers, so they get a few tries. */
async function requireSameAnswers(name, call) {
  for (let tries = 0; tries < 10; tries++) {
    const [first, ...others] = await Promise.all(servers.map(call));
    if (others.every((other) => isDeepStrictEqual(other, first))) return;
    await sleep(1000 - (Date.now() % 1000));
  }
  assert.fail(`The builds disagree on "${name}".`);
}

const lines = [];
for (const [name, call] of Object.entries(CALLS).filter(([each]) => ONLY.test(each))) {
  await requireSameAnswers(name, call);
  const cpu = servers.map(() => []);
  const rivals = servers.map((server, at) => async () => {
    await writeNext(server);
    const before = cpuMillis(server.pid);
    const millis = await millisOf(() => call(server));
    cpu[at].push(cpuMillis(server.pid) - before);
    return { millis };
  });
  // In some builds the wide sort takes many seconds.
  const rounds = name === WIDE_SORT ? 1 : ROUNDS;
  const medians = Object.values(await race(rounds, { ...rivals })).map(({ p50 }) => p50);
  await requireSameAnswers(name, call);
  const means = cpu.map((all) => all.slice(-rounds).reduce((sum, each) => sum + each) / rounds);
  const cells = ([ours, ...others]) => [
    ms(ours),
    ...others.map((other) => `${ms(other)}, ${times(other / ours)}`),
  ];
  lines.push([name, ...cells(medians), ...cells(means)]);
}
await Promise.all(servers.map((server) => server.stop()));
const against = MAINS.slice(1).map(() => 'The build given with --against');
printTable(
  `Callers of queries, over ${whole(ROWS)} rows`,
  ['', 'Median', ...against, 'Mean CPU', ...against],
  lines,
);
