import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENGINE_VERSION } from '../../../src/db/sql/fixed-calls.js';
import {
  AGGREGATE_FUNCTIONS,
  HIGHER_ORDER_FUNCTIONS,
  RANDOM_FUNCTIONS,
  SCALAR_FUNCTIONS,
  WINDOW_FUNCTIONS,
} from '../../../src/db/sql/function-names.js';
import { findFunction } from '../../../src/db/sql/functions.js';
import { firstZonePlace } from '../../../src/db/sql/time-zones.js';
import { referenceEngine } from '../../support/reference.js';
import { failureOf, rowsOf, sharedStore, tempDirectory } from '../../support/store.js';

const reference = referenceEngine();
const shared = sharedStore();

test('the allow-list agrees with the engine', async () => {
  const { data } = await reference.result(
    'SELECT name, is_aggregate, higher_order, deterministic FROM system.functions',
  );
  const engine = new Map(
    data.map(([name, isAggregate, takesLambda, isPure]) => [name, { isAggregate, takesLambda, isPure }]),
  );
  const aggregates = [...AGGREGATE_FUNCTIONS, ...WINDOW_FUNCTIONS];
  expect(SCALAR_FUNCTIONS.length).toBeGreaterThan(800);
  expect(SCALAR_FUNCTIONS.filter((name) => engine.get(name)?.isAggregate !== 0)).toEqual([]);
  expect(aggregates.filter((name) => engine.get(name)?.isAggregate !== 1)).toEqual([]);
  expect(SCALAR_FUNCTIONS.filter((name) => engine.get(name).takesLambda).sort()).toEqual(
    [...HIGHER_ORDER_FUNCTIONS].sort(),
  );
  // A combinator's ending must not spell some other function.
  const spelt = [...engine].filter(
    ([name, { isAggregate }]) => !isAggregate && findFunction(name)?.kind === 'aggregate',
  );
  expect(spelt).toEqual([]);
  expect(SCALAR_FUNCTIONS.filter((name) => engine.get(name).isPure === 0).sort()).toEqual(
    [...IMPURE_BY_THE_ENGINE, ...RANDOM_FUNCTIONS.filter((name) => SCALAR_FUNCTIONS.includes(name))].sort(),
  );
});

/** The printer replaces those that read the clock or the machine. The rest depend on nothing outside the query. */
const IMPURE_BY_THE_ENGINE =
  'now now64 today yesterday current_date current_timestamp UTCTimestamp UTC_timestamp timezone timeZone arrayJoin arrayPartialSort arrayPartialReverseSort version revision displayName hostName currentDatabase current_database currentUser current_user'.split(
    ' ',
  );

test('each function of the engine has been reviewed: it is allowed, or listed as refused', async () => {
  const { data } = await reference.result('SELECT name FROM system.functions ORDER BY name');
  const refused = readFileSync(new URL('../../fixtures/refused-functions.txt', import.meta.url), 'utf8');
  expect(data.flat().filter((name) => findFunction(name) === undefined)).toEqual(refused.trim().split(/\s+/));
  expect((await reference.result('SELECT version()')).data).toEqual([[ENGINE_VERSION]]);
});

test('what tells of the machine is answered with constants', async () => {
  expect(
    await rowsOf(
      shared.store,
      'SELECT displayName(), hostName(), currentUser(), currentDatabase(), timezone()',
    ),
  ).toEqual([['tallyhouse', 'tallyhouse', 'default', 'default', 'UTC']]);
});

test('the engine takes a time zone in no place that is not screened', async () => {
  const time = 'toDateTime64(1e9, 3)';
  const text = "'2026-01-01 00:00:00'";
  const befores = [
    [],
    [time],
    [text],
    ['1'],
    ["toUUID('018f05c9-4ab8-7b86-b64e-c9f03fbd45d1')"],
    [time, '1'],
    [time, time],
    ["'day'", time],
    ["'day'", time, time],
  ];
  // The clock's functions become conversions, which are screened.
  const names = SCALAR_FUNCTIONS.filter((name) => !/^(now|now64|current_timestamp)$/.test(name));
  const takers = { screened: new Set(), missed: [] };
  for (const name of names) {
    for (const before of befores) {
      const isScreened = before.length >= firstZonePlace(name);
      if (isScreened && takers.screened.has(name)) continue;
      const sql = `SELECT \`${name}\`(${[...before, "'Nowhere/Land'"]})`;
      const message = await reference.bytes(sql, 'Null').then(() => '', String);
      if (!message.includes('Cannot load time zone')) continue;
      if (isScreened) takers.screened.add(name);
      else takers.missed.push(sql);
    }
  }
  expect(takers.missed).toEqual([]);
  expect(takers.screened.size).toBeGreaterThan(80);
});

test('no time zone, however it is written, makes the engine read a file', async () => {
  const path = join(tempDirectory(), 'zone');
  // A zone file of version 1, nine hours ahead.
  const counts = Buffer.from(Uint32Array.of(0, 0, 0, 0, 1, 4, 9 * 3600).buffer).swap32();
  writeFileSync(
    path,
    Buffer.concat([Buffer.from('TZif'), Buffer.alloc(16), counts, Buffer.from('\0\0JST\0')]),
  );
  const zone = `file:${path}`;
  await shared.store.write('zones', [{ blob1: zone }]);
  expect((await reference.result(`SELECT toDateTime(0, '${zone}')`)).data).toEqual([['1970-01-01 09:00:00']]);

  const noon = 'toDateTime(43200)';
  for (const sql of [
    `SELECT toDateTime(43200, '${zone}')`,
    `SELECT now('${zone}')`,
    `SELECT toDateTime(43200, concat('fi', 'le:${path}'))`,
    `WITH '${zone}' AS z SELECT toTimeZone(${noon}, z)`,
    `SELECT toString(${noon}, blob1) FROM zones`,
    `SELECT formatDateTime(${noon}, '%F %T', toLowCardinality(blob1)) FROM zones`,
    `SELECT arrayMap(z -> toString(${noon}, z), [blob1]) FROM zones`,
    `SELECT toDateTime(43200, (SELECT any(blob1) FROM zones))`,
    `SELECT toDateTime(untuple((43200, '${zone}')))`,
    `SELECT toString(*) FROM (SELECT ${noon}, blob1 FROM zones)`,
    `SELECT toString(${noon}, nullIf(blob1, blob1)) FROM zones`,
    `SELECT ${noon} AT TIME ZONE concat('fi', 'le:${path}')`,
    `SELECT CAST(43200 AS DateTime('${zone}'))`,
    `SELECT JSONExtract('43200', 'DateTime(''${zone}'')')`,
    `SELECT parseDateTimeInJodaSyntax(concat('1970-01-02 06 ', blob1), 'yyyy-MM-dd HH z') FROM zones`,
  ]) {
    const answer = await rowsOf(shared.store, sql).then(JSON.stringify, (error) => error.type);
    expect([sql, answer]).toEqual([sql, expect.stringMatching(/^invalid-sql$|1970-01-01 12:00:00/)]);
  }
  expect((await failureOf(shared.store.query(`SELECT toDateTime(0, 'localtime')`))).type).toBe('invalid-sql');
});

test('a computed zone, and any other value in its place, still means what it did', async () => {
  const sql = `WITH 'Asia/Tokyo' AS zone, toDateTime(60) AS origin, 1 AS mode
    SELECT toString(toDateTime(0), zone), toHour(toDateTime(0, concat('Asia/', 'Tokyo'))), toString(toDateTime(0), timezone()),
      toStartOfInterval(toDateTime(4000), INTERVAL 1 HOUR, origin), toStartOfWeek(toDate('2026-01-01'), mode),
      parseDateTimeInJodaSyntax('1970-01-02 06 Asia/Tokyo', 'yyyy-MM-dd HH z')`;
  const ours = await shared.store.query(sql);
  const theirs = JSON.parse(await reference.bytes(sql, 'JSON'));
  expect([ours.meta, ours.data]).toEqual([theirs.meta, theirs.data]);
});
