/** Where two features of a contract meet. */
import { expect, test } from 'vitest';
import { brief, byModel, contractsAt, flat, M, models, tokens, usd } from './contract-terms.js';
import { UNITS } from './support.js';

test('a zone that is set before the first statement makes no statement for a few hours', async () => {
  const customers = { daily: { plan: 'pro' }, whole: { plan: 'whole', start: '2026-03-01' } };
  const world = await contractsAt('2026-03-01T02:00Z', customers, {
    whole: usd([flat(300)], { prorate: false }),
  });
  await world.use('2026-03-01T01:00Z', M, 'daily');
  await world.store.changeCustomer('daily', { timeZone: 'America/New_York' });
  const file = { customers: { whole: { ...customers.whole, timeZone: 'America/New_York' } } };
  await world.store.apply(file);
  expect((await world.store.apply(file)).changes).toEqual([]);
  await world.store.setCustomer('noon', { plan: 'pro', start: '2026-03-31T12:00' });
  await world.runAt('2026-04-02');
  expect(await world.totals('daily')).toEqual(['77.00']);
  expect(await world.totals('whole')).toEqual(['300.00']);
  expect(await world.totals('noon')).toEqual(['2.00']);
});

test("a file's dates still apply after the customer's zone has changed", async () => {
  const grants = { year: { amount: 100, from: '2026-03-01', until: '2027-03-01' } };
  const acme = { plan: 'pro', start: '2026-03-01', grants };
  const world = await contractsAt('2026-03-01T12:00Z', { acme });
  await world.runAt('2026-04-02');
  const file = { customers: { acme: { ...acme, timeZone: 'Asia/Tokyo' } } };
  expect((await world.store.apply(file)).changes).toMatchObject([{ fields: [{ field: 'timeZone' }] }]);
  expect((await world.store.apply(file)).changes).toEqual([]);
  const later = world.store.setGrant('acme', 'year', { ...grants.year, from: '2026-03-02' });
  await expect(later).rejects.toThrow(/other terms/);
});

test("a file's start does not bill the time that a customer was away", async () => {
  const entry = { plan: 'pro', start: '2026-01-01' };
  const world = await contractsAt('2026-01-01T12:00Z', { patched: entry, applied: entry });
  for (const who of ['patched', 'applied']) await world.store.changeCustomer(who, { end: '2026-02-01' });
  await world.runAt('2026-02-02');
  await world.runAt('2026-05-10');
  await world.store.changeCustomer('patched', { end: null });
  const file = { customers: { patched: entry, applied: { ...entry, end: null } } };
  await world.store.apply(file);
  world.turnTo('2026-06-02');
  await world.store.closePeriods();
  expect(await world.totals('patched')).toEqual(['62.00', '62.00']);
  expect(await world.totals('applied')).toEqual(['62.00', '62.00']);
  expect((await world.store.apply(file)).changes).toEqual([]);
});

test('a commitment whose fee is never billed pays for nothing, and one that was missed costs nothing', async () => {
  const grants = { may: { amount: 1200, fee: 1000, from: '2026-05-01', until: '2026-06-01' } };
  const world = await contractsAt(
    '2026-03-01T12:00Z',
    { gone: { plan: 'free', grants }, back: { plan: 'free', end: '2026-04-01', grants } },
    {},
    { billing: { default: { plan: 'metered' } } },
  );
  await world.store.deleteCustomer('gone');
  await world.runAt('2026-05-10');
  await world.use('2026-05-09', 50 * M, 'gone');
  expect(await world.store.balance('gone')).toMatchObject({ spent: '50.00', credit: '0.00' });
  await world.runAt('2026-07-02');
  await world.store.changeCustomer('back', { end: null });
  await world.runAt('2026-08-02');
  expect([await world.totals('gone'), await world.totals('back')]).toEqual([['50.00'], ['0.00', '0.00']]);
});

test('usage that an earlier end has refunded is reported as unbilled', async () => {
  const world = await contractsAt('2026-03-01T12:00Z', { acme: { plan: 'metered' } });
  world.turnTo('2026-03-26');
  for (const day of ['05', '25']) await world.use(`2026-03-${day}`, 10 * M);
  await world.runAt('2026-04-02');
  await world.store.changeCustomer('acme', { end: '2026-03-20' });
  await world.store.closePeriods({ corrections: true });
  expect(await world.totals('acme')).toEqual(['20.00', '-10.00']);
  expect((await world.store.unbilledUsage({ from: '2026-03-01' })).usage).toMatchObject([
    { subject: 'acme', reason: 'after-end', quantity: '10000000' },
  ]);
});

test('one file moves subjects between customers, in any order, and to a new one', async () => {
  const plan = 'metered';
  const world = await contractsAt('2026-03-01T12:00Z', {
    a: { plan },
    b: { plan, subjects: ['x'] },
    c: { plan, subjects: ['y', 'z'] },
  });
  world.turnTo('2026-03-15');
  const customers = {
    a: { subjects: ['x'] },
    fresh: { plan, subjects: ['z'] },
    b: { subjects: ['y'] },
    c: { subjects: [] },
  };
  await world.store.apply({ customers });
  expect((await world.store.apply({ customers })).changes).toEqual([]);
  world.turnTo('2026-03-21');
  for (const [subject, units] of Object.entries({ x: M, y: 10 * M, z: 100 * M })) {
    await world.use('2026-03-10', units, subject);
    await world.use('2026-03-20', 2 * units, subject);
  }
  await world.runAt('2026-04-02');
  const totals = await Promise.all(['a', 'b', 'c', 'fresh'].map(world.totals));
  expect(totals.flat()).toEqual(['2.00', '21.00', '110.00', '200.00']);
});

test('a subject that is listed from a closed month owes the months in which it had no usage too', async () => {
  const world = await contractsAt('2026-01-01', {}, {}, { billing: { default: { plan: 'free' } } });
  world.turnTo('2026-03-11');
  for (const month of ['01', '03']) await world.use(`2026-${month}-10`, M);
  await world.runAt('2026-04-02');
  await world.store.changeCustomer('acme', { plan: 'pro', from: '2026-01-01' });
  await world.store.closePeriods({ corrections: true });
  const totals = await world.totals('acme');
  expect(totals.reduce((sum, total) => sum + Number(total), 0)).toBe(3 * 62 + 2 * 15);
});

test('a short period bills its share of a level, and a unique count in full', async () => {
  const each = (meter, price) => usd([{ name: meter, meter, model: 'perUnit', price, freeUnits: 5 }]);
  const start = '2026-03-30';
  const world = await contractsAt(
    '2026-03-01T12:00Z',
    {
      free: { plan: 'seats', start },
      paid: { plan: 'seats', start },
      whole: { plan: 'whole', start },
      users: { plan: 'users', start },
      paused: { plan: 'seats', end: '2026-03-11' },
    },
    { seats: each('seats', 31), whole: { ...each('seats', 31), prorate: false }, users: each('users', 31) },
    {
      meters: {
        seats: { ...UNITS, aggregation: 'latest', carryForward: true },
        users: { ...UNITS, aggregation: 'uniqueCount' },
      },
    },
  );
  for (const [who, seats] of Object.entries({ free: 5, paid: 8, whole: 8, paused: 8 }))
    await world.use('2026-03-01', seats, who);
  await world.runAt('2026-03-12');
  await world.store.changeCustomer('paused', { end: null });
  world.turnTo('2026-03-31');
  await world.use('2026-03-30', 1, 'users');
  await world.runAt('2026-04-02');
  const totals = await Promise.all(['free', 'paid', 'whole', 'users', 'paused'].map(world.totals));
  expect(totals).toEqual([['0.00'], ['6.00'], ['93.00'], ['21.00'], ['30.00', '63.00']]);
});

test('what is not prorated is due once in a period that a customer leaves and comes back to', async () => {
  const plans = {
    whole: usd([flat(300), tokens(1)], { prorate: false }),
    dear: usd([flat(500)], { prorate: false }),
    least: usd([tokens(1)], { prorate: false, minimumSpend: 100 }),
  };
  const end = '2026-03-11';
  const customers = {
    ended: { plan: 'whole', end },
    least: { plan: 'least', end },
    deleted: { plan: 'whole' },
  };
  const world = await contractsAt('2026-03-01T12:00Z', customers, plans);
  const { store, use, totals } = world;
  await world.runAt('2026-03-12');
  await use('2026-03-11', M, 'deleted');
  await store.deleteCustomer('deleted');
  world.turnTo('2026-03-20');
  for (const who of ['ended', 'least']) await store.changeCustomer(who, { end: null });
  await store.setCustomer('deleted', { plan: 'dear' });
  expect((await store.balance('deleted')).spent).toBe('200.00');
  await world.runAt('2026-05-02');
  expect(await totals('least')).toEqual(['100.00', '0.00', '100.00']);
  expect(await totals('deleted')).toEqual(['301.00', '200.00', '500.00']);

  await use('2026-03-25', 7 * M, 'ended');
  await store.closePeriods({ corrections: true });
  await store.changeCustomer('ended', { plan: 'dear', from: '2026-03-01' });
  await store.closePeriods({ corrections: true });
  expect(await totals('ended')).toEqual(['300.00', '0.00', '300.00', '7.00', '393.00']);
});

const TIERED = {
  name: 'Tokens',
  meter: 'units',
  model: 'graduated',
  tiers: [{ upTo: 100, price: 2 }, { price: 1 }],
};

test('tiers, packages, free units and a maximum run on when a customer leaves and comes back', async () => {
  const each = (price, more) => ({ ...tokens(price), per: 1, ...more });
  const plans = {
    tiers: usd([TIERED]),
    packages: usd([each(10, { model: 'package', per: 100 })]),
    whole: usd([each(1, { freeUnits: 100 })], { prorate: false }),
    // 100 for the first statement's days, and 210 for the second's.
    daily: usd([each(1, { freeUnits: 310 })]),
    shared: models(
      [
        { when: { model: 'a' }, model: 'perUnit', price: 1 },
        { model: 'perUnit', price: 1 },
      ],
      { freeUnits: 310 },
    ),
    capped: usd([each(1)], { prorate: false, maximumSpend: 100 }),
    charge: usd([each(1, { maximumSpend: 100 })], { prorate: false }),
  };
  const names = Object.keys(plans);
  const customers = Object.fromEntries(names.map((plan) => [plan, { plan, end: '2026-03-11' }]));
  const world = await contractsAt('2026-03-01T12:00Z', customers, plans);
  const { store, use, totals } = world;
  world.turnTo('2026-03-06');
  for (const who of names) await use('2026-03-05', 80, who);
  await world.runAt('2026-03-12');
  world.turnTo('2026-03-20');
  for (const who of names) await store.changeCustomer(who, { end: null });
  world.turnTo('2026-03-26');
  for (const who of names) await use('2026-03-25', ['daily', 'shared'].includes(who) ? 240 : 150, who);
  const seconds = ['170.00', '20.00', '130.00', '10.00', '10.00', '20.00', '20.00'];
  for (const [at, who] of names.entries()) expect((await store.balance(who)).spent).toBe(seconds[at]);
  await world.runAt('2026-04-02');
  const firsts = ['160.00', '10.00', '0.00', '0.00', '0.00', '80.00', '80.00'];
  expect(await Promise.all(names.map(totals))).toEqual(firsts.map((first, at) => [first, seconds[at]]));

  // Late usage of the first statement moves the second's units too.
  for (const who of names) await use('2026-03-06', 10, who);
  await store.closePeriods({ corrections: true });
  const corrections = await Promise.all(names.map(async (who) => (await totals(who))[2]));
  expect(corrections).toEqual(['10.00', '0.00', '10.00', '10.00', '10.00', '0.00', '0.00']);
});

test('tiers run on across a change of currency, unless their bounds change', async () => {
  const world = await contractsAt(
    '2026-03-01T12:00Z',
    { same: { plan: 'tiers' }, other: { plan: 'tiers' } },
    {
      tiers: usd([TIERED]),
      same: usd([TIERED], { currency: 'EUR' }),
      other: usd([{ ...TIERED, tiers: [{ upTo: 90, price: 2 }, { price: 1 }] }], { currency: 'EUR' }),
    },
  );
  world.turnTo('2026-03-11');
  for (const who of ['same', 'other']) await world.store.changeCustomer(who, { plan: who });
  world.turnTo('2026-03-16');
  for (const who of ['same', 'other'])
    for (const day of ['05', '15']) await world.use(`2026-03-${day}`, 80, who);
  await world.runAt('2026-04-02');
  expect(await world.totals('same')).toEqual(['160.00', '100.00']);
  expect(await world.totals('other')).toEqual(['160.00', '160.00']);
});

test('a customer cannot come back while its last statement is held', async () => {
  const acme = { plan: 'models', end: '2026-03-11' };
  const world = await contractsAt('2026-03-01T12:00Z', { acme }, { models: models([byModel('large', 1)]) });
  await world.use('2026-03-01', M, 'acme', { blob1: 'new' });
  await world.runAt('2026-05-02');
  await expect(world.store.changeCustomer('acme', { end: null })).rejects.toThrow(
    /is held. Close that first/,
  );
  await world.store.closePeriods({ unpricedAsFree: true });
  expect((await world.store.changeCustomer('acme', { end: null })).start).toBe('2026-05-01T00:00:00.000Z');
});

test("a fee's line names the days that it is for", async () => {
  const world = await contractsAt('2026-03-03T10:00Z', { acme: { plan: 'pro' } }, { base: usd([flat(31)]) });
  await world.store.changeCustomer('acme', { plan: 'base' });
  expect((await world.store.draft('acme')).lines.filter(({ model }) => model === 'flat')).toMatchObject([
    { description: 'Base, 2026-03-01 to 2026-03-02', amount: '4.00' },
    { description: 'Base, 2026-03-03 to 2026-03-31', amount: '29.00' },
  ]);
});

test('corrections and one-off lines go on the next statement, also if that has only fees in advance', async () => {
  const acme = { plan: 'ahead', lines: { setup: { amount: 50, description: 'Setup' } } };
  const world = await contractsAt('2026-03-01', { acme }, { ahead: usd([flat(310, { inAdvance: true })]) });
  await world.runAt('2026-03-01T02:00Z');
  await world.runAt('2026-04-01T02:00Z');
  await world.store.changeCustomer('acme', { end: '2026-03-21' });
  await world.runAt('2026-04-02');
  expect((await world.store.statements()).map(brief)).toEqual([
    ['advance 310.00', 'oneOff 50.00'],
    ['charge 310.00', 'advance -310.00', 'advance 310.00'],
    ['adjustment -110.00', 'advance -310.00'],
  ]);
});

test('what is not prorated is due in one currency only', async () => {
  const inBoth = (name, charges, more) => ({
    [name]: usd(charges, { prorate: false, ...more }),
    [`${name}-eur`]: usd(charges, { prorate: false, ...more, currency: 'EUR' }),
  });
  const world = await contractsAt(
    '2026-03-01T12:00Z',
    { fee: { plan: 'fee' }, least: { plan: 'least' }, trial: { plan: 'trial' }, twice: { plan: 'fee' } },
    {
      ...inBoth('fee', [flat(300), tokens(1)]),
      ...inBoth('least', [tokens(1)], { minimumSpend: 100 }),
      ...inBoth('trial', [flat(0)]),
    },
    { billing: { default: { plan: 'fee' } } },
  );
  const { store, use, totals } = world;
  world.turnTo('2026-03-11');
  for (const who of ['fee', 'trial', 'twice']) await store.changeCustomer(who, { plan: 'fee-eur' });
  await store.changeCustomer('least', { plan: 'least-eur' });
  await store.changeCustomer('twice', { plan: 'fee', from: '2026-03-21' });
  await store.apply({ billing: { default: { plan: 'fee-eur' } } });
  await use('2026-03-05', M, 'early');
  world.turnTo('2026-03-16');
  for (const who of ['fee', 'early', 'late']) await use('2026-03-15', 2 * M, who);
  expect(await store.balance('fee')).toMatchObject({ currency: 'EUR', spent: '2.00' });
  await world.runAt('2026-04-02');
  expect(await Promise.all(['least', 'trial', 'twice', 'early', 'late'].map(totals))).toEqual([
    ['100.00', '0.00'],
    ['0.00', '300.00'],
    ['300.00', '0.00', '0.00'],
    ['301.00', '2.00'],
    ['302.00'],
  ]);
  await use('2026-03-25', 7 * M, 'fee');
  await world.runAt('2026-05-02');
  expect(await totals('fee')).toEqual(['300.00', '2.00', '307.00']);
});

test('a reprice keeps a version for the time that it was chosen, also once the customer is deleted', async () => {
  const pinned = { plan: 'metered', planVersion: 1 };
  const customers = { back: pinned, gone: pinned, half: pinned, loose: { plan: 'metered' } };
  const world = await contractsAt('2026-03-01T12:00Z', customers, {}, { billing: { default: pinned } });
  const { store } = world;
  const all = Object.keys(customers);
  await store.changeCustomer('half', { planVersion: null, from: '2026-03-15' });
  world.turnTo('2026-03-21');
  for (const who of all) for (const day of ['10', '20']) await world.use(`2026-03-${day}`, 10 * M, who);
  await world.runAt('2026-04-02');
  for (const who of ['back', 'gone', 'loose']) await store.deleteCustomer(who);
  await store.setPlan('metered', { ...usd([tokens(2)]), effectiveFrom: '2026-03-01' });
  const reprice = async (customer) => {
    const [{ number }] = await store.statements({ customer });
    return (await store.reprice(number, { dryRun: true })).amount;
  };
  expect(await reprice('loose')).toBe('20.00');
  await store.apply({ billing: { default: null } });
  await store.setCustomer('back', { plan: 'metered', start: '2026-03-01' });
  expect(await Promise.all(all.map(reprice))).toEqual(['0.00', '0.00', '10.00', '20.00']);
});

test('free units, a maximum and tiers that are used up stay so on the statement after a return', async () => {
  const tiers = [{ upTo: 10, price: 2 }, { price: 1 }];
  const plans = {
    free: usd([tokens(1, { freeUnits: 10 * M })], { prorate: false }),
    capped: usd([tokens(1)], { prorate: false, maximumSpend: 5 }),
    tiered: usd([{ name: 'Calls', meter: 'units', model: 'graduated', tiers }]),
  };
  const units = { free: 10 * M, capped: 10 * M, tiered: 10 };
  const all = Object.keys(plans);
  const customers = Object.fromEntries(all.map((plan) => [plan, { plan, end: '2026-03-11' }]));
  const world = await contractsAt('2026-03-01T12:00Z', customers, plans);
  for (const who of all) await world.use('2026-03-01', units[who], who);
  await world.runAt('2026-03-20');
  for (const who of all) {
    await world.store.changeCustomer(who, { end: null });
    await world.use('2026-03-20', units[who], who);
  }
  await world.runAt('2026-04-02');
  expect(await Promise.all(all.map(world.totals))).toEqual([
    ['0.00', '10.00'],
    ['5.00', '0.00'],
    ['20.00', '10.00'],
  ]);
});

test.each([undefined, '2026-03-15'])('one file passes subjects round in a ring, from %s', async (from) => {
  const listing = (lists, more) =>
    Object.fromEntries(
      Object.entries(lists).map(([id, subjects]) => [id, { plan: 'metered', subjects, ...more }]),
    );
  const world = await contractsAt('2026-03-01T12:00Z', listing({ a: ['x', 'kept'], b: ['y'], c: ['z'] }));
  world.turnTo(from === undefined ? '2026-03-15' : '2026-03-18');
  const clash = listing({ a: ['y'], b: ['x', 'y'] }, { from });
  await expect(world.store.apply({ customers: clash })).rejects.toThrow(/one customer at a time/);
  expect((await world.store.customer('a')).subjects).toEqual(['x', 'kept']);
  const customers = listing({ a: ['y', 'kept'], b: ['z'], c: ['x'] }, { from });
  await world.store.apply({ customers });
  expect((await world.store.apply({ customers })).changes).toEqual([]);
  for (const [subject, units] of Object.entries({ x: M, y: 10 * M, z: 100 * M, kept: 1000 * M })) {
    await world.use('2026-03-10', units, subject);
    await world.use('2026-03-15', 2 * units, subject);
  }
  await world.runAt('2026-04-02');
  const totals = await Promise.all(['a', 'b', 'c'].map(world.totals));
  expect(totals.flat()).toEqual(['3021.00', '210.00', '102.00']);
});
