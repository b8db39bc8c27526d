import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { listWorkings } from '../../../src/features/billing/statements/line-workings.js';
import { statementsCsv, statementsHtml } from '../../../src/index.js';
import { cli } from '../../support/processes.js';
import { rowsOf } from '../../support/store.js';
import { at, expectReproduced, meteredAt, perUnit, UNITS } from './support.js';

const planOf = (...charges) => ({ currency: 'USD', charges });
const workingsOf = ({ lines }) => lines.map((line) => [...listWorkings(line), line.amount].join(' | '));

/** The events that each line lists must add up to its quantity, as its own query does. */
async function expectProved(store, statements, value = 'double1') {
  await expectReproduced(store, statements);
  for (const { quantity, eventsSql } of statements.flatMap(({ lines }) => lines)) {
    if (quantity === undefined) continue;
    const [[sum]] = await rowsOf(store, `SELECT sum(toFloat64(${value})) FROM (${eventsSql})`);
    expect([eventsSql, sum]).toEqual([eventsSql, Number(quantity)]);
  }
}

test('a customer can check its calls in JSON, CSV, HTML and on the terminal', async () => {
  const tiers = [{ upTo: 50_000, price: 0.002 }, { price: 0.001 }];
  const { store, use, turnTo, directory } = await meteredAt('2026-01-10', {
    plans: { p: planOf({ name: 'Calls', meter: 'units', model: 'graduated', freeUnits: 1000, tiers }) },
    customers: { acme: { plan: 'p' } },
  });
  await use('2026-01-05', 61_000);
  turnTo('2026-02-10');
  await store.closePeriods();
  const statement = await store.statement(1);
  const [line] = statement.lines;
  expect(line).toMatchObject({
    description: 'Calls',
    quantity: '61000',
    freeUnits: '1000',
    tiers: [
      { upTo: '50000', quantity: '50000', unitPrice: '0.002' },
      { quantity: '10000', unitPrice: '0.001' },
    ],
    amount: '110.00',
  });
  await expectProved(store, [statement]);
  const steps = ['1,000 free', '50,000 × 0.002 (tier up to 50,000)', '10,000 × 0.001 (last tier)'];
  const [row] = parse(statementsCsv([statement]), { columns: true });
  expect(row).toMatchObject({
    free_units: '1000',
    workings: steps.join('; '),
    sql: line.sql,
    events_sql: line.eventsSql,
  });
  expect(JSON.parse(row.tiers)).toEqual(line.tiers);
  const page = statementsHtml([statement]).replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  await store.close();
  const { stdout } = await cli(['statement', 'show', '1', '--sql', '--data', directory]);
  for (const shown of [page, stdout])
    for (const text of [...steps, line.sql, line.eventsSql]) expect(shown).toContain(text);
});

test('every kind of price shows its workings, and so do a discount, credit and an adjustment', async () => {
  const metered = (name, price) => ({ name, meter: 'units', ...price });
  const { store, use, turnTo } = await meteredAt('2026-01-25', {
    plans: {
      p: planOf(
        { name: 'base', model: 'flat', price: 62 },
        metered('unit', { model: 'perUnit', price: 2, per: 1000, freeUnits: 310 }),
        metered('package', { model: 'package', price: 5, per: 1000 }),
        metered('share', { model: 'percentage', percent: 2 }),
        metered('volume', {
          model: 'volume',
          tiers: [
            { upTo: 10, price: 1 },
            { price: 0.01, flatFee: 3 },
          ],
        }),
      ),
    },
    customers: { acme: { plan: 'p', start: '2026-01-22', end: '2026-02-01', discountPercent: 10 } },
  });
  await store.setGrant('acme', 'gift', { amount: 7 });
  await use('2026-01-23', 2100);
  turnTo('2026-02-10');
  await store.closePeriods();
  await use('2026-01-24', 100);
  await store.closePeriods({ corrections: true });
  const [first, second] = await store.statements();
  expect(workingsOf(first)).toEqual([
    '62 for a whole period | Prorated to 10/31 of the period | 20.00',
    '100 free | 2,000 × 2 per 1,000 | 4.00',
    '3 × 5 per package of 1,000 | 15.00',
    '2% of 2,100 | 42.00',
    '2,100 × 0.01 + 3 (last tier) | 24.00',
    '10% off the charges for this time | -10.50',
    '-7.00',
  ]);
  expect(workingsOf(second)).toContain(
    '100 more than the 2,100 counted before | 2% of 2,200 | Less 42.00 that was billed before | 2.00',
  );
  expect(parse(statementsCsv([first]), { columns: true })[0].proration).toBe('10 of 31');
  await expectProved(store, [first, second]);
});

test('the workings hold where negative usage cancels some from other terms', async () => {
  const { store, use } = await meteredAt('2026-01-25', {
    plans: { p: perUnit(1), q: perUnit(2) },
    customers: { acme: { plan: 'p' } },
  });
  await store.changeCustomer('acme', { plan: 'q', from: '2026-01-10' });
  await use('2026-01-05', 100);
  await use('2026-01-15', -30);
  expect(workingsOf(await store.draft('acme'))).toEqual([
    '30 cancelled by negative usage | 70 × 1 | 70.00',
    'A quantity below zero costs nothing, and earns no credit | 0.00',
  ]);
});

test('the SQL holds for several subjects, a pattern of namespaces, groups and a split period', async () => {
  const prices = (price) => [
    { when: { size: ["o'big", 'huge'] }, model: 'perUnit', price: 2 * price },
    { model: 'perUnit', price },
  ];
  const { store, turnTo } = await meteredAt('2026-01-25', {
    meters: { units: { ...UNITS, namespace: 'team-*', value: 'tokens', groupBy: { size: 'size' } } },
    plans: {
      p: planOf({ name: 'tokens', meter: 'units', prices: prices(1) }),
      q: planOf({ name: 'tokens', meter: 'units', prices: prices(3) }),
    },
    customers: { acme: { plan: 'p', subjects: ['early'] } },
  });
  await store.changeCustomer('acme', { plan: 'q', from: '2026-01-10' });
  await store.changeCustomer('acme', { subjects: ['late'], from: '2026-01-15' });
  let tokens = 0.5;
  for (const [namespace, first] of [
    ['team-a', {}],
    ['team-b', { other: 1, note: 'x' }],
  ]) {
    const rows = ['2026-01-05', '2026-01-12', '2026-01-20'].flatMap((day) =>
      ['acme', 'early', 'late'].flatMap((index1) =>
        ["o'big", 'small'].map((size) => {
          tokens *= 2;
          return { ...first, timestamp: at(day), index1, size, tokens };
        }),
      ),
    );
    await store.write(namespace, rows, { columns: 'auto' });
  }
  await expectProved(store, [await store.draft('acme')], '_value');
  turnTo('2026-02-10');
  await store.closePeriods();
  const statements = await store.statements();
  expect(statements[0].lines).toHaveLength(4);
  await store.write('team-a', [{ timestamp: at('2026-01-05'), index1: 'acme', size: 'small', tokens: 1 }]);
  await store.runBilling();
  await expectProved(store, statements, '_value');
});

test('events that come while a period closes are not listed behind its line', async () => {
  const { store, use, turnTo } = await meteredAt('2026-01-10', {
    plans: { p: perUnit(1) },
    customers: { acme: { plan: 'p' } },
  });
  await use('2026-01-05', 1);
  turnTo('2026-02-10');
  let isClosed = false;
  const closing = store.closePeriods().finally(() => {
    isClosed = true;
  });
  while (!isClosed) await use('2026-01-05', 1);
  await closing;
  await expectProved(store, await store.statements());
});
