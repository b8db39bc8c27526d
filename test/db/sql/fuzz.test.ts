import { expect, test } from 'vitest';
import { buildOutline } from '../../../src/db/sql/outline.js';
import { parseStatement } from '../../../src/db/sql/parse.js';
import { printQuery } from '../../../src/db/sql/printer.js';
import { SqlError } from '../../../src/db/sql/sql-error.js';
import { TallyhouseError } from '../../../src/index.js';
import { generateQuery } from '../../support/generate.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { failureOf, resultText, sharedStore } from '../../support/store.js';
import { STATEMENTS } from './statements.js';

const shared = sharedStore(
  async (store) => {
    await store.write([
      { namespace: 'web', index1: 'c1', double1: 1 },
      { namespace: 'api', blob1: 'x' },
    ]);
    await store.flush();
    await store.write('web', [{ index1: 'c2' }]);
  },
  { queryMsMax: 5000 },
);

const wordsOf = (sql) => sql.match(/'(?:[^'\\]|\\.)*'|\w+|\s+|[\s\S]/g);
const WORDS = [
  ...STATEMENTS.flatMap(wordsOf),
  ...[
    '\0',
    '\ud800',
    '\\',
    '`',
    '"',
    '/*',
    '{p:String}',
    '{p:Array(Int8)}',
    '$',
    '__proto__',
    'constructor',
    '1e999',
    '\\x',
  ],
];
const PARAMS = { p: "[1, '" };

function mutated(random, sql) {
  const words = wordsOf(sql);
  for (let edits = random.int(1, 3); edits > 0; edits--) {
    const at = random.int(0, words.length);
    random.oneOf(
      () => words.splice(at, random.int(1, 3)),
      () => words.splice(at, 1, random.pick(WORDS)),
      () => words.splice(at, 0, ' ', random.pick(WORDS), ' '),
      () => words.splice(at, 0, ...words.slice(at, at + random.int(1, 9))),
      () => words.splice(at, 0, String.fromCharCode(random.int(0, 0x2100))),
    );
  }
  return words.join('');
}

/** Undefined if the parser or the checker refuses it, which they may do in one way only. */
function reprinted(sql) {
  try {
    const { command } = parseStatement(sql, PARAMS);
    if (command.kind !== 'select') return undefined;
    const { commonTableOf } = buildOutline(command.query);
    return printQuery(command.query, {
      nowMs: 0,
      commonTableOf,
      hiddenFrom: new Map(),
      tableSql: () => 'SELECT 1',
    });
  } catch (error) {
    if (!(error instanceof SqlError)) throw new Error(`${JSON.stringify(sql)}: ${error.stack}`);
    expect(error.at).toBeLessThanOrEqual(sql.length);
    return undefined;
  }
}

test('broken SQL meets only clean errors, and what passes is printed as plain ASCII', {
  timeout: scaled(120_000),
}, () => {
  const random = new Random(seedFor('parser fuzz'));
  let passed = 0;
  for (let run = 0; run < scaled(20_000); run++) {
    const printed = reprinted(
      mutated(random, run % 4 === 0 ? generateQuery(random) : random.pick(STATEMENTS)),
    );
    if (printed === undefined) continue;
    passed++;
    expect(printed).toMatch(/^[ -~]+$/);
    expect(printed.replace(/'[^']*'|`[^`]*`/g, '')).not.toMatch(/['"`;#\\$]|--|\/\*|\/\//);
  }
  expect(passed).toBeGreaterThan(scaled(1000));
});

test('odd SQL that parses gets an answer or a clean error from the whole store', {
  timeout: scaled(120_000),
}, async () => {
  const random = new Random(seedFor('query fuzz'));
  let answered = 0;
  for (let asked = 0; asked < scaled(500); ) {
    const sql = mutated(random, random.pick(STATEMENTS));
    if (reprinted(sql) === undefined) continue;
    asked++;
    const error = await resultText(shared.store, sql, { params: PARAMS }).then(
      () => undefined,
      (failure) => failure,
    );
    if (error === undefined) answered++;
    else {
      expect(error, sql).toBeInstanceOf(TallyhouseError);
      expect(error.type, `${sql}\n${error.cause?.message}`).toMatch(
        /^(invalid-sql|query-timeout|query-memory)$/,
      );
      expect(error.message, sql).not.toMatch(/parquet|scratch|tallyhouse-test|_block_/);
    }
  }
  expect(answered).toBeGreaterThan(scaled(100));
});

const nested = (open, middle, close, depth) => open.repeat(depth) + middle + close.repeat(depth);

test.each([
  ['size', `SELECT '${'x'.repeat(2 ** 20)}'`, /1 MiB/],
  ['brackets', `SELECT ${nested('(', '1', ')', 100_000)}`, /nested more than 200/],
  ['arrays', `SELECT ${'['.repeat(100_000)}`, /nested more than 200/],
  ['calls', `SELECT ${nested('abs(', '1', ')', 201)}`, /nested more than 200/],
  ['NOT', `SELECT ${'NOT '.repeat(100_000)}1`, /nested more than 200/],
  ['signs', `SELECT ${'- '.repeat(100_000)}x`, /nested more than 200/],
  ['CASE', `SELECT ${'CASE WHEN '.repeat(50_000)}`, /nested more than 200/],
  ['subqueries', `SELECT * FROM ${nested('(SELECT * FROM ', 'web', ')', 5000)}`, /nested more than 200/],
  ['unions', nested('(', 'SELECT 1', ')', 100_000), /nested more than 200/],
  ['types', `SELECT CAST(1, '${nested('Array(', 'Int8', ')', 50_000)}')`, /nested more than 200/],
  ['a chain of +', `SELECT 1${'+1'.repeat(100_000)}`, /over 1000 levels/],
  ['a chain of casts', `SELECT x${'::Int8'.repeat(100_000)}`, /over 1000 levels/],
  ['a list', `SELECT [${'1,'.repeat(400_000)}1]`, /more than 200,000 parts/],
  [
    'BETWEEN, which doubles',
    `SELECT ${nested('(', '1', ' BETWEEN 0 AND 2)', 60)}`,
    /more than 200,000 parts/,
  ],
  ['a name', `SELECT ${'a'.repeat(2000)}`, /1024 characters/],
  ['a number', `SELECT ${'9'.repeat(500_000)}`, /1024 characters/],
  ['steps of a star', `SELECT * ${'APPLY abs '.repeat(40)} FROM web`, /may have 32/],
  [
    'named lambdas, which double',
    `WITH x -> [x, x] AS f0, ${Array.from({ length: 60 }, (_, n) => `x -> f${n}(f${n}(x)) AS f${n + 1}`)} SELECT f60(1)`,
    /more than 200,000 parts/,
  ],
  [
    'named lambdas, which nest',
    `WITH x -> -x AS f0, ${Array.from({ length: 60 }, (_, n) => `x -> f${n}(f${n}(x)) AS f${n + 1}`)} SELECT f60(1)`,
    /over 1000 levels/,
  ],
  ['tables', Array(300).fill('SELECT 1 FROM web').join(' UNION ALL '), /256 tables/],
])('SQL past the limit on %s is refused before the engine sees it', async (_, sql, reason) => {
  // Crosses 'limits SQL_BYTES_MAX', 'limits NESTING_MAX', 'limits HEIGHT_MAX', 'limits NODES_MAX',
  // 'limits NAME_LENGTH_MAX', 'limits TABLES_MAX', 'parse-star STEPS_MAX'.
  const error = await failureOf(shared.store.query(sql));
  expect(error).toBeInstanceOf(TallyhouseError);
  expect(error.message).toMatch(reason);
  expect(error.cause).toBeUndefined();
});

test('a parameter counts toward the size each time it is used', async () => {
  const sql = `SELECT ${Array(20).fill('{p:String}').join()}`;
  const error = await failureOf(shared.store.query(sql, { params: { p: 'x'.repeat(100_000) } }));
  expect(error.type).toBe('too-large');
});

test('aliases that double at each step do not hold up the planner', async () => {
  const aliases = Array.from({ length: 80 }, (_, n) => `(a${n} OR a${n}) AS a${n + 1}`);
  const { data } = await shared.store.query(
    `EXPLAIN WITH index1 = 'c1' AS a0, ${aliases} SELECT 1 FROM web WHERE a80`,
  );
  expect(data[0].index1).toBe('any');
});
