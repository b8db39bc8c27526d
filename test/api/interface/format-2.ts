// What the stored fixture of format 2 is asked. Its answers were taken when it was made.
import { fileURLToPath } from 'node:url';
import { rowsOf } from '../../support/store.js';
import { collectAnswers } from './fixtures.js';
import { COLUMNS, LISTS } from './format-1.js';

export { OPENED_AT } from './format-1.js';
export const FIXTURE = fileURLToPath(new URL('../../fixtures/format-2', import.meta.url));

const OWN_TABLES = ['_audit', '_rollups', '_statements', '_alerts', '_invoices'];

/** The star adds typed columns, and tells a missing number from zero. The product's own tables may gain columns. */
const columnsOf = (table) => (OWN_TABLES.includes(table) ? COLUMNS : `${COLUMNS}, *`);

export async function answersOf(store, token) {
  const tables = [...(await store.namespaces()).map(({ name }) => name), ...OWN_TABLES];
  const lists = [...LISTS, 'views', 'invoices'];
  const answers = await collectAnswers(store, token, { tables, columnsOf, lists });
  for (const n of [1, 2]) {
    answers[`half ${n}`] = {
      grants: await store.grants(`acme${n}`),
      oneOffs: await store.oneOffs(`acme${n}`),
      voids: await store.voids(`api${n}`),
      view: await rowsOf(store, `SELECT * FROM total${n}`),
      defaults: await store.namespace(`team${n}-new`, { orDefaults: true }),
    };
  }
  return JSON.parse(JSON.stringify(answers));
}
