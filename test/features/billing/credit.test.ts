import { expect, test } from 'vitest';
import { failureOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { brief, contractsAt, flat, M, usd } from './contract-terms.js';
import { meteredAt, perUnit } from './support.js';

const METERED = { acme: { plan: 'metered' } };

test('a grant pays month after month, and its ledger adds up', async () => {
  const world = await contractsAt('2026-03-10', METERED);
  await world.store.setGrant('acme', 'first', { amount: 100 });
  await world.use('2026-03-05', 30 * M);
  world.turnTo('2026-04-10');
  await world.use('2026-04-05', 50 * M);
  expect((await world.store.drafts()).map(brief)).toEqual([
    ['charge 30.00', 'credit -30.00'],
    ['charge 50.00', 'credit -50.00'],
  ]);
  await world.runAt('2026-05-02');
  await world.restart();
  expect(await world.totals()).toEqual(['0.00', '0.00']);
  expect(await world.store.setGrant('acme', 'first', { amount: '100.0' })).toMatchObject({
    used: '80.00',
    expired: '0.00',
    remaining: '20.00',
    ledger: [
      { statement: 1, amount: '-30.00' },
      { statement: 2, amount: '-50.00' },
    ],
  });
  await world.use('2026-05-01', 25 * M);
  expect((await world.store.draft('acme')).total).toBe('5.00');
});

test('credit comes after the discount, from the grants that overlap the period, soonest expiry first', async () => {
  const world = await contractsAt('2026-03-10', { acme: { plan: 'metered', discountPercent: 50 } });
  const { store } = world;
  await store.setGrant('acme', 'a-lasting', { amount: 100 });
  await store.setGrant('acme', 'b-expiring', { amount: 40, from: '2026-02-01', until: '2026-03-02' });
  await store.setGrant('acme', 'c-coming', { amount: 5, from: '2026-04-30', until: '2026-05-01' });
  await world.use('2026-03-05', 60 * M);
  await world.runAt('2026-04-02');
  await world.use('2026-04-01', 220 * M);
  await world.runAt('2026-05-02');
  expect(await world.totals()).toEqual(['0.00', '5.00']);
  expect(
    (await store.grants('acme')).map(({ id, used, expired, remaining }) => [id, used, expired, remaining]),
  ).toEqual([
    ['b-expiring', '30.00', '10.00', '0.00'],
    ['c-coming', '5.00', '0.00', '0.00'],
    ['a-lasting', '100.00', '0.00', '0.00'],
  ]);
});

test("a commitment's fee is billed once, when it starts, and no credit pays it", async () => {
  const world = await contractsAt('2026-03-10', METERED);
  await world.store.setGrant('acme', 'year', {
    amount: 12000,
    fee: 10000,
    from: '2026-03-15',
    until: '2027-03-15',
  });
  await world.runAt('2026-03-14');
  expect(await world.totals()).toEqual([]);
  await world.runAt('2026-03-15T01:00Z');
  await world.runAt('2026-03-16');
  await world.use('2026-03-16', 700 * M);
  await world.runAt('2026-04-02');
  expect((await world.store.statements()).map(brief)).toEqual([
    ['grantFee 10000.00'],
    ['charge 700.00', 'credit -700.00'],
  ]);
  expect(await world.store.grants('acme')).toMatchObject([{ feeStatement: 1, remaining: '11300.00' }]);
});

test('a correction refills the grants that paid before it refunds money', async () => {
  const world = await contractsAt('2026-03-10', METERED);
  const { store } = world;
  await store.setGrant('acme', 'first', { amount: 100 });
  await world.use('2026-03-05', 150 * M);
  await world.runAt('2026-04-02');
  for (const discountPercent of [20, 80]) {
    await store.changeCustomer('acme', { discountPercent, from: '2026-03-01' });
    await store.closePeriods({ corrections: true });
  }
  const statements = await store.statements();
  expect(statements.map(brief)).toEqual([
    ['charge 150.00', 'credit -100.00'],
    ['adjustment -30.00', 'credit 30.00'],
    ['adjustment -90.00', 'credit 70.00'],
  ]);
  expect(statements[2]).toMatchObject({
    total: '-20.00',
    lines: [{ adjusts: { statement: 1 } }, { adjusts: { statement: 1 } }],
  });
  expect(await store.grants('acme')).toMatchObject([{ used: '0.00', remaining: '100.00' }]);
});

test('credit pays a fee in advance, and gets back what is not used', async () => {
  const world = await contractsAt(
    '2026-03-01',
    { acme: { plan: 'ahead' } },
    { ahead: usd([flat(62, { inAdvance: true })]) },
  );
  await world.store.setGrant('acme', 'first', { amount: 100 });
  await world.runAt('2026-03-02');
  await world.store.changeCustomer('acme', { end: '2026-03-11' });
  await world.runAt('2026-04-02');
  expect(await world.totals()).toEqual(['0.00', '0.00']);
  expect(await world.store.grants('acme')).toMatchObject([{ remaining: '80.00' }]);
});

test('a grant keeps its terms, and stays once it is on a statement', async () => {
  lower({ 'owned-records OWNED_MAX': 2 });
  const world = await contractsAt('2026-03-10', { ...METERED, acme2: { plan: 'metered' } });
  const { store } = world;
  for (const id of ['a', 'b']) await store.setGrant('acme', id, { amount: 10 });
  await store.setGrant('acme2', 'a', { amount: 10 });
  await world.use('2026-03-05', M);
  await world.runAt('2026-04-02');
  for (const [attempt, type, message] of [
    [() => store.setGrant('acme', 'a', { amount: 11 }), 'conflict', 'other terms'],
    [() => store.setGrant('acme', 'a', { amount: 10, until: '2027-01-01' }), 'conflict', 'other terms'],
    [() => store.setGrant('acme', 'c', { amount: 10 }), 'too-large', '2 grants'],
    [() => store.setGrant('acme', 'c', { amount: 0 }), 'invalid-argument', 'more than zero'],
    [() => store.setGrant('acme', 'c', { amount: 0.001 }), 'invalid-argument', '2 decimals'],
    [
      () => store.setGrant('acme', 'c', { amount: 1, until: '2026-01-01' }),
      'invalid-argument',
      'after its start',
    ],
    [() => store.setGrant('nobody', 'c', { amount: 1 }), 'not-found', 'no customer'],
    [() => store.deleteGrant('acme', 'a'), 'conflict', 'statement 1'],
  ])
    expect(await failureOf(attempt())).toMatchObject({ type, message: expect.stringContaining(message) });
  await store.deleteGrant('acme', 'b');
  expect(await store.grants('acme')).toMatchObject([{ id: 'a' }]);
});

test('credit for a subject on the default plan is refused with the step that is missing', async () => {
  const { store } = await meteredAt('2026-01-20', {
    plans: { p: perUnit(1) },
    billing: { default: { plan: 'p' } },
  });
  expect((await failureOf(store.setGrant('ada', 'gift', { amount: 1 }))).message).toContain(
    'first add it as a customer',
  );
  await store.setCustomer('ada', { plan: 'p' });
  expect(await store.setGrant('ada', 'gift', { amount: 1 })).toMatchObject({ amount: '1.00' });
});
