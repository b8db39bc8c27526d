// Rows that were not written for Tallyhouse, whose keys have the names of built-in columns by chance.
import { describe, expect, test } from 'vitest';
import { native } from '../../formats/encodings.js';
import { sharedServer } from '../../support/http.js';
import { NOW, rowsOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

const shared = sharedServer();
const VECTOR = 'Vector/0.50.0 (x86_64-unknown-linux-gnu)';
const DRIVER = 'clickhouse-js/1.25.0';
const select = (sql) => rowsOf(shared.store, sql);
const ndjson = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

/** The text of a refusal, or else ''. */
async function post(agent, path, body) {
  const response = await shared.send('POST', path, body, { 'user-agent': agent });
  return response.ok ? '' : response.text();
}
const insert = (agent, table, ...rows) =>
  post(agent, `/?query=INSERT INTO ${table} FORMAT JSONEachRow`, ndjson(rows));
const write = (agent, table, ...rows) =>
  post(agent, `/v1/namespaces/${table}/events?columns=auto`, ndjson(rows));

describe('an event_id that different events share', () => {
  let tables = 0;

  /** How many rows are kept of three events with this id, each of which is sent twice. */
  async function countKept(send, agent, id, table = `ids${tables++}`, key = 'user') {
    const [a, b, c] = ['ada', 'bob', 'cy'].map((user) => ({ timestamp: NOW, event_id: id, [key]: user }));
    for (const rows of [[a], [a, b, b], [c], [c]]) expect(await send(agent, table, ...rows)).toBe('');
    return (await select(`SELECT 1 FROM ${table}`)).length;
  }

  test.each([VECTOR, 'Fluent-Bit', 'Telegraf/1.36.0 Go/1.25.0', 'Logstash/9.1.0', 'fluentd'])(
    'loses no row from %s, at either door, and a resend counts once',
    async (agent) => {
      for (const send of [insert, write])
        for (const id of [4624, '4624', 'user.login', 'evt_1NqQPbL7xK9a2Zc8'])
          expect([id, await countKept(send, agent, id)]).toEqual([id, 3]);
    },
  );

  test('is kept as it was sent', async () => {
    await countKept(insert, VECTOR, 4624, 'windows');
    expect(await select("SELECT DISTINCT file_event_id, startsWith(event_id, '4624/') FROM windows")).toEqual(
      [[4624, 1]],
    );
  });

  test('loses no row from any client if it is a number, also in Native and where a meter reads', async () => {
    await shared.store.setMeter('lines', { namespace: 'billed*', aggregation: 'count' });
    for (const table of ['numbers', 'billed1']) expect(await countKept(insert, DRIVER, 7, table)).toBe(3);
    const block = native([
      { name: 'event_id', type: 'Float64', values: [7, 7] },
      { name: 'user', type: 'String', values: ['dan', 'eve'] },
    ]);
    expect(await post(DRIVER, '/?query=INSERT INTO numbers FORMAT Native', block)).toBe('');
    const long = (digit) => `{"event_id":7,"order":900719925474099${digit}}`;
    await post(DRIVER, '/?query=INSERT INTO numbers FORMAT JSONEachRow', [3, 5, 5].map(long).join('\n'));
    expect(await select('SELECT toUInt8(count()) FROM numbers')).toEqual([[7]]);
  });

  test('loses no row in a table that CREATE TABLE gave such a column', async () => {
    for (const [table, type, id] of [
      ['tickets', 'TEXT', 'concert'],
      ['seats', 'BIGINT', 17],
    ]) {
      await post(DRIVER, '/', `CREATE TABLE ${table} (event_id ${type}, user String)`);
      expect(await countKept(insert, DRIVER, id, table)).toBe(3);
    }
    const described = await (await shared.send('POST', '/', 'DESCRIBE TABLE seats')).text();
    expect(described).toContain('\nevent_id\tNullable(Int64)');
  });

  test('is still one event wherever its writer means an id', async () => {
    await shared.store.setMeter('lines', { namespace: 'billed*', aggregation: 'count' });
    await shared.store.configure('named', { columns: { uid: 'event_id' } });
    await insert(VECTOR, 'named', { uid: 'a', user: 'ada' }, { uid: 'a', user: 'bob' });
    await insert(DRIVER, 'older', { event_id: 'a', user: 'ada' });
    await post(DRIVER, '/', 'CREATE TABLE older (event_id String, user String)');
    expect([
      await countKept(insert, DRIVER, 'a'),
      await countKept(write, 'curl/8', 'a'),
      await countKept(insert, VECTOR, 'a', 'billed2'),
      await countKept(insert, VECTOR, 'a', 'slots1', 'blob1'),
      await countKept(insert, DRIVER, 7, 'slots2', 'blob1'),
      await countKept(insert, DRIVER, 'a', 'older'),
      (await select('SELECT 1 FROM named')).length,
    ]).toEqual([1, 1, 1, 1, 1, 1, 1]);
  });
});

describe.each([
  ['insert', insert],
  ['write', write],
])("a shipper's %s", (door, send) => {
  test('keeps a value that a built-in column would refuse or misread', async () => {
    const table = `odd_${door}`;
    const odd = {
      indexes: ['users_pkey'],
      blobs: 3,
      _seq: 9,
      _sample_rate: 0.5,
      _sample_interval: '10s',
      double1: 'high',
      index1: 'x'.repeat(300),
      dataset: 'nginx',
      timestamp: 'Mar 10 11:00:00',
    };
    for (const message of ['a', 'b']) expect(await send(VECTOR, table, { message, ...odd })).toBe('');
    const { timestamp, ...moved } = odd;
    const columns = Object.keys(moved).map((key) => `file_${key.replace(/^_/, '')}`);
    const row = [...Object.values(moved), timestamp, '', 1, '2026-03-10 12:00:00'];
    expect(
      await select(`SELECT ${columns}, timestamp__text, index1, _sample_interval, timestamp FROM ${table}`),
    ).toEqual([row, row]);
    expect(await send(DRIVER, table, { message: 'c', _seq: 9 })).toContain('_seq');
    lower({ 'foreign-rows MOVED_KEYS_MAX': 1 });
    expect(await send(VECTOR, table, odd)).not.toBe('');
  });

  test('gives built-in columns the values that fit them, and refuses a time that no row may have', async () => {
    const table = `usual_${door}`;
    await send(VECTOR, table, { indexes: ['acme'], doubles: [2], _sample_interval: 10 });
    await send(VECTOR, table, { index1: 'acme', id: 1, date: NOW / 1000 - 60 }, { index1: 'acme', id: 1 });
    expect(
      await select(`SELECT index1, toUInt8(sum(_sample_interval)), min(timestamp) FROM ${table} GROUP BY 1`),
    ).toEqual([['acme', 12, '2026-03-10 11:59:00']]);
    expect(await send(VECTOR, table, { timestamp: '2031-01-01T00:00:00Z', id: 2 })).toContain('timestamp');
  });
});
