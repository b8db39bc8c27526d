import { expect, test } from 'vitest';
import {
  generateCondition,
  generateQuery,
  generateRows,
  NAMES,
  NAMESPACES,
  withClockAt,
} from '../../support/generate.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { comparable, referenceEngine } from '../../support/reference.js';
import { keepStatesOfFewRows, reusedBy, settleFills, unseen } from '../../support/reuse.js';
import {
  DAY,
  hostAt,
  NOW,
  openStore,
  partFiles,
  recordingLogger,
  resultText,
  tempDirectory,
} from '../../support/store.js';

const reference = referenceEngine();
const seed = seedFor('model');

/** Whether plain ClickHouse answered. Where it refuses a query, pruning may spare us the rows that fail. */
async function expectSameAnswer(store, sql, nowMs) {
  const expected = await reference.result(withClockAt(sql, nowMs)).catch(() => undefined);
  if (expected === undefined) return false;
  const text = await resultText(store, sql, { format: 'JSONCompact' }).catch((error) => {
    throw new Error(`${sql}\n${error.message}\n${error.cause?.message}`);
  });
  expect(comparable(text), sql).toEqual(expected);
  return true;
}

function randomSettings(random) {
  return {
    flushBytes: random.pick([1, 5000, 2 ** 25]),
    flushIntervalMs: random.pick([5, Number.POSITIVE_INFINITY]),
    headBytesMax: random.pick([10_000, 2 ** 27]),
    writeWaitMsMax: 60_000,
    ownPartBytesMin: random.pick([200, 2000, 2 ** 20]),
    sharedPartBytesMax: random.pick([1500, 2 ** 24]),
    sharedPartsMax: random.pick([0, 3, 24]),
    packBytesMax: random.pick([0, 3000, 2 ** 22]),
    partBytesMax: random.pick([1000, 2 ** 28]),
    mergeIntervalMs: random.pick([10, Number.POSITIVE_INFINITY]),
    checkpointIntervalMs: random.pick([0, 1000, Number.POSITIVE_INFINITY]),
    logSegmentBytesMax: random.pick([1, 4000, 2 ** 25]),
  };
}

test.each(Array.from({ length: scaled(2) }, (_, run) => run))(
  'run %i: writes, flushes, merges and restarts never change an answer',
  async (run) => {
    const random = new Random(seed + run);
    const directory = tempDirectory();
    const host = hostAt(NOW);
    const logger = recordingLogger();
    const reopen = () => openStore(directory, { host, logger, settings: randomSettings(random) });
    let store = await reopen();
    await reference.reset(NAMESPACES, NAMES);
    for (const name of NAMESPACES) await store.configure(name, { columns: NAMES });

    const written = [];
    let asked = 0;
    let answered = 0;
    const write = async () => {
      const batches = random.times(1, 3, () =>
        generateRows(
          random,
          random.int(1, 40),
          random.times(1, 4, () => random.pick(NAMESPACES)),
        ),
      );
      await Promise.all(batches.map((rows) => store.write(rows)));
      await reference.insert(batches.flat());
      written.push(...batches.flat());
    };
    const query = async () => {
      asked++;
      if (await expectSameAnswer(store, generateQuery(random), host.timeMs)) answered++;
    };
    for (let step = 0; step < 36; step++) {
      await random.oneOf(
        ...[write, write, write, write],
        () => store.flush(),
        () => Promise.all([store.flush(), query()]),
        () => Promise.all([store.compact(), query().then(query)]),
        () => store.close().then(async () => Object.assign(store, await reopen())),
        () => Object.assign(host, { timeMs: host.timeMs + random.pick([1, 400_000, DAY]) }),
      );
      await query();
    }

    await store.close();
    store = await openStore(directory, { host });
    await store.compact();
    const stats = await store.stats();
    expect(stats.rows).toBe(written.length);
    expect(stats.partitions).toBe(
      new Set(written.map((row) => `${row.namespace} ${Math.floor(row.timestamp / DAY)}`)).size,
    );
    const auditParts = (await store.namespace('_audit')).parts;
    expect(partFiles(directory)).toHaveLength(stats.parts + auditParts);
    expect(answered).toBeGreaterThan(asked * 0.7);
    expect(logger.lines.filter((line) => line.level !== 'info')).toEqual([]);
  },
);

/** An aggregation whose window slides with the clock. `n` is an automatic column, which some rows lack. */
function generatePanel(random) {
  const since = random.pick([`${random.int(1, 250)} HOUR`, `${random.int(1, 14_000)} MINUTE`, '100 DAY']);
  const terms = [
    `timestamp ${random.pick(['>', '>='])} now() - INTERVAL ${since}`,
    ...(random.chance(0.4) ? [`timestamp <= now() - ${random.int(0, 50_000)}`] : []),
    ...(random.chance(0.4)
      ? [random.pick(['cost >= 0', "index1 > 'a'", "path != '/'", 'toHour(timestamp) < 9'])]
      : []),
  ];
  const keys = ['namespace', 'customer', 'path', 'toDate(timestamp)', 'toStartOfHour(at_time)', 'n % 2'];
  const values = ['count()', 'sum(n)', 'avg(cost)', 'min(_timestamp_ms)', 'max(path)', 'uniqExact(index1)'];
  const items = [
    ...random.times(0, 2, () => random.pick(keys)),
    'sum(double1)',
    ...random.times(1, 3, () => random.pick(values)),
  ];
  return `SELECT ${items} FROM ${random.pick(['_all', '_all', 'a'])} WHERE ${terms.join(' AND ')} GROUP BY ALL ORDER BY ALL`;
}

test.each(Array.from({ length: scaled(1) }, (_, run) => run))(
  'run %i: whatever happens between its runs, a repeated query gets the answer of a fresh one',
  async (run) => {
    keepStatesOfFewRows();
    const random = new Random(seed + run);
    const directory = tempDirectory();
    const host = hostAt(NOW);
    const logger = recordingLogger();
    const settings = {
      ownPartBytesMin: random.pick([200, 2 ** 20]),
      packBytesMax: random.pick([0, 2 ** 22]),
    };
    let store = await openStore(directory, { host, logger, settings });
    const namespaces = NAMESPACES.slice(0, 2);
    for (const name of namespaces) await store.configure(name, { columns: NAMES });
    const write = () => {
      const rows = generateRows(random, random.int(5, 60), namespaces).map((row, at) => ({
        ...row,
        namespace: namespaces[at % 2],
        ...(at % 3 < 2 && { n: random.int(1, 99), m: random.int(1, 99) }),
      }));
      return store.write(rows, { columns: 'auto', onError: 'skip' });
    };
    const anyName = () => random.pick(namespaces);
    const changes = [
      write,
      write,
      () => write().then(() => store.flush()),
      () => store.compact(),
      () => store.erase(anyName(), { index: random.pick(['a', 'b', 'Z']) }),
      () => store.purge(),
      () => store.configure(anyName(), { retention: `${random.int(6, 10)}d` }).then(() => store.sweep()),
      () => store.dropColumn(anyName(), 'n').then(write),
      async () => {
        const name = anyName();
        for (const [from, to] of ['nx', 'mn', 'xm']) await store.renameColumn(name, from, { name: to });
      },
      async () => {
        await store.close();
        store = await openStore(directory, { host, logger, settings });
      },
    ];
    const statements = [
      ...random.times(3, 3, () => generatePanel(random)),
      generateQuery(random, namespaces),
    ];
    const outcomeOf = (sql) => resultText(store, sql).then(comparable, ({ type }) => type);
    let fromStates = 0;
    async function expectFreshAnswers() {
      for (const sql of statements) {
        if ((await reusedBy(store, sql).catch(() => {})) === 'states') fromStates++;
        expect(await outcomeOf(sql), sql).toEqual(await outcomeOf(unseen(sql)));
      }
    }

    await write().then(write);
    await store.flush();
    // Each change comes once, and then some come again. It meets warm caches, and sometimes a fill.
    const order = changes.map((change) => [random.next(), change]).sort(([a], [b]) => a - b);
    for (const change of [
      ...order.map(([, each]) => each),
      ...random.times(4, 4, () => random.pick(changes)),
    ]) {
      host.timeMs += random.pick([1000, 60_000, 1_500_000, DAY / 5]);
      await expectFreshAnswers();
      if (random.chance(0.8)) await settleFills(store);
      await change();
      await expectFreshAnswers();
    }
    expect(fromStates).toBeGreaterThan(5);
    expect(await reusedBy(store, statements[0])).toBe('answer');
    expect(logger.lines.filter((line) => line.level === 'error' || /states/.test(line.message))).toEqual([]);
  },
);

test('pruning never changes an answer, with a part for each few rows', {
  timeout: scaled(120_000),
}, async () => {
  const random = new Random(seed);
  const store = await openStore(undefined, { settings: { ownPartBytesMin: 0, packBytesMax: 0 } });
  const namespaces = NAMESPACES.slice(0, 3);
  await reference.reset(namespaces, NAMES);
  for (const name of namespaces) await store.configure(name, { columns: NAMES });
  for (const isFlushed of [true, true, false]) {
    const rows = generateRows(random, 70, namespaces);
    await Promise.all([store.write(rows), reference.insert(rows)]);
    if (isFlushed) await store.flush();
  }

  const runs = scaled(150);
  let answered = 0;
  let pruned = 0;
  for (let run = 0; run < runs; run++) {
    const sql = `SELECT count(), sum(double1) FROM _all WHERE ${generateCondition(random, undefined, random.pick([0, 0, 1, 2]))}`;
    if (!(await expectSameAnswer(store, sql, NOW))) continue;
    const [plan] = (await store.query(`EXPLAIN ${sql}`)).data;
    answered++;
    if (Number(plan.parts_read) < Number(plan.parts_stored)) pruned++;
  }
  expect(answered).toBeGreaterThan(runs * 0.8);
  expect(pruned).toBeGreaterThan(runs * 0.4);
});
