// A tenant's small query that the server has never seen, wherever its rows may lie, against ClickHouse by day.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { encodeBinaryBatch } from '../../dist/index.js';
import { BY_DAY, clickhouse, sourceOf } from '../support/clickhouse.js';
import { compareNew, warmUp } from '../support/compare.js';
import { DAY, fromClients, isQuick, millisOf, quantile, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times, versus, whole } from '../support/report.js';
import { tenant } from '../support/rows.js';
import { serve, unseen } from '../support/server.js';
import {
  DAYS,
  FIRST_DAY,
  ourStore,
  peerStore,
  pick,
  rowsOfTenant,
  topPaths,
  UNPACKED,
} from '../support/tenants.js';

const [PARTS, ROUNDS, BURSTS, BURST_QUERIES] = isQuick ? [1000, 50, 1, 400] : [10_000, 500, 3, 1000];
const NUMBERS = Array.from({ length: PARTS / DAYS }, (_, number) => number);
const CLIENTS = 200;
const FLUSHES = 4;
const TODAY = Math.floor((Date.now() - FIRST_DAY) / DAY);

const peerDirectory = workDirectory();
cpSync(await peerStore(BY_DAY, PARTS), peerDirectory, { recursive: true, verbatimSymlinks: true });
const peer = await clickhouse(peerDirectory, BY_DAY);

/** Without a day, each round takes a random one. */
const sqlFor = (from, day) => (round) => {
  const picked = pick(PARTS, round);
  return topPaths(from(picked.number), day ?? picked.day);
};
const ourSqlFor = (day) => sqlFor((number) => `${tenant(number)} WHERE 1`, day);
const compareOn = (server, day) => compareNew(ROUNDS, server, ourSqlFor(day), peer, sqlFor(peer.from, day));

async function writeToBoth(server, rows) {
  await server.write(encodeBinaryBatch(rows));
  await peer.insert(NUMBERS, sourceOf(rows));
}

/** Queries a second, ours and then the peer's with the number of sessions that suits it best. */
async function compareCrowded(server) {
  const ours = [];
  const bySessions = new Map([2, 4, 8].map((sessions) => [sessions, []]));
  for (let burst = 0; burst < BURSTS; burst++) {
    const rounds = Array.from({ length: BURST_QUERIES }, (_, n) => 1e5 + burst * BURST_QUERIES + n);
    const answers = [];
    const ask = async (n) => {
      answers[n] = await server.sql(ourSqlFor()(rounds[n]));
    };
    ours.push(await millisOf(() => fromClients(CLIENTS, BURST_QUERIES, ask)));
    for (const [sessions, millis] of bySessions) {
      const result = await peer.runAll(rounds.map(sqlFor(peer.from)).map(unseen), sessions, true);
      assert.deepEqual(answers, result.data);
      millis.push(result.millis);
    }
  }
  const rateOf = (millis) => (1000 * BURST_QUERIES) / quantile(millis, 0.5);
  return [rateOf(ours), Math.max(...[...bySessions.values()].map(rateOf))];
}

const latencies = [];
const packed = await serve(await ourStore(PARTS));
await packed.send('POST', '/v1/admin/compact');
await warmUp(packed, ourSqlFor());
const ofPacked = await compareOn(packed);
await packed.stop();

// Head rows stay until they are flushed here.
const server = await serve(await ourStore(PARTS), { ...UNPACKED, flushIntervalMs: 600_000 });
await warmUp(server, ourSqlFor());
latencies.push(['In a part of its own', await compareOn(server)]);
const [ourRate, peerRate] = await compareCrowded(server);

const firstDay = NUMBERS.flatMap((number) => rowsOfTenant(number, 1));
await writeToBoth(server, firstDay);
latencies.push(['In such a part, and as many in the head', await compareOn(server, 0)]);
await server.send('POST', '/v1/admin/flush');

// Yesterday is as hot as today, and none of its times lies ahead.
const yesterday = firstDay.map((row) => ({ ...row, timestamp: row.timestamp + (TODAY - 1) * DAY }));
for (let flush = 0; flush < FLUSHES; flush++) {
  await writeToBoth(
    server,
    yesterday.filter((_, n) => n % FLUSHES === flush),
  );
  await server.send('POST', '/v1/admin/flush');
}
await peer.run('OPTIMIZE TABLE db.events FINAL SETTINGS optimize_skip_merged_partitions = 1');
latencies.push([`In ${FLUSHES} shared parts`, await compareOn(server, TODAY - 1)]);
latencies.push([`Packed with ${DAYS - 1} other days`, ofPacked]);
await Promise.all([server.stop(), peer.stop()]);

printTable(
  `A new query for one tenant's day, among ${whole(PARTS)} (namespace, day) pairs`,
  ["The day's rows", 'Tallyhouse', BY_DAY],
  latencies.map(([name, millis]) => [name, ...versus(millis, ms)]),
);
console.log(
  `\nFrom ${CLIENTS} clients: ${figure(ourRate)} queries a second, ${times(ourRate / peerRate)} the peer's ${figure(peerRate)}.`,
);
