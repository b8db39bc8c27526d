import { expect, test } from 'vitest';
import { statementsHtml } from '../../../src/features/billing/statements/statement-html.js';
import { failureOf, recordingLogger } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { at, meteredAt, perUnit, receiver, UNITS } from './support.js';

const ZONES = ['UTC', 'Asia/Tokyo', 'America/New_York'];
const NAMES = Array.from({ length: 9 }, (_, number) => `customer-${number}`);

/** Two months of nine customers, with late usage, changes of zone, drafts, alerts and a webhook. */
async function billTwoMonths() {
  const hook = await receiver();
  const world = await meteredAt(
    '2026-01-20',
    {
      meters: { calls: { namespace: 'api', aggregation: 'count' }, most: { ...UNITS, aggregation: 'max' } },
      plans: { p: perUnit(1) },
      customers: Object.fromEntries(NAMES.map((name) => [name, { plan: 'p' }])),
      alerts: { big: { kind: 'spend', threshold: 6 }, fraud: { kind: 'fraud', meter: 'units' } },
    },
    { logger: recordingLogger() },
  );
  const { store } = world;
  const useAll = (time) =>
    store.write(
      'api',
      NAMES.map((index1, number) => ({ index1, timestamp: at(time), double1: number + 1 })),
    );
  await store.setWebhook('finance', { url: hook.url, feeds: ['statements'] });
  await useAll('2026-01-10');
  world.turnTo('2026-02-10');
  await store.runBilling();
  await useAll('2026-01-11');
  await useAll('2026-02-10');
  await store.runBilling();
  for (const [number, name] of NAMES.entries())
    await store.setCustomer(name, { plan: 'p', timeZone: ZONES[number % ZONES.length] });
  const drafts = await store.drafts();
  const firing = await store.checkAlerts();
  world.turnTo('2026-03-02');
  await store.runBilling();
  await store.deliver();
  const statements = await store.statements();
  const summaryOf = ({ customer, periodEnd, total }) => [customer, periodEnd, total];
  return {
    drafts: drafts.map(summaryOf),
    statements: statements.map(summaryOf),
    pages: statementsHtml(statements.map((statement) => ({ ...statement, lines: [] }))),
    firing: firing.filter(({ alert }) => alert === 'big').map(({ summary }) => summary),
    delivered: hook.requests.map(({ data }) => data.number).sort((a, b) => a - b),
    calls: (await store.usage('calls')).data,
  };
}

test('work that is cut into the smallest pieces gives the same bills', async () => {
  const expected = await billTwoMonths();
  expect(expected.statements.reduce((sum, [, , total]) => sum + Number(total), 0)).toBe(3 * 45);
  expect([expected.delivered.length, expected.firing.length]).toEqual([18, 4]);
  lower({
    'accounts STALE_LISTED_MAX': 2,
    'job-engine JOB_STATEMENTS_AT_ONCE': 1,
    'fraud-check SUBJECTS_PER_TURN': 2,
    'billed LATE_ACCOUNTS_PER_QUERY': 2,
    'statement-feed STATEMENTS_AT_ONCE': 2,
    'close-periods ACCOUNTS_PER_ROUND': 5,
    'close-periods ACCOUNTS_PER_ENTRY': 2,
    'deliveries PAGE_LENGTH': 5,
    'drafts CUSTOMERS_PER_TURN': 2,
    'periods CACHED_MAX': 1,
    'quantities SUBJECTS_PER_QUERY': 3,
    'rollup-lanes METERS_PER_ENTRY': 1,
    'statement-html FORMATS_MAX': 1,
  });
  expect(await billTwoMonths()).toEqual(expected);
  lower({ 'quantities SUBJECT_BYTES_PER_QUERY': 90, 'rollup-lanes SHARE_BYTES_MAX': 1 });
  expect(await billTwoMonths()).toEqual(expected);
});

test('only the latest runs are kept and listed', async () => {
  lower({ 'billing-run RUNS_KEPT': 3, 'billing-status RUNS_LISTED': 2 });
  const world = await meteredAt('2026-03-10');
  for (const day of [11, 12, 13, 14]) {
    world.turnTo(`2026-03-${day}`);
    await world.store.runBilling();
  }
  expect(world.store.replica.applied.runs.size).toBe(3);
  expect((await world.store.billing()).runs.map(({ startedAt }) => startedAt.slice(8, 10))).toEqual([
    '14',
    '13',
  ]);
});

test('a run names only so many failures', async () => {
  lower({ 'billing-run FAILURES_KEPT': 2 });
  const { store, host, use } = await meteredAt('2026-03-10', { meters: { b: UNITS, c: UNITS } });
  await use('2026-03-09', 1);
  const { open } = host.disk;
  host.disk.open = (path, mode) =>
    path.endsWith('.rollups') ? Promise.reject(new Error('broken')) : open(path, mode);
  expect((await store.runBilling()).failures).toHaveLength(2);
});

test('a run names the subjects with the most skipped rows, those of priced meters first', async () => {
  lower({ 'skipped-rows SKIPPED_KEPT': 3, 'skipped-rows SUBJECTS_PER_METER': 2 });
  const fragile = { ...UNITS, value: 'blob1' };
  const { store } = await meteredAt('2026-03-10', {
    meters: { a: fragile, b: fragile, c: fragile, units: fragile },
    plans: { p: perUnit(1) },
  });
  await store.write(
    'api',
    [...'xyyzzz'].map((index1) => ({ index1 })),
  );
  expect((await store.runBilling()).skipped).toEqual([
    { meter: 'units', subject: 'z', rows: 3 },
    { meter: 'units', subject: 'y', rows: 2 },
    { meter: 'a', subject: 'z', rows: 3 },
  ]);
  expect((await store.runBilling()).skipped).toEqual([]);
});

const many = (length) => Array.from({ length }, (_, number) => `${number}`);

// Crosses 'closed-statements PAGE_LENGTH_MAX', 'meter-definition EXPRESSION_LENGTH_MAX', 'meter-definition METADATA_MAX'.
// Crosses 'usage LISTED_MAX', 'usage WINDOWS_MAX'.
test.each([
  ['meters', { 'meters METERS_MAX': 1 }, (store) => store.setMeter('more', UNITS), /1 meter/],
  ['plans', { 'plans PLANS_MAX': 1 }, (store) => store.setPlan('more', perUnit(1)), /1 plan/],
  ['versions', { 'plans VERSIONS_MAX': 1 }, (store) => store.setPlan('p', perUnit(2)), /1 version/],
  [
    'customers',
    { 'customer-changes CUSTOMERS_MAX': 1 },
    (store) => store.setCustomer('bob', { plan: 'p' }),
    /1 customer/,
  ],
  [
    'rows of usage',
    { 'usage ROWS_MAX': 1 },
    (store) => store.usage('units', { window: 'day' }),
    /over 1 row/,
  ],
  [
    'windows',
    {},
    (store) => store.usage('units', { window: 'hour', from: '2020-01-01', to: '2026-01-01' }),
    /20,000 windows/,
  ],
  ['subjects', {}, (store) => store.usage('units', { subjects: many(1001) }), /subjects.*1,?000/],
  ['statements', {}, (store) => store.statements({ limit: 1001 }), /limit.*1,?000/],
  ['characters', {}, (store) => store.setMeter('m', { ...UNITS, value: '1'.repeat(8193) }), /value.*8,?192/],
  [
    'keys of metadata',
    {},
    (store) =>
      store.setMeter('m', { ...UNITS, metadata: Object.fromEntries(many(101).map((key) => [key, ''])) }),
    /100 keys/,
  ],
])('too many %s are refused', async (_, thresholds, ask, words) => {
  const { store, use } = await meteredAt('2026-03-10', {
    plans: { p: perUnit(1) },
    customers: { acme: { plan: 'p' } },
  });
  await use('2026-03-08', 1);
  await use('2026-03-09', 1);
  lower(thresholds);
  expect((await failureOf(ask(store))).message).toMatch(words);
});
