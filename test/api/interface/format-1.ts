// What the stored fixture of format 1 is asked. Its answers were taken when it was made, and must never change.
import { fileURLToPath } from 'node:url';
import { NOW } from '../../support/store.js';
import { collectAnswers } from './fixtures.js';

export const FIXTURE = fileURLToPath(new URL('../../fixtures/format-1', import.meta.url));
export const OPENED_AT = NOW + 3_600_000;

const slots = (kind) => Array.from({ length: 20 }, (_, at) => `${kind}${at + 1}`);
export const COLUMNS = `_timestamp_ms, _seq, _received, _sample_interval, index1, event_id, arrayFilter(x -> x.1 != '', arrayZip([${slots('blob')}], range(20))), arrayFilter(x -> x.1 != 0, arrayZip([${slots('double')}], range(20)))`;

export const LISTS = [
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
];

export async function answersOf(store, token) {
  const { data } = await store.query('SELECT name FROM system.tables ORDER BY name');
  const tables = [...data.map(({ name }) => name), '_audit', '_rollups', '_statements', '_alerts'];
  return collectAnswers(store, token, { tables, columnsOf: () => COLUMNS, lists: LISTS });
}
