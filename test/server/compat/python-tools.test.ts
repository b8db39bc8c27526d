import { expect, test } from 'vitest';
import { sharedServer } from '../../support/http.js';
import { canRun } from '../../support/outside.js';
import { fillForBi, STAR, totalsSince } from './bi-data.js';
import { PYTHON, runScript } from './python-scripts.js';

const hasSqlAlchemy = canRun('SQLAlchemy with pandas', [
  PYTHON,
  '-c',
  'import clickhouse_connect, pandas, sqlalchemy',
]);

const shared = sharedServer(fillForBi);

test.runIf(hasSqlAlchemy)('SQLAlchemy reflects a table and queries it, and pandas reads it', async () => {
  expect(await runScript(shared, 'sqlalchemy_check.py')).toEqual({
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
  expect(
    await runScript(shared, 'to_sql_check.py', { read: ['analytics__*'], write: ['analytics__*'] }),
  ).toEqual({
    bulk: rows,
    single: rows,
  });
});
