import { describe, expect, test } from 'vitest';
import { attach } from '../../../src/features/attach/attachments.js';
import { reachedPartitions } from '../../../src/features/attach/safe-partitions.js';
import { SYSTEM_ID } from '../../../src/storage/state/audit.js';
import { countOf, failureOf, openStore, storageOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { hasOldServer, isFetch, READER, relayTo, sharedOldServer } from './old-server.js';

describe.runIf(hasOldServer('the limits of attached tables'))('the limits of attached tables', () => {
  const old = sharedOldServer();
  const ask = async (_endpoint, sql) => JSON.parse(await old.sql(`${sql} FORMAT JSONCompact`)).data;
  let tables = 0;

  /** `team` is SQL on each row's `number`. */
  const addRows = (table, rows, team) =>
    old.sql(
      `INSERT INTO ${table} SELECT ${team}, toDateTime(1772409600), 'acme' FROM system.numbers LIMIT ${rows}`,
    );

  async function tableOf(rows, team) {
    const table = `events${++tables}`;
    await old.sql(
      `CREATE TABLE ${table} (team String, time DateTime, customer String) ENGINE = MergeTree ORDER BY team`,
    );
    await addRows(table, rows, team);
    return { server: old.url, table, cutover: '2026-03-08', namespaceFrom: 'team', index: 'customer' };
  }

  test('a table has up to 20,000 namespaces, and a day up to 200,000 groups', async () => {
    // Crosses 'survey ATTACHED_NAMESPACES_MAX', 'census PAIRS_MAX'.
    const store = await openStore();
    const crowded = await tableOf(20_001, 'toString(number)');
    expect((await failureOf(store.attach('old', crowded))).message).toContain('may have 20,000 namespaces');
    const growing = await tableOf(1, "'web'");
    await store.attach('old', growing);
    await addRows(growing.table, 20_000, 'toString(number)');
    expect((await failureOf(store.backfill('old'))).message).toContain('may have 20,000 namespaces');
    await addRows(growing.table, 200_000, 'toString(number)');
    expect((await failureOf(store.backfill('old'))).message).toContain('may have 200,000 pairs');
  });

  test('over 500 namespaces are read in two statements, and 20 invalid names are listed', async () => {
    // Crosses 'upstream-read READ_NAMESPACES_MAX', 'attachments INVALID_NAMES_LISTED_MAX'.
    const store = await openStore();
    const relay = await relayTo(old);
    const definition = await tableOf(526, "concat(number < 501 ? 'team' : 'no name ', toString(number))");
    const { invalidRows, invalidNames } = await store.attach('old', { ...definition, server: relay.url });
    expect([invalidRows, invalidNames.length]).toEqual([25, 20]);
    expect(await countOf(store)).toBe(501);
    expect(relay.statements.filter(isFetch)).toHaveLength(2);
  });

  test('a day of over 250,000 rows is copied in several reads', async () => {
    // Crosses 'backfill-day READ_ROWS_MIN', 'backfill-day READS_AT_ONCE'.
    const store = await openStore();
    const relay = await relayTo(old);
    await store.attach('old', { ...(await tableOf(390_000, 'toString(number % 3)')), server: relay.url });
    await store.backfill('old');
    expect(relay.statements.filter(isFetch)).toHaveLength(3);
    expect(await countOf(store)).toBe(390_000);
  });

  test('a day of many namespaces is copied in a bounded number of reads', async () => {
    lower({ 'backfill-day READS_PER_DAY': 3, 'backfill-day READ_ROWS_MIN': 1 });
    const store = await openStore();
    const relay = await relayTo(old);
    await store.attach('old', { ...(await tableOf(12, 'toString(number)')), server: relay.url });
    await store.backfill('old');
    expect(relay.statements.filter(isFetch)).toHaveLength(3);
    expect(await countOf(store)).toBe(12);
  });

  test('a number that outgrows a double is noticed behind a million rows that were sent', async () => {
    await old.sql('CREATE TABLE ids (time DateTime, id Nullable(Int64)) ENGINE = Log');
    await old.sql(
      'INSERT INTO ids SELECT toDateTime(1772409600), toInt64(number) FROM system.numbers LIMIT 1000000',
    );
    const store = await openStore();
    await store.attach('old', { server: old.url, table: 'ids', cutover: '2026-03-08', namespace: 'web' });
    await old.sql('INSERT INTO ids VALUES (1772409600, NULL), (1772409600, -9007199254740993)');
    expect((await failureOf(store.query('SELECT min(id) FROM web'))).message).toContain('"id" has a value');
  });

  test('a namespace has a greatest number of erasures until its backfill is done', async () => {
    lower({ 'erasures ATTACHED_ERASURES_MAX': 2 });
    const store = await openStore();
    await store.attach('old', await tableOf(3, "'web'"));
    for (const index of ['ada', 'bob']) await store.erase('web', { index });
    expect((await failureOf(store.erase('web', { index: 'acme' }))).message).toContain('has 2 erasures');
    await store.backfill('old');
    await store.erase('web', { index: 'acme' });
    expect(await countOf(store)).toBe(0);
  });

  test("a long value of the user's profile is cut in the refusal", async () => {
    lower({ 'upstream-profile VALUE_LENGTH_MAX': 3 });
    const definition = { ...(await tableOf(1, "'web'")), ...READER };
    await old.setProfile({ timeout_overflow_mode: 'break' });
    const store = await openStore();
    expect((await failureOf(store.attach('old', definition))).message).toContain(
      'timeout_overflow_mode = bre.',
    );
  });

  test('a backfill gives up on a day whose erasures change five times', async () => {
    // Crosses 'backfill-day ROUNDS_MAX'.
    const store = await openStore();
    const relay = await relayTo(old);
    await store.attach('old', { ...(await tableOf(3, "'web'")), server: relay.url });
    let erasures = 0;
    relay.before = (sql) => isFetch(sql) && store.erase('web', { index: `customer${erasures++}` });
    expect((await failureOf(store.backfill('old'))).message).toContain('kept changing');
    expect(erasures).toBe(5);
  });

  test('a decimal of over 15 digits stays text', async () => {
    await old.sql(
      'CREATE TABLE prices (time DateTime, fits Decimal(18, 2), wide Decimal(18, 2)) ENGINE = Memory',
    );
    await old.sql('INSERT INTO prices VALUES (1772409600, 9999999999999.99, 10000000000000.01)');
    const store = await openStore();
    await store.attach('old', { server: old.url, table: 'prices', cutover: '2026-03-08', namespace: 'web' });
    expect((await store.namespace('web')).columns).toMatchObject({ fits: 'double1', wide: 'blob1' });
  });

  test('a store has up to 1,000 attachments, whose texts have up to 1,024 characters', async () => {
    // Crosses 'attachments ATTACHMENTS_MAX', 'definition TEXT_LENGTH_MAX'.
    const store = await openStore();
    const { namespaceFrom: _, ...definition } = await tableOf(1, "'web'");
    const long = store.attach('old', { ...definition, namespace: 'web', password: 'x'.repeat(1025) });
    expect((await failureOf(long)).message).toContain('up to 1024 characters');
    const attachOne = (at) =>
      attach(
        storageOf(store),
        askOnce,
        SYSTEM_ID,
        `old${at}`,
        { ...definition, namespace: `team${at}` },
        false,
      );
    const answers = new Map();
    function askOnce(endpoint, sql) {
      if (!answers.has(sql)) answers.set(sql, ask(endpoint, sql));
      return answers.get(sql);
    }
    for (let at = 0; at < 1000; at++) await attachOne(at);
    expect((await failureOf(attachOne(1000))).message).toContain('1,000');
  });

  test('of over 200,000 partitions, the first are listed', async () => {
    // Crosses 'safe-partitions LISTED_MAX'.
    const parts =
      "(SELECT toString(1000000 + number) AS partition_id, '' AS partition, 1 AS rows, 1 AS active, 'd' AS database, " +
      "'t' AS table FROM system.numbers LIMIT 200001)";
    const settledRows = [
      ['1199999', 1],
      ['1200000', 1],
    ];
    const attachment = { database: 'd', table: 't', hasPartitions: true, settledRows };
    const listed = await reachedPartitions(
      (_, sql) => ask(_, sql.replace('system.parts', parts)),
      attachment,
    );
    expect(listed.map(({ id }) => id)).toEqual(['1199999']);
  });
});
