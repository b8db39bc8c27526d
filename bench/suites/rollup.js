// The daily job on large days: many customers, a large unique count, and how it grows with meters, customers and rows.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { encodeBinaryBatch } from '../../dist/index.js';
import { isQuick, millisOf, options, residentBytes, workDirectory } from '../support/measure.js';
import { figure, megabytes, ms, printTable, times, whole } from '../support/report.js';
import { MAIN, serve } from '../support/server.js';

const [CUSTOMERS, UNIQUES, METERS, ROWS] = isQuick
  ? [2000, 200_000, 20, 200_000]
  : [100_000, 10_000_000, 1000, 10_000_000];
const FLIGHT_MILES = 2_194_861_208;
const START = Date.parse('2025-06-30');
const QUARTER_HOUR = 900_000;
const BATCH_ROWS = 100_000;
const SAMPLE_MS = 250;
const SETTINGS = { billingIntervalMs: 'Infinity', mergeIntervalMs: 'Infinity', monitorIntervalMs: 1000 };

const UNITS = { namespace: 'api', aggregation: 'sum', value: 'double1' };
const BILLED = {
  plans: {
    p: { currency: 'USD', charges: [{ name: 'units', meter: 'units', model: 'perUnit', price: 0.01 }] },
  },
  billing: { default: { plan: 'p' } },
};

/** Of a server, and of the engines that have ended under it. Only Linux tells. */
function cpuSeconds(pid) {
  if (process.platform !== 'linux') return Number.NaN;
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15);
  return ticks.reduce((sum, each) => sum + Number(each), 0) / 100;
}

/** Writes an event for each number, a quarter hour after another, and merges them as a day of traffic would. */
async function storeWith(events, eventOf) {
  const directory = workDirectory();
  const server = await serve(directory);
  for (let first = 0; first < events; first += BATCH_ROWS) {
    const rows = Array.from({ length: Math.min(BATCH_ROWS, events - first) }, (_, row) => ({
      namespace: 'api',
      timestamp: START + Math.floor(((first + row) * 96) / events) * QUARTER_HOUR,
      double1: 2,
      ...eventOf(first + row),
    }));
    await server.write(encodeBinaryBatch(rows));
  }
  await server.send('POST', '/v1/admin/compact');
  await server.stop();
  return directory;
}

/** Rolls up, notices the accounts, closes every period, and merges. `billed` is what the statements must add up to. */
async function runJob(directory, meters, billed) {
  const server = await serve(directory, SETTINGS);
  const post = (path, body = {}) => server.send('POST', path, JSON.stringify(body));
  await post('/v1/apply', { meters, ...BILLED });
  let memory = 0;
  const sampler = setInterval(() => {
    memory = Math.max(memory, residentBytes(server.pid));
  }, SAMPLE_MS);
  const startedAt = new Date().toISOString();
  const cpuBefore = cpuSeconds(server.pid);
  let run;
  const millis = await millisOf(async () => {
    run = await post('/v1/billing/close');
  });
  const cpu = cpuSeconds(server.pid) - cpuBefore;
  const mergeMillis = await millisOf(() => post('/v1/admin/compact'));
  clearInterval(sampler);
  const [[pauseMicros]] = await server.sql(
    `SELECT max(max_us) FROM _metrics WHERE name = 'event_loop' AND timestamp > parseDateTimeBestEffort('${startedAt}')`,
  );
  assert.deepEqual(run.failures, []);
  assert.deepEqual(
    await server.sql(
      "SELECT toFloat64(sum(toUInt64(JSONExtractString(json, 'lines', 1, 'quantity')))) FROM _statements",
    ),
    [[billed]],
  );
  await server.stop();
  return { ...run, millis, cpu, mergeMillis, memory, pauseMs: pauseMicros / 1000 };
}

const ofCustomers = (customers) => (number) => ({ index1: `customer-${number % customers}` });

const CASES = {
  customers: [
    CUSTOMERS,
    'customers, each in every quarter hour',
    async (size) => runJob(await storeWith(96 * size, ofCustomers(size)), { units: UNITS }, 2 * 96 * size),
  ],
  uniques: [
    UNIQUES,
    'values in one unique count',
    async (size) =>
      runJob(
        await storeWith(size, (number) => ({ index1: 'acme', blob1: `user-${number}` })),
        { units: { ...UNITS, aggregation: 'uniqueCount', value: 'blob1' } },
        size,
      ),
  ],
  rows: [
    ROWS,
    'rows of 100 customers',
    async (size) => runJob(await storeWith(size, ofCustomers(100)), { units: UNITS }, 2 * size),
  ],
  meters: [
    METERS,
    'meters, no two alike, over 9,600 rows',
    async (size) => {
      const others = Array.from({ length: size - 1 }, (_, at) => [
        `m${at}`,
        { ...UNITS, value: `double1 + ${at}` },
      ]);
      return runJob(
        await storeWith(9600, ofCustomers(10)),
        { units: UNITS, ...Object.fromEntries(others) },
        19_200,
      );
    },
  ],
};

const seconds = (millis) => `${figure(millis / 1000)} s`;
const lineOf = (name, { rollupRows, statements, millis, cpu, mergeMillis, memory, pauseMs }, tenth) => [
  name,
  whole(rollupRows),
  whole(statements),
  seconds(millis),
  seconds(1000 * cpu),
  seconds(mergeMillis),
  megabytes(memory),
  ms(pauseMs),
  tenth === undefined ? '' : `${times(millis / tenth.millis)}, ${times(cpu / tenth.cpu)} in CPU`,
];

const wanted = process.env.BENCH_CASES?.split(',') ?? [...Object.keys(CASES), 'flights'];
const lines = [];
for (const [key, [size, name, run]] of Object.entries(CASES)) {
  if (!wanted.includes(key)) continue;
  const tenth = await run(size / 10);
  lines.push(lineOf(`${whole(size)} ${name}`, await run(size), tenth));
}
// Real data: flights-3m.parquet of the npm package vega-datasets.
if (options.flights !== undefined && wanted.includes('flights')) {
  const directory = workDirectory();
  const roles = ['--namespace', 'flights', '--timestamp', 'date', '--index', 'origin'];
  execFileSync(process.execPath, [MAIN, 'import', options.flights, ...roles, '--data', directory]);
  const units = { namespace: 'flights', aggregation: 'sum', value: 'distance', groupBy: ['destination'] };
  lines.push(
    lineOf("3,000,000 flights' miles, by destination", await runJob(directory, { units }, FLIGHT_MILES)),
  );
}
printTable(
  'One run of the daily job, from rows to statements',
  [
    '',
    'Rollups',
    'Statements',
    'Takes',
    'CPU',
    'Merging after',
    'Memory, with engines',
    'Longest pause',
    'Against a tenth',
  ],
  lines,
);
