// Scans of one large tenant, and its size on disk. With one tenant, ClickHouse's three layouts are the same.
import { encodeBinaryBatch, open } from '../../dist/index.js';
import { BY_DAY, clickhouse, sourceOf } from '../support/clickhouse.js';
import { compare } from '../support/compare.js';
import { builtDirectory, DAY, isQuick } from '../support/measure.js';
import { megabytes, ms, printTable, versus, whole } from '../support/report.js';
import { randomSource, tenant, webEvent } from '../support/rows.js';
import { serve } from '../support/server.js';
import { FIRST_DAY } from '../support/tenants.js';

const ROWS = isQuick ? 250_000 : 20_000_000;
const DAYS = isQuick ? 2 : 10;
const BATCH_ROWS = 250_000;
const QUERIES = {
  'A sum by hour': 'SELECT toStartOfHour(timestamp) AS hour, sum(double1) FROM $ GROUP BY hour ORDER BY hour',
  'Top paths': 'SELECT blob1, count() AS hits FROM $ GROUP BY blob1 ORDER BY hits DESC, blob1 LIMIT 10',
  'A sum by `index1`': 'SELECT index1, sum(double1) FROM $ GROUP BY index1 ORDER BY index1',
  'A sum by country': 'SELECT blob2, sum(double1) FROM $ GROUP BY blob2 ORDER BY blob2',
};

function* batches() {
  const random = randomSource(0);
  const timeOf = (row) => FIRST_DAY + Math.floor(((row + random()) * DAYS * DAY) / ROWS);
  for (let first = 0; first < ROWS; first += BATCH_ROWS)
    yield Array.from({ length: BATCH_ROWS }, (_, n) => webEvent(random, tenant(0), timeOf(first + n)));
}

async function oursWith(name, settings) {
  const directory = await builtDirectory(`ours-scans-${ROWS}-${name}`, async (path) => {
    const store = await open(path, { settings });
    for (const rows of batches()) await store.write(encodeBinaryBatch(rows));
    await store.compact();
    await store.close();
  });
  return serve(directory, settings);
}

async function peerWith(codec) {
  const directory = await builtDirectory(`peer-scans-${ROWS}${codec && '-zstd'}`, async (path) => {
    const peer = await clickhouse(path, BY_DAY);
    await peer.create([0], { codec });
    for (const rows of batches()) await peer.insert([0], sourceOf(rows));
    await peer.run('OPTIMIZE TABLE db.events FINAL');
    await peer.stop();
  });
  return clickhouse(directory, BY_DAY);
}

const peers = [await peerWith(''), await peerWith('CODEC(ZSTD(3))')];
const servers = [await oursWith('default', {}), await oursWith('lz4', { zstdLevel: 0 })];
const rows = [];
for (const [name, sql] of Object.entries(QUERIES)) {
  const theirs = peers.map((peer) => [peer, sql.replace('$', 'db.events')]);
  rows.push([name, await compare(isQuick ? 5 : 25, servers, sql.replace('$', tenant(0)), theirs)]);
}
const mean = (at) => rows.reduce((product, [, millis]) => product * millis[at], 1) ** (1 / rows.length);
const sizes = await Promise.all([
  ...servers.map(async (server) => (await server.send('GET', '/v1/stats')).bytes),
  ...peers.map((peer) => peer.bytes()),
]);
await Promise.all([...servers, ...peers].map((system) => system.stop()));

printTable(
  `The first scan of ${whole(ROWS)} rows`,
  ['', 'Tallyhouse', 'With `zstdLevel` 0', BY_DAY, 'The same with zstd'],
  [
    ...rows.map(([name, millis]) => [name, ...versus(millis, ms)]),
    ['Geometric mean', ...versus([0, 1, 2, 3].map(mean), ms)],
    ['On disk', ...versus(sizes, megabytes)],
  ],
);
