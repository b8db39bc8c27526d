// The daily job under default settings, against the one grouped query that would add up the same day in ClickHouse.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { encodeBinaryBatch } from '../../dist/index.js';
import { BASELINE, BY_DAY, clickhouse, SYNCED, sourceOf } from '../support/clickhouse.js';
import { DAY, isQuick, millisOf, summaryOf, workDirectory } from '../support/measure.js';
import { ms, printTable, times, whole } from '../support/report.js';
import { randomSource, tenant, webEvent } from '../support/rows.js';
import { serve } from '../support/server.js';

const METERED = isQuick ? 50 : 1000;
const ROUNDS = 3;
const BATCH_ROWS = 100_000;
const numbers = Array.from({ length: METERED }, (_, number) => number);
const firstDay = Math.floor(Date.now() / DAY) - 1;

const KEYS = 'namespace, index1, toStartOfFifteenMinutes(timestamp) AS quarter';
const grouped = (sum) => `SELECT ${KEYS}, ${sum} AS total FROM db.events GROUP BY ALL`;
const ADDED_UP = `SELECT sum(total) FROM (${grouped('sum(double1)')})`;
const KEPT = `INSERT INTO db.rollups ${grouped('sum(toDecimal256(double1, 30))')}`;
const ROLLUPS = 'namespace UInt32, index1 String, quarter DateTime, total Decimal256(30)';

function* batchesOf(rows) {
  const random = randomSource(rows);
  for (let first = 0; first < rows; first += BATCH_ROWS) {
    yield Array.from({ length: Math.min(BATCH_ROWS, rows - first) }, (_, n) =>
      webEvent(random, tenant((first + n) % METERED), Math.floor((firstDay + (first + n) / rows) * DAY)),
    );
  }
}

/** Each round has meters of its own, so it rolls up the whole day. */
async function ours(rows) {
  const server = await serve(workDirectory(), { billingIntervalMs: 'Infinity' });
  const post = (path, body = {}) => server.send('POST', path, JSON.stringify(body));
  for (const batch of batchesOf(rows)) await server.write(encodeBinaryBatch(batch));
  await post('/v1/admin/compact');
  const millis = [];
  for (let round = 0; round < ROUNDS; round++) {
    const meterOf = (number) => ({ namespace: tenant(number), aggregation: 'sum', value: 'double1' });
    await post('/v1/apply', {
      meters: Object.fromEntries(numbers.map((n) => [`m${round}-${n}`, meterOf(n)])),
    });
    millis.push(await millisOf(async () => assert.deepEqual((await post('/v1/billing/run')).failures, [])));
  }
  const [[total]] = await server.sql('SELECT toString(sum(toDecimal256(value, 30))) FROM _rollups');
  await server.stop();
  return { millis: summaryOf(millis).p50, total: Number(total) / ROUNDS };
}

async function peer(layout, rows, total) {
  const house = await clickhouse(join(workDirectory(), 'data'), layout);
  await house.create(numbers);
  for (const batch of batchesOf(rows)) await house.insert(numbers, sourceOf(batch));
  await house.run('OPTIMIZE TABLE db.events FINAL');
  await house.run(
    `CREATE TABLE db.rollups (${ROLLUPS}) ENGINE = MergeTree ORDER BY (namespace, index1, quarter) SETTINGS auto_statistics_types = ''${SYNCED}`,
  );
  assert.deepEqual((await house.run(ADDED_UP)).data, [[total]]);
  async function time(sql) {
    const millis = [];
    for (let round = 0; round < ROUNDS; round++) millis.push(await millisOf(() => house.run(sql)));
    return summaryOf(millis).p50;
  }
  const result = { addedUp: await time(ADDED_UP), kept: await time(KEPT) };
  await house.stop();
  return result;
}

const lines = [];
for (const rows of [100 * METERED, 2000 * METERED]) {
  const { millis, total } = await ours(rows);
  // The baseline takes minutes to load the larger day.
  for (const layout of rows > 100 * METERED ? [BY_DAY] : [BY_DAY, BASELINE]) {
    const { addedUp, kept } = await peer(layout, rows, total);
    const against = (theirs) => `${ms(theirs)}, ${times(theirs / millis)}`;
    lines.push([whole(rows), ms(millis), layout, against(addedUp), against(kept)]);
  }
}
printTable(
  `The daily job over ${whole(METERED)} namespaces`,
  ['Rows', 'The job', 'Peer', 'Its grouped query', 'With exact sums, kept and synced'],
  lines,
);
