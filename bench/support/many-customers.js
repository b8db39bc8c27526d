// A store for the console's billing pages: many named customers in several zones and two currencies, with two closed months,
// an open one, and a day of events that are not rolled up.
import assert from 'node:assert/strict';
import { encodeBinaryBatch } from '../../dist/index.js';
import { builtDirectory, DAY } from './measure.js';
import { randomSource } from './rows.js';
import { serve } from './server.js';

const ZONES = ['UTC', 'America/New_York', 'Europe/Berlin', 'Asia/Kolkata', 'Asia/Tokyo'];
const TRADES = ['Books', 'Bikes', 'Coffee', 'Travel', 'Games', 'Tools', 'Music'];
/** Each customer has an event on so many days of each closed month, and on every one of so many recent days. */
const DAYS = { closed: 5, recent: 14 };

const planIn = (currency) => ({
  currency,
  charges: [
    { name: 'Base', model: 'flat', price: 10 },
    {
      name: 'Bytes',
      meter: 'bytes',
      model: 'graduated',
      tiers: [{ upTo: 1000, price: 0.01 }, { price: 0.004 }],
    },
    { name: 'Calls', meter: 'calls', model: 'perUnit', price: 0.01 },
  ],
});

async function fill(directory, customers) {
  const now = new Date();
  const monthMs = (months) => Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + months);
  const start = new Date(monthMs(-2)).toISOString().slice(0, 10);
  const server = await serve(directory, { billingIntervalMs: 'Infinity' });
  const post = (path, body = {}) => server.send('POST', path, JSON.stringify(body));
  const subjects = Array.from({ length: customers }, (_, number) => `customer-${number}`);
  const termsOf = (at) => ({
    name: `${TRADES[at % TRADES.length]} Company ${at}`,
    plan: at % 4 === 0 ? 'euro' : 'dollar',
    timeZone: ZONES[at % ZONES.length],
    start,
  });
  await post('/v1/apply', {
    namespaces: { api: {} },
    meters: {
      bytes: { namespace: 'api', aggregation: 'sum', value: 'double1' },
      calls: { namespace: 'api', aggregation: 'count' },
    },
    plans: { dollar: planIn('USD'), euro: planIn('EUR') },
    customers: Object.fromEntries(subjects.map((subject, at) => [subject, termsOf(at)])),
  });
  const random = randomSource(1);
  const writeDay = (fromMs) =>
    server.write(
      encodeBinaryBatch(
        [...subjects, 'not-a-customer'].map((index1) => ({
          namespace: 'api',
          index1,
          timestamp: fromMs + Math.floor(random() * DAY),
          double1: 1 + Math.floor(random() * 999),
        })),
      ),
    );
  for (const months of [-2, -1])
    for (let day = 1; day <= DAYS.closed; day++) await writeDay(monthMs(months) + day * DAY);
  for (let age = DAYS.recent; age > 1; age--) await writeDay(now.getTime() - age * DAY);
  assert.ok((await post('/v1/billing/close')).statements >= customers);
  await writeDay(now.getTime() - DAY);
  await server.send('POST', '/v1/admin/compact');
  await server.stop();
}

export const manyCustomers = (customers) =>
  builtDirectory(`customers-${customers}`, (directory) => fill(directory, customers));
