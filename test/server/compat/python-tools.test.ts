import { execFile, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { canRun } from '../../support/outside.js';
import { fillForBi, STAR, totalsSince } from './bi-data.js';

const PYTHON = process.env.TEST_PYTHON ?? 'python3';
const hasSqlAlchemy = canRun('SQLAlchemy with pandas', [
  PYTHON,
  '-c',
  'import clickhouse_connect, pandas, sqlalchemy',
]);
/** With Arrow it takes a gigabyte, so CI goes without it, and bi-tools.test.ts replays its requests. */
const hasIbis = spawnSync(PYTHON, ['-c', 'import ibis.backends.clickhouse']).status === 0;

const shared = sharedServer(fillForBi);

async function run(script, rights) {
  const { token } = await shared.store.createToken({ read: ['ev', 'orders'], ...rights });
  const args = [fileURLToPath(new URL(script, import.meta.url)), new URL(shared.url).port, token];
  const { stdout } = await promisify(execFile)(PYTHON, args, {
    env: { ...process.env, TZ: 'UTC', no_proxy: '127.0.0.1' },
  });
  return JSON.parse(stdout);
}

test.runIf(hasSqlAlchemy)('SQLAlchemy reflects a table and queries it, and pandas reads it', async () => {
  expect(await run('sqlalchemy_check.py')).toEqual({
    columns: STAR,
    byCountry: totalsSince('2026-03-09T00:00:00Z'),
    frame: [
      ['u0', 0],
      ['u1', 1],
    ],
    text: [[120]],
  });
});

test.runIf(hasSqlAlchemy)("pandas' to_sql appends to a table that its get_schema made", async () => {
  const rows = [
    [0, '2026-03-10 11:00:00', "it's 100% \\ é", 1.5, '9007199254740993', '1', '17'],
    [1, '2026-03-10 11:00:01', '', null, '2', '0', '17'],
  ];
  expect(await run('to_sql_check.py', { read: ['analytics__*'], write: ['analytics__*'] })).toEqual({
    bulk: rows,
    single: rows,
  });
});

test.runIf(hasIbis)(
  'ibis lists, previews, groups, joins and samples, also with a token that may write',
  async () => {
    expect(await run('ibis_check.py', { write: ['ev'] })).toEqual({
      tables: ['ev', 'orders'],
      columns: STAR,
      byCountry: totalsSince('2026-03-09T00:00:00Z'),
      arrow: [0, 1],
      joined: 30,
      bySql: [120],
      sampled: expect.toSatisfy((rows) => rows > 20 && rows < 100),
    });
  },
);
