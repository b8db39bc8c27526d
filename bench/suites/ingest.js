// Sustained ingest in each format, against ClickHouse fed the same. Each batch is spread over all namespaces, and
// ratios count the time until all merges are done. The first batches are timed apart, in both systems: they make the
// namespaces and their columns, start threads and engines, and run code that is not yet compiled.
//
// BENCH_ONLY=regex picks rows by their names, such as "^binary, slots$" or "flood". BENCH_BATCHES sets their length.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BATCH_ROWS, batchRows, bodies, FORMATS, SHAPES } from '../support/batches.js';
import { BY_DAY, clickhouse, SYNCED } from '../support/clickhouse.js';
import { costOf, fromClients, isQuick, millisOf, summaryOf, workDirectory } from '../support/measure.js';
import { figure, megabytes, ms, printTable, times, whole } from '../support/report.js';
import { serve } from '../support/server.js';
import { rowsOfTenant, topPaths } from '../support/tenants.js';

const NAMESPACES = 1000;
/** Each has one body of its own, since a body is changed in place. */
const CLIENTS = 3;
const FIRST_BATCHES = CLIENTS * (isQuick ? 1 : 2);
const LATER_BATCHES = CLIENTS * Math.ceil(Number(process.env.BENCH_BATCHES ?? (isQuick ? 3 : 36)) / CLIENTS);
const BATCHES = FIRST_BATCHES + LATER_BATCHES;
const ONLY = new RegExp(process.env.BENCH_ONLY ?? (isQuick ? '^(NDJSON|binary), slots$|flood' : ''));

const RUNS = [
  { format: 'NDJSON', shape: 'slots' },
  { format: 'NDJSON', shape: 'named' },
  { format: 'NDJSON', shape: 'nested' },
  { format: 'CSV', shape: 'named' },
  { format: 'Arrow', shape: 'named' },
  { format: 'binary', shape: 'slots', showsCold: true },
  { format: 'INSERT Native', shape: 'named' },
  { format: 'INSERT RowBinary', shape: 'slots' },
  { format: 'INSERT JSONEachRow', shape: 'named' },
  { format: 'INSERT CSV', shape: 'named' },
  { format: 'binary', shape: 'slots', namespaces: 10 * NAMESPACES, showsCold: true },
];

const nameOf = ({ format, shape, namespaces }) =>
  `${format}, ${shape}${namespaces === undefined ? '' : `, ${whole(namespaces)} namespaces`}`;

/** For each client, a function that sends its body as the nth batch. */
function makeWriters(server, { format, shape, namespaces = NAMESPACES }) {
  return Array.from({ length: CLIENTS }, (_, client) => {
    const bodyOf = bodies(format, namespaces, 1, client, shape);
    const write = (body) =>
      server.send('POST', FORMATS[format].path, body).catch((error) => {
        if (error.status !== 429) throw error;
        return write(body);
      });
    return (batch) => write(bodyOf(batch));
  });
}

/** The costs of the first and the later batches. Each writer sends an equal share, so both systems get the very same rows. */
async function writeAll(pid, writers, settle) {
  const write = (from, to) =>
    costOf(pid, async () => {
      await fromClients(CLIENTS, CLIENTS, async (client) => {
        for (let batch = from + client; batch < to; batch += CLIENTS) await writers[client](batch);
      });
      await settle();
    });
  return { first: await write(0, FIRST_BATCHES), later: await write(FIRST_BATCHES, BATCHES) };
}

async function ours(run) {
  // Only the pause between rounds of merges is cut short.
  const server = await serve(workDirectory(), { mergeIntervalMs: 50 });
  const writers = makeWriters(server, run);
  const costs = await writeAll(server.pid, writers, () => server.settle());
  const [[rows]] = await server.sql('SELECT toFloat64(count()) FROM _all');
  const [[sum]] = await server.sql(`SELECT toFloat64(sum(${SHAPES[run.shape].bytes})) FROM t7`);
  // A compaction does now what the store does when the day turns cold: each namespace gets parts of its own.
  const cold = run.showsCold && (await costOf(server.pid, () => server.send('POST', '/v1/admin/compact')));
  await server.stop();
  return { answers: [rows, sum], ...costs, cold };
}

/**
 * Writes the peer's body for a client, and returns what follows FROM to read it. A namespace is its number, and the
 * binary formats have the table's own types.
 */
async function writePeerBody(house, path, client, { format, shape, namespaces = NAMESPACES }) {
  const { encode, peerFormat, isText } = FORMATS[format];
  const rows = batchRows(client, namespaces, shape, Number);
  const structure = (timeType) =>
    `'namespace UInt32, timestamp ${timeType}, index1 LowCardinality(String), ${SHAPES[shape].columns}'`;
  const asNumber = shape === 'slots';
  const readText = (textFormat) =>
    `(SELECT * REPLACE (${asNumber ? 'fromUnixTimestamp64Milli(timestamp)' : 'timestamp'} AS timestamp) ` +
    `FROM file('${path}', ${textFormat}, ${structure(asNumber ? 'Int64' : 'DateTime64(3)')}))`;
  writeFileSync(path, (isText ? encode : FORMATS.NDJSON.encode)(rows));
  if (isText) return readText(peerFormat);
  const file = `file('${path}.converted', ${peerFormat}, ${structure('DateTime64(3)')})`;
  await house.run(
    `INSERT INTO FUNCTION ${file} SELECT * FROM ${readText('JSONEachRow')} SETTINGS output_format_arrow_compression_method = 'none'`,
  );
  return file;
}

/** In its own process, from files, into a table of just these columns. */
async function peer(run) {
  const directory = workDirectory();
  const house = await clickhouse(join(directory, 'data'), BY_DAY);
  const { columns, bytes } = SHAPES[run.shape];
  await house.run('CREATE DATABASE db');
  await house.run(
    `CREATE TABLE db.events (namespace UInt32, timestamp DateTime64(3), index1 LowCardinality(String), ${columns}) ` +
      'ENGINE = MergeTree PARTITION BY toDate(timestamp) ORDER BY (namespace, index1, timestamp) ' +
      `SETTINGS auto_statistics_types = ''${SYNCED}`,
  );
  const writers = [];
  for (let client = 0; client < CLIENTS; client++) {
    const source = await writePeerBody(house, join(directory, `body-${client}`), client, run);
    writers.push((batch) => {
      const time = `timestamp + toIntervalMillisecond(${batch * 100} + intDiv(rowNumberInAllBlocks(), 1000))`;
      return house.run(`INSERT INTO db.events SELECT * REPLACE (${time} AS timestamp) FROM ${source}`, true);
    });
  }
  const one = async (sql) => Number((await house.run(sql)).data[0][0]);
  const costs = await writeAll(house.pid, writers, async () => {
    while ((await one('SELECT count() FROM system.merges')) > 0) await sleep(50);
  });
  const answers = [
    await one('SELECT count() FROM db.events'),
    await one(`SELECT sum(${bytes}) FROM db.events WHERE namespace = 7`),
  ];
  await house.stop();
  return { answers, ...costs };
}

function summarize(batches, ...costs) {
  const rows = batches * BATCH_ROWS;
  const total = (key) => costs.reduce((sum, cost) => sum + cost[key], 0);
  return {
    rate: (1000 * rows) / total('millis'),
    cpuMicros: (1000 * total('cpu')) / rows,
    bytes: Math.max(...costs.map(({ bytes }) => bytes)),
  };
}

async function againstPeer(runs) {
  // Doors that take the same format share one run of the peer.
  const peerRuns = new Map();
  const lines = [];
  const coldLines = [];
  const rates = new Map();
  for (const run of runs) {
    const key = [FORMATS[run.format].peerFormat, run.shape, run.namespaces].join();
    const own = await ours(run);
    if (!peerRuns.has(key)) peerRuns.set(key, await peer(run));
    assert.equal(own.answers[0], BATCHES * BATCH_ROWS);
    assert.deepEqual(own.answers, peerRuns.get(key).answers);
    const pair = [own, peerRuns.get(key)];
    const [we, they] = pair.map(({ later }) => summarize(LATER_BATCHES, later));
    const [weInAll, theyInAll] = pair.map(({ first, later }) => summarize(BATCHES, first, later));
    rates.set(nameOf(run), we.rate);
    if (own.cold) {
      const cold = summarize(BATCHES, own.cold);
      const both = summarize(BATCHES, own.first, own.later, own.cold);
      coldLines.push([
        nameOf(run),
        figure(cold.cpuMicros),
        figure(both.rate),
        times(both.rate / theyInAll.rate),
      ]);
    }
    lines.push([
      nameOf(run),
      figure(we.rate),
      figure(they.rate),
      times(we.rate / they.rate),
      times(weInAll.rate / theyInAll.rate),
      figure(we.cpuMicros),
      figure(they.cpuMicros),
      megabytes(weInAll.bytes),
    ]);
  }
  printTable(
    `Ingest of ${whole(LATER_BATCHES * BATCH_ROWS)} rows after the first ${whole(FIRST_BATCHES * BATCH_ROWS)}, over ${whole(NAMESPACES)} namespaces, until merged`,
    [
      'Body',
      'Rows a second',
      'The peer',
      'Ratio',
      'With the first',
      'CPU µs a row',
      'The peer',
      'Peak memory',
    ],
    lines,
  );
  if (coldLines.length > 0)
    printTable(
      'The work that follows once the day is cold',
      ['Body', 'CPU µs a row', 'Rows a second with it', 'Against the peer'],
      coldLines,
    );
  const many = RUNS.at(-1);
  const share = rates.get(nameOf(many)) / rates.get(nameOf({ ...many, namespaces: undefined }));
  if (share > 0) console.log(`\nAt ${whole(many.namespaces)} namespaces our rate is ${times(share)}.`);
}

/** A quiet tenant's query, alone and beside clients that write as fast as they can. */
async function besideFloods() {
  const server = await serve(workDirectory());
  await server.write(JSON.stringify(rowsOfTenant(9999)));
  await server.send('POST', '/v1/admin/flush');
  const small = JSON.stringify(batchRows(0, NAMESPACES).slice(0, 100));
  const floods = [
    ['Alone', []],
    ['Beside 3 clients with large NDJSON bodies', makeWriters(server, RUNS[0])],
    ['Beside 200 clients with 100 rows each', Array(200).fill(() => server.write(small))],
  ];
  const results = [];
  let asked = 0;
  // No two queries are the same, so that no cache answers them.
  const ask = () => server.sql(topPaths(`t9999 WHERE double1 != -${++asked}`, 0));
  await fromClients(1, 20, ask);
  for (const [name, writers] of floods) {
    const millis = [];
    const end = performance.now() + (isQuick ? 1500 : 6000);
    let batch = 0;
    const repeat = async (work) => {
      while (performance.now() < end) await work();
    };
    await Promise.all([
      repeat(async () => {
        millis.push(await millisOf(ask));
        await sleep(10);
      }),
      ...writers.map((write) => repeat(() => write(batch++))),
    ]);
    results.push({ name, ...summaryOf(millis) });
  }
  await server.stop();
  printTable(
    "A quiet tenant's query",
    ['', 'p50', 'p99', 'Against alone'],
    results.map(({ name, p50, p99 }) => [name, ms(p50), ms(p99), times(p99 / results[0].p99)]),
  );
}

const chosen = RUNS.filter((run) => ONLY.test(nameOf(run)));
if (chosen.length > 0) await againstPeer(chosen);
if (ONLY.test('flood')) await besideFloods();
