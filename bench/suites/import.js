// `tallyhouse import`: its speed against ClickHouse loading the same file, and its memory as the input grows.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream, rmSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGzip } from 'node:zlib';
import { BY_DAY, clickhouse, SYNCED } from '../support/clickhouse.js';
import { isQuick, millisOf, residentBytes, workDirectory } from '../support/measure.js';
import { figure, megabytes, printTable, times, whole } from '../support/report.js';
import { MAIN, serve, TOKEN } from '../support/server.js';

const NAMESPACES = 1000;
const RACE_ROWS = isQuick ? 120_000 : 2_400_000;
const SMALL_ROWS = 1200;
const STREAM_ROWS = isQuick ? [120_000] : [600_000, 6_000_000];
/** An import that takes more is killed, and fails the suite. */
const MEMORY_BYTES_MAX = 3 * 2 ** 30;
const FLAGS = ['--namespace-from', 'tenant', '--index', 'client', '--json'];
/** The peer is told the types. Paths are too many for a dictionary. */
const STRUCTURE =
  'time DateTime64(3), tenant UInt32, client LowCardinality(String), method LowCardinality(String), path String, ' +
  'referer LowCardinality(String), agent LowCardinality(String), status UInt16, bytes UInt32';
const BEST_EFFORT = "date_time_input_format = 'best_effort'";
const START_MS = Date.parse('2025-01-01');
const AGENTS = [
  '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"',
  'Mozilla/5.0 (Macintosh; Intel Mac OS X 14.7; rv:133.0) Gecko/20100101 Firefox/133.0',
  'curl/8.5.0',
];

/** Requests, ten a second, as CSV. `rows` is a multiple of 600. */
function* requests(rows) {
  yield 'time,tenant,client,method,path,referer,agent,status,bytes\n';
  for (let row = 0; row < rows; ) {
    let chunk = '';
    const minute = new Date(START_MS + 100 * row).toISOString().slice(0, 17);
    for (let tenth = 0; tenth < 600; tenth++) {
      const hash = Math.imul(++row, 0x9e3779b1) >>> 8;
      const time = `${minute}${(tenth / 10).toFixed(3).padStart(6, '0')}Z`;
      const who = `${(hash >>> 4) % NAMESPACES},client-${hash % 2003}`;
      const place = `/products/${hash % 50_000}/reviews?page=${hash % 7},https://shop.example.com/c/${hash % 300}`;
      chunk += `${time},${who},${hash % 9 ? 'GET' : 'POST'},${place},${AGENTS[hash % 3]},${hash % 31 ? 200 : 404},${hash % 90_001}\n`;
    }
    yield chunk;
  }
}

/** The same rows in each format. */
async function writeInputs() {
  const directory = workDirectory();
  const input = (name, file, format, rows = RACE_ROWS) => ({
    name,
    path: join(directory, file),
    format,
    rows,
  });
  const csv = input('CSV', 'requests.csv', 'CSVWithNames');
  const converted = [
    input('NDJSON', 'requests.ndjson', 'JSONEachRow'),
    input('Parquet', 'requests.parquet', 'Parquet'),
  ];
  const zipped = input('CSV, gzipped', 'requests.csv.gz', 'CSVWithNames');
  const small = input(`CSV of ${whole(SMALL_ROWS)} rows`, 'small.csv', 'CSVWithNames', SMALL_ROWS);
  for (const { path, rows } of [csv, small]) await pipeline(requests(rows), createWriteStream(path));
  await pipeline(createReadStream(csv.path), createGzip({ level: 1 }), createWriteStream(zipped.path));
  const house = await clickhouse(workDirectory(), BY_DAY);
  for (const { path, format } of converted)
    await house.run(
      `INSERT INTO FUNCTION file('${path}', ${format}) SELECT * FROM file('${csv.path}', CSVWithNames, '${STRUCTURE}') ` +
        `SETTINGS ${BEST_EFFORT}, date_time_output_format = 'iso', max_threads = 1, output_format_json_escape_forward_slashes = 0`,
    );
  await house.stop();
  return [csv, ...converted, zipped, small];
}

/** From the start of the process to its exit. `serverPid` is that of the server that it writes to, if any. */
async function runImport(args, { stdin = [], serverPid } = {}) {
  const child = spawn(process.execPath, [MAIN, 'import', ...args, ...FLAGS], {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: { ...process.env, TALLYHOUSE_TOKEN: TOKEN },
  });
  const start = performance.now();
  let peakBytes = 0;
  const watch = setInterval(() => {
    const bytes = residentBytes(child.pid) + (serverPid === undefined ? 0 : residentBytes(serverPid));
    peakBytes = Math.max(peakBytes, bytes);
    if (peakBytes > MEMORY_BYTES_MAX) child.kill();
  }, 200);
  const [[code], answer] = await Promise.all([
    once(child, 'exit'),
    text(child.stdout),
    pipeline(stdin, child.stdin),
  ]);
  const millis = performance.now() - start;
  clearInterval(watch);
  if (code !== 0) throw new Error(`The import exited with ${code}, at ${megabytes(peakBytes)}.`);
  return { millis, peakBytes, rows: JSON.parse(answer).accepted };
}

/** Adds the time until all is flushed and merged, which would else begin some minutes later. Then asks what the store holds. */
async function settle(server, directory, imported) {
  const millis = await millisOf(async () => {
    for (const work of ['flush', 'compact']) await server.send('POST', `/v1/admin/${work}`);
  });
  const [[rows]] = await server.sql('SELECT toFloat64(count()) FROM _all');
  const [[sum]] = await server.sql('SELECT toFloat64(sum(bytes)) FROM `55`');
  await server.stop();
  rmSync(directory, { recursive: true });
  return { ...imported, ownMillis: imported.millis, millis: imported.millis + millis, answers: [rows, sum] };
}

/** The merges that the command leaves are done by a server, whose start is not timed. */
async function intoDirectory({ path }) {
  const directory = workDirectory();
  const imported = await runImport([path, '--data', directory]);
  return settle(await serve(directory), directory, imported);
}

async function intoServer({ path }) {
  const directory = workDirectory();
  const server = await serve(directory);
  const imported = await runImport([path, '--url', `http://127.0.0.1:${server.port}`], {
    serverPid: server.pid,
  });
  return settle(server, directory, imported);
}

/** It is running already and is told the types, so it reads the file once. It parses and inserts on all cores. */
async function intoPeer({ path, format }) {
  const directory = workDirectory();
  const house = await clickhouse(directory, BY_DAY);
  const one = async (sql) => Number((await house.run(sql)).data[0][0]);
  await house.run('CREATE DATABASE db');
  await house.run(
    `CREATE TABLE db.events (${STRUCTURE}) ENGINE = MergeTree PARTITION BY toDate(time) ` +
      `ORDER BY (tenant, client, time) SETTINGS auto_statistics_types = ''${SYNCED}`,
  );
  const millis = await millisOf(async () => {
    await house.run(
      `INSERT INTO db.events SELECT * FROM file('${path}', ${format}, '${STRUCTURE}') ` +
        `SETTINGS ${BEST_EFFORT}, max_insert_threads = ${availableParallelism()}`,
    );
    while ((await one('SELECT count() FROM system.merges')) > 0) await sleep(50);
  });
  const answers = [
    await one('SELECT count() FROM db.events'),
    await one('SELECT sum(bytes) FROM db.events WHERE tenant = 55'),
  ];
  await house.stop();
  rmSync(directory, { recursive: true });
  return { millis, answers };
}

async function race(input) {
  const peer = await intoPeer(input);
  const ours = [await intoDirectory(input), await intoServer(input)];
  assert.equal(peer.answers[0], input.rows);
  for (const { answers } of ours) assert.deepEqual(answers, peer.answers);
  const seconds = (millis) => `${figure(millis / 1000)} s`;
  return [
    `${input.name}, ${megabytes(statSync(input.path).size)}`,
    seconds(peer.millis),
    ...ours.map((own) => `${seconds(own.millis)}, ${times(peer.millis / own.millis)}`),
    ours.map(({ ownMillis }) => seconds(ownMillis)).join('; '),
    ours.map(({ peakBytes }) => megabytes(peakBytes)).join('; '),
  ];
}

async function stream(rows) {
  const directory = workDirectory();
  const result = await runImport(['-', '--data', directory], { stdin: requests(rows) });
  rmSync(directory, { recursive: true });
  assert.equal(result.rows, rows);
  return [whole(rows), `${figure(result.millis / 1000)} s`, megabytes(result.peakBytes)];
}

async function listEach(items, measure) {
  const lines = [];
  for (const item of items) {
    lines.push(await measure(item));
    console.error(`(${lines.at(-1).join(' | ')})`);
  }
  return lines;
}

printTable(
  `Importing ${whole(RACE_ROWS)} rows over ${whole(NAMESPACES)} namespaces, until merged`,
  ['File', BY_DAY, 'With --data', 'With --url', 'The command alone', 'Peak memory'],
  await listEach(await writeInputs(), race),
);
printTable(
  'CSV through standard input',
  ['Rows', 'Time', 'Peak memory'],
  await listEach(STREAM_ROWS, stream),
);
