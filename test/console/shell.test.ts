import { get } from 'node:http';
import { describe, expect, test } from 'vitest';
import { TOKEN } from '../support/processes.js';
import {
  expectRefusals,
  expectRows,
  go,
  press,
  rowsOf,
  runSql,
  seriousFindings,
  settled,
  sharedConsole,
  shows,
  sqlPath,
  typeSql,
} from './support.js';

const consoles = sharedConsole();
const MARKUP = '<img src=x onerror=alert(1)>';

test('a browser is led to the page, which has a strict policy, and no path leaves its files', async () => {
  const {
    server: { url },
  } = await consoles.serve();
  const root = (accept) => fetch(url, { headers: { accept }, redirect: 'manual' });
  expect((await root('text/html,application/xhtml+xml,*/*;q=0.8')).headers.get('location')).toBe('/console/');
  expect(await (await root('text/html, image/gif, image/jpeg, */*; q=.2')).text()).toBe('Ok.\n');

  const first = await fetch(`${url}/console`);
  const second = await fetch(`${url}/console/namespaces/web`);
  const policy = first.headers.get('content-security-policy');
  const html = await first.text();
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';(?!.*unsafe)/);
  expect(second.headers.get('content-security-policy')).not.toBe(policy);
  const script = await fetch(url + /src="(.*?\.js)"/.exec(html)[1]);
  expect(['content-type', 'content-encoding'].map((name) => script.headers.get(name))).toEqual([
    'text/javascript; charset=utf-8',
    'gzip',
  ]);
  const status = await new Promise((resolve) =>
    get(`${url}/console/assets/..%2f..%2findex.js`, (answer) => resolve(answer.resume().statusCode)),
  );
  expect(status).toBe(404);
});

describe.runIf(consoles.isThere)('the console', () => {
  test('signs in by hand, tells an empty store how to begin, and shows when the server is gone', async () => {
    const { store, server } = await consoles.serve();
    const page = await consoles.browser.visit(server.url);
    await page.getByLabel('Token').fill('wrong');
    await page.keyboard.press('Enter');
    await page.getByRole('alert').waitFor();
    expectRefusals(page, ['401']);
    expect(await seriousFindings(page)).toEqual([]);
    await page.getByLabel('Token').fill(TOKEN);
    await page.keyboard.press('Enter');
    await shows(page, 'Send your first event');
    const [, address, body] = /curl '(.*)'.*-d '(.*)'/s.exec(await page.locator('pre').first().textContent());

    const tabs = (name, ...names) => names.map((tab) => `${name}?tab=${tab}`);
    for (const path of [
      'query?mode=explore',
      'namespaces',
      'views',
      'storage',
      ...tabs('billing', 'usage', 'drafts', 'statements', 'runs', 'alerts'),
      ...tabs('latency', 'recorders', 'parts', 'slow'),
      'profiles',
      'nowhere',
    ]) {
      await go(page, path);
      await page.locator('.empty').first().waitFor();
    }
    await go(page, '');
    await fetch(address, { method: 'POST', body, headers: { authorization: `Bearer ${TOKEN}` } });
    await shows(page, '1 row stored');
    expect((await store.query('SELECT path FROM api')).data).toEqual([{ path: '/v1/search' }]);

    await settled(page);
    await server.close();
    await go(page, 'namespaces/api');
    await shows(page, 'The server could not be reached');
    page.refusals.length = 0;
    await page.goto('about:blank');
    page.refusals.length = 0;
  });

  test('keeps markup in an event, a column name, a customer, an alert and an error as text', async () => {
    const { store, visit } = await consoles.serve({ settings: { monitorIntervalMs: 10_000 } });
    await store.write(
      'web',
      [
        { index1: MARKUP, [MARKUP]: MARKUP },
        { index1: MARKUP, timestamp: Date.now() - 7_200_000 },
      ],
      { columns: 'auto' },
    );
    await store.placeHold('web', 'h', { reason: MARKUP });
    await store.createToken({ name: MARKUP, read: ['web'] });
    await store.apply({
      meters: { calls: { namespace: 'web', aggregation: 'count' } },
      plans: {
        p: { currency: 'USD', charges: [{ name: 'calls', meter: 'calls', model: 'perUnit', price: 1 }] },
      },
      billing: { default: { plan: 'p' } },
      alerts: { a: { kind: 'sql', sql: 'SELECT index1 AS key FROM web' } },
    });
    await store.checkAlerts();
    const page = await visit();
    for (const path of [
      '',
      ...['rows', 'columns', 'holds', 'tokens'].map((tab) => `namespaces/web?tab=${tab}`),
      ...['usage', 'drafts', 'alerts'].map((tab) => `billing?tab=${tab}`),
      sqlPath(`SELECT timestamp, 1 AS "${MARKUP}", 2 FROM web`),
      'latency?tab=slow',
      'profiles',
      sqlPath(`SELECT "${MARKUP}${MARKUP}" FROM web`),
    ]) {
      await go(page, path);
      await page.getByText(MARKUP).filter({ visible: true }).first().waitFor();
      expect([path, await page.locator('main img').count()]).toEqual([path, 0]);
    }
    await page.getByRole('alert').filter({ hasText: MARKUP }).waitFor();
    expectRefusals(page, ['400']);
  });

  test("shows a tenant's token only its own world, and forgets it at the next sign-in", async () => {
    const { store, visit } = await consoles.serve();
    for (const name of ['mine', 'theirs']) {
      await store.write(name, [{ index1: 'ada' }, { index1: 'bob' }]);
      await store.setMeter(`${name}_calls`, { namespace: name, aggregation: 'count' });
    }
    const page = await visit('query');
    await runSql(page, 'SELECT count() FROM theirs');
    await expectRows(page, 'Result', [['2']]);
    await go(page, '');
    for (const [index, hidden] of [
      [undefined, /theirs/],
      ['ada', /theirs|bob/],
    ]) {
      const { id, token } = await store.createToken({ read: ['mine'], index });
      await page.evaluate((secret) => location.assign(`#token=${secret}`), token);
      await page.locator('.caller').getByText('mine').waitFor();
      await go(page, 'namespaces');
      // The page from before may have asked once more, with the new token or the revoked one.
      page.refusals.length = 0;
      expect(await page.getByRole('navigation').getByRole('link').allTextContents()).toEqual([
        'Overview',
        'Query',
        'Namespaces',
        'Views',
        'Billing',
      ]);
      for (const [path, own] of Object.entries({
        '': 'Each hour',
        query: 'FROM mine',
        namespaces: '1 namespace',
        'namespaces/mine?tab=tokens': 'ada',
        'billing?tab=drafts': 'By customer',
        latency: 'no such page',
      })) {
        await go(page, path);
        await page.getByRole('main').getByText(own).first().waitFor();
        expect(await page.locator('body').textContent()).not.toMatch(hidden);
      }
      expectRefusals(page, []);
      await store.revokeToken(id);
      // A page that was just shown would not ask again.
      await page.evaluate(
        (name) => history.pushState(null, '', `/console/namespaces/${name}`),
        `after-${id}`,
      );
      await shows(page, 'Sign in to Tallyhouse');
      expectRefusals(page, ['401']);
    }
  });

  test("a token for one customer, which is shown every slot, gets its recent rows' values first", async () => {
    const { store, visit } = await consoles.serve();
    await store.write('web', [{ index1: 'ada', blob7: '/a', double1: 404 }]);
    const page = await visit(
      'namespaces/web',
      (await store.createToken({ read: ['web'], index: 'ada' })).token,
    );
    expect((await rowsOf(page, 'Recent rows'))[0].slice(2, 4)).toEqual(['/a', '404']);
  });

  test("after an admin signs out, neither the editor nor Back shows a tenant the admin's queries", async () => {
    const { store, visit } = await consoles.serve();
    await store.write('mine', [{}]);
    const { token } = await store.createToken({ read: ['mine'] });
    const page = await visit('query');
    for (const secret of ['secret-1', 'secret-2']) {
      await runSql(page, `SELECT '${secret}'`);
      await expectRows(page, 'Result', [[secret]]);
    }
    await page.reload();
    await typeSql(page, 'secret-3');
    await press(page, 'Sign out');
    await page.getByLabel('Token').fill(token);
    const seen = [page.url()];
    page.on('request', (request) => seen.push(request.postData()));
    await page.keyboard.press('Enter');
    for (const move of ['goBack', 'goBack', 'goForward']) {
      await shows(page, 'Each hour');
      await page[move]();
      await settled(page);
      seen.push(page.url(), await page.locator('body').textContent());
    }
    await go(page, 'query');
    await press(page, 'History');
    await shows(page, 'No queries yet');
    expect([...seen, await page.locator('body').textContent()].join()).not.toContain('secret');
  });

  test('a token that only writes is not left waiting, and one revoked during a query gets the form', async () => {
    const { store, visit } = await consoles.serve();
    const writer = await visit('', (await store.createToken({ write: ['web'] })).token);
    await shows(writer, 'its rows will not show on these pages');
    expect(await writer.getByRole('main').textContent()).not.toContain('goes on by itself');
    expect(await writer.getByRole('navigation').getByRole('link').allTextContents()).toEqual(['Overview']);

    // A view over _all exists for every token, and is no sign of rows.
    await store.setView('everything', { sql: 'SELECT * FROM _all' });
    const { id, token } = await store.createToken({ read: ['web'], write: ['web'] });
    const page = await visit('', token);
    await shows(page, 'goes on by itself');
    await store.write('web', [{}]);
    await shows(page, 'Each hour');
    await go(page, 'query');
    await store.revokeToken(id);
    await press(page, 'Run');
    await shows(page, 'Sign in to Tallyhouse');
    expectRefusals(page, ['401']);
  });
});
