import { execSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { go, seriousFindings, settled, sharedBrowser } from '../support/browser.js';
import { eventually, serve } from '../support/processes.js';
import { failureOf, tempDirectory } from '../support/store.js';

const browser = sharedBrowser("The console's pages");
/** Its history takes seconds to make, so the tests share it. */
const directory = mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
afterAll(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));

test("the demo's curl line works as printed, and the demo keeps out of real data", async () => {
  const demo = await serve(directory, ['--demo'], {});
  await eventually(() => demo.stdout.includes('curl'));
  const lines = execSync(`${/curl .*/.exec(demo.stdout)[0]} --silent --noproxy '*'`, { encoding: 'utf8' })
    .trim()
    .split('\n');
  expect(lines.map((line) => Number(JSON.parse(line).requests) > 100)).toEqual([true, true, true, true]);
  await demo.stop('SIGTERM');

  const other = tempDirectory();
  const real = await serve(other);
  await real.send('POST', '/v1/namespaces/web/events', '{}');
  await real.stop('SIGTERM');
  expect((await failureOf(serve(other, ['--demo']))).message).toContain('holds real data');
});

/** Each with something that only its data can show. */
const PAGES = {
  '': /server-errors, since/,
  'query?sql=SELECT toDate(timestamp) AS day, count() FROM storefront GROUP BY day':
    /1[45] rows .* read \d+ of \d+ parts stored/,
  'query?mode=explore&table=image_cdn&by=path': '/thumbnail',
  namespaces: '4 namespaces',
  'namespaces/storefront': /customer-\d+/,
  'namespaces/payments_api?tab=holds': 'An example of a legal hold',
  'namespaces/storefront?tab=columns': 'Declare a column',
  views: 'server_errors',
  storage: '90 days',
  billing: 'Harbor Books',
  'billing?customer=customer-001': /more than the .* counted before/,
  'billing?statement=1': 'nothing waits',
  'billing?tab=attention': 'held statement',
  'billing?tab=usage': '60 customers',
  'billing?tab=revenue': 'Base fee',
  'billing?tab=plans&plan=scale': '0.015 each up to 1,000',
  'billing?tab=meters': 'status < 500',
  'billing?tab=drafts': /\d\.\d\d USD/,
  'billing?tab=statements': /\d+ statements/,
  'billing?tab=runs': '5 h early',
  'billing?tab=alerts': 'firing',
  latency: 'event_loop',
  'latency?tab=parts': 'Least-squares line',
  'latency?tab=slow': /SELECT path/,
  profiles: 'wait: fsync',
  'profiles?kind=cpu&period=6h&compare=week': 'The largest changes',
};

test.runIf(browser.isThere)(
  'its link signs in, and every page shows data, in both themes and on a phone',
  { timeout: 240_000 },
  async () => {
    const demo = await serve(directory, ['--demo'], {});
    const page = await browser.visit(/http\S+#token=\S+/.exec(demo.stdout)[0]);
    await settled(page);
    expect(page.url()).toBe(`${demo.url}/console/`);
    for (const [path, data] of Object.entries(PAGES)) {
      await go(page, path);
      await page.getByText(data).filter({ visible: true }).first().waitFor();
      await settled(page);
      const problems = [
        ...(await page.locator('.empty, .problem').allTextContents()),
        ...(await seriousFindings(page)),
      ];
      if (path === 'latency')
        expect(await page.getByRole('img', { name: 'The p99 of query' }).getAttribute('aria-label')).toMatch(
          /Now: \d.*period: \d.*Yesterday: \d.*week: \d/,
        );

      await page.getByRole('button', { name: 'Use the dark theme' }).press('Enter');
      await page.setViewportSize({ width: 375, height: 800 });
      problems.push(
        ...(await seriousFindings(page, { runOnly: ['color-contrast', 'scrollable-region-focusable'] })),
      );
      const [theme, width] = await page.evaluate(() => [
        getComputedStyle(document.body).colorScheme,
        document.documentElement.scrollWidth,
      ]);
      expect({ path, problems, theme, width }).toEqual({ path, problems: [], theme: 'dark', width: 375 });
      await page.setViewportSize({ width: 1280, height: 800 });
      await page.getByRole('button', { name: 'Use the light theme' }).press('Enter');
    }
  },
);
