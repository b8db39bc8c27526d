// The longest that each kind of large request holds the server's main thread. With BENCH_ONLY, only those that match it are shown.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { tableFromArrays, tableToIPC } from 'apache-arrow';
import { encodeBinaryBatch } from '../../dist/index.js';
import { DAY, isQuick, workDirectory } from '../support/measure.js';
import { ms, printTable, whole } from '../support/report.js';
import { TOKEN } from '../support/server.js';

const SCALE = isQuick ? 0.1 : 1;
const MANY = 100_000 * SCALE;
const MIB = 2 ** 20;
const NOW = Date.now();

const child = fork(new URL('../support/watched-server.js', import.meta.url), [workDirectory()]);
const [{ url }] = await once(child, 'message');
const ask = async (message = {}) => {
  child.send(message);
  return (await once(child, 'message'))[0];
};

async function send(method, path, given, { token = TOKEN, status = 200, headers } = {}) {
  const body = given?.constructor === Object ? JSON.stringify(given) : given;
  const response = await fetch(url + path, {
    method,
    body,
    headers: { authorization: `Bearer ${token}`, ...headers },
  });
  const text = await response.text();
  assert.ok(
    [status].flat().includes(response.status),
    `${path.slice(0, 80)}: ${response.status} ${text.slice(0, 300)}`,
  );
  return text;
}

const lines = [];
/** A step that later ones need runs also if it is not shown. */
async function measure(name, request, { isNeeded = false } = {}) {
  const isShown = new RegExp(process.env.BENCH_ONLY ?? '').test(name);
  if (!isShown && !isNeeded) return;
  await ask();
  const start = performance.now();
  await request();
  const took = performance.now() - start;
  const { longest } = await ask();
  if (process.env.BENCH_ONLY !== undefined) console.error(name, ms(longest), ms(took));
  if (isShown) lines.push([name, ms(longest), ms(took)]);
}
const NEEDED = { isNeeded: true };
const list = (length, itemAt) => Array.from({ length }, (_, at) => itemAt(at));
const byName = (length, prefix, value) => Object.fromEntries(list(length, (at) => [`${prefix}${at}`, value]));
const ndjson = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');
const get = (path) => () => send('GET', path);
const post = (path, body, options) => () => send('POST', path, body, options);
const tokenFor = async (scope) => JSON.parse(await send('POST', '/v1/tokens', scope)).token;

async function measureStatements() {
  await send('POST', '/v1/namespaces/a/events', '{"index1":"x"}');
  let tenants = 0;
  // Each is a tenant of its own, so that none meets the limit on bytes of SQL.
  const sql = async (name, text, status, path = '/v1/sql') => {
    const token = await tokenFor({ read: ['a', `own${tenants++}`], limits: { queryMsMax: 5000 } });
    await measure(`SQL: ${name}`, post(path, text, { token, status: [status, 422].flat() }));
  };
  const doubling = `WITH 1 AS a0, ${list(20, (at) => `a${at} OR a${at} AS a${at + 1}`)}`;
  await sql(
    'doubling aliases, 250 tables',
    `${doubling} SELECT 1 FROM ${list(250, (at) => `a t${at}`)} WHERE a20`,
    413,
  );
  const tables = list(14, (at) => `t${at + 1} AS (SELECT * FROM t${at} UNION ALL SELECT * FROM t${at})`);
  await sql('doubling CTEs', `EXPLAIN WITH t0 AS (SELECT * FROM a), ${tables} SELECT count() FROM t14`, 200);
  await sql(
    'a 20,000-term OR',
    `SELECT count() FROM a WHERE ${list(20_000, (at) => `index1 = 'c${at}'`).join(' OR ')}`,
    200,
  );
  const inList = `SELECT count() FROM a WHERE index1 IN (${list(110_000, (at) => `'${at}'`)})`;
  await sql('an IN list of 1 MiB', inList, 200);
  await sql('the same to Analytics Engine', inList, 200, '/client/v4/accounts/a/analytics_engine/sql');
  await sql('the same to ClickHouse, with SETTINGS', `${inList} SETTINGS limit = 1`, 200, '/');
  await sql(
    'KILL QUERY and 1 MiB of spaces',
    `KILL QUERY WHERE query_id = ''${' '.repeat(MIB - 100)}x`,
    400,
    '/',
  );
  await sql('an INSERT whose quote does not end', `INSERT INTO a '${"\\'".repeat(32_000)}`, 400, '/');
  const values = `?param_p=[${list(35_000, (at) => at)}]`;
  await sql(
    'a parameter of 200 KB, twice',
    `SELECT ${list(2, () => 'length({p:Array(UInt32)})')}`,
    200,
    `/v1/sql${values}`,
  );
  await sql('a constant of 200,000 values', 'SELECT count() FROM a WHERE timestamp IN range(200000)', 200);
  await sql(
    '3,000 stars over 256 tables',
    `SELECT ${list(3000, () => '*')} FROM ${list(256, (at) => `a t${at}`)}`,
    413,
  );
  await sql('256 tables', list(256, () => 'SELECT count() FROM a').join(' UNION ALL '), 200);
}

async function measureWrites() {
  const pairs = `${whole(MANY)} (namespace, day) pairs`;
  const rows = list(MANY, (at) => ({ namespace: `n${at}`, index1: 'x', double1: at }));
  await measure(`Write: ${whole(MANY)} new namespaces`, post('/v1/events', ndjson(rows)), NEEDED);
  await measure(`Write: ${pairs}, JSON`, post('/v1/events', JSON.stringify(rows)));
  await measure('Write: the same, binary', post('/v1/events', encodeBinaryBatch(rows)));
  const csv = `namespace,double1\n${rows.map((row) => `${row.namespace},1`).join('\n')}`;
  await measure('Write: the same, CSV', post('/v1/events?format=csv', csv));
  const arrow = tableToIPC(tableFromArrays({ namespace: rows.map((row) => row.namespace) }));
  await measure('Write: the same, Arrow', post('/v1/events', arrow));
  await measure(
    'Write: the same, as an INSERT',
    post('/', `INSERT INTO _all FORMAT JSONEachRow\n${ndjson(rows)}`),
  );
  const spread = ndjson(rows.map((row) => ({ ...row, event_id: 'e' })));
  await measure('Write: the same, with ids', post('/v1/events', spread));
  const path = '/v1/namespaces/bulk/events';
  await measure(
    `Write: ${whole(MANY)} skipped rows`,
    post(`${path}?on_error=skip`, '{"nope":1}\n'.repeat(MANY)),
  );
  const wide = `{"blob1":"${'x'.repeat(1011)}"}\n`.repeat(64_000 * SCALE);
  await measure(
    `Write: ${Math.round(wide.length / MIB)} MiB, with a key`,
    post(path, wide, { headers: { 'idempotency-key': 'k' } }),
  );
  const ids = ndjson(list(10 * MANY, (at) => ({ event_id: `e${at}` })));
  await measure(`Write: ${whole(10 * MANY)} ids`, post(path, ids));
  await measure('Write: the same ids again', post(path, ids));
  const event = (at) => ({
    specversion: '1.0',
    id: `${at}`,
    source: 's',
    type: 't',
    subject: 'c',
    data: { n: 1 },
  });
  const events = JSON.stringify(list(Math.floor(0.9 * MANY), event));
  await measure(
    `Write: ${(events.length / MIB).toFixed(1)} MiB of CloudEvents`,
    post('/api/v1/events', events, { status: 204 }),
  );
}

async function measureNamespaces(where) {
  const token = await tokenFor({ read: ['n*'] });
  const sql = (name, text, status = 200) =>
    measure(`${whole(MANY)} namespaces ${where}: ${name}`, post('/v1/sql', text, { token, status }));
  const route = (name, request) => measure(`${whole(MANY)} namespaces ${where}: ${name}`, request);
  await sql('_all', 'SELECT namespace, count() FROM _all GROUP BY namespace');
  const many = list(256, () => 'SELECT count() FROM _all').join(' UNION ALL ');
  await sql('a plan of _all 256 times', `EXPLAIN ${many}`, [413, 200]);
  await sql('system.tables', 'SELECT * FROM system.tables');
  await route('storage', get('/v1/storage'));
  await route('list', get('/v1/namespaces'));
  await route('stats', get('/v1/stats'));
  if (where === 'in the head') return;
  await sql('SHOW TABLES', 'SHOW TABLES');
  await sql('DESCRIBE _all', 'DESCRIBE _all');
  await sql('an unknown name', 'SELECT 1 FROM nope', 400);
  await sql('system.columns of 1,111', "SELECT * FROM system.columns WHERE table LIKE 'n12%'");
  await route("a sweep's dry run", post('/v1/admin/sweep?dry_run=true', { diskBudget: '64KiB' }));
  await route(
    'apply to a pattern',
    post('/v1/apply?dry_run=true', { namespaces: { '*': { retention: '30d' } } }),
  );
  await route('doctor', get('/v1/doctor'));
  await route('metrics', get('/metrics'));
  await route('profile', post('/v1/profile', {}));
}

async function measureBilling() {
  const charges = [{ name: 'calls', model: 'perUnit', meter: 'calls', price: '0.01' }];
  const meters = { calls: { namespace: 'usage', aggregation: 'count' } };
  await send('POST', '/v1/apply', {
    namespaces: { usage: {} },
    meters,
    plans: { plan: { currency: 'USD', charges } },
  });
  const start = new Date(NOW - 40 * DAY).toISOString().slice(0, 10);
  const customers = JSON.stringify({
    customers: byName(MANY, 'c', { plan: 'plan', start, name: 'x'.repeat(250) }),
  });
  await measure(
    `Billing: apply of ${Math.round(customers.length / MIB)} MiB`,
    post('/v1/apply', customers),
    NEEDED,
  );
  const usage = list(5 * MANY - 1, (at) => ({
    index1: `c${at % MANY}`,
    timestamp: NOW - (1 + Math.floor(at / MANY)) * DAY,
  }));
  await send('POST', '/v1/namespaces/usage/events', ndjson(usage));
  const to = new Date(NOW).toISOString().slice(0, 10);
  const byDay = { window: 'day', groupBy: ['subject'], to };
  await measure(`Billing: usage of ${whole(5 * MANY)} rows`, post('/v1/meters/calls/usage', byDay));
  const years = {
    window: 'day',
    timeZone: 'Asia/Tokyo',
    from: '1980-01-01',
    to: '2030-01-01',
    subjects: ['c1'],
  };
  await measure('Billing: usage in 18,000 windows', post('/v1/meters/calls/usage', years));
  const wrong = { subjects: list(19_000, () => 1) };
  await measure('Billing: 19,000 wrong values', post('/v1/meters/calls/usage', wrong, { status: 400 }));
  await measure('Billing: a page of customers', get('/v1/customers'));
  await measure(`Billing: drafts, of ${whole(MANY)} customers`, get('/v1/drafts'));
  await measure('Billing: close', post('/v1/billing/close', {}), NEEDED);
  for (const format of ['json', 'csv', 'html'])
    await measure(`Billing: 1,000 statements as ${format}`, get(`/v1/statements?format=${format}`));
}

await measureStatements();
await measureWrites();
await measureNamespaces('in the head');
await measure(`Flush of ${whole(MANY)} namespaces`, post('/v1/admin/flush'), NEEDED);
await measureNamespaces('in parts');
await measureBilling();
await ask({ tokens: MANY });
await measure(`${whole(MANY)} tokens`, get('/v1/tokens'));
child.disconnect();
await once(child, 'exit');
printTable(
  "Large requests, and the main thread's processor time",
  ['Request', 'Longest hold', 'Whole request'],
  lines,
);
