import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FIXTURE, OPENED_AT } from '../../api/interface/format-1.js';
import { failureOf, hostAt, openStore, recordingLogger, rowsOf, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { at, meteredAt, perUnit, receiver, UNITS } from './support.js';

const FRAGILE = { ...UNITS, value: 'double1 + 0 * factorial(toUInt8OrZero(blob1))' };
const START = '2026-03-01';
const TERMS = {
  plans: { usd: perUnit(1), eur: perUnit(2, { currency: 'EUR' }) },
  customers: {
    c1: { plan: 'usd', name: 'Émile & Sons', start: START, subjects: ['branch'] },
    c2: { plan: 'usd', name: 'Tokyo Trading', start: START, timeZone: 'Asia/Tokyo' },
    c3: { plan: 'eur', start: START },
  },
  billing: { default: { plan: 'usd', start: START } },
};

/** On 2 April, with March still open. */
async function used(configuration = {}) {
  const world = await meteredAt('2026-03-05', { ...TERMS, ...configuration }, { logger: recordingLogger() });
  world.turnTo('2026-04-02T12:00Z');
  const rows = [
    ['c1', '2026-03-02', 9],
    ['branch', '2026-03-03', 1],
    ['c2', '2026-03-10', 100],
    ['c2', '2026-03-31T20:00Z', 7000],
    ['c2', '2026-04-02T03:00Z', 120],
    ['c3', '2026-03-10', 25],
    ['walk-in', '2026-03-10', 2],
  ];
  await world.store.write(
    'api',
    rows.map(([index1, time, double1]) => ({ index1, timestamp: at(time), double1 })),
  );
  return world;
}

const totalsOf = (statements) => statements.map(({ customer, total }) => `${customer} ${total}`);
const sessionOf = async (store, rights) => store.withToken((await store.createToken(rights)).token);

test('a search finds a customer by any part of its name or subjects, in every list', async () => {
  const { store } = await used();
  const found = async (search) => (await store.findCustomers(search)).customers.map(({ subject }) => subject);
  expect(await found()).toEqual(['c1', 'c2', 'c3', 'walk-in']);
  for (const [search, subjects] of Object.entries({
    ' éMILE ': ['c1'],
    ranc: ['c1'],
    'K-I': ['walk-in'],
    "%'": [],
  }))
    expect([search, await found({ search })]).toEqual([search, subjects]);
  // Crosses 'customer-search FOUND_MAX'.
  expect((await failureOf(store.findCustomers({ limit: 101 }))).message).toContain('limit');
  expect(await store.findCustomers({ offset: 1, limit: 1 })).toMatchObject({
    matches: 4,
    customers: [
      { subject: 'c2', name: 'Tokyo Trading', running: { periodStart: '2026-03-31T15:00:00.000Z' } },
    ],
  });
  expect((await store.findCustomers({ customer: 'branch' })).customers).toMatchObject([
    { billedTo: 'c1', running: null },
  ]);
  expect(totalsOf((await store.findDrafts({ search: 'trad' })).drafts)).toEqual(['c2 100.00', 'c2 7120.00']);
  expect(await store.topSubjects('units', { from: '2026-04-01', search: 'trad' })).toMatchObject({
    subjects: [{ subject: 'c2', name: 'Tokyo Trading', quantity: '120', running: { quantity: '7120' } }],
  });
  expect(
    (await store.topSubjects('units', { offset: 1, limit: 3 })).subjects.map(({ subject }) => subject),
  ).toEqual(['c3', 'c1', 'walk-in']);

  await store.runBilling();
  expect(await found()).toEqual(['c1', 'c2', 'c3', 'walk-in']);
  expect(totalsOf((await store.findStatements({ search: 'sons' })).statements)).toEqual(['c1 10.00']);
  expect(await store.findStatements({ sort: 'total', limit: 3 })).toMatchObject({
    statements: [{ total: '50.00', currency: 'EUR' }, { total: '100.00' }, { total: '10.00' }],
    matches: 4,
    currencies: [
      { currency: 'EUR', statements: 1, total: '50.00' },
      { currency: 'USD', statements: 3, total: '112.00' },
    ],
  });
  const rising = await store.findStatements({
    sort: 'total',
    order: 'ascending',
    currency: 'USD',
    offset: 1,
  });
  expect([rising.matches, totalsOf(rising.statements)]).toEqual([3, ['c1 10.00', 'c2 100.00']]);
  lower({ 'find-statements SEARCHED_CUSTOMERS_MAX': 3 });
  expect(await store.findStatements({ search: 'c' })).toMatchObject({ matches: 2, isCut: true });
});

test("usage is by the days of the customer's own period, open or closed, and has its further subjects", async () => {
  const seats = { ...UNITS, aggregation: 'latest', carryForward: true };
  const charges = ['units', 'peak', 'seats'].map((meter) => ({
    name: meter,
    meter,
    model: 'perUnit',
    price: 1,
  }));
  const { store } = await used({
    meters: { peak: { ...UNITS, aggregation: 'max' }, seats },
    plans: { ...TERMS.plans, usd: { currency: 'USD', charges } },
  });
  const firstDays = ({ meters }) => meters.map(({ quantity, days }) => [quantity, ...days.slice(0, 4)]);
  const april = await store.customerUsage('c2');
  expect([april.dates[0], april.dates.length]).toEqual(['2026-04-01', 30]);
  expect(firstDays(april)).toEqual([
    ['7120', '7000', '120', null, null],
    ['7000', '7000', '120', null, null],
    ['120', '7000', '120', null, null],
  ]);
  for (const _ of ['open', 'closed']) {
    expect(firstDays(await store.customerUsage('c1', { at: '2026-03-31' }))).toEqual([
      ['10', '0', '9', '1', '0'],
      ['9', null, '9', '1', null],
      ['1', null, '9', '1', '1'],
    ]);
    await store.runBilling();
  }
  expect(firstDays(await store.customerUsage('c1')).at(-1)).toEqual(['1', '1', '1', null, null]);
  expect((await store.customerUsage('c1', { at: '2026-02-01' })).period).toBeNull();
});

describe('a meter that fails', () => {
  const flat = { currency: 'USD', charges: [{ name: 'fee', model: 'flat', price: 5 }] };
  async function failing() {
    lower({ 'bad-rows BAD_INPUTS_MAX': 0 });
    const world = await used({
      meters: { units: FRAGILE },
      plans: { ...TERMS.plans, flat },
      customers: { ...TERMS.customers, c3: { plan: 'flat', start: START } },
    });
    for (const subject of ['branch', 'c3']) await world.use('2026-03-20', 1, subject, { blob1: '99' });
    return world;
  }

  test('leaves out only the drafts that need it for those rows, and is named with their customers', async () => {
    const { store } = await failing();
    const { drafts, failures } = await store.findDrafts({ search: 'c' });
    expect(totalsOf(drafts)).toEqual(['c2 100.00', 'c2 7120.00', 'c3 5.00', 'c3 5.00']);
    expect(failures).toEqual([
      {
        meter: 'units',
        message: expect.stringContaining('factorial'),
        customers: [{ subject: 'c1', name: 'Émile & Sons' }],
      },
    ]);
    lower({ 'find-drafts HALVINGS_MAX': 0 });
    expect((await store.findDrafts({ search: 'c' })).failures[0].customers).toMatchObject([
      { subject: 'c1' },
      { subject: 'c2' },
    ]);
    expect((await store.attention()).items).toContainEqual(
      expect.objectContaining({
        kind: 'failed',
        meter: 'units',
        holdsUp: 'No statement of the plans eur, usd can close.',
      }),
    );
  });

  test('tells a token nothing of the row', async () => {
    const { store } = await failing();
    const own = await sessionOf(store, { billing: true, index: 'c1' });
    for (const { failures } of [await own.findDrafts(), await own.customerUsage('c1', { at: START })])
      expect(failures).toMatchObject([{ message: 'A meter fails.' }]);
    const reader = await sessionOf(store, { read: ['api'], index: 'c3' });
    expect((await failureOf(reader.topSubjects('units'))).message).toBe('The meter "units" fails.');
  });
});

test("a token finds nothing of another customer, and a namespace's token no name", async () => {
  const { store } = await used();
  await store.setWebhook('finance', { url: (await receiver()).url });
  await store.runBilling();
  const own = await sessionOf(store, { billing: true, index: 'c2' });
  const answers = [
    await own.findCustomers(),
    await own.findDrafts(),
    await own.findStatements(),
    await own.customerUsage('c2'),
  ];
  expect(answers.slice(0, 3).map(({ matches }) => matches)).toEqual([1, 1, 1]);
  expect(JSON.stringify(answers)).not.toMatch(/"c[13]"|Sons|walk-in|EUR|finance|_rollups/);
  for (const search of [{ search: 'sons' }, { number: 1 }])
    expect((await own.findStatements(search)).statements).toEqual([]);
  const gateway = await sessionOf(store, { billing: true });
  const refused = [own, gateway].flatMap((session) => [
    ...['findCustomers', 'findDrafts', 'findStatements'].map(
      (method) => () => session[method]({ customer: 'c1' }),
    ),
    () => session.customerUsage('c1'),
    () => session.customerEvents('c2', { meter: 'units', from: START }),
    () => session.attention(),
    () => session.revenue(),
  ]);
  for (const call of refused) expect((await failureOf(call())).type).toBe('forbidden');

  const member = await sessionOf(store, { billing: true, index: 'branch' });
  expect((await member.findCustomers()).customers).toMatchObject([{ billedTo: null, name: null }]);
  expect((await member.customerUsage('branch', { at: START })).meters).toMatchObject([{ quantity: '0' }]);
  const team = await sessionOf(store, { read: ['api'] });
  expect((await team.topSubjects('units', { search: 'trad' })).matches).toBe(0);
  expect((await team.topSubjects('units')).subjects[0]).toEqual({
    subject: 'c2',
    quantity: '7220',
    events: 3,
    customer: null,
    name: null,
    running: null,
  });
  expect(
    (await (await sessionOf(store, { read: ['api'], index: 'c3' })).topSubjects('units')).subjects,
  ).toMatchObject([{ subject: 'c3' }]);
});

test("a customer's events are those that its meter counts, between its own times", async () => {
  const { store, use } = await used({
    meters: { units: { ...UNITS, filter: "blob1 != 'test' -- not ours" } },
  });
  await use('2026-03-31T21:00Z', 5, 'c2', { blob1: 'test' });
  const chosen = async (subject, choice) => {
    const { namespace, where } = await store.customerEvents(subject, { meter: 'units', ...choice });
    const { rows, change } = await store.voidEvents(namespace, { where, reason: 'r' }, { dryRun: true });
    return [rows, change[0].amount];
  };
  expect(await chosen('c2', { from: '2026-04-01' })).toEqual([2, '-7120.00']);
  expect(await chosen('c2', { from: START, to: '2026-04-01' })).toEqual([1, '-100.00']);
  expect(await chosen('c1', { from: START, where: 'double1 > 5 OR true' })).toEqual([2, '-10.00']);
  for (const [field, choice] of Object.entries({
    where: { where: '1) OR (1' },
    from: { from: '2026-05-01' },
    namespace: { namespace: 'web' },
  }))
    expect((await failureOf(chosen('c1', { from: START, ...choice }))).details.field).toBe(field);
});

test("revenue is by the month of the customer's own period, has corrections in theirs, and adds up to the statements", async () => {
  const charges = [...perUnit(1).charges, { name: 'base', model: 'flat', price: 10, inAdvance: true }];
  const { store, use, turnTo } = await used({
    plans: { usd: { currency: 'USD', charges } },
    customers: {
      c2: { ...TERMS.customers.c2, discountPercent: 10, grants: { g: { amount: 30, fee: 20, from: START } } },
    },
    billing: {},
  });
  await store.runBilling();
  await use('2026-03-11', 50, 'c2');
  turnTo('2026-05-02');
  await store.runBilling();
  const [usd] = await store.revenue();
  // March: (150 + 10) less a tenth. April: (7,120 + 10) less a tenth.
  expect(usd.months.map(({ month, revenue }) => [month, revenue])).toEqual([
    ['2026-03', '144.00'],
    ['2026-04', '6417.00'],
  ]);
  const [[billed]] = await rowsOf(store, 'SELECT toFloat64(sum(total)) FROM _statements');
  expect([usd.revenue, usd.prepaid, usd.credit, Number(usd.billed)]).toEqual([
    '6561.00',
    '29.00',
    '-30.00',
    billed,
  ]);
  expect(await store.revenue({ from: '2026-03', through: '2026-03' })).toMatchObject([
    {
      plans: [{ plan: 'usd', revenue: '144.00' }],
      charges: [
        { charge: 'units', revenue: '150.00' },
        { charge: 'base', revenue: '10.00' },
        { kind: 'discount', charge: null, revenue: '-16.00' },
      ],
    },
  ]);
  expect((await store.revenue({ from: '2026-04' }))[0].revenue).toBe('6417.00');
  lower({ 'revenue SUMS_MAX': 2 });
  expect((await failureOf(store.revenue())).type).toBe('result-too-large');
});

test('revenue has the statements that release 0.1 closed', async () => {
  const directory = tempDirectory();
  cpSync(join(FIXTURE, 'data'), directory, { recursive: true });
  const store = await openStore(directory, { host: hostAt(OPENED_AT) });
  const sums = await rowsOf(
    store,
    'SELECT currency, toFloat64(sum(total)) FROM _statements GROUP BY 1 ORDER BY 1',
  );
  expect(sums.some(([, amount]) => amount > 0)).toBe(true);
  expect((await store.revenue()).map(({ currency, billed }) => [currency, Number(billed)])).toEqual(sums);
});

test('one list has held statements, refused deliveries and unbilled usage, and says when it is cut', async () => {
  const prices = [{ when: { kind: 'known' }, model: 'perUnit', price: 1 }];
  const { store } = await used({
    meters: { units: { ...UNITS, groupBy: { kind: 'blob1' } } },
    plans: { ...TERMS.plans, eur: { currency: 'EUR', charges: [{ name: 'units', meter: 'units', prices }] } },
    billing: {},
  });
  const hook = Object.assign(await receiver(), { status: 500 });
  await store.setWebhook('finance', { url: hook.url, feeds: ['statements'] });
  await store.runBilling();
  expect((await store.findStatements({ number: 1 })).statements[0].pending).toEqual([
    { target: 'webhook:finance', error: null },
  ]);
  await store.deliver();
  const listed = async () => {
    const { items, cutKinds } = await store.attention();
    return [items.map(({ kind, customer, statement }) => [kind, customer, statement]), cutKinds];
  };
  const [held, first, second, unbilled] = [
    ['held', 'c3', null],
    ['undelivered', 'c1', 1],
    ['undelivered', 'c2', 2],
    ['unbilled', 'walk-in', null],
  ];
  expect(await listed()).toEqual([[held, first, second, unbilled], []]);
  lower({ 'attention ITEMS_PER_KIND': 1 });
  expect(await listed()).toEqual([[held, first, unbilled], ['undelivered']]);
});

test("a day's margin is that of its first whole run that succeeds, and the first day has none", async () => {
  const { store, turnTo } = await meteredAt('2026-03-05T14:00Z', TERMS);
  const margins = async () =>
    (await store.billing()).days.map(({ marginMs }) => marginMs && marginMs / 3_600_000);
  await store.runBilling();
  expect([await margins(), (await store.metrics()).gauges.billingMarginSeconds]).toEqual([
    [null],
    Number.NaN,
  ]);
  turnTo('2026-03-06T02:00Z');
  await store.closePeriods({ customer: 'c1' });
  turnTo('2026-03-06T08:00Z');
  expect(await margins()).toEqual([-2, null]);
  for (const time of ['09:00', '11:00']) {
    turnTo(`2026-03-06T${time}Z`);
    await store.runBilling();
    expect([await margins(), (await store.metrics()).gauges.billingMarginSeconds]).toEqual([
      [-3, null],
      -3 * 3600,
    ]);
  }
});
