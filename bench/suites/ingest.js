// Sustained ingest, with each batch spread over all namespaces. The clock stops once the merges have caught up.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BATCH_ROWS, batchRows, bodies, FORMATS } from '../support/batches.js';
import { BASELINE, BY_DAY, BY_TABLE, clickhouse, SYNCED, sourceOf } from '../support/clickhouse.js';
import {
  fromClients,
  isQuick,
  millisOf,
  residentBytes,
  summaryOf,
  workDirectory,
} from '../support/measure.js';
import { figure, megabytes, ms, printTable, times, whole } from '../support/report.js';
import { serve } from '../support/server.js';
import { rowsOfTenant, topPaths } from '../support/tenants.js';

const [NAMESPACES, CLIENTS, VARIANTS] = [1000, 3, isQuick ? 3 : 8];

async function withPeakMemory(pid, work) {
  let bytes = 0;
  const sample = () => {
    bytes = Math.max(bytes, residentBytes(pid));
  };
  const timer = setInterval(sample, 2000);
  const millis = await millisOf(work);
  clearInterval(timer);
  sample();
  return { millis, bytes };
}

/** Each client has bodies of its own, since a body is changed in place. */
function flood(server, format, namespaces) {
  const idle = Array.from({ length: CLIENTS }, (_, client) =>
    bodies(format, namespaces, Math.ceil(VARIANTS / CLIENTS), client),
  );
  return async (batch) => {
    const bodyOf = idle.pop();
    assert.equal((await server.write(bodyOf(batch), FORMATS[format].headers)).accepted, BATCH_ROWS);
    idle.push(bodyOf);
  };
}

async function ours(format, batches, namespaces = NAMESPACES) {
  // Without a wait for more, the last shared parts are split as soon as the writes end.
  const server = await serve(workDirectory());
  const send = flood(server, format, namespaces);
  let writingMillis = 0;
  const { millis, bytes } = await withPeakMemory(server.pid, async () => {
    writingMillis = await millisOf(() => fromClients(CLIENTS, batches, send));
    await server.send('POST', '/v1/admin/flush');
    while ((await server.gauge('shared_parts')) > 24 || (await server.gauge('merge_debt_namespaces')) > 0)
      await sleep(200);
  });
  const { rows, parts, partitions } = await server.send('GET', '/v1/stats');
  assert.deepEqual(
    [rows, await server.sql('SELECT toFloat64(count()) FROM _all')],
    [batches * BATCH_ROWS, [[rows]]],
  );
  if (process.env.BENCH_DEBUG)
    console.log(
      writingMillis,
      millis,
      (await server.send('GET', '/metrics'))
        .split('\n')
        .filter((l) => /_sum|_count|debt|shared/.test(l) && l[0] !== '#')
        .join(' ')
        .replaceAll('tallyhouse_stage_seconds', ''),
    );
  await server.stop();
  const name = `Tallyhouse, ${format}${namespaces === NAMESPACES ? '' : `, ${whole(namespaces)} namespaces`}`;
  return { name, rows, millis, bytes, parts: parts / partitions };
}

/** From a file in its own Native format, in its own process. */
async function peer(layout, settings, seconds) {
  const directory = workDirectory();
  const house = await clickhouse(join(directory, 'data'), layout);
  const numbers = Array.from({ length: NAMESPACES }, (_, n) => n);
  const file = (variant) => `file('${directory}/${variant}.native', Native)`;
  await house.create(numbers, { settings });
  for (let variant = 0; variant < VARIANTS; variant++)
    await house.run(
      `INSERT INTO FUNCTION ${file(variant)} SELECT * FROM ${sourceOf(batchRows(variant, NAMESPACES))}`,
    );
  const one = async (sql) => Number((await house.run(sql)).data[0][0]);
  let batches = 0;
  const { millis, bytes } = await withPeakMemory(house.pid, async () => {
    for (const end = performance.now() + 1000 * seconds; performance.now() < end; batches++) {
      const time = `timestamp + toIntervalMillisecond(${batches * 100} + intDiv(rowNumberInAllBlocks(), 1000))`;
      await house.insert(
        numbers,
        `(SELECT * REPLACE (${time} AS timestamp) FROM ${file(batches % VARIANTS)})`,
      );
    }
    while ((await one('SELECT count() FROM system.merges')) > 0) await sleep(200);
  });
  const active = "FROM system.parts WHERE active AND database = 'db'";
  const [rows, parts] = [
    await one(`SELECT sum(rows) ${active}`),
    await one(`SELECT count() / uniqExact(table, partition) ${active}`),
  ];
  assert.equal(rows, batches * BATCH_ROWS);
  await house.stop();
  return { name: `${layout}${settings === SYNCED ? '' : ', not synced'}`, rows, millis, bytes, parts };
}

/** A quiet tenant's query, alone and beside clients that write as fast as they can. */
async function besideFloods() {
  const server = await serve(workDirectory());
  await server.write(JSON.stringify(rowsOfTenant(9999)));
  await server.send('POST', '/v1/admin/flush');
  const small = JSON.stringify(batchRows(0, NAMESPACES).slice(0, 100));
  const floods = [
    ['Alone', 0, undefined],
    ['Beside 3 clients with large NDJSON bodies', CLIENTS, flood(server, 'NDJSON', NAMESPACES)],
    ['Beside 200 clients with 100 rows each', 200, () => server.write(small)],
  ];
  const rows = [];
  for (const [name, clients, send] of floods) {
    const [millis, end] = [[], performance.now() + (isQuick ? 1500 : 15_000)];
    let batch = 0;
    const repeat = async (work) => {
      while (performance.now() < end) await work();
    };
    const ask = async () => millis.push(await millisOf(() => server.sql(topPaths('t9999 WHERE 1', 0))));
    await Promise.all([
      repeat(() => ask().then(() => sleep(20))),
      ...Array.from({ length: clients }, () => repeat(() => send(batch++))),
    ]);
    rows.push([name, ms(summaryOf(millis).p50), ms(summaryOf(millis).p99)]);
  }
  await server.stop();
  printTable("A quiet tenant's query", ['', 'p50', 'p99'], rows);
}

if (process.env.BENCH_DEBUG === 'flood') {
  await besideFloods();
  process.exit();
}
if (process.env.BENCH_DEBUG) {
  const [f, n, s] = process.env.BENCH_DEBUG.split(',');
  const r = await (f === 'peer' ? peer(BY_DAY, SYNCED, +n) : ours(f, +n, s && +s));
  console.log(r, r.rows / r.millis);
  process.exit();
}
const PEER_SECONDS = isQuick ? 1 : 30;
const runs = isQuick
  ? [await ours('binary', 50), await ours('NDJSON', 15), await peer(BASELINE, '', PEER_SECONDS)]
  : [
      await ours('binary', 2000),
      await ours('binary', 200),
      await ours('binary', 200, 10 * NAMESPACES),
      await ours('NDJSON', 400),
      ...[await ours('NDJSON in gzip', 100), await ours('Arrow', 100), await ours('CSV', 100)],
      ...[
        await peer(BASELINE, SYNCED, PEER_SECONDS),
        await peer(BASELINE, '', PEER_SECONDS),
        await peer(BY_TABLE, SYNCED, PEER_SECONDS),
      ],
    ];
runs.push(await peer(BY_DAY, SYNCED, 2 * PEER_SECONDS));
const rateOf = ({ rows, millis }) => (1000 * rows) / millis;
printTable(
  `Ingest in batches of ${whole(BATCH_ROWS)} rows over ${whole(NAMESPACES)} namespaces`,
  ['Run', 'Rows', 'Rows a second', 'The first run is', 'Peak memory', 'Parts a partition at the end'],
  runs.map((run) => [
    run.name,
    whole(run.rows),
    figure(rateOf(run)),
    times(rateOf(runs[0]) / rateOf(run)),
    megabytes(run.bytes),
    figure(run.parts),
  ]),
);
await besideFloods();
