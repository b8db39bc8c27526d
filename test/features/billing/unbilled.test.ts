import { expect, test } from 'vitest';
import { cli } from '../../support/processes.js';
import { failureOf } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { meteredAt, perUnit, UNITS } from './support.js';

const entriesOf = async (store, filter) =>
  (await store.unbilledUsage(filter)).usage.map(
    ({ subject, reason, quantity }) => `${subject} ${reason} ${quantity}`,
  );
const findingsOf = async (store) =>
  (await store.doctor())
    .filter(({ condition }) => condition === 'unbilled-usage')
    .map(({ summary }) => summary);

test('usage that belongs to no customer is in the report, the command and the doctor', async () => {
  const { store, use, directory } = await meteredAt('2026-03-25', {
    meters: { unpriced: UNITS },
    plans: { p: perUnit(1) },
    customers: { acme: { plan: 'p', start: '2026-03-10', end: '2026-03-20T12:00', subjects: ['key'] } },
  });
  await use('2026-03-10', 100);
  await use('2026-03-11', 100, 'key');
  expect([await entriesOf(store), await findingsOf(store)]).toEqual([[], []]);
  await use('2026-03-09T23:59Z', 1);
  await use('2026-03-20T11:59Z', 100);
  await use('2026-03-20T12:00Z', 2);
  await store.runBilling();
  await use('2026-03-21', 0.5);
  await use('2026-03-21', 3, 'key');
  await use('2026-03-05', 6, 'key');
  await use('2026-03-05', 4, "o'brien");
  await use('2026-03-05', 5, '');
  const all = [
    ' empty-subject 5',
    'acme before-start 1',
    'acme after-end 2.5',
    'key before-start 6',
    'key after-end 3',
    "o'brien not-listed 4",
  ];
  expect(await entriesOf(store)).toEqual(all);
  expect(await store.unbilledUsage({ subject: 'acme', from: '2026-03-15' })).toEqual({
    usage: [
      {
        subject: 'acme',
        customer: 'acme',
        reason: 'after-end',
        from: '2026-03-20T12:00:00.000Z',
        to: '2026-03-21T00:15:00.000Z',
        meter: 'units',
        quantity: '2.5',
        events: 2,
      },
    ],
    hasMore: false,
  });
  expect(await findingsOf(store)).toEqual([
    'Usage of 4 subjects is billed to no customer, such as 5 of units by "" (empty-subject).',
  ]);
  expect((await failureOf(store.unbilledUsage({ from: 'March' }))).message).toContain('"from"');

  lower({
    'unbilled-usage SPANS_BYTES_MAX': 1,
    'unbilled-usage SPANS_PER_PAGE': 2,
    'recent-unbilled RECENT_ENTRIES_MAX': 2,
  });
  expect(await entriesOf(store)).toEqual(all);
  expect(await store.unbilledUsage({ limit: 4 })).toMatchObject({ usage: { length: 4 }, hasMore: true });
  expect(await findingsOf(store)).toEqual([expect.stringContaining('at least 2 subjects')]);

  await store.configureBilling({ default: { plan: 'p', start: '2026-03-06' } });
  expect(await entriesOf(store)).toEqual([
    ' empty-subject 5',
    'acme after-end 2.5',
    'key before-start 6',
    "o'brien before-start 4",
  ]);
  await store.close();
  expect((await cli(['billing', 'unbilled', '--data', directory])).stdout).toMatch(
    /acme +│ after-end .*units +│ 2\.5/,
  );
});

test('what a statement has billed stays out when the terms forget it, and the doctor forgets old usage', async () => {
  const { store, use, turnTo } = await meteredAt('2026-01-10', {
    plans: { p: perUnit(1) },
    billing: { default: { plan: 'p' } },
  });
  await use('2026-01-05', 7);
  turnTo('2026-02-10');
  await store.closePeriods();
  await store.configureBilling({ default: null });
  await use('2026-02-05', 3);
  await store.runBilling();
  expect([await entriesOf(store), (await findingsOf(store)).length]).toEqual([['acme not-listed 3'], 1]);
  turnTo('2026-03-20');
  expect([await entriesOf(store), await findingsOf(store)]).toEqual([['acme not-listed 3'], []]);
});
