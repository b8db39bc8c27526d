// What the stored fixture of format 1 is asked. Its answers were taken when it was made, and must never change.
import { fileURLToPath } from 'node:url';
import { NOW, rowsOf } from '../../support/store.js';

export const FIXTURE = fileURLToPath(new URL('../../fixtures/format-1', import.meta.url));
export const OPENED_AT = NOW + 3_600_000;

const slots = (kind) => Array.from({ length: 20 }, (_, at) => `${kind}${at + 1}`);
const COLUMNS = `_timestamp_ms, _seq, _received, _sample_interval, index1, event_id, arrayFilter(x -> x.1 != '', arrayZip([${slots('blob')}], range(20))), arrayFilter(x -> x.1 != 0, arrayZip([${slots('double')}], range(20)))`;

export async function answersOf(store, token) {
  const { data: tables } = await store.query('SELECT name FROM system.tables ORDER BY name');
  const rows = {};
  for (const name of [...tables.map((table) => table.name), '_audit', '_rollups', '_statements', '_alerts'])
    rows[name] = await rowsOf(
      store,
      `SELECT toJSONString(tuple(${COLUMNS})) AS row FROM ${name} ORDER BY row`,
    );
  const lists = {};
  for (const list of [
    'namespaces',
    'tokens',
    'erasures',
    'meters',
    'plans',
    'customers',
    'statements',
    'drafts',
    'billing',
    'alerts',
    'firing',
    'webhooks',
    'deliveries',
    'attachments',
  ])
    lists[list] = await store[list]();
  const ofToken = await rowsOf(
    store.withToken(token),
    'SELECT namespace, count() FROM _all GROUP BY 1 ORDER BY 1',
  );
  return JSON.parse(JSON.stringify({ rows, ...lists, ofToken }));
}
