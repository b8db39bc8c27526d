// A quiet tenant's queries and writes, by turns alone and while another tenant floods the server.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeBinaryBatch } from '../../dist/index.js';
import { DAY, isQuick, millisOf, summaryOf, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times, whole } from '../support/report.js';
import { randomSource, webEvent } from '../support/rows.js';
import { serve, unseen } from '../support/server.js';

const [TURNS, TURN_MS, LOUD_ROWS] = isQuick ? [1, 3000, 200_000] : [2, 10_000, 3_000_000];
const QUERY_EVERY_MS = 50;
const WRITE_EVERY_MS = 50;

const random = randomSource(1);
const eventsOf = (namespace, length) =>
  Array.from({ length }, () => webEvent(random, namespace, Date.now() - Math.floor(random() * DAY)));

const server = await serve(workDirectory());
const tokenFor = async (name, limits) =>
  (await server.send('POST', '/v1/tokens', JSON.stringify({ read: [name], write: [name], limits }))).token;
const quiet = { authorization: `Bearer ${await tokenFor('quiet')}` };
const LIMITS = { rowsPerSecond: 50_000, rowsBurst: 50_000, queriesAtOnce: 2 };
await server.write(encodeBinaryBatch(eventsOf('quiet', 20_000)));
const bulk = encodeBinaryBatch(eventsOf('loud', 100_000));
for (let rows = 0; rows < LOUD_ROWS; rows += 100_000) await server.write(bulk);
await server.send('POST', '/v1/admin/compact');

const DASHBOARD =
  'SELECT blob1, sum(double1) AS bytes FROM quiet WHERE timestamp > now() - INTERVAL 1 DAY GROUP BY blob1 ORDER BY bytes DESC LIMIT 10';
const trickle = JSON.stringify(eventsOf('quiet', 5));

/** Requests go out on time whether or not the last is answered, so a stall counts for all that meet it. */
async function beQuiet(millis, into) {
  const pending = [];
  const every = (everyMs, list, path, makeBody) =>
    setInterval(
      () =>
        pending.push(
          millisOf(() => server.send('POST', path, makeBody(), quiet)).then((took) => list.push(took)),
        ),
      everyMs,
    );
  const timers = [
    every(QUERY_EVERY_MS, into.queries, '/v1/sql', () => unseen(DASHBOARD)),
    every(WRITE_EVERY_MS, into.writes, '/v1/events', () => trickle),
  ];
  await sleep(millis);
  for (const timer of timers) clearInterval(timer);
  await Promise.all(pending);
}

const none = () => ({ queries: [], writes: [] });
const alone = none();
const BOTH = { queriers: 32, writers: 4, batchRows: 20_000 };
const JSON_WRITES = { queriers: 0, isJson: true, token: await tokenFor('loud') };
const floods = [
  { name: 'of both, without limits', load: { ...BOTH, token: await tokenFor('loud') } },
  { name: 'of both, with limits', load: { ...BOTH, token: await tokenFor('loud', LIMITS) } },
  { name: 'of large writes', load: { ...JSON_WRITES, writers: 3, batchRows: 50_000 } },
  { name: 'of small writes', load: { ...JSON_WRITES, writers: 200, batchRows: 100 } },
  { name: 'of tiny writes', load: { ...JSON_WRITES, writers: 200, batchRows: 1 } },
].map((flood) => ({ ...flood, quiet: none(), queries: 0, rows: 0 }));
await beQuiet(TURN_MS / 3, none());
for (let turn = 0; turn < TURNS; turn++) {
  await beQuiet(TURN_MS, alone);
  for (const flood of floods) {
    const load = JSON.stringify({ ...flood.load, port: server.port });
    const child = fork(new URL('../support/flood.js', import.meta.url), [load]);
    await once(child, 'message');
    await beQuiet(TURN_MS, flood.quiet);
    child.send('stop');
    const [{ queries, rows }] = await once(child, 'message');
    assert.ok(rows > 0);
    Object.assign(flood, { queries: flood.queries + queries, rows: flood.rows + rows });
    // What the flood left to flush and merge must not count in the next turn.
    await server.send('POST', '/v1/admin/compact');
    await server.send('POST', '/v1/admin/compact');
  }
}
await server.stop();

const seconds = (TURNS * TURN_MS) / 1000;
function cells(millis, kind) {
  const { p50, p99 } = summaryOf(millis[kind]);
  return [ms(p50), `${ms(p99)}, ${times(p99 / summaryOf(alone[kind]).p99)}`];
}
const line = (name, got, millis) => [name, got, ...cells(millis, 'queries'), ...cells(millis, 'writes')];
printTable(
  'A quiet tenant beside a flood',
  ['The flood', 'It gets, a second', 'Query p50', 'Query p99', 'Write p50', 'Write p99'],
  [
    line('none', '', alone),
    ...floods.map(({ name, quiet: flooded, rows, queries }) =>
      line(name, `${whole(Math.round(rows / seconds))} rows, ${figure(queries / seconds)} queries`, flooded),
    ),
  ],
);
