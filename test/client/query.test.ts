import { expect, test } from 'vitest';
import { TallyhouseError } from '../../client/src/index.js';
import { eventually, serve } from '../support/processes.js';
import { failureOf, tempDirectory } from '../support/store.js';
import { clientOf, listen } from './support.js';

const direct = async () => clientOf((await serve(tempDirectory())).url).client;

const TEXTS = [
  '',
  "it's",
  '"q"',
  'a\\',
  "\\'",
  '\\n\\x41',
  'a\nb\r\t\0',
  'a+b &c=%20#',
  'é€😀',
  "'] OR 1",
  'NULL',
  '[1]',
];
const TIME = new Date('2026-03-10T23:30:00.250Z');

test('parameters arrive as they were given', async () => {
  const client = await direct();
  const cases = [
    ...TEXTS.map((text) => ['String', text, text]),
    ['String', '\\N', '\\N'],
    ['Array(String)', [...TEXTS, '\\N'], [...TEXTS, '\\N']],
    ['Float64', -1.5e-7, -1.5e-7],
    ['Array(Float64)', [1e21, -0.25, 3], [1e21, -0.25, 3]],
    ['UInt64', 2n ** 64n - 1n, '18446744073709551615'],
    ['Array(Int64)', [-(2n ** 63n)], ['-9223372036854775808']],
    ['Bool', true, true],
    ['UInt8', false, 0],
    ['Array(Bool)', [true, false], [true, false]],
    ['DateTime', TIME, '2026-03-10 23:30:00'],
    ['DateTime64(3)', TIME, '2026-03-10 23:30:00.250'],
    ["DateTime('Asia/Tokyo')", TIME, '2026-03-11 08:30:00'],
    ['Date', TIME, '2026-03-10'],
    ['Date32', TIME, '2026-03-10'],
    ['Array(Date)', [TIME], ['2026-03-10']],
    ['Array(DateTime)', [TIME], ['2026-03-10 23:30:00']],
    ['Nullable(String)', null, null],
    ['Array(Array(Nullable(String)))', [[], ["'", null]], [[], ["'", null]]],
    ['Array(Tuple(String, UInt8))', [['a', 1]], [['a', 1]]],
  ];
  for (const [type, given, expected] of cases) {
    const result = await client
      .query(`SELECT {p:${type}} AS v`, { params: { p: given } })
      .catch((error) => ({ data: error }));
    expect.soft(result.data, type).toEqual([{ v: expected }]);
  }
});

test('a date is cut to its day only for the parameter that is a Date', async () => {
  const client = await direct();
  const { data } = await client.query('SELECT { day : Date } AS d, {time:DateTime} AS t', {
    params: { day: TIME, time: TIME },
  });
  expect(data).toEqual([{ d: '2026-03-10', t: '2026-03-10 23:30:00' }]);
  const both = client.query('SELECT {p:Date}, {p:DateTime}', { params: { p: TIME } });
  await expect(both).rejects.toMatchObject({ type: 'invalid-sql' });
});

test('a value that cannot arrive as given is refused unsent', async () => {
  const { url, requests } = await listen((_, response) => response.end());
  const { client } = clientOf(url);
  const circle = [];
  circle.push(circle);
  for (const p of ['\ud800', Number.NaN, new Date('x'), {}, [undefined], circle]) {
    await expect(client.query('SELECT {p:String}', { params: { p } })).rejects.toMatchObject({
      type: 'invalid-argument',
    });
  }
  for (const [type, p] of [
    ['String', null],
    ['Nullable(String)', '\\N'],
  ]) {
    await expect(client.query(`SELECT {p:${type}}`, { params: { p } })).rejects.toThrow('Nullable');
  }
  await expect(client.query("SELECT '\ud800'")).rejects.toMatchObject({ type: 'invalid-sql' });
  await expect(client.query('SELECT {p:String}', { p: 'a' })).rejects.toThrow('go in params');
  expect(requests).toEqual([]);
});

test('a failure has its type, status and place', async () => {
  const client = await direct();
  const error = await failureOf(client.query('SELECT\n  {whom:String}', { params: { who: 'a' } }));
  expect(error).toBeInstanceOf(TallyhouseError);
  expect(error).toMatchObject({
    type: 'invalid-sql',
    status: 400,
    details: { line: 2, column: 3, suggestion: 'who' },
  });
  await expect(client.query('SELECT 1 FORMAT CSV')).rejects.toMatchObject({ type: 'invalid-argument' });
});

test.each([
  ['network', (response) => response.write('{"meta":[],"data":[', () => response.destroy())],
  ['unexpected-response', (response) => response.end('<html>')],
])('a broken answer is the error %s', async (type, answer) => {
  const { url } = await listen((_, response) => answer(response));
  await expect(clientOf(url).client.query('SELECT 1')).rejects.toMatchObject({ type });
});

test('a signal ends the query and its connection', async () => {
  let isGone = false;
  const { url, requests } = await listen((_, response) =>
    response.on('close', () => {
      isGone = true;
    }),
  );
  const stop = new AbortController();
  const failure = failureOf(clientOf(url).client.query('SELECT 1', { signal: stop.signal }));
  await eventually(() => requests.length === 1);
  stop.abort(new Error('Enough'));
  expect(await failure).toBe(stop.signal.reason);
  await eventually(() => isGone);
});
