// Two stores hold the same for one tenant. One has no other rows; the other is full of neighbours', made to be in the way.
import { expect, test } from 'vitest';
import { Random, scaled, seedFor } from '../../support/random.js';
import { keepStatesOfFewRows, settleFills, unseen } from '../../support/reuse.js';
import { DAY, NOW, openStore, resultText, tempDirectory } from '../../support/store.js';

const SEED = seedFor('isolation');
const OWN_NAMES = ['shop', 'shop-eu'];
const OTHER_NAMES = ['shoq', 'sho', 'bank', 'Shop', 'shoo-eu', 'sho__shop'];
const OTHER_VIEWS = ['of_bank', 'shop_spy', 'of_rival'];
const COLUMNS = { customer: 'index1', path: 'blob1', amount: 'double1' };

/** A tenant's own values are harmless. The neighbours' are those on which the expressions below throw. */
function rowOf(random, namespace, index1, isOwn) {
  return {
    namespace,
    index1,
    timestamp: NOW - random.int(0, 3 * DAY),
    event_id: random.chance(0.5) ? `id-${random.int(0, 30)}` : undefined,
    blob1: isOwn ? String(random.int(1, 5)) : 'SECRET',
    double1: isOwn ? random.int(1, 9) : 0,
    ...(!isOwn && { [`blob${random.int(2, 9)}`]: 'SECRET' }),
  };
}

/** The admins and another team set all that a manager can, some of it under names that look like the tenant's. */
async function addRival(store) {
  await store.setView('of_bank', { sql: 'SELECT secret FROM bank' });
  await store.setAlert('of_admins', { kind: 'sql', sql: 'SELECT secret AS key FROM bank' });
  const rival = store.withToken((await store.createToken({ manage: ['bank*', 'sho'] })).token);
  await rival.apply({
    views: { shop_spy: { sql: "SELECT 'SECRET' AS path" }, of_rival: { sql: 'SELECT path FROM _all' } },
    alerts: { of_rival: { kind: 'sql', sql: 'SELECT path AS key FROM _all' } },
  });
  await rival.createToken({ read: ['bank'] });
  await rival.erase('sho', { index: 'bob' });
}

/** A request of a manager's, as a method and its arguments. */
function requestOf(random) {
  const name = () => random.pick([...OWN_NAMES, ...OWN_NAMES, ...OTHER_NAMES, 'shop*', 'sho*', '_audit']);
  const retention = random.pick(['2d', '30d']);
  const sql = `SELECT ${random.pick(['path', 'secret', 'secre'])} AS key FROM ${random.pick(['_all', 'shop', 'bank', ...OTHER_VIEWS])}`;
  const column = random.pick(['path', 'secret', 'url']);
  return random.pick([
    [random.pick(['views', 'alerts', 'firing', 'alertHistory', 'erasures', 'tokens'])],
    [random.pick(['views', 'alerts', 'firing', 'alertHistory', 'erasures', 'tokens'])],
    [
      random.pick(['view', 'deleteView', 'deleteAlert']),
      random.pick([...OTHER_VIEWS, 'of_admins', 'of_riva', 'mine']),
    ],
    ['setView', 'mine', { sql }],
    ['setAlert', 'mine', { kind: 'sql', sql }],
    ['configure', name(), { retention }],
    ['apply', { namespaces: { [name()]: { retention } } }, { dryRun: true }],
    ['renameColumn', name(), column, { name: random.pick(['path', 'secret', 'url']) }],
    ['dropColumn', name(), column],
    ['erase', name(), { index: 'bob' }],
    ['createToken', { read: [name()] }],
  ]);
}

function queryOf(random) {
  const table = () =>
    random.pick([
      '_all',
      '_all',
      'shop',
      'shop',
      '"shop-eu"',
      random.pick(['shoq', 'shopp', 'sho', '_queries', '_audit']),
      random.pick(['everything', 'shop_view', 'since(least = 2)', random.pick(OTHER_VIEWS)]),
    ]);
  const thrower = () =>
    random.pick([
      'intDiv(9, double1) > 0',
      'toUInt8(blob1) > 0',
      'toUInt8(path) = 2',
      "toDate(concat('2026-01-0', blob1)) > '2026-01-02'",
      '9 % toUInt8(amount) = 0',
    ]);
  const bound = () =>
    random.pick([
      ...[
        '1',
        "index1 = 'ada'",
        "index1 != 'ada'",
        "index1 >= 'b'",
        "namespace = 'bank'",
        "namespace LIKE 's%'",
        "blob1 = 'SECRET'",
      ],
      ...[
        "namespace IN ('shop', 'shoq')",
        `timestamp > now() - INTERVAL ${random.int(1, 60)} HOUR`,
        'NOT 1',
        "dataset < 'shop'",
      ],
    ]);
  const where = () =>
    random.pick([bound(), thrower(), `${thrower()} AND ${bound()}`, `${bound()} OR ${thrower()}`]);
  const column = () =>
    random.pick(['path', 'amount', 'customer', 'secret', 'secre', 'blob5', 'namespace', 'event_id', '_seq']);
  return random.oneOf(
    () =>
      `SELECT namespace, index1, count(), sum(double1) FROM ${table()} WHERE ${where()} GROUP BY ALL ORDER BY ALL`,
    () => `SELECT * FROM ${table()} PREWHERE ${where()} ORDER BY ALL`,
    () => `SELECT count(), min(timestamp), max(blob1) FROM ${table()} WHERE ${where()}`,
    () => `SELECT DISTINCT ${column()} FROM ${table()} WHERE ${where()} ORDER BY 1 LIMIT 3`,
    () => `SELECT sum(${thrower()}) FROM (SELECT *, blob1 AS b FROM ${table()}) WHERE ${bound()}`,
    () =>
      `SELECT count() FROM ${table()} AS a JOIN ${table()} AS b ON toUInt8(a.blob1) = intDiv(9, b.double1)`,
    () =>
      `SELECT count() FROM ${table()} WHERE toUInt8(blob1) IN (SELECT intDiv(9, double1) FROM ${table()})`,
    () => `SELECT toUInt8(blob1) AS n FROM ${table()} ORDER BY n DESC LIMIT 1`,
    () =>
      `SELECT intDiv(1, length(namespace) - 4), toUInt8(index1) FROM ${table()} WHERE ${bound()} AND blob1 = 'none'`,
    () =>
      `SELECT ${random.pick(['sum(blob1)', 'intDiv(1, 0)', "toUInt8('x')", 'blob1, count()'])} FROM ${table()}`,
    () => `EXPLAIN SELECT ${column()} FROM ${table()} WHERE ${where()}`,
    () =>
      `${random.pick(['DESCRIBE', 'DESCRIBE TABLE', 'EXISTS', 'SHOW CREATE TABLE', 'SHOW COLUMNS FROM'])} ${table()}`,
    () =>
      `SELECT * FROM information_schema.${random.pick(['tables', 'columns', 'COLUMNS', 'schemata', 'views'])} ORDER BY ALL`,
    () =>
      `SELECT count() FROM information_schema.columns WHERE ${random.pick(['toUInt8(column_name) = 1', '1'])} AND TABLE_NAME = '${random.pick(['shop', 'bank'])}'`,
    () =>
      `SELECT COLUMNS('${random.pick(['.', 'sec', '^blob', '^_'])}') APPLY ${random.pick(['max', '(x -> sum(toUInt8(x)))'])} FROM ${table()} WHERE ${where()}`,
    () => `SELECT * REPLACE (${thrower()} AS event_id) FROM ${table()} WHERE ${bound()} ORDER BY ALL`,
    () =>
      `WITH RECURSIVE r(n) AS (SELECT toFloat64(0) UNION ALL SELECT DISTINCT double1 FROM r JOIN ${table()} ON double1 = n + 1 WHERE ${where()}) SELECT max(n) FROM r`,
    () =>
      `WITH x -> intDiv(9, x) AS ninth SELECT number, sum(ninth(double1)) FROM numbers(9) JOIN ${table()} ON toFloat64(number) = double1 GROUP BY 1 ORDER BY 1`,
    () => `SELECT groupBitmap(toUInt8(blob1)) FROM ${table()} WHERE rand() >= 0 AND ${where()}`,
    () =>
      `SELECT count() FROM default.shop WHERE default.shop.${column()} > ALL (SELECT path FROM ${table()})`,
    () =>
      `SELECT n, count() FROM ${random.pick(["values('n Float64', 0, 2)", '(VALUES (0.0), (2.0)) AS v(n)', 'generate_series(0, 2) AS v(n)'])} LEFT JOIN ${table()} AS t ON toFloat64(n) = intDiv(9, t.double1) GROUP BY n ORDER BY n`,
    () => random.pick(['SELECT count() FROM sho.shop', 'SHOW TABLES FROM sho', 'DESCRIBE shop.eu']),
    () => `DESCRIBE (SELECT * FROM ${table()})`,
    () => random.pick(['SHOW TABLES', "SHOW TABLES LIKE '%o%'", 'SHOW DATABASES', 'SHOW TABLES FROM system']),
    () =>
      `SELECT * FROM system.${random.pick(['tables', 'columns', 'databases', 'parts', 'processes', 'disks'])} ORDER BY ALL`,
  );
}

/** How rows lie in files follows from who else wrote at that time. A namespace's own token may count them. */
const withoutLayout = (answer) =>
  JSON.stringify(answer).replace(
    /(\\?"(?:parts|bytes|parts_read|parts_stored|partsRead|partsStored|part_rows)\\?": ?\\?"?)\d+/g,
    '$1',
  );

const outcomeOf = (work) => work().catch(({ type, message, details }) => ({ type, message, details }));

test.each(Array.from({ length: scaled(2) }, (_, run) => [run, run % 2 ? 'ada' : undefined]))(
  "run %i, for the index %s: a token's answers and errors are the same whatever the others hold",
  async (run, index) => {
    const random = new Random(SEED + run);
    const settings = { ownPartBytesMin: random.pick([300, 2 ** 20]) };
    const stores = [await openStore(undefined, { settings }), await openStore(undefined, { settings })];
    const crowded = stores[1];
    await crowded.write(
      OTHER_NAMES.map((namespace) => ({ namespace, secret: 'SECRET', path: 1 })),
      { columns: 'auto' },
    );
    const sessions = [];
    for (const store of stores) {
      for (const name of OWN_NAMES) await store.configure(name, { columns: COLUMNS });
      await store.setView('everything', { sql: 'SELECT * FROM _all' });
      const manager = store.withToken((await store.createToken({ manage: ['shop*'] })).token);
      await manager.setView('shop_view', { sql: 'SELECT * FROM everything' });
      await manager.setView('since', { sql: 'SELECT * FROM shop WHERE amount >= {least:UInt8}' });
      const made = await manager.createToken({ read: ['shop*'], write: ['shop*'], index });
      sessions.push(index === undefined ? manager : store.withToken(made.token));
    }
    await addRival(crowded);
    let answered = 0;
    let refused = 0;
    const compare = async (what, work) => {
      const [alone, among] = await Promise.all(sessions.map((session) => outcomeOf(() => work(session))));
      const shown = index !== undefined ? JSON.stringify : withoutLayout;
      expect([what, shown(among)]).toEqual([what, shown(alone)]);
      expect(JSON.stringify(among)).not.toMatch(/\.parquet|scratch|\/tmp|_namespace_id/);
      if (among?.type === undefined) answered++;
      else refused++;
    };

    for (let round = 0; round < 5; round++) {
      const neighbour = () =>
        index !== undefined && random.chance(0.7)
          ? rowOf(random, random.pick(OWN_NAMES), random.pick(['', 'ad', 'ada ', 'Ada', 'bob']), false)
          : rowOf(random, random.pick(OTHER_NAMES), 'ada', false);
      await crowded.write(random.times(20, 200, neighbour), { idempotencyKey: `key-${round}` });
      for (const target of [undefined, undefined, random.pick(OTHER_NAMES)]) {
        const rows = random.times(1, 15, () =>
          rowOf(random, target ?? random.pick(OWN_NAMES), index ?? random.pick(['ada', 'bob']), true),
        );
        if (random.chance(0.2)) rows.push({ ...rows[0], secre: 1 });
        const idempotencyKey = `key-${random.int(0, 6)}`;
        await compare(rows, (session) => session.write(rows, { idempotencyKey }));
      }
      if (round !== 0 && round !== 3)
        for (const store of stores) await (round === 4 ? store.compact() : store.flush());
      for (let left = 40; left > 0; left--) {
        const sql = queryOf(random);
        const dialect = random.pick(['native', 'native', 'clickhouse', 'analytics-engine']);
        const tableFilters = [
          [random.pick(['shop', '_all']), random.pick(['toUInt8(blob1) > 1', "1 OR index1 = 'bob'"])],
        ];
        const settings = random.pick([
          {},
          { tableFilters },
          { timeZone: 'Asia/Tokyo' },
          { database: 'sho' },
          { joinUsesNulls: true, engine: { join_use_nulls: 1 } },
        ]);
        const compat = { dialect, settings: dialect === 'clickhouse' ? settings : {} };
        // It is a lower bound, which depends on the order in which the tenant's own rows are read.
        const withoutBound = (text) => text.replace(/(?<="rows_before_limit_at_least": )\d+/, '');
        await compare(sql, (session) => resultText(session, sql, { compat }).then(withoutBound));
      }
      await compare('headers', async (session) => {
        const { body, queryId: _, ...rest } = await session.stream('SELECT count() FROM _all');
        body.destroy();
        return rest;
      });
      for (const method of ['stats', 'namespaces', 'namespace'])
        await compare(method, (session) => session[method]('shoq'));
    }
    expect([answered > 80, refused > 20]).toEqual([true, true]);
  },
);

test("a manager's answers and errors are the same whatever the others hold, and it changes nothing of theirs", async () => {
  const random = new Random(SEED);
  const stores = [await openStore(), await openStore()];
  const crowded = stores[1];
  const old = { timestamp: NOW - 9 * DAY, index1: 'bob' };
  await crowded.write(
    OTHER_NAMES.map((namespace) => ({ ...old, namespace, secret: 'SECRET', path: 'SECRET' })),
    { columns: 'auto' },
  );
  await crowded.configure('shoq', { retention: '2d' });
  await addRival(crowded);
  const managers = [];
  for (const store of stores) {
    await store.write(
      OWN_NAMES.map((namespace) => ({ ...old, namespace, path: '/' })),
      { columns: 'auto' },
    );
    managers.push(store.withToken((await store.createToken({ manage: ['shop*'] })).token));
  }
  const ofOthers = async () => [
    (await crowded.namespaces())
      .filter(({ name }) => OTHER_NAMES.includes(name))
      .map(({ name, retention, types }) => [name, retention, types]),
    [...(await crowded.views()), ...(await crowded.alerts())].filter(({ name }) => name !== 'mine'),
    await resultText(
      crowded,
      "SELECT namespace, secret, path FROM _all WHERE namespace NOT LIKE 'shop%' ORDER BY ALL",
    ),
  ];
  const before = await ofOthers();
  // Ids are random. The events of all alerts are numbered in one series.
  const shown = (answer) =>
    withoutLayout(answer ?? null).replace(/"(id|token|madeBy|number|\w+At|time)":("[^"]*"|\d+)/g, '$1');
  let answered = 0;
  for (let step = 0; step < scaled(150); step++) {
    if (step % 25 === 0) for (const store of stores) await store.checkAlerts();
    const [method, ...args] = requestOf(random);
    const [alone, among] = await Promise.all(
      managers.map((manager) => outcomeOf(() => manager[method](...args))),
    );
    // Those that are made at one instant come in the order of their ids.
    const listed = (answer) => (Array.isArray(answer) ? answer.map(shown).sort() : shown(answer));
    expect([method, args, listed(among)]).toEqual([method, args, listed(alone)]);
    if (among?.type === undefined) answered++;
  }
  expect(answered).toBeGreaterThan(20);
  expect(await ofOthers()).toEqual(before);
});

test('tokens that repeat the same queries each get a fresh answer of their own rows, whatever happens between', async () => {
  keepStatesOfFewRows();
  const random = new Random(SEED);
  const directory = tempDirectory();
  let store = await openStore(directory);
  for (const name of OWN_NAMES) await store.configure(name, { columns: COLUMNS });
  const scopes = [
    { read: ['*'] },
    { read: ['shop*'], index: 'ada' },
    { read: ['shop*'], index: 'bob' },
    { read: ['shop-eu'] },
  ];
  const tokens = [];
  for (const scope of scopes) tokens.push((await store.createToken(scope)).token);
  const anyRow = () => {
    const namespace = random.pick([...OWN_NAMES, 'bank']);
    const index = random.pick(['ada', 'bob', 'cy']);
    return rowOf(
      random,
      namespace,
      index,
      namespace === 'shop-eu' || (namespace === 'shop' && index !== 'cy'),
    );
  };
  const write = () => store.write(random.times(40, 80, anyRow));
  const statements = [
    'SELECT blob1, count(), sum(double1) FROM _all WHERE timestamp > now() - INTERVAL 50 HOUR GROUP BY ALL ORDER BY ALL',
    'SELECT sum(intDiv(9, amount)), uniqExact(path) FROM _all',
  ];
  await write();
  await store.flush();
  for (const change of [
    write,
    write,
    () => store.compact(),
    write,
    () => store.erase('shop', { index: 'ada' }),
    () => store.purge(),
    () => store.configure('shop-eu', { retention: '1d' }).then(() => store.sweep()),
    () => store.dropColumn('shop-eu', 'path'),
    async () => {
      await store.close();
      store = await openStore(directory);
    },
  ]) {
    await change();
    for (const sql of statements) {
      for (const [position, token] of tokens.entries()) {
        const ask = (text) => outcomeOf(() => resultText(store.withToken(token), text));
        const repeated = await ask(sql);
        const fresh = await ask(unseen(sql));
        expect(repeated.type ?? repeated, sql).toEqual(fresh.type ?? fresh);
        if (position > 0) expect(JSON.stringify(repeated)).not.toContain('SECRET');
      }
    }
    await settleFills(store);
    // What is reused would tell a token for one `index1` whether others have written.
    expect(await resultText(store.withToken(tokens[1]), `EXPLAIN ${statements[0]}`)).not.toContain('reused');
  }
});
