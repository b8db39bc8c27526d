// Many clients that each send a few rows at a time, and wait for the sync. Every row names one of a thousand namespaces.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { BY_DAY, clickhouse, SYNCED } from '../support/clickhouse.js';
import { cpuMillis, isQuick, millisOf, summaryOf, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times, whole } from '../support/report.js';
import { randomSource, tenant, webEvent } from '../support/rows.js';
import { serve } from '../support/server.js';

const CLIENTS = 200;
const NAMESPACES = 1000;
const SECONDS = isQuick ? 2 : 8;
const random = randomSource(1);

const rowsOf = (count, namespaceOf) =>
  Array.from({ length: count }, () =>
    webEvent(random, namespaceOf(Math.floor(random() * NAMESPACES)), Date.now()),
  );
const ndjson = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

/** Runs `write` from each client until the time is up, after a quarter of that time to warm up. */
async function timeWrites(pid, clients, write) {
  let writes = 0;
  async function runFor(seconds) {
    const millis = [];
    const end = performance.now() + 1000 * seconds;
    const client = async () => {
      while (performance.now() < end) millis.push(await millisOf(() => write(writes++)));
    };
    const cpuBefore = cpuMillis(pid);
    const total = await millisOf(() => Promise.all(Array.from({ length: clients }, client)));
    const cpu = (cpuMillis(pid) - cpuBefore) / millis.length;
    return { perSecond: (1000 * millis.length) / total, cpu, p99: summaryOf(millis).p99 };
  }
  await runFor(SECONDS / 4);
  return { ...(await runFor(SECONDS)), writes };
}

async function ours(rowsPerWrite, hasIds) {
  const server = await serve(workDirectory());
  const made = Array.from({ length: 1000 }, () => rowsOf(rowsPerWrite, tenant));
  const bodies = made.map((rows) => Buffer.from(ndjson(rows)));
  const withIds = (rows) => ndjson(rows.map((row) => ({ ...row, event_id: randomUUID() })));
  const result = await timeWrites(server.pid, CLIENTS, (n) =>
    server.write(hasIds ? withIds(made[n % made.length]) : bodies[n % bodies.length]),
  );
  assert.deepEqual(await server.sql('SELECT toFloat64(count()) FROM _all'), [[result.writes * rowsPerWrite]]);
  await server.stop();
  return result;
}

/** The best of several numbers of sessions, since 200 at once would only slow it. */
async function peer(rowsPerWrite) {
  const house = await clickhouse(join(workDirectory(), 'data'), BY_DAY);
  await house.create([0], { settings: SYNCED });
  const bodies = Array.from({ length: 1000 }, () =>
    ndjson(rowsOf(rowsPerWrite, Number).map((row) => ({ ...row, timestamp: `${row.timestamp / 1000}` }))),
  );
  const insert = (n) =>
    house.run(`INSERT INTO db.events FORMAT JSONEachRow ${bodies[n % bodies.length]}`, true);
  const results = [];
  for (const sessions of [2, 8]) results.push(await timeWrites(house.pid, sessions, insert));
  const { data } = await house.run('SELECT toFloat64(count()) FROM db.events');
  assert.deepEqual(data, [[rowsPerWrite * results.reduce((sum, { writes }) => sum + writes, 0)]]);
  await house.stop();
  return results.sort((a, b) => b.perSecond - a.perSecond)[0];
}

const lines = [];
for (const rowsPerWrite of isQuick ? [10] : [1, 10, 100]) {
  const theirs = await peer(rowsPerWrite);
  for (const hasIds of rowsPerWrite === 10 ? [false, true] : [false]) {
    const { perSecond, cpu, p99 } = await ours(rowsPerWrite, hasIds);
    lines.push([
      `${rowsPerWrite}${hasIds ? ', with ids' : ''}`,
      whole(Math.round(perSecond)),
      ms(p99),
      ms(cpu),
      `${figure(theirs.perSecond)}, at ${ms(theirs.cpu)} of CPU`,
      times(perSecond / theirs.perSecond),
    ]);
  }
}
printTable(
  `${CLIENTS} clients, with NDJSON`,
  ['Rows a write', 'Writes a second', 'p99', 'CPU a write', `${BY_DAY}, inserts a second`, 'Ratio'],
  lines,
);
