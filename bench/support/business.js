// A store as a business that bills by usage has it, at any scale. Everything in it grows with the scale.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { SHAPES } from './batches.js';
import { ndjson } from './encodings.js';
import { builtDirectory, DAY, fromClients, isQuick, workDirectory } from './measure.js';
import { randomSource, webEvent } from './rows.js';
import { serve } from './server.js';

export const SCALES = [1, 10];
export const DAYS = 40;
/** No job starts by itself, so a call is timed alone. */
export const NO_JOBS = Object.fromEntries(
  ['billing', 'sweep', 'purge', 'scrub', 'monitor'].map((job) => [`${job}IntervalMs`, Infinity]),
);
export const TODAY = Date.now() - (Date.now() % DAY);

export const range = (length) => Array.from({ length }, (_, n) => n);
export const byName = (length, entryOf) => Object.fromEntries(range(length).map(entryOf));
export const dateOf = (timeMs) => new Date(timeMs).toISOString().slice(0, 10);

export function sizeAt(scale) {
  const unit = isQuick ? scale / 10 : scale;
  return { events: 300_000 * unit, customers: 1000 * unit, teams: 100 * unit };
}

/** Nested events with ids, of customers that are about equally busy. */
export function apiEvents(seed, count, customers, dayMs) {
  const random = randomSource(seed);
  return range(count).map((n) => {
    const { namespace: _, ...event } = SHAPES.nested.reshape(
      webEvent(random, 'api', dayMs + Math.floor((n / count) * DAY)),
    );
    return { ...event, index1: `customer-${Math.floor(random() * customers)}`, event_id: `req-${seed}-${n}` };
  });
}

export function configurationAt(scale) {
  const { customers, teams } = sizeAt(scale);
  const tiers = [{ upTo: 100, price: 0.01 }, { price: 0.004 }];
  const start = dateOf(TODAY - DAYS * DAY);
  return {
    namespaces: byName(teams, (n) => [`team${n}`, { retention: '400d' }]),
    views: byName(teams, (n) => [`busiest${n}`, { sql: `SELECT blob1, count() FROM team${n} GROUP BY 1` }]),
    meters: {
      calls: { namespace: 'api', aggregation: 'count', groupBy: { method: 'http.method' } },
      bytes: { namespace: 'api', aggregation: 'sum', value: 'usage.bytes' },
    },
    plans: {
      pro: {
        currency: 'USD',
        charges: [
          { name: 'Base', model: 'flat', price: 10 },
          { name: 'Calls', meter: 'calls', model: 'graduated', tiers },
          { name: 'Bytes', meter: 'bytes', model: 'perUnit', price: 0.09, per: 1_000_000 },
        ],
      },
    },
    customers: byName(customers, (n) => [`customer-${n}`, { name: `Company ${n}`, plan: 'pro', start }]),
  };
}

async function fill(directory, scale) {
  const { events, customers, teams } = sizeAt(scale);
  const server = await serve(directory, NO_JOBS);
  const post = (path, body = {}) => server.send('POST', path, JSON.stringify(body));
  const random = randomSource(scale);
  for (let age = DAYS; age > 1; age--) {
    const dayMs = TODAY - age * DAY;
    const rows = apiEvents(age, events / DAYS, customers, dayMs);
    await server.send('POST', '/v1/namespaces/api/events?columns=auto', ndjson(rows));
    await server.write(ndjson(range(5 * teams).map((n) => webEvent(random, `team${n % teams}`, dayMs + n))));
  }
  await post('/v1/apply', configurationAt(scale));
  await fromClients(20, teams, (n) => post('/v1/tokens', { read: [`team${n}`], write: [`team${n}`] }));
  assert.ok((await post('/v1/billing/close')).statements >= customers);
  // A day's events are not rolled up yet.
  await server.send(
    'POST',
    '/v1/namespaces/api/events',
    ndjson(apiEvents(0, events / DAYS, customers, TODAY - DAY)),
  );
  await post('/v1/admin/compact');
  await server.stop();
}

/** A copy that the caller may change. */
export async function businessStore(scale) {
  const name = `business-${sizeAt(scale).events}-${dateOf(TODAY)}`;
  const original = await builtDirectory(name, (directory) => fill(directory, scale));
  const copy = workDirectory();
  execFileSync('cp', ['-a', `${original}/.`, copy]);
  execFileSync('sync');
  return copy;
}
