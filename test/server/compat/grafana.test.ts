// The requests of Grafana's two ClickHouse plugins, as their sources make them. The plugins themselves are not run.
import { beforeAll, expect, test } from 'vitest';
import { bearer, sharedServer } from '../../support/http.js';

const shared = sharedServer(async (store) => {
  await store.write('web', [{ timestamp: '2026-03-10T11:00:30Z', path: '/', ms: 3 }], { columns: 'auto' });
  await store.write('other', [{ hidden: 'x' }], { columns: 'auto' });
});
let token = '';
beforeAll(async () => {
  ({ token } = await shared.store.createToken({ read: ['web'] }));
});

const text = (value) => Buffer.concat([Buffer.of(value.length), Buffer.from(value)]);

/** As clickhouse-go sends it, for the official plugin. */
async function official(sql) {
  const options =
    'database=default&default_format=Native&client_protocol_version=54460&max_execution_time=64';
  const headers = { authorization: `Basic ${btoa(`default:${token}`)}`, 'accept-encoding': 'gzip' };
  return fetch(`${shared.url}/?${options}`, { method: 'POST', body: sql, headers });
}

function nativeBlock(...columns) {
  const bytes = columns.flatMap(([name, type, value]) => [text(name), text(type), Buffer.of(0), value]);
  return Buffer.concat([Buffer.from('010002ffffffff00', 'hex'), Buffer.of(columns.length, 1), ...bytes]);
}

test('the official plugin shakes hands, lists tables and draws a series', async () => {
  const bytesOf = async (sql) => Buffer.from(await (await official(sql)).arrayBuffer());
  const word = (value) => Buffer.from(Uint32Array.of(value).buffer);
  expect(await bytesOf('SELECT displayName(), version(), revision(), timezone()')).toEqual(
    nativeBlock(
      ['displayName()', 'String', text('tallyhouse')],
      ['version()', 'String', text('26.7.2.1')],
      ['revision()', 'UInt32', word(54_460)],
      ['timezone()', 'String', text('UTC')],
    ),
  );
  expect(await bytesOf('SHOW TABLES FROM "default"')).toEqual(nativeBlock(['name', 'String', text('web')]));
  expect(String(await bytesOf('SHOW DATABASES'))).toContain('\x07default\x12information_schema\x06system');
  expect(String(await bytesOf('DESC TABLE "default"."web"'))).toContain('\x04path');
  const series = `SELECT toStartOfInterval(toDateTime("timestamp"), INTERVAL 60 second) as "time" FROM "default"."web"
    WHERE ( timestamp >= toDateTime(1773136800) AND timestamp <= toDateTime(1773144000) ) GROUP BY time ORDER BY time ASC LIMIT 1000`;
  expect(await bytesOf(series)).toEqual(nativeBlock(['time', 'DateTime', word(1_773_140_400)]));
  expect((await official('SELECT * FROM web WHERE 0')).headers.get('content-length')).toBe('0');
});

test.each([
  [String.raw` path = \'/\' AND ms IN (\'3\', \'4\') `, 1],
  [String.raw` path = \'it\\\'s\' `, 0],
  [String.raw` path NOT REGEXP \'^/\' `, 0],
])('its ad hoc filter %s keeps %i rows', async (filter, rows) => {
  const sql = `SELECT toUInt8(count()) AS n FROM "default"."web" -- all\nsettings additional_table_filters={'default.web' : '${filter}'}`;
  expect(Buffer.from(await (await official(sql)).arrayBuffer())).toEqual(
    nativeBlock(['n', 'UInt8', Buffer.of(rows)]),
  );
});

test.each(['/', '/client/v4/accounts/any/analytics_engine/sql/'])(
  "Altinity's plugin fills its builder, at %s",
  async (path) => {
    const ask = async (sql) => {
      const response = await shared.send(
        'GET',
        `${path}?query=${encodeURIComponent(`${sql} FORMAT JSON`)}`,
        undefined,
        bearer(token),
      );
      return (await response.json()).data.map(Object.values);
    };
    expect(await ask('SELECT 1')).toEqual([[1]]);
    expect(await ask('SELECT name FROM system.databases ORDER BY name')).toEqual([
      ['default'],
      ['information_schema'],
      ['system'],
    ]);
    expect(await ask("SELECT name FROM system.tables WHERE database = 'default' ORDER BY name")).toEqual([
      ['web'],
    ]);
    const times = `SELECT name FROM system.columns WHERE database = 'default' AND table = 'web'
    AND match(type, '^DateTime$|^DateTime\\([^)]+\\)$') ORDER BY name`;
    expect(await ask(times)).toEqual([['timestamp']]);
    const keys = await ask(
      "SELECT database, table, name, type FROM system.columns WHERE database NOT IN ('system') ORDER BY database, table",
    );
    expect([keys.length, keys[3]]).toEqual([path === '/' ? 7 : 50, ['default', 'web', 'path', 'String']]);
    const series = `SELECT (intDiv(toUInt32(timestamp), 60) * 60) * 1000 as t, count() FROM default.web
    WHERE timestamp >= toDateTime(1773136800) GROUP BY t ORDER BY t`;
    expect(await ask(series)).toEqual([['1773140400000', '1']]);

    const named =
      'functions table_engines formats table_functions data_type_families merge_tree_settings settings databases tables dictionaries columns';
    const lists = [
      ...named.split(' ').map((table) => `name FROM system.${table}`),
      ...[
        'cluster FROM system.clusters',
        'macro FROM system.macros',
        'policy_name FROM system.storage_policies',
      ],
      'concat(f.name, c.name) FROM system.functions AS f CROSS JOIN system.aggregate_function_combinators AS c WHERE is_aggregate',
    ];
    const words = (
      await ask(
        `SELECT DISTINCT name FROM (${lists.map((list) => `SELECT ${list}`).join(' UNION ALL ')}) LIMIT 10000`,
      )
    ).flat();
    expect(
      ['sumIf', 'path', 'web', 'hidden', 'other', 'file'].filter((word) => words.includes(word)),
    ).toEqual(['sumIf', 'path', 'web']);
  },
);
