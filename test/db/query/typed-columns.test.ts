// How SQL reads automatic and declared columns.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { FORMATS, isBinaryFormat } from '../../../src/db/query/formats.js';
import { referenceEngine } from '../../support/reference.js';
import { DAY, failureOf, NOW, resultText, rowsOf, sharedStore, tempDirectory } from '../../support/store.js';

const AUTO = { columns: 'auto' };
const reference = referenceEngine();
const shared = sharedStore();
const write = (namespace, rows) => shared.store.write(namespace, rows, AUTO);
const select = (sql) => rowsOf(shared.store, sql);
const refusal = async (sql) => (await failureOf(shared.store.query(sql))).message;
const namesOf = async (sql) => (await shared.store.query(sql)).meta.map(({ name }) => name);

async function fromHeadAndParts(check) {
  await check();
  await shared.store.flush();
  await check();
}

test('a missing value is NULL or empty by its name, and 0 in its slot; a zero stays one', async () => {
  await write('gaps', [
    {
      n: 1,
      seats: 20,
      ok: false,
      id: 2n ** 60n,
      due: new Date('0001-01-01T00:00:00Z'),
      tags: ['a'],
      plan: 'p',
    },
    { n: 2, seats: 0, due: new Date('9999-12-31T23:59:59.999Z') },
    { n: 3 },
  ]);
  await fromHeadAndParts(async () => {
    expect(await select('SELECT seats, double2, ok, id, due, tags, plan FROM gaps ORDER BY n')).toEqual([
      [20, 20, false, '1152921504606846976', '0001-01-01 00:00:00.000', ['a'], 'p'],
      [0, 0, null, null, '9999-12-31 23:59:59.999', [], ''],
      [null, 0, null, null, null, [], ''],
    ]);
    expect(
      await select('SELECT avg(seats), count(seats), avg(double2), toString(min(seats)) FROM gaps'),
    ).toEqual([[10, '2', 20 / 3, '0']]);
  });
});

test('*, DESCRIBE and system.columns show each column once, with its type, and no typed slot', async () => {
  await write('shown', [
    { plan: 'p', usage: { in: 1 }, ok: true, id: 2n ** 60n, tags: ['a'], due: new Date(NOW) },
  ]);
  const own = {
    plan: 'String',
    'usage.in': 'Nullable(Float64)',
    ok: 'Nullable(Bool)',
    id: 'Nullable(Int64)',
    tags: 'Array(String)',
    due: 'Nullable(DateTime64(3))',
  };
  const { meta } = await shared.store.query('SELECT * FROM shown');
  expect(meta.slice(3, -2)).toEqual(Object.entries(own).map(([name, type]) => ({ name, type })));
  for (const sql of ['DESCRIBE shown', "SELECT name, type FROM system.columns WHERE table = 'shown'"]) {
    const listed = (await select(sql)).map(([name, type]) => [name, type]);
    expect(listed.filter(([name]) => name in own)).toEqual(Object.entries(own));
  }
  expect(await refusal('SELECT _boolean1 FROM shown')).toContain('Unknown column');
});

describe('a dotted name', () => {
  test('needs no quotes, whatever words it has', async () => {
    const words = ['from', 'select', 'not', 'null', 'all', 'with', 'order', 'end', 'in', 'inf', 'case'];
    await write('words', [Object.fromEntries(words.map((word) => [word, { [word]: 1 }]))]);
    const names = words.map((word) => `${word}.${word}`);
    const sql = `SELECT ${names} FROM words WHERE ${names.join(' = 1 AND ')} = 1 GROUP BY ${names} ORDER BY ${names}`;
    expect((await shared.store.query(sql)).data).toEqual([
      Object.fromEntries(names.map((name) => [name, 1])),
    ]);
  });

  test('works in every clause, and wins over a table of the same name', async () => {
    await write('usage', [{ usage: { in: 1, timestamp: 5 }, in: 2, error: 'x' }, { error: { code: 7 } }]);
    await fromHeadAndParts(async () => {
      expect(
        await select('SELECT usage.in, usage.usage.in, error FROM usage WHERE usage.timestamp = 5'),
      ).toEqual([[1, 1, 'x']]);
      expect(await select('SELECT sum(t.error.code) FROM (SELECT * FROM usage) AS t')).toEqual([[7]]);
      expect(await select('SELECT b.error.code FROM usage AS a JOIN usage AS b USING (error.code)')).toEqual([
        [7],
      ]);
    });
    expect(await namesOf('SELECT * EXCEPT (usage.in, error.code) FROM usage')).toEqual([
      ...['namespace', 'index1', 'timestamp', 'error', 'usage.timestamp', 'in'],
      ...['_sample_interval', 'event_id'],
    ]);
  });

  test('is suggested for its object, and for a near miss', async () => {
    await write('cost', [{ cost: { total: 1 } }]);
    expect(await refusal('SELECT cost FROM cost')).toContain('Name one of its fields, such as "cost.total"');
    expect(await refusal('SELECT cost.totl FROM cost')).toContain('Did you mean "cost.total"?');
  });
});

describe('an integer', () => {
  test('has the narrowest type that holds all of its column, and can be multiplied by a fraction', async () => {
    const typed = async () =>
      (await select('SELECT any(toTypeName(n)), groupArraySorted(9)(n) FROM ranges'))[0];
    await shared.store.configure('ranges', { columns: { n: 'integer' } });
    await write('ranges', '{"n": 3}\n{"n": 9223372036854775807}');
    expect(await typed()).toEqual(['Nullable(Int64)', ['3', '9223372036854775807']]);
    expect(await select('SELECT min(n * 0.5) FROM ranges')).toEqual([[1.5]]);
    await write('ranges', '{"n": 4}\n{"n": 9223372036854775808}');
    expect(await typed()).toEqual([
      'Nullable(UInt64)',
      ['3', '4', '9223372036854775807', '9223372036854775808'],
    ]);
    await write('ranges', '{"n": 4}\n{"n": -1}');
    expect(await typed()).toEqual([
      'Nullable(Int128)',
      ['-1', '3', '4', '4', '9223372036854775807', '9223372036854775808'],
    ]);
  });

  test('keeps every digit in every format', async () => {
    const signed = '-9223372036854775807';
    const unsigned = '18446744073709551615';
    await write('digits', `{"signed": ${signed}, "unsigned": ${unsigned}, "list": [1, ${unsigned}]}`);
    const sql = 'SELECT signed, unsigned, list FROM digits';
    const folder = tempDirectory();
    for (const format of FORMATS) {
      if (!isBinaryFormat(format)) {
        const quote = format.startsWith('JSON') ? '"' : '';
        const text = await resultText(shared.store, sql, { format });
        for (const digits of [signed, unsigned]) expect(text, format).toContain(quote + digits + quote);
      } else if (!/^RowBinary(WithNames)?$/.test(format)) {
        const path = join(folder, format);
        writeFileSync(path, await buffer((await shared.store.stream(sql, { format })).body));
        const { data } = await reference.result(
          `SELECT toJSONString(tuple(*)) FROM file('${path}', ${format})`,
        );
        expect(data[0][0].match(/-?\d+/g), format).toEqual([signed, unsigned, '1', unsigned]);
      }
    }
  });
});

describe('several namespaces', () => {
  test('share a column by its name and type, wherever each keeps it', async () => {
    await write('many-a', [{ plan: 'a', seats: 1, id: -5, customer: 'auto' }]);
    await write('many-b', [{ region: 'r', plan: 'b', size: 9, seats: 0, id: 2n ** 64n - 1n }]);
    await write('many-c', [{ other: 3, note: 'n' }]);
    await shared.store.configure('many-d', { columns: { seats: 'double7', customer: 'index1' } });
    await write('many-d', [{ customer: 'named' }]);
    await shared.store.configure('many-0', { columns: { customer: 'index1' } });
    const from = "FROM _all WHERE namespace LIKE 'many-%'";
    await fromHeadAndParts(async () => {
      expect(await select(`SELECT plan, seats, id, customer ${from} ORDER BY namespace`)).toEqual([
        ['a', 1, '-5', 'auto'],
        ['b', 0, '18446744073709551615', ''],
        ['', null, null, ''],
        ['', 0, null, 'named'],
      ]);
      expect(await select(`SELECT namespace ${from} AND customer = 'auto'`)).toEqual([['many-a']]);
      const two = "FROM _all WHERE namespace IN ('many-0', 'many-a')";
      expect(await select(`SELECT namespace ${two} AND customer = 'auto'`)).toEqual([['many-a']]);
    });
  });

  test('that differ in its type are named, and * then shows the slots', async () => {
    await write('clash-a', [{ code: 200, ok: true }]);
    await write('clash-b', [{ code: 'x', ok: false }]);
    const from = "FROM _all WHERE namespace LIKE 'clash-%'";
    expect(await refusal(`SELECT code ${from}`)).toMatch(/number.* in clash-a, but .*text.* in clash-b/);
    expect((await namesOf(`SELECT * ${from}`)).slice(3, -2)).toEqual(['blob1', 'double1', 'ok']);
    expect(await select(`SELECT code ${from} AND namespace != 'clash-b'`)).toEqual([[200]]);
  });
});

test('a condition on a typed column leaves the bounds as they are', async () => {
  await write(
    'bounded',
    [0, 1, 2].map((days) => ({ timestamp: NOW - days * DAY, ok: days > 0 ? true : null })),
  );
  await shared.store.compact();
  const where = 'WHERE toDate(timestamp) = today() AND (ok IS NULL OR NOT ok)';
  expect((await shared.store.query(`EXPLAIN SELECT count() FROM bounded ${where}`)).data).toMatchObject([
    { parts_read: '1' },
  ]);
  expect(await select(`SELECT count() FROM bounded ${where}`)).toEqual([['1']]);
});

test('a token meets neither the values nor the columns of its neighbours, though they share a part and a slot', async () => {
  await write('mine', [
    { index1: 'me', code: ['1'] },
    { index1: 'you', code: ['secret'] },
  ]);
  await write('theirs', [{ index1: 'me', hidden: ['secret'], code: true }]);
  const { token } = await shared.store.createToken({ read: ['mine'], index: 'me' });
  const session = shared.store.withToken(token);
  await fromHeadAndParts(async () => {
    expect(await rowsOf(session, 'SELECT code FROM _all WHERE toUInt8(code[1]) > 0')).toEqual([[['1']]]);
    for (const name of ['hidden', '_missing.hidden', '_missing._seq'])
      expect((await failureOf(session.query(`SELECT ${name} FROM _all`))).message).toContain(
        'Unknown column',
      );
  });
});
