// What an application waits for with each client library: writing events and reading rows, and then ten times as many.
import assert from 'node:assert/strict';
import { createClient as createClickhouseClient } from '@clickhouse/client';
import { OpenMeter } from '@openmeter/sdk';
import { createClient } from '../../client/dist/index.js';
import { open } from '../../dist/index.js';
import { apiEvents, range, SCALES, TODAY } from '../support/business.js';
import { urlOf } from '../support/command.js';
import { DAY, isQuick, millisOf, quantile, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times, whole } from '../support/report.js';
import { serve, TOKEN } from '../support/server.js';

const SIZES = SCALES.map((scale) => scale * (isQuick ? 1000 : 10_000));
/** As many as the SDK sends at once. */
const BATCH_ROWS = 1000;
const CUSTOMERS = 1000;

const server = await serve(workDirectory());
const store = await open(workDirectory(), { warm: true });
const url = urlOf(server);
const sdk = createClient({ url, token: TOKEN, columns: 'auto' });
const house = createClickhouseClient({ url, password: TOKEN });
const openmeter = new OpenMeter({ baseUrl: url, apiKey: TOKEN });
await openmeter.meters.create({
  slug: 'bytes',
  eventType: 'call',
  aggregation: 'SUM',
  valueProperty: '$.usage.bytes',
});

async function post(path, body) {
  const response = await fetch(url + path, {
    method: 'POST',
    body,
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  assert.equal(response.status, 200);
  return response.json();
}

const inBatches = (write) => async (namespace, events) => {
  for (const batch of range(events.length / BATCH_ROWS))
    await write(namespace, events.slice(batch * BATCH_ROWS, (batch + 1) * BATCH_ROWS));
};

async function throughSdk(events, write) {
  for (const [at, event] of events.entries()) {
    write(event);
    if (at % 20_000 === 19_999) assert.equal((await sdk.flush()).dropped, 0);
  }
  assert.equal((await sdk.flush()).dropped, 0);
}

/** Each client's write, and its read of SQL. The others are compared with the first. */
const CLIENTS = {
  'HTTP, with `fetch`': [
    inBatches((namespace, rows) =>
      post(`/v1/namespaces/${namespace}/events?columns=auto`, JSON.stringify(rows)),
    ),
    async (sql) => (await post('/v1/sql?format=JSON', sql)).data,
  ],
  'The library': [
    inBatches((namespace, rows) => store.write(namespace, rows, { columns: 'auto' })),
    async (sql) => (await store.query(sql)).data,
  ],
  'The SDK': [
    (namespace, events) => throughSdk(events, (event) => sdk.write(namespace, event)),
    async (sql) => (await sdk.query(sql)).data,
  ],
  "Analytics Engine's binding and SQL API, which have no ids": [
    (namespace, events) => {
      const dataset = sdk.dataset(namespace);
      return throughSdk(events, ({ index1, event_id: id, http, geo, usage }) =>
        dataset.writeDataPoint({
          indexes: [index1],
          blobs: [id, http.path, http.method, geo.country],
          doubles: [http.status, Number(http.cached), usage.bytes, usage.ms],
        }),
      );
    },
    async (sql) => (await post('/client/v4/accounts/any/analytics_engine/sql', sql)).data,
  ],
  "ClickHouse's client": [
    inBatches((table, values) =>
      house.insert({ table, values, format: 'JSONEachRow', clickhouse_settings: { columns: 'auto' } }),
    ),
    async (query) => (await house.query({ query, format: 'JSONEachRow' })).json(),
  ],
  "OpenMeter's SDK": [
    inBatches((source, events) =>
      openmeter.events.ingest(
        events.map(({ index1: subject, event_id: id, timestamp: time, ...data }) => ({
          type: 'call',
          source,
          id,
          subject,
          time,
          data,
        })),
      ),
    ),
  ],
};

let runs = 0;

async function timeOnce([write, read], size) {
  const namespace = `run${runs++}`;
  const events = apiEvents(runs, size, CUSTOMERS, TODAY - DAY);
  const writing = await millisOf(() => write(namespace, events));
  await Promise.all([server.send('POST', '/v1/admin/compact'), store.compact()]);
  const reading =
    read &&
    (await millisOf(async () => assert.equal((await read(`SELECT * FROM ${namespace}`)).length, size)));
  return [writing, reading];
}

/** The medians of three runs. */
async function measure(client, size) {
  const all = [await timeOnce(client, size), await timeOnce(client, size), await timeOnce(client, size)];
  return [0, 1].map(
    (at) =>
      all[0][at] &&
      quantile(
        all.map((millis) => millis[at]),
        0.5,
      ),
  );
}

const found = {};
for (const [name, client] of Object.entries(CLIENTS)) {
  await timeOnce(client, SIZES[0]);
  found[name] = [await measure(client, SIZES[0]), await measure(client, SIZES[1])];
}
const { data: bySubject } = await openmeter.meters.query('bytes', { groupBy: ['subject'] });
assert.equal(bySubject.length, CUSTOMERS);
await Promise.all([sdk.close(), house.close(), store.close()]);
await server.stop();

const [[, baseline]] = Object.values(found);
const cells = ([few, many], at) =>
  many[at] === undefined
    ? ['', '']
    : [`${figure(few[at])} → ${ms(many[at])}, ${times(many[at] / few[at])}`, times(many[at] / baseline[at])];
printTable(
  `From ${SIZES.map(whole).join(' events to ')}`,
  ['Client', 'Writing them', 'Against HTTP', 'Reading them', 'Against HTTP'],
  Object.entries(found).map(([name, millis]) => [name, ...cells(millis, 0), ...cells(millis, 1)]),
);
