/** The console's logic that needs no browser. */
import { expect, test } from 'vitest';
import { kindOf } from '../../console/src/api/column-kinds.js';
import { buildPlot } from '../../console/src/pages/query/result-plot.js';
import { inferShape } from '../../console/src/pages/query/result-shape.js';
import { readDuration } from '../../console/src/ui/fields.js';
import { buildTree, listFrames, microsUnder } from '../../console/src/ui/flame-tree.js';

const columnsOf = (...types) => types.map((type, at) => ({ name: `c${at}`, type, kind: kindOf(type) }));
const TIME_AND_TWO = columnsOf('DateTime', 'UInt16', 'UInt64');

test.each([
  ['toStartOfHour(timestamp) AS h, status, count() FROM t GROUP BY h, status', 3600, { 2: 0 }],
  ['toDate(timestamp), status AS "a b", sum(n) FROM t GROUP BY 1, "a b"', 86_400, { 2: 0 }],
  ["date_trunc('month', timestamp), sum(a), sum(a) / count() FROM t GROUP BY 1", 'month', { 1: 0, 2: null }],
  [
    'toStartOfInterval(timestamp, INTERVAL 5 MINUTE), avg(a), uniq(b) FROM t GROUP BY ALL',
    300,
    { 1: null, 2: 0 },
  ],
  [
    'toStartOfHour(timestamp) AS h, status, count() AS n FROM t GROUP BY h, status HAVING n > 5',
    3600,
    { 2: null },
  ],
  ['toStartOfHour(timestamp) AS h, status, count() FROM t GROUP BY h, status LIMIT 5', 3600, { 2: null }],
  [
    "toStartOfHour(timestamp) AS h, 1 AS limit, countIf(a = ') LIMIT,') -- LIMIT\nFROM t GROUP BY 1, 2",
    3600,
    { 2: 0 },
  ],
  ['toStartOfHour(timestamp) + 5, status, sum(a) OVER () FROM t GROUP BY 1, 2', undefined, { 2: null }],
  [
    '* FROM (SELECT toStartOfHour(timestamp), a, count() FROM t GROUP BY 1, 2)',
    undefined,
    { 1: null, 2: null },
  ],
  [
    'toDate(t), a, count() FROM t GROUP BY 1, 2 UNION ALL SELECT now(), 1, 2',
    undefined,
    { 1: null, 2: null },
  ],
])('the step, and what an empty one means, in SELECT %s', (sql, step, empties) => {
  const shape = inferShape(`SELECT ${sql}`, TIME_AND_TWO);
  expect([shape.step, Object.fromEntries(shape.amounts.map(({ at, empty }) => [at, empty]))]).toEqual([
    step,
    empties,
  ]);
});

function plotOf(type, rows, shape, isCut = false) {
  const result = { columns: columnsOf(type, 'UInt64'), rows, isCut };
  const { x, series, timelessRows } = buildPlot(result, { amounts: [{ at: 1, empty: 0 }], ...shape });
  return [x.map((time) => new Date(1000 * time).toISOString().slice(0, 13)), series[0].values, timelessRows];
}

test("days in a zone are dates across a change of its clock, and a subtotal's 1970 is not drawn", () => {
  const rows = [
    ['2026-03-07 00:00:00', '1'],
    ['2026-03-09 00:00:00', '2'],
    ['1969-12-31 19:00:00', '3'],
  ];
  expect(plotOf("DateTime('America/New_York')", rows, { step: 86_400, hasSubtotals: true })).toEqual([
    ['2026-03-07T00', '2026-03-08T00', '2026-03-09T00'],
    [1, 0, 2],
    1,
  ]);
});

test('a cut result has gaps in place of zeros, and ends with its rows', () => {
  const rows = [
    ['2025-12-01', '1'],
    ['2026-02-01', '2'],
  ];
  expect(plotOf('Date', rows, { step: 'month', period: [0, 2e9] }, true)).toEqual([
    ['2025-12-01T00', '2026-01-01T00', '2026-02-01T00'],
    [1, null, 2],
    0,
  ]);
});

test('a duration is read in any case, but "1M" is not guessed at', () => {
  const typed = ['7D', ' 2 Weeks ', 'Forever', 'never', '15 min', '15m', '1M', '1 month', ' '];
  expect(typed.map(readDuration)).toEqual([
    '7d',
    '2w',
    'forever',
    'forever',
    '15m',
    '15m',
    '1M',
    '1 month',
    undefined,
  ]);
});

test('the time of a found frame under another found frame counts once', () => {
  const root = buildTree([
    { frames: ['read', 'x', 'read'], micros: 5 },
    { frames: ['write', 'read'], micros: 2 },
    { frames: ['write'], micros: 10 },
  ]);
  expect(microsUnder(new Set(listFrames(root).filter(({ name }) => name === 'read')))).toBe(7);
});
