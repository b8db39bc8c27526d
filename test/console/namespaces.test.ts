import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { byteSize } from '../../src/base/errors/wording.js';
import { bulk } from '../features/retention/support.js';
import { DAY, hostAt } from '../support/store.js';
import {
  expectRefusals,
  expectRows,
  go,
  POLL,
  press,
  rowsOf,
  seriousFindings,
  sharedConsole,
  shows,
} from './support.js';

const consoles = sharedConsole();
const aged = (...ages) => ages.map((days) => ({ timestamp: Date.now() - days * DAY }));
const dateAgo = (days) => new Date(Date.now() - days * DAY).toISOString().slice(0, 10);

async function previewRetention(page, text) {
  await page.getByLabel('Keep for').fill(text);
  await page.keyboard.press('Enter');
}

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

    await page.getByRole('radio', { name: 'Settings' }).check();
    await page.getByLabel('Keep for').fill('soon');
    await page.keyboard.press('Enter');
    await shows(page, 'Keep for: expected from a day');
    expectRefusals(page, ['400']);
    await page.keyboard.press('Escape');
    await page.getByLabel('Keep for').fill('5D');
    await page.keyboard.press('Enter');
    await shows(page, 'This change deletes 2 rows');
    expect((await rowsOf(page, 'Days')).map((row) => row.slice(2))).toEqual([
      ['2', 'Deleted: too old'],
      ['1', 'Kept: on hold'],
    ]);
    expect([await seriousFindings(page), (await store.namespace('web')).retention]).toEqual([[], null]);
    await press(page, 'Save and delete 2 rows');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect((await store.namespace('web')).retention).toBe('5d');
    await press(page, 'Preview the change');
    await press(page, 'Cancel');
    expect(await page.locator(':focus').textContent()).toBe('Preview the change');

    await page.getByRole('radio', { name: 'Holds' }).check();
    await press(page, 'Lift the hold case-1');
    await shows(page, 'With or without it, 2 other rows of this namespace will go.');
    await press(page, 'Lift and delete 1 row');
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
      expect.arrayContaining(['web', byteSize((await store.storage()).namespaces[0].shareBytes), '5 days']),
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

  test("Storage has the server's shares, marks who is over, and says what a hold will keep", async () => {
    const { store, directory, visit } = await consoles.serve({
      diskBudget: '8MiB',
      settings: { sweepIntervalMs: Number.POSITIVE_INFINITY },
    });
    await store.configure('later', { retention: '3d' });
    await store.write('later', aged(2, 0));
    await store.placeHold('later', 'case', { from: dateAgo(1) });
    for (const [name, days] of Object.entries({ held: 5, cut: 2 }))
      for (const row of aged(...Array.from({ length: days }, (_, age) => age + 1))) {
        await store.write(name, bulk(500_000, row));
        await store.flush();
      }
    await store.placeHold('held', 'all', {});
    // Takes all but 3 MB of the room.
    const { roomBytes } = await store.storage();
    writeFileSync(join(directory, 'filler'), Buffer.alloc(roomBytes - 3_000_000));
    const report = await store.storage();
    const [cut, held, later] = report.namespaces;
    expect([cut.shareBytes < cut.bytes, held.shareBytes]).toEqual([true, held.bytes]);
    expect([report.usedShare, report.bytesPerDay]).toEqual([
      report.usedBytes / report.budgetBytes,
      cut.bytesPerDay + held.bytesPerDay + later.bytesPerDay,
    ]);
    const page = await visit('storage');
    await shows(page, byteSize(report.bytesPerDay));
    const rows = await rowsOf(page, 'Storage');
    expect(rows.map((row) => [row[0], row[3]])).toEqual([
      ['held', byteSize(held.bytes)],
      ['cut', expect.stringMatching(/^over its share [34]\d\d(\.\d)? KiB$/)],
      ['later', byteSize(later.bytes)],
    ]);
    expect([rows[0].at(-1), rows[2].at(-1)]).toEqual(['everything', `3 days, and all from ${dateAgo(1)}`]);
  });

  test("a preview has this change's rows only, also those that wait for billing, and is what gets saved", async () => {
    const { store, visit } = await consoles.serve({
      settings: { sweepIntervalMs: Number.POSITIVE_INFINITY },
    });
    await store.write('web', aged(0, 10, 10));
    await store.setMeter('calls', { namespace: 'web', aggregation: 'count' });
    await store.write('other', aged(20, 20, 20, 20));
    await store.configure('other', { retention: '1d' });
    const page = await visit('namespaces/web?tab=retention');
    await previewRetention(page, '7 days');
    await shows(page, 'Of those, 2 go only after the next billing run');
    expect(await rowsOf(page, 'Days')).toEqual([['web', dateAgo(10), '2', 'Deleted once it is billed']]);

    await store.write('web', aged(30));
    await store.configure('web', { weight: 4 });
    await press(page, 'Save and delete 2 rows');
    await shows(page, 'Nothing was saved');
    expect((await store.namespace('web')).retention).toBe(null);
    await press(page, 'Save and delete 3 rows');
    await expect.poll(() => store.namespace('web'), POLL).toMatchObject({ retention: '7d', weight: 4 });

    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await shows(page, /^7d$/);
    await previewRetention(page, 'Forever');
    await press(page, 'Save');
    await expect.poll(async () => (await store.namespace('web')).retention, POLL).toBe('forever');
  });

  test("a hold's name that was just taken is refused, and a token's fields are trimmed and its expiry marked", async () => {
    const host = hostAt(Date.now());
    const { store, visit } = await consoles.serve({ host });
    await store.write('web', [{ index1: 'acme' }, { index1: 'other' }]);
    await store.createToken({ name: 'old', read: ['web'], expiresIn: '1m' });
    host.timeMs += 61_000;
    const page = await visit('namespaces/web?tab=holds');
    await page.getByLabel('Name', { exact: true }).fill('case');
    await page.getByLabel('Last day').fill('2026-01-01');
    await store.placeHold('web', 'case', {});
    await press(page, 'Place the hold');
    await shows(page, 'has a hold "case" already');
    expectRefusals(page, ['409']);
    expect((await store.namespace('web')).holds).toMatchObject([{ name: 'case', to: null }]);

    await page.getByRole('radio', { name: 'Tokens' }).check();
    await page.getByLabel('Only index1').fill(' ');
    await press(page, 'Make a token');
    await shows(page, 'Only index1: expected text');
    expectRefusals(page, ['400']);
    await page.getByLabel('Only index1').fill('acme ');
    await page.getByLabel('Expires in').fill('7D');
    await press(page, 'Make a token');
    const secret = await page.getByRole('dialog').locator('pre').textContent();
    expect((await store.withToken(secret).query('SELECT index1 FROM web')).data).toEqual([
      { index1: 'acme' },
    ]);
    await expect
      .poll(async () => (await rowsOf(page, 'Tokens')).map((row) => row.slice(4, 6)), POLL)
      .toEqual([
        [expect.any(String), 'Expired'],
        [new Date(host.timeMs + 7 * DAY).toISOString().slice(0, 16).replace('T', ' '), 'In force'],
      ]);
  });

  test("a manager looks after its namespaces' settings, columns, views and tokens", async () => {
    const { store, visit } = await consoles.serve();
    await store.write('team-a', [...aged(0, 10).map((row) => ({ ...row, path: '/a', email: 'x' }))], {
      columns: 'auto',
    });
    await store.write('shared', [{}]);
    await store.setView('of_admins', { sql: 'SELECT 1' });
    const { token } = await store.createToken({
      manage: ['team-*'],
      read: ['shared'],
      write: ['team-*'],
      ceilings: { retention: '90d' },
    });
    const page = await visit('namespaces/shared', token);
    const tabs = () => page.getByRole('radiogroup', { name: 'Section' }).locator('label').allTextContents();
    const closed = () => page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await tabs()).toEqual(['Recent rows', 'Columns']);

    await go(page, 'namespaces/team-a?tab=retention');
    expect(await tabs()).toEqual(['Recent rows', 'Columns', 'Settings', 'Tokens']);
    await previewRetention(page, '1y');
    await shows(page, 'Keep for: this team may set up to 90d.');
    expectRefusals(page, ['403']);
    await page.keyboard.press('Escape');
    await previewRetention(page, '5d');
    await press(page, 'Save and delete 1 row');
    await closed();

    await page.getByRole('radio', { name: 'Columns' }).check();
    await page.getByLabel('Name', { exact: true }).fill('order_id');
    await page.getByLabel('Type').selectOption('integer');
    await press(page, 'Declare');
    await shows(page, 'declared integer');
    await press(page, 'Rename the column path');
    await page.getByLabel('New name').fill('url');
    expect(await seriousFindings(page)).toEqual([]);
    await page.keyboard.press('Enter');
    await closed();
    await press(page, 'Drop the column email');
    await press(page, 'Drop');
    await closed();
    const { retention, types } = await store.namespace('team-a');
    expect({ retention, types }).toEqual({ retention: '5d', types: { url: 'text', order_id: 'integer' } });

    await page.getByRole('radio', { name: 'Tokens' }).check();
    await press(page, 'Make a token');
    await page.getByRole('dialog').press('Escape');
    await expect
      .poll(async () => (await rowsOf(page, 'Tokens')).map((row) => row[2]), POLL)
      .toEqual(['read team-a']);

    await go(page, 'views');
    async function saveView(name, sql) {
      await page.getByLabel('Name', { exact: true }).fill(name);
      await page.getByRole('textbox', { name: 'SQL' }).fill(sql);
      await press(page, 'Save');
    }
    await press(page, 'New view');
    await saveView('of_admins', 'SELECT 2');
    await shows(page, 'There is a view "of_admins" already');
    await saveView('team-urls', 'SELECT nothing FROM "team-a"');
    await page
      .getByRole('alert')
      .getByText(/^SQL: .*nothing/)
      .waitFor();
    expectRefusals(page, ['400']);
    expect(await seriousFindings(page)).toEqual([]);
    await saveView('team-urls', 'SELECT DISTINCT url FROM "team-a"');
    await expectRows(page, 'Views', [
      ['of_admins', '', 'SELECT 1', ''],
      ['team-urls', '', 'SELECT DISTINCT url FROM "team-a"', 'ChangeDelete'],
    ]);
    await page.getByRole('link', { name: 'team-urls' }).click();
    await expectRows(page, 'Result', [['/a']]);
    await page.goBack();
    await press(page, 'Delete the view team-urls');
    await press(page, 'Delete');
    await expectRows(page, 'Views', [['of_admins', '', 'SELECT 1', '']]);

    await go(page, 'namespaces');
    await press(page, 'New namespace');
    await page.getByLabel('Name', { exact: true }).fill('team-b');
    await page.keyboard.press('Enter');
    await page.getByRole('heading', { name: 'team-b' }).waitFor();
    expect((await store.namespaces()).map(({ name }) => name)).toEqual(['shared', 'team-a', 'team-b']);
  });
});
