// What the fixtures of all formats share. Each has a data directory, a backup, and the answers that they gave when made.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemHost } from '../../../src/base/host/system-host.js';
import { readLog } from '../../../src/storage/log/log-reader.js';
import { loadCheckpoint } from '../../../src/storage/recovery.js';
import { SqliteCheckpoints } from '../../../src/storage/state/sqlite-checkpoints.js';
import { rowsOf, tempDirectory } from '../../support/store.js';

export const readAnswers = (fixture) => JSON.parse(readFileSync(join(fixture, 'answers.json'), 'utf8'));

export function copyOfData(fixture) {
  const directory = tempDirectory();
  cpSync(join(fixture, 'data'), directory, { recursive: true });
  return directory;
}

/** The codes of the entries that opening it replays, and the kinds of the records in its checkpoint. */
export async function kindsIn(fixture) {
  const directory = copyOfData(fixture);
  const storeId = JSON.parse(readFileSync(join(directory, 'store.json'), 'utf8')).id;
  const checkpoints = new SqliteCheckpoints(join(directory, 'state.sqlite'));
  const { state } = await loadCheckpoint(checkpoints, storeId);
  const recordKinds = new Set((await checkpoints.load()).map(([kind]) => kind));
  await checkpoints.close();
  const codes = new Set();
  await readLog(
    systemHost.disk,
    { directory: join(directory, 'log'), storeId },
    state.appliedIndex + 1,
    (_, entry) => codes.add(entry[0]),
  );
  return { entryCodes: [...codes].sort((a, b) => a - b), recordKinds: [...recordKinds] };
}

/** Every row of the `tables`, the result of each method in `lists`, and what the token sees. */
export async function collectAnswers(store, token, { tables, columnsOf, lists }) {
  const answers = { rows: {} };
  for (const name of tables)
    answers.rows[name] = await rowsOf(
      store,
      `SELECT toJSONString(tuple(${columnsOf(name)})) AS row FROM "${name}" ORDER BY row`,
    );
  for (const list of lists) answers[list] = await store[list]();
  answers.ofToken = await rowsOf(
    store.withToken(token),
    'SELECT namespace, count() FROM _all GROUP BY 1 ORDER BY 1',
  );
  return JSON.parse(JSON.stringify(answers));
}

/** A draft's SQL is written anew each time, so only what it gives must stay. */
export const withoutSql = (drafts) =>
  JSON.parse(JSON.stringify(drafts, (key, value) => (key === 'sql' ? undefined : value)));
