import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { lower } from './thresholds.js';

let statements = 0;

/** The same SELECT with a constant that no other has, so that nothing is reused for it. */
export const unseen = (sql) =>
  sql.replace(/^(?:WITH\b|(?=SELECT\b))/, (head) => `WITH ${++statements} AS _run${head && ','} `);

/** Until the test ends, states are kept however few the rows are. */
export function keepStatesOfFewRows() {
  lower({ 'reuse STATES_ROWS_MIN': 1, 'state-fill BYTES_PER_ROW_MAX': 2 ** 20 });
}

export const settleFills = (store) => store.context().queries.settleFills();

/** What the query would reuse now: `answer`, `states`, or undefined. */
export const reusedBy = async (store, sql) => (await store.query(`EXPLAIN ${sql}`)).data[0]?.reused;

export const stateFiles = (directory) =>
  readdirSync(join(directory, 'scratch'))
    .filter((name) => name.endsWith('.states.gz'))
    .map((name) => join(directory, 'scratch', name));
