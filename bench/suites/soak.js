// An hour of steady mixed load, in which thirty days pass, so that retention, dedup and billing all run by themselves.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  bytesUnder,
  DAY,
  isQuick,
  millisOf,
  quantile,
  residentBytes,
  workDirectory,
} from '../support/measure.js';
import { figure, megabytes, ms, printTable, times, whole } from '../support/report.js';
import { randomSource, tenant, webEvent } from '../support/rows.js';
import { clientOf, sender, unseen } from '../support/server.js';

const [MINUTES, STRETCHES, DAYS] = isQuick ? [2, 3, 4] : [60, 6, 30];
const TENANTS = 50;
const CUSTOMERS = 20;
const BATCH_ROWS = 200;
const WRITES_PER_SECOND = 20;
const QUERIES_PER_SECOND = 10;
const START_MS = Date.parse('2026-01-01');

const directory = workDirectory();
const speed = (DAYS * DAY) / (MINUTES * 60_000);
// A shared part's age goes by the time of day.
const settings = { sweepIntervalMs: 2000, billingIntervalMs: 2000, monitorDays: 3, sharedPartAgeMsMax: DAY };
const child = fork(new URL('../support/fast-days-server.js', import.meta.url), [
  JSON.stringify({ directory, startMs: START_MS, speed, settings }),
]);
const [{ port }] = await once(child, 'message');
const complaints = [];
child.on('message', ({ complaint }) => {
  complaints.push(complaint);
  console.error(complaint);
});
const admin = clientOf(port);

const names = Array.from({ length: TENANTS }, (_, n) => tenant(n));
const byName = (make) => Object.fromEntries(names.map((name, n) => [name, make(name, n)]));
const customerOf = (n, at) => `${tenant(n)}-${at}`;
const customers = names.flatMap((name, n) =>
  Array.from({ length: CUSTOMERS }, (_, at) => [
    customerOf(n, at),
    { plan: name, anchor: new Date(START_MS + (at - 30) * DAY).toISOString().slice(0, 10) },
  ]),
);
await admin.send(
  'POST',
  '/v1/apply',
  JSON.stringify({
    namespaces: byName((_, n) => ({ retention: `${1 + (n % 3)}d`, dedupWindow: '1d' })),
    meters: byName((namespace) => ({ namespace, aggregation: 'count' })),
    plans: byName((meter) => ({
      currency: 'USD',
      charges: [{ name: 'Calls', meter, model: 'perUnit', price: 0.01 }],
    })),
    customers: Object.fromEntries(customers),
  }),
);
const tokens = [];
for (const name of names)
  tokens.push(
    sender(
      port,
      (await admin.send('POST', '/v1/tokens', JSON.stringify({ read: [name], write: [name] }))).token,
    ),
  );

const random = randomSource(1);
const pick = (count) => Math.floor(random() * count);
const stretches = Array.from({ length: STRETCHES }, () => ({
  writes: [],
  queries: [],
  memory: [],
  handles: [],
  disk: [],
}));
const start = performance.now();
const stretchNow = () =>
  stretches[Math.floor(((performance.now() - start) * STRETCHES) / (MINUTES * 60_000))];
let rows = 0;

async function write() {
  const n = pick(TENANTS);
  const events = Array.from({ length: BATCH_ROWS }, () => ({
    ...webEvent(random, undefined, undefined),
    index1: customerOf(n, pick(CUSTOMERS)),
    event_id: `${rows++}`,
  }));
  const body = JSON.stringify(events);
  const send = () => tokens[n]('POST', `/v1/namespaces/${tenant(n)}/events`, body);
  stretchNow()?.writes.push(await millisOf(send));
  if (random() < 0.05) assert.equal((await send()).accepted, 0);
}

async function query() {
  const n = pick(TENANTS);
  const sql = `SELECT blob1, sum(double1) AS bytes FROM ${tenant(n)} WHERE timestamp > now() - INTERVAL 1 DAY GROUP BY blob1 ORDER BY bytes DESC LIMIT 10`;
  stretchNow()?.queries.push(await millisOf(() => tokens[n]('POST', '/v1/sql', unseen(sql))));
}

async function sample() {
  const { memory, handles, disk } = stretchNow() ?? {};
  memory?.push(residentBytes(child.pid));
  handles?.push(readdirSync(`/proc/${child.pid}/fd`).length);
  try {
    disk?.push(bytesUnder(directory));
  } catch {
    // A scratch folder went as it was listed.
  }
}

/** At a steady pace, however slow the answers. */
async function paced(perSecond, work) {
  const underWay = new Set();
  for (let n = 0; stretchNow() !== undefined; n++) {
    const working = work().then(() => underWay.delete(working));
    underWay.add(working);
    await sleep(Math.max(0, start + (1000 * (n + 1)) / perSecond - performance.now()));
  }
  await Promise.all(underWay);
}

await Promise.all([paced(WRITES_PER_SECOND, write), paced(QUERIES_PER_SECOND, query), paced(0.1, sample)]);

let metered = 0;
for (const name of names)
  metered += Number((await admin.send('POST', `/v1/meters/${name}/usage`, '{}')).data[0].quantity);
const { statements, pausedBecause, runs } = await admin.send('GET', '/v1/billing');
const dropped = await admin.gauge('rows_dropped_total');
child.disconnect();

const figures = stretches.map(({ writes, queries, memory, handles, disk }) => [
  ...[memory, handles, disk].map((values) => quantile(values, 0.5)),
  ...[writes, queries].flatMap((values) => [quantile(values, 0.5), quantile(values, 0.99)]),
]);
const formats = [megabytes, figure, megabytes, ms, ms, ms, ms];
printTable(
  `${whole(rows)} rows, all metered; ${whole(dropped)} dropped, ${runs.length} daily runs, ${whole(statements)} statements`,
  ['Minutes', 'Memory', 'Open files', 'Disk', 'Write p50', 'p99', 'Query p50', 'p99'],
  [
    ...figures.map((row, at) => [
      `to ${figure(((at + 1) * MINUTES) / STRETCHES)}`,
      ...row.map((value, column) => formats[column](value)),
    ]),
    [
      'The last against the second',
      ...figures.at(-1).map((value, column) => times(value / figures[1][column])),
    ],
  ],
);

assert.deepEqual(
  { metered, pausedBecause, complaints },
  { metered: rows, pausedBecause: null, complaints: [] },
);
assert.ok(dropped > 0 && runs.length >= DAYS - 1 && statements > 0, 'Retention and billing must have run');
