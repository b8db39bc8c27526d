import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { TIMER_MS_MAX } from '../../../src/base/jobs/job.js';
import { openStore, rowsOf, tempDirectory, turnedHost } from '../../support/store.js';

export const at = (time) => Date.parse(time.length === 10 ? `${time}T00:00Z` : time);
export const UNITS = { namespace: 'api', aggregation: 'sum', value: 'double1' };
export const perUnit = (price, more = {}) => ({
  currency: 'USD',
  charges: [{ name: 'units', meter: 'units', model: 'perUnit', price }],
  ...more,
});

/** A store with the namespace `api` and the meter `units`, on a clock that the test turns. */
export async function meteredAt(time, configuration = {}, options = {}) {
  const host = turnedHost(at(time));
  const directory = tempDirectory();
  // A checkpoint that is under way when the clock is turned would seem to have stalled, and fire an alert.
  const settings = { jobStallMs: TIMER_MS_MAX, ...options.settings };
  const world = { host, directory, store: await openStore(directory, { host, ...options, settings }) };
  await world.store.apply({
    namespaces: { api: {} },
    ...configuration,
    meters: { units: UNITS, ...configuration.meters },
  });
  return Object.assign(world, {
    use: (timestamp, double1, index1 = 'acme', row = {}) =>
      world.store.write('api', [{ timestamp: at(timestamp), double1, index1, ...row }]),
    turnTo(next) {
      host.timeMs = at(next);
    },
    async restart(more = {}) {
      await world.store.close();
      world.store = await openStore(directory, { host, ...options, settings, ...more });
    },
  });
}

export async function expectReproduced(store, statements) {
  const lines = statements
    .flatMap((statement) => statement.lines)
    .filter(({ quantity }) => quantity !== undefined);
  for (const { sql, quantity } of lines) expect([sql, await rowsOf(store, sql)]).toEqual([sql, [[quantity]]]);
  expect(lines.length).toBeGreaterThan(0);
}

/** A webhook's receiver on the loopback interface. It answers with `status`, and any `headers`. */
export async function receiver() {
  const found = { status: 200, requests: [] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    found.requests.push({ headers: request.headers, body, status: found.status, ...JSON.parse(body) });
    response.writeHead(found.status, found.headers).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close());
  return Object.assign(found, { url: `http://127.0.0.1:${server.address().port}/hook` });
}
