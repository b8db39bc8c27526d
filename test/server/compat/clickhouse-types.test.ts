/** Each format of an INSERT, as ClickHouse writes it, into typed columns. The real client reads the rows back. */
import { ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { INSERT_FORMATS } from '../../../src/base/model/clickhouse-insert.js';
import { sharedServer } from '../../support/http.js';
import { TOKEN } from '../../support/processes.js';
import { referenceEngine } from '../../support/reference.js';

const reference = referenceEngine();
const shared = sharedServer();
let namespaces = 0;

/** Our type, ClickHouse's type, and the value in each of two rows. */
const COLUMNS = {
  n: ['number', 'Nullable(Float64)', '0', '1'],
  ok: ['boolean', 'Nullable(Bool)', 'false', 'NULL'],
  signed: ['integer', 'Nullable(Int64)', '-9223372036854775808', 'NULL'],
  unsigned: ['integer', 'Nullable(UInt64)', '7', '18446744073709551615'],
  due: ['time', 'Nullable(DateTime64(3))', "'1969-12-31 23:59:59.999'", 'NULL'],
  'usage.seats': ['number', 'Nullable(Float64)', 'NULL', '2.5'],
  code: ['text', 'String', "'12'", "''"],
  tags: ['text[]', 'Array(String)', '[]', String.raw`['it\'s', 'a\\b\t"c",]', '']`],
  ids: ['integer[]', 'Array(Int64)', '[1, -9007199254740993]', '[]'],
  shares: ['number[]', 'Array(Float64)', '[0.1, -1e-7, 3]', '[]'],
  flags: ['boolean[]', 'Array(Bool)', '[true, false]', '[]'],
  seen: ['time[]', 'Array(DateTime64(3))', "['2031-05-06 07:08:09.010']", '[]'],
};
const NAMES = Object.keys(COLUMNS).map((name) => `\`${name}\``);
const TYPES = Object.fromEntries(Object.entries(COLUMNS).map(([name, [type]]) => [name, type]));
const selectRow = (row) =>
  `SELECT ${Object.values(COLUMNS).map(([, type, ...values], at) => `CAST(${values[row]}, '${type}') AS ${NAMES[at]}`)}`;
const ROWS = `SELECT * FROM (${selectRow(0)} UNION ALL ${selectRow(1)}) ORDER BY n`;

async function insert(table, statement, data) {
  const query = encodeURIComponent(`INSERT INTO ${table} ${statement}`);
  expect(await (await shared.send('POST', `/?columns=auto&query=${query}`, data)).text()).toBe('');
}

async function select(query) {
  const client = createClient({ url: shared.url, password: TOKEN, log: { level: ClickHouseLogLevel.OFF } });
  onTestFinished(() => client.close());
  return (await client.query({ query, format: 'JSONCompactEachRow' })).json();
}

async function expectRows(table) {
  expect(await select(`SELECT ${NAMES} FROM ${table} ORDER BY n`)).toEqual(
    (await reference.result(ROWS)).data,
  );
  expect((await shared.store.namespace(table)).types).toEqual(TYPES);
}

/** A row that is never read back makes `unsigned` UInt64, as plain RowBinary needs. */
async function makeTable(columns) {
  const table = `t${namespaces++}`;
  await shared.store.write(table, [{ unsigned: 2n ** 63n, n: 2 }], { columns, names: TYPES });
  return table;
}

describe.each(INSERT_FORMATS)('%s', (format) => {
  test.each(['auto', 'known'])('fills the columns that a write with columns=%s has made', async (columns) => {
    const table = await makeTable(columns);
    await insert(table, `(${NAMES}) FORMAT ${format}`, await reference.bytes(ROWS, format));
    expect(await select(`SELECT ${NAMES} FROM ${table} WHERE n < 2 ORDER BY n`)).toEqual(
      (await reference.result(ROWS)).data,
    );
    expect((await shared.store.namespace(table)).types).toEqual(TYPES);
  });

  if (!/Types|Native|Arrow/.test(format)) return;
  test('makes columns of the types that it names', async () => {
    const table = `t${namespaces++}`;
    await insert(table, `FORMAT ${format}`, await reference.bytes(ROWS, format));
    await expectRows(table);
    const others = `SELECT toDate('2026-01-02') AS day, toDecimal64('1.25', 2) AS price, toUInt8(1) AS ok,
      toDateTime64('2026-03-10 20:00:00', 3, 'Asia/Tokyo') AS local`;
    await insert(table, `FORMAT ${format}`, await reference.bytes(others, format));
    expect(await select(`SELECT day, price, ok, local FROM ${table} WHERE price > 0`)).toEqual([
      ['2026-01-02 00:00:00.000', 1.25, true, '2026-03-10 11:00:00.000'],
    ]);
  });
});

test.each(['RowBinary', 'CSV'])('%s without a list has the columns of DESCRIBE TABLE', async (format) => {
  const table = await makeTable('auto');
  await shared.store.write(table, [{ 'usage.seats': 2n ** 60n }]);
  const described = (await select(`DESCRIBE TABLE ${table}`)).filter(([, , kind]) => kind === '');
  const list = described.map(([name]) => (name === 'n' ? 'n + 10' : `\`${name}\``));
  const rows = await shared.send('POST', '/', `SELECT ${list} FROM ${table} WHERE n = 2 FORMAT ${format}`);
  await insert(table, `FORMAT ${format}`, await rows.arrayBuffer());
  expect(await select(`SELECT unsigned, ok FROM ${table} WHERE n = 12`)).toEqual([
    ['9223372036854775808', null],
  ]);
});
