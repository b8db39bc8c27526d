// The peer: MergeTree with the standard schema, at the best settings that we found. The main layout is the table by day.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { race, workDirectory } from './measure.js';
import { ROW_STRUCTURE } from './rows.js';

export const BASELINE = 'ClickHouse by (namespace, day)';
export const BY_DAY = 'ClickHouse by day';
export const BY_TABLE = 'ClickHouse, a table each';
export const LAYOUTS = [BY_DAY, BASELINE, BY_TABLE];
export const SYNCED = ', fsync_after_insert = 1, fsync_part_directory = 1';

const FILLED = 'namespace, timestamp, index1, blob1, blob2, blob3, blob4, double1, double2';
const SLOT_NUMBERS = Array.from({ length: 20 }, (_, n) => n + 1);
/** The texts that the rows fill repeat, so they get the type given. An unused column costs least as a plain String. */
const columnsWith = (textType) => [
  'namespace UInt32',
  `index1 ${textType}`,
  'timestamp DateTime64(3)',
  ...SLOT_NUMBERS.flatMap((n) => [`blob${n} ${n <= 4 ? textType : 'String'}`, `double${n} Float64`]),
  '_sample_interval UInt32 DEFAULT 1',
  'event_id String',
];
const SETTINGS = "auto_statistics_types = '', max_parts_in_total = 10000000, old_parts_lifetime = 1";

let scratch;

/** What follows FROM to read web events. A namespace is its number there, which is quicker than a name. */
export function sourceOf(rows) {
  scratch ??= workDirectory();
  const path = join(scratch, 'rows.ndjson');
  writeFileSync(path, rows.map((row) => JSON.stringify(row)).join('\n'));
  const converted =
    'toUInt32(substring(namespace, 2)) AS namespace, fromUnixTimestamp64Milli(timestamp) AS timestamp';
  return `(SELECT * REPLACE (${converted}) FROM file('${path}', JSONEachRow, '${ROW_STRUCTURE}'))`;
}

export async function clickhouse(directory, layout) {
  const child = fork(fileURLToPath(new URL('clickhouse-child.js', import.meta.url)), [directory]);
  process.prependListener('exit', () => child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  await once(child, 'message');
  const waiting = [];
  child.on('message', (reply) => waiting[reply.id](reply));
  async function ask(request) {
    const reply = await new Promise((resolve) => child.send({ id: waiting.push(resolve) - 1, ...request }));
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply;
  }
  const run = (sql, overlaps = false) => ask({ sql, overlaps });
  const tablesOf = (numbers) => (layout === BY_TABLE ? numbers.map((n) => `db.t${n}`) : ['db.events']);
  return {
    pid: child.pid,
    run,
    /** Runs all the statements, so many at once. Its `data` has the rows of each. */
    runAll: (statements, sessions, onOneThread) => ask({ statements, sessions, onOneThread }),
    async create(numbers, { settings = '', codec = '', textType = 'LowCardinality(String)' } = {}) {
      await run('CREATE DATABASE IF NOT EXISTS db');
      const partition = layout === BASELINE ? '(namespace, toDate(timestamp))' : 'toDate(timestamp)';
      const engine = `MergeTree PARTITION BY ${partition} ORDER BY (namespace, index1, timestamp)`;
      for (const table of tablesOf(numbers)) {
        const columns = columnsWith(textType).map((column) => `${column} ${codec}`);
        await run(
          `CREATE TABLE IF NOT EXISTS ${table} (${columns}) ENGINE = ${engine} SETTINGS ${SETTINGS}${settings}`,
        );
      }
    },
    async insert(numbers, source) {
      for (const [at, table] of tablesOf(numbers).entries()) {
        const where = layout === BY_TABLE ? `WHERE namespace = ${numbers[at]}` : '';
        await run(`INSERT INTO ${table} (${FILLED}) SELECT ${FILLED} FROM ${source} ${where}`, true);
      }
    },
    /** What follows FROM, up to the end of a WHERE that more can be added to. */
    from: (number) =>
      layout === BY_TABLE ? `db.t${number} WHERE 1` : `db.events WHERE namespace = ${number}`,
    /** Runs statements like `sql` on one thread or on all, whichever is quicker for it. */
    async tunedFor(sql, rounds = 10) {
      const [all, one] = [false, true].map((onOneThread) => (text) => ask({ sql: text, onOneThread }));
      const times = await race(rounds, { all: () => all(sql), one: () => one(sql) });
      return times.one.p50 < times.all.p50 ? one : all;
    },
    bytes: async () =>
      Number(
        (await run("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'db'"))
          .data[0][0],
      ),
    async stop() {
      child.disconnect();
      await exited;
    },
  };
}
