import { expect, onTestFinished, test, vi } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { lower } from '../../support/thresholds.js';
import { meteredAt, perUnit } from './support.js';

/** JavaScript sorts the emoji before the full-width letters, and the engine after them. */
const LISTED = ['b', 'd', 'payer', 'z😀', 'z😀b', 'zａ', 'zｃ'];
const UNLISTED = ['a', 'c', 'e', 'z', 'z😀a', 'z😁', 'zｂ', 'zｄ'];

test.each([1, 2, 1000])('pages of drafts have every customer once, in stretches of %i', async (stretch) => {
  lower({ 'draft-candidates STRETCH_RECORDS_MAX': stretch, 'usage-sql LISTED_SUBJECTS_MAX': 1 });
  const { store, use, turnTo } = await meteredAt('2026-01-20', {
    plans: { p: perUnit(1) },
    billing: { default: { plan: 'p' } },
    customers: {
      ...Object.fromEntries(LISTED.map((name) => [name, { plan: 'p' }])),
      payer: { plan: 'p', subjects: ['a-member', 'zz-member'] },
    },
  });
  await use('2026-01-20', 1, 'c');
  await store.runBilling();
  turnTo('2026-01-22');
  for (const name of [...LISTED, ...UNLISTED, 'a-member', 'zz-member']) await use('2026-01-21', 2, name);

  const found = [];
  for (let page = await store.drafts({ limit: 4 }); page.length > 0; ) {
    found.push(...page.map(({ customer, total }) => [customer, total]));
    page = await store.drafts({ limit: 4, after: page.at(-1).customer });
  }
  const totals = { c: '3.00', payer: '6.00' };
  expect(found).toEqual([...LISTED, ...UNLISTED].sort().map((name) => [name, totals[name] ?? '2.00']));
});

test('a short page passes over many members in few queries', async () => {
  const members = Array.from({ length: 300 }, (_, n) => `key-${n}`);
  const { store } = await meteredAt('2026-01-20', {
    plans: { p: perUnit(1) },
    customers: { zeta: { plan: 'p', subjects: members } },
  });
  await store.write(
    'api',
    members.map((index1) => ({ index1, double1: 1 })),
  );
  const selects = vi.spyOn(ChildEngine.prototype, 'select');
  onTestFinished(() => selects.mockRestore());
  expect(await store.drafts({ limit: 1 })).toMatchObject([{ customer: 'zeta', total: '300.00' }]);
  expect(selects.mock.calls.length).toBeGreaterThan(0);
  expect(selects.mock.calls.length).toBeLessThan(20);
});
