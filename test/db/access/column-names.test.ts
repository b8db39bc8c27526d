// An automatic column is named by a row's key, which may be one customer's data.
import { beforeAll, expect, test } from 'vitest';
import { failureOf, rowsOf, sharedStore } from '../../support/store.js';

const shared = sharedStore();
const sessionOf = async (more) => {
  const { token } = await shared.store.createToken({ read: ['web'], write: ['web'], index: 'acme', ...more });
  return shared.store.withToken(token);
};

const LISTINGS = [
  'SELECT * FROM web',
  'SELECT * FROM _all',
  "SELECT COLUMNS('.') FROM web",
  'DESCRIBE web',
  'DESCRIBE TABLE web',
  'DESCRIBE (SELECT * FROM web)',
  'SHOW COLUMNS FROM web',
  'SHOW CREATE TABLE web',
  'SELECT * FROM system.columns',
  'SELECT * FROM system.tables',
  'SELECT * FROM information_schema.columns',
  'SELECT by_user FROM web',
  'SELECT merger_with_inite FROM web',
];

async function tellingListings(session) {
  const telling = [];
  for (const sql of LISTINGS) {
    const answer = await session.query(sql).then(JSON.stringify, ({ message }) => message);
    if (/grace|initech/.test(answer)) telling.push(sql);
  }
  return telling;
}

beforeAll(async () => {
  await shared.store.configure('web', { columns: { plan: 'text' } });
  const rows = [
    { index1: 'acme', plan: 'pro', usage: { tokens: 5 }, ok: true },
    { index1: 'globex', by_user: { grace: true }, merger_with_initech: 'yes' },
  ];
  await shared.store.write('web', rows, { columns: 'auto' });
});

test("no list, `*` or error tells a customer's token of another's keys, as each tells a trusted one", async () => {
  expect(await tellingListings(await sessionOf({ trusted: true }))).toEqual(LISTINGS);
  const session = await sessionOf({});
  expect(await tellingListings(session)).toEqual([]);
  expect((await failureOf(session.write('web', [{ merger_with_inite: 1 }]))).message).not.toContain(
    'initech',
  );
});

test('it sees declared columns, and reads and writes automatic ones by name', async () => {
  const session = await sessionOf({});
  expect((await session.query('SELECT * FROM web')).data).toMatchObject([{ plan: 'pro' }]);
  await session.write('web', [{ usage: { tokens: 2 }, ok: true }]);
  expect(await rowsOf(session, 'SELECT sum(usage.tokens) FROM web')).toEqual([[7]]);
  expect(await rowsOf(session, 'SELECT sum(usage.tokens) FROM (SELECT * FROM web) AS t WHERE t.ok')).toEqual([
    [7],
  ]);
});
