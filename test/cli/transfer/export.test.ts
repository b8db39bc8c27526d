import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { RemoteServer } from '../../../src/api/remote/remote-server.js';
import { remoteStore } from '../../../src/api/remote/remote-store.js';
import { Export } from '../../../src/cli/export/export-namespace.js';
import { writeWholeFile } from '../../../src/cli/export/write-file.js';
import { sharedServer } from '../../support/http.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { DAY, failureOf, NOW, rowsOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { importFiles, newNamespace } from './support.js';

const PIECES = [
  ...'\'",;|\t\r\n =+-@\\\0\x1b#é日😀＝\ufeff\ufffd\u2028',
  'e\u0301',
  '007',
  '1.5',
  'n/a',
  '2015-05-17',
];
const NUMBERS = [0, 1, -1.5, 0.1 + 0.2, 1.234, 1e20, -(2 ** 63), 5e-324, Number.MAX_VALUE];
const NAMES = {
  at: 'timestamp',
  also: 'timestamp',
  tenant: 'namespace',
  Who: 'index1',
  who: 'blob2',
  '=a, "b"': 'blob5',
  code: 'blob7',
  '2': 'double3',
  unused: 'double9',
  key: 'event_id',
};

const shared = sharedServer(async (store) => {
  const random = new Random(seedFor('export'));
  const text = () => random.times(0, 5, () => random.pick(PIECES)).join('');
  const rows = Array.from({ length: scaled(600) }, (_, n) => ({
    timestamp: new Date(n === 0 ? 1234 : NOW - random.int(0, 3 * DAY)),
    index1: text(),
    blob2: text(),
    blob3: text(),
    blob5: text(),
    blob7: String(n),
    double1: random.pick(NUMBERS),
    double3: random.next(),
    _sample_interval: random.pick([1, 7, 2 ** 32 - 1]),
    event_id: random.chance(0.5) ? `${text()}${n}.` : '',
  }));
  await store.configure('named', { columns: NAMES });
  await store.write('named', rows.slice(0, 300));
  await store.flush();
  await store.write('named', [...rows.slice(300), ...Array(3).fill({ timestamp: NOW })]);
  await store.write('bare', rows);
});

const ALL_SLOTS = `_timestamp_ms, index1, event_id, _sample_interval, ${Array.from({ length: 20 }, (_, n) => `blob${n + 1}, double${n + 1}`)}`;
const contentOf = (namespace, where = '1') =>
  rowsOf(shared.store, `SELECT ${ALL_SLOTS} FROM ${namespace} WHERE ${where} ORDER BY ALL`);

async function exported(namespace, name, options = {}, source = shared.store) {
  const path = join(tempDirectory(), name);
  const content = await Export.of(source, namespace, {
    format: name.split('.')[1],
    pageRows: 250,
    ...options,
  });
  await writeWholeFile(path, content);
  return { path, rows: content.rows };
}

async function copyOf(path) {
  const namespace = newNamespace();
  await importFiles(shared.store, [path], { namespace });
  return namespace;
}

test.each([
  ['named', 'out.csv'],
  ['named', 'out.ndjson.gz'],
  ['named', 'out.parquet'],
  ['bare', 'out.csv'],
  ['bare', 'out.ndjson'],
])('%s through %s comes back with the same rows, slots and names', async (namespace, name) => {
  lower({ 'export-namespace READ_BYTES': 1000 });
  const { path, rows } = await exported(namespace, name);
  const original = await contentOf(namespace);
  const copy = await copyOf(path);
  expect(rows).toBe(original.length);
  expect(await contentOf(copy)).toEqual(original);
  expect((await shared.store.namespace(copy)).columns).toEqual(namespace === 'named' ? NAMES : {});
});

test("a tenant's export tells a missing number in a slot from 0", async () => {
  const namespace = newNamespace();
  const rows = [{ double1: 0 }, {}, { double1: 5 }];
  await shared.store.write(
    namespace,
    rows.map((row, n) => ({ ...row, timestamp: NOW + n })),
  );
  const { token } = await shared.store.createToken({ read: [namespace] });
  const copy = await copyOf((await exported(namespace, 'out.csv', {}, shared.store.withToken(token))).path);
  expect(await rowsOf(shared.store, `SELECT _missing.double1 FROM ${copy} ORDER BY _timestamp_ms`)).toEqual([
    [0],
    [1],
    [0],
  ]);
});

const INTEGERS = [0n, -7n, 2n ** 53n + 1n, -(2n ** 63n), 2n ** 63n - 1n];
const TIMES = [
  '0001-01-01',
  '1969-12-31T23:59:59.999Z',
  '2026-03-10T11:00:00.250Z',
  '9999-12-31T23:59:59.999Z',
];

/** Each column has gaps. `grown` is widened, `units` gets misfits, and `mixed` needs Int128. */
async function fillTyped(namespace) {
  const random = new Random(seedFor('typed export'));
  const text = () => random.times(1, 4, () => random.pick(PIECES)).join('');
  const makers = {
    text,
    number: () => random.pick(NUMBERS),
    integer: () => random.pick(INTEGERS),
    boolean: () => random.chance(0.5),
    time: () => new Date(random.pick(TIMES)),
  };
  const names = {
    plain: 'double9',
    never: 'boolean',
    small: 'integer',
    mixed: 'integer',
    mixes: 'integer[]',
  };
  for (const type of Object.keys(makers))
    Object.assign(names, { [`a.${type}`]: type, [`a.${type}s`]: `${type}[]` });
  const rows = Array.from({ length: 200 }, (_, n) => {
    const mixed = random.pick([-1n, 2n ** 64n - 1n]);
    const fields = Object.entries({ plain: n % 2, small: n, mixed, mixes: [mixed], grown: n, units: n / 2 });
    for (const [type, make] of Object.entries(makers))
      fields.push([`a.${type}`, make()], [`a.${type}s`, random.times(0, 3, make)]);
    return { timestamp: NOW - n, ...Object.fromEntries(fields.filter(() => random.chance(0.7))) };
  });
  await shared.store.write(namespace, rows, { columns: 'auto', names });
  await shared.store.flush();
  await shared.store.write(namespace, [{ timestamp: NOW + 2, secret: 'dropped' }], { columns: 'auto' });
  await shared.store.dropColumn(namespace, 'secret');
  await shared.store.write(namespace, [{ timestamp: NOW + 1, grown: 2n ** 63n, units: 'n/a' }]);
}

test.each(['csv', 'ndjson', 'parquet'])(
  'every type, and every gap, comes back through %s',
  async (format) => {
    const namespace = newNamespace();
    await fillTyped(namespace);
    const copy = await copyOf((await exported(namespace, `out.${format}`, { pageRows: 80 })).path);
    const [before, after] = await Promise.all([namespace, copy].map((name) => shared.store.namespace(name)));
    expect(after.types).toEqual(before.types);
    const read = async (name) =>
      (
        await shared.store.query(
          `SELECT * EXCEPT namespace, _missing.plain FROM ${name} ORDER BY _timestamp_ms`,
        )
      ).data;
    expect(await read(copy)).toEqual(await read(namespace));
  },
);

test.each(['csv', 'ndjson', 'parquet'])('1,000 columns keep their types through %s', async (format) => {
  // Crosses 'pages SORTED_COLUMNS_MAX'.
  const namespace = newNamespace();
  const values = [
    ['integer', 1],
    ['text', '5'],
    ['time', new Date(NOW)],
    ['integer[]', [2]],
    ['number', 2.5],
  ];
  const columns = Array.from({ length: 1000 }, (_, at) => [`group${at % 7}.column${at}`, ...values[at % 5]]);
  const row = Object.fromEntries(columns.map(([name, , value]) => [name, value]));
  await shared.store.write(namespace, [{ timestamp: NOW }, row], {
    columns: 'auto',
    names: Object.fromEntries(columns),
  });
  const copy = await copyOf((await exported(namespace, `out.${format}`)).path);
  expect((await shared.store.namespace(copy)).types).toEqual(Object.fromEntries(columns));
});

test('a range is exact to the millisecond, and pages that pass a limit are halved', async () => {
  const times = (
    await rowsOf(shared.store, 'SELECT toUnixTimestamp64Milli(_timestamp_ms) FROM named ORDER BY 1')
  ).map(Number);
  const fromMs = times[100];
  const toMs = times[400];
  const { token } = await shared.store.createToken({ read: ['named'], limits: { resultBytesMax: 16_384 } });
  const { path, rows } = await exported(
    'named',
    'out.csv',
    { fromMs, toMs },
    remoteStore(new RemoteServer(shared.url, token)),
  );
  expect(rows).toBe(300);
  expect(await contentOf(await copyOf(path))).toEqual(
    await contentOf('named', `toUnixTimestamp64Milli(_timestamp_ms) BETWEEN ${fromMs} AND ${toMs - 1}`),
  );
});

test('no text in the CSV starts a formula, at whatever character a spreadsheet splits it', async () => {
  const text = readFileSync((await exported('named', 'out.csv')).path, 'utf8');
  const cells = parse(text, { bom: true })
    .flat()
    .filter((cell) => Number.isNaN(Number(cell)));
  expect(cells.filter((cell) => cell.startsWith("'=")).length).toBeGreaterThan(10);
  expect(cells.filter((cell) => /^\s*[=+\-@]|[;\t\r\n][ "]*[=+\-@]/.test(cell))).toEqual([]);
});

test('DuckDB reads the Parquet', async () => {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const duck = await instance.connect();
  const { path } = await exported('named', 'out.parquet');
  const read = await duck.runAndReadAll(
    'SELECT epoch_ms("at")::VARCHAR, hex(blob3), code, coalesce(double1, 0), _sample_interval FROM read_parquet($1)',
    [path],
  );
  const ours = await rowsOf(
    shared.store,
    'SELECT toUnixTimestamp64Milli(_timestamp_ms), hex(blob3), code, double1, _sample_interval FROM named',
  );
  expect(read.getRows().sort()).toEqual(ours.sort());
  const empty = await exported('named', 'out.parquet', { fromMs: DAY, toMs: 2 * DAY });
  expect(
    (await duck.runAndReadAll('SELECT count(code) FROM read_parquet($1)', [empty.path])).getRows(),
  ).toEqual([[0n]]);
  duck.closeSync();
  instance.closeSync();
});

test('an export that fails midway leaves no file', async () => {
  // Crosses 'export-namespace PAGE_ROWS'.
  const session = shared.store.withToken((await shared.store.createToken({ read: ['named'] })).token);
  const content = await Export.of(session, 'named', {
    format: 'csv',
    pageRows: 100,
    onProgress: () => void shared.store.revokeToken(id),
  });
  const { id } = session.actor();
  const path = join(tempDirectory(), 'out.csv');
  expect(await failureOf(writeWholeFile(path, content))).toMatchObject({ type: 'unauthorized' });
  expect(content.rows).toBeGreaterThan(0);
  expect(readdirSync(dirname(path))).toEqual([]);
});
