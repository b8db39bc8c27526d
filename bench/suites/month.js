// The close of a month for many customers in several zones, each with usage on every day.
import assert from 'node:assert/strict';
import { encodeBinaryBatch } from '../../dist/index.js';
import { DAY, isQuick, millisOf, residentBytes, workDirectory } from '../support/measure.js';
import { figure, megabytes, printTable, whole } from '../support/report.js';
import { randomSource } from '../support/rows.js';
import { serve } from '../support/server.js';

const CUSTOMERS = isQuick ? 2000 : 100_000;
const DAYS = 28;
const ZONES = ['UTC', 'America/New_York', 'Europe/Berlin', 'Asia/Kolkata', 'Asia/Tokyo'];
/** A date in the month before last, which has ended in every zone, or in one after it. */
function dateAt(months, day) {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - 2 + months, day))
    .toISOString()
    .slice(0, 10);
}
const FIRST = dateAt(0, 1);
const START = Date.parse(`${FIRST}T05:00:00Z`);
const server = await serve(workDirectory(), { billingIntervalMs: 'Infinity' });
const post = (path, body = {}) => server.send('POST', path, JSON.stringify(body));
const names = Array.from({ length: CUSTOMERS }, (_, number) => `customer-${number}`);

const tiers = [{ upTo: 10_000, price: 0.001 }, { price: 0.0004 }];
const setUp = await millisOf(() =>
  post('/v1/apply', {
    namespaces: { api: {} },
    meters: {
      bytes: { namespace: 'api', aggregation: 'sum', value: 'double1' },
      calls: { namespace: 'api', aggregation: 'count' },
    },
    plans: {
      p: {
        currency: 'USD',
        charges: [
          { name: 'base', model: 'flat', price: 10 },
          { name: 'bytes', meter: 'bytes', model: 'graduated', tiers },
          { name: 'calls', meter: 'calls', model: 'perUnit', price: 0.01 },
        ],
      },
    },
    customers: Object.fromEntries(
      names.map((name, at) => [name, { plan: 'p', timeZone: ZONES[at % ZONES.length], start: FIRST }]),
    ),
  }),
);

const random = randomSource(1);
let total = 0;
let lastDay = 0;
for (let day = 0; day < DAYS; day++) {
  const rows = names.map((index1) => ({
    namespace: 'api',
    index1,
    timestamp: START + day * DAY + Math.floor(random() * 9 * 3_600_000),
    double1: 1 + Math.floor(random() * 999),
  }));
  total += rows.reduce((sum, { double1 }) => sum + double1, 0);
  await server.write(encodeBinaryBatch(rows));
  // Each day is rolled up as it would be, but the last is left to the close.
  if (day < DAYS - 1) lastDay = await millisOf(() => post('/v1/billing/close', { until: FIRST }));
}
const close = await millisOf(async () =>
  assert.equal((await post('/v1/billing/close', { until: dateAt(1, 2) })).statements, CUSTOMERS),
);
const memory = residentBytes(server.pid);
assert.deepEqual(
  await server.sql(
    "SELECT toFloat64(sum(toUInt64(JSONExtractString(json, 'lines', 2, 'quantity')))) FROM _statements",
  ),
  [[total]],
);
await server.stop();

const seconds = (millis) => `${figure(millis / 1000)} s`;
printTable(
  `${whole(CUSTOMERS)} customers, two meters, ${whole(DAYS * CUSTOMERS)} rows`,
  ['Listing them', "One day's run", 'The close of the month', "The server's memory"],
  [[seconds(setUp), seconds(lastDay), seconds(close), megabytes(memory)]],
);
