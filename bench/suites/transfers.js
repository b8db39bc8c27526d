// Moving many rows or files at once, in a store and in one ten times as large: export, pull, backfill, erasure, backup and restore.
// Each is set against the plainest other way to do that work. It needs `clickhouse-server`. BENCH_ONLY=regex picks jobs by name.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { startClickhouseServer } from '../../scripts/clickhouse-server.js';
import { businessStore, DAYS, dateOf, NO_JOBS, SCALES, sizeAt, TODAY } from '../support/business.js';
import { BY_DAY, clickhouse, SYNCED } from '../support/clickhouse.js';
import { tallyhouse, urlOf } from '../support/command.js';
import { DAY, millisOf, workDirectory } from '../support/measure.js';
import { figure, printTable, times, whole } from '../support/report.js';
import { serve, TOKEN } from '../support/server.js';

const ONLY = new RegExp(process.env.BENCH_ONLY ?? '');
const LABEL = 'LowCardinality(String)';
const COLUMNS = {
  timestamp: 'DateTime64(3)',
  index1: LABEL,
  event_id: 'String',
  'http.path': LABEL,
  'http.method': LABEL,
  'http.status': 'UInt16',
  'http.cached': 'Bool',
  'geo.country': LABEL,
  'usage.bytes': 'UInt32',
  'usage.ms': 'Float64',
};
const EXPORTS = { parquet: 'Parquet', ndjson: 'JSONEachRow', csv: 'CSVWithNames' };
const OLD_COLUMNS = 'time DateTime, team String, customer String, path String, bytes UInt32';

const syncing = (command, ...args) => {
  execFileSync(command, args);
  execFileSync('sync');
};

/** Work that times itself returns `{ millis }`. */
async function timeOf(work) {
  const start = performance.now();
  return (await work())?.millis ?? performance.now() - start;
}

/** The peer, with the rows of our namespace `api`. */
async function peerWithRows(server) {
  const file = join(workDirectory(), 'api.parquet');
  await tallyhouse(['export', 'api', file, '--url', urlOf(server)]);
  const house = await clickhouse(workDirectory(), BY_DAY);
  const columns = Object.entries(COLUMNS).map(([name, type]) => `"${name}" ${type}`);
  await house.run('CREATE DATABASE db');
  await house.run(
    `CREATE TABLE db.api (${columns}) ENGINE = MergeTree PARTITION BY toDate(timestamp) ORDER BY (index1, timestamp) SETTINGS old_parts_lifetime = 1${SYNCED}`,
  );
  await house.run(
    `INSERT INTO db.api SELECT ${Object.keys(COLUMNS).map((name) => `"${name}"`)} FROM file('${file}')`,
  );
  await house.run('OPTIMIZE TABLE db.api FINAL');
  return house;
}

/** A table of another ClickHouse server, with as many rows as our namespace, for 20 teams. */
async function oldTable(old, rows) {
  const table = `default.events${rows}`;
  const firstSecond = (TODAY - DAYS * DAY) / 1000;
  await old.sql(
    `CREATE TABLE ${table} (${OLD_COLUMNS}) ENGINE = MergeTree PARTITION BY toDate(time) ORDER BY (team, time)`,
  );
  await old.sql(`INSERT INTO ${table} SELECT toDateTime(${firstSecond} + intDiv(number * ${(DAYS * DAY) / 1000}, ${rows})),
    concat('old', toString(intHash32(number) % 20)), concat('customer-', toString(intHash64(number) % 1000)),
    concat('/v1/items/', toString(intHash32(number + 1) % 2000)), intHash32(number + 2) % 100000 FROM numbers(${rows})`);
  return table;
}

/** For each job, our time and that of the other way. */
async function measure(scale, old) {
  const { events } = sizeAt(scale);
  const work = workDirectory();
  const directory = await businessStore(scale);
  const server = await serve(directory, NO_JOBS);
  const command = (...args) => tallyhouse([...args, '--url', urlOf(server)]);
  const countIn = async (from) => (await server.sql(`SELECT toFloat64(count()) FROM ${from}`))[0][0];
  const house = await peerWithRows(server);
  const found = {};
  async function job(name, ours, otherName = '', other = undefined) {
    if (!ONLY.test(name)) return;
    execFileSync('sync');
    found[name] = { ours: await millisOf(ours), otherName, other: other && (await timeOf(other)) };
  }

  function exportFromPeer(format) {
    const file = join(workDirectory(), 'peer');
    return millisOf(async () => {
      await house.run(
        `INSERT INTO FUNCTION file('${file}', ${format}) SELECT * FROM db.api ORDER BY timestamp`,
      );
      execFileSync('sync', [file]);
    });
  }

  for (const [ending, format] of Object.entries(EXPORTS))
    await job(
      `Export as ${format.replace('JSONEachRow', 'NDJSON').replace('WithNames', '')}`,
      async () =>
        assert.match(await command('export', 'api', join(work, `ours.${ending}`)), new RegExp(whole(events))),
      'ClickHouse, to a file',
      async () => {
        const millis = [await exportFromPeer(format), await exportFromPeer(format)];
        return { millis: Math.min(...millis) };
      },
    );

  const backup = join(work, 'backup');
  const copyFiles = (name) => () => syncing('cp', '-r', backup, join(work, name));
  await job('Backup', () => command('backup', backup), '`cp -r` and `sync`', copyFiles('first'));
  await job('Backup, again', () => command('backup', backup));
  await job(
    'Backup, restored',
    () => tallyhouse(['restore', backup, '--data', join(work, 'restored')]),
    '`cp -r` and `sync`',
    copyFiles('second'),
  );
  await job('Verify', () => command('verify'));

  await job('Pull, from another Tallyhouse', async () => {
    const source = ['api', '--account', 'bench', '--api', urlOf(server), '--requests-per-second', 1000];
    const flags = ['--data', join(work, 'pulled'), '--json'];
    const answer = await tallyhouse(['pull', ...source, ...flags], { CLOUDFLARE_API_TOKEN: TOKEN });
    assert.equal(JSON.parse(answer).accepted, events);
  });

  const erase = async (column, value, ...flags) => {
    await command('erase', 'api', ...flags, value, '--yes');
    await server.send('POST', '/v1/admin/purge');
    assert.equal(await countIn(`api WHERE ${column} = '${value}'`), 0);
  };
  for (const [name, column, value, ...flags] of [
    ['Erase a customer', 'index1', 'customer-7', '--index'],
    ["Erase by a column's value", 'http.path', '/v1/users/0', '--column', 'http.path', '--value'],
  ])
    await job(
      `${name}, until purged`,
      () => erase(column, value, ...flags),
      'ClickHouse, `ALTER … DELETE`',
      () => house.run(`ALTER TABLE db.api DELETE WHERE "${column}" = '${value}' SETTINGS mutations_sync = 1`),
    );

  const table = await oldTable(old, events);
  const mapping = ['--namespace-from', 'team', '--index', 'customer', '--cutover', dateOf(TODAY)];
  await job('Backfill: attach', () =>
    command('attach', 'old', '--server', old.url, '--table', table, ...mapping),
  );
  await job(
    'Backfill',
    async () => {
      await command('backfill', 'old');
      await command('detach', 'old', '--yes');
      assert.equal(await countIn("_all WHERE namespace LIKE 'old%'"), events);
    },
    'ClickHouse, `INSERT … SELECT`',
    () => {
      const url = `${old.url}/?query=${encodeURIComponent(`SELECT * FROM ${table} FORMAT RowBinary`)}`;
      return house.run(
        `CREATE TABLE db.old ENGINE = MergeTree PARTITION BY toDate(time) ORDER BY (team, customer, time) SETTINGS old_parts_lifetime = 1${SYNCED} ` +
          `AS SELECT * FROM url('${url}', RowBinary, '${OLD_COLUMNS}')`,
      );
    },
  );
  await Promise.all([server.stop(), house.stop()]);
  return found;
}

const old = await startClickhouseServer(workDirectory());
const small = await measure(SCALES[0], old);
const large = await measure(SCALES[1], old);
await old.stop();
const seconds = (millis) => figure(millis / 1000);
printTable(
  `From ${SCALES.map((scale) => whole(sizeAt(scale).events)).join(' events to ')}`,
  ['Job', 'Takes, and its growth', 'The other way', 'Its time in the larger store, and against ours'],
  Object.entries(large).map(([name, { ours, otherName, other }]) => [
    name,
    `${seconds(small[name].ours)} → ${seconds(ours)} s, ${times(ours / small[name].ours)}`,
    otherName,
    other === undefined ? '' : `${seconds(other)} s, ${times(other / ours)}`,
  ]),
);
