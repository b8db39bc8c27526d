// A year of a small tenant, whose cold days Tallyhouse packs. Few others are stored, which suits the baseline.
import { encodeBinaryBatch } from '../../dist/index.js';
import { clickhouse, LAYOUTS, sourceOf } from '../support/clickhouse.js';
import { compare } from '../support/compare.js';
import { isQuick, workDirectory } from '../support/measure.js';
import { ms, printTable, versus } from '../support/report.js';
import { serve } from '../support/server.js';
import { rowsOfTenant, topPaths } from '../support/tenants.js';

const NUMBERS = [0, 1, 2];
const rows = NUMBERS.flatMap((number) => rowsOfTenant(number, 365));

const server = await serve(workDirectory());
await server.write(encodeBinaryBatch(rows));
await server.send('POST', '/v1/admin/compact');
const peers = [];
for (const layout of isQuick ? LAYOUTS.slice(0, 1) : LAYOUTS) {
  const peer = await clickhouse(workDirectory(), layout);
  await peer.create(NUMBERS);
  await peer.insert(NUMBERS, sourceOf(rows));
  peers.push([peer, topPaths(peer.from(1), 0, 365)]);
}
const millis = await compare(isQuick ? 10 : 100, [server], topPaths('t1 WHERE 1', 0, 365), peers);
await Promise.all([server, ...peers.map(([peer]) => peer)].map((system) => system.stop()));
printTable(
  'A year of a tenant with 100 rows a day',
  ['Tallyhouse', ...LAYOUTS.slice(0, peers.length)],
  [versus(millis, ms)],
);
