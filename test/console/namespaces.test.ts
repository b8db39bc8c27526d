import { describe, expect, test } from 'vitest';
import { DAY } from '../support/store.js';
import { expectRefusals, go, POLL, press, rowsOf, seriousFindings, sharedConsole, shows } from './support.js';

const consoles = sharedConsole();

describe.runIf(consoles.isThere)('the pages Namespaces and Storage', () => {
  test('previews a retention before it saves, and places holds and makes tokens', async () => {
    const { store, visit } = await consoles.serve({ diskBudget: '1GiB' });
    await store.write(
      'web',
      [0, 10, 10, 20].map((days) => ({ timestamp: Date.now() - days * DAY })),
    );
    await store.flush();
    const page = await visit('namespaces/web?tab=holds');
    await page.getByLabel('Name', { exact: true }).fill('case-1');
    await page.getByLabel('Last day').fill(new Date(Date.now() - 15 * DAY).toISOString().slice(0, 10));
    await press(page, 'Place the hold');
    await page.getByRole('cell', { name: 'case-1', exact: true }).waitFor();

    await page.getByRole('radio', { name: 'Retention' }).check();
    await page.getByLabel('Keep for').fill('soon');
    await page.keyboard.press('Enter');
    await shows(page, 'expected from a day');
    expectRefusals(page, ['400']);
    await page.getByLabel('Keep for').fill('5d');
    await page.keyboard.press('Enter');
    await shows(page, 'would delete 2 rows');
    expect((await rowsOf(page, 'Days')).map((row) => row.slice(2))).toEqual([
      ['2', 'Deleted: too old'],
      ['1', 'Kept: on hold'],
    ]);
    expect([await seriousFindings(page), (await store.namespace('web')).retention]).toEqual([[], null]);
    await press(page, 'Save and delete');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect((await store.namespace('web')).retention).toBe('5d');
    await press(page, 'Preview the change');
    await press(page, 'Cancel');
    expect(await page.locator(':focus').textContent()).toBe('Preview the change');

    await page.getByRole('radio', { name: 'Holds' }).check();
    await press(page, 'Lift the hold case-1');
    await press(page, 'Lift');
    await shows(page, 'There is no hold');

    await page.getByRole('radio', { name: 'Tokens' }).check();
    await page.getByLabel('Name', { exact: true }).fill('reader');
    await press(page, 'Make a token');
    const secret = await page.getByRole('dialog').locator('pre').textContent();
    expect(store.withToken(secret).actor()).toMatchObject({ admin: false, read: ['web'], write: [] });
    await page.keyboard.press('Escape');
    await press(page, 'Revoke the token reader');
    expect(await seriousFindings(page)).toEqual([]);
    await press(page, 'Revoke');
    await expect.poll(() => store.tokens(), POLL).toEqual([]);

    await go(page, 'storage');
    expect((await rowsOf(page, 'Storage'))[0]).toEqual(
      expect.arrayContaining(['web', expect.stringMatching(/^9\d\d(\.\d)? MiB$/), '5 days']),
    );
  });

  test('draws only the namespaces in view of 10,000, and finds any of them', async () => {
    const { store, visit } = await consoles.serve();
    await store.write(
      Array.from({ length: 10_000 }, (_, n) => ({ namespace: `team-${String(n).padStart(4, '0')}` })),
    );
    const page = await visit('namespaces');
    await shows(page, '10,000 namespaces');
    await page.getByRole('region', { name: 'Namespaces table' }).press('End');
    await shows(page, 'team-9999');
    expect((await rowsOf(page, 'Namespaces')).length).toBeLessThan(60);
    await page.getByLabel('Search namespaces').fill('M-4321');
    await expect
      .poll(async () => (await rowsOf(page, 'Namespaces')).map(([name]) => name), POLL)
      .toEqual(['team-4321']);
  });
});
