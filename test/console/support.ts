/** What the console's tests share: a served store, a browser on it, and ways to read a page. */
import { expect, onTestFinished } from 'vitest';
import { silentLogger } from '../../src/base/host/loggers.js';
import { systemHost } from '../../src/base/host/system-host.js';
import { startServer } from '../../src/server/server.js';
import { rowsOf, settled, sharedBrowser } from '../support/browser.js';
import { TOKEN } from '../support/processes.js';
import { openStore, tempDirectory } from '../support/store.js';

export * from '../support/browser.js';

export const POLL = { timeout: 20_000 };

/** One browser for a file of tests. `serve` opens a store for one test, and its `visit` signs in on a new page. */
export function sharedConsole() {
  const browser = sharedBrowser('The console in a browser');
  async function serve(storeOptions = {}) {
    const directory = tempDirectory();
    const store = await openStore(directory, { host: systemHost, ...storeOptions });
    const server = await startServer(store, {
      host: '127.0.0.1',
      port: 0,
      adminToken: TOKEN,
      logger: silentLogger,
    });
    onTestFinished(() => server.close());
    async function visit(path = '', token = TOKEN, contextOptions = {}) {
      const page = await browser.visit(`${server.url}/console/${path}#token=${token}`, {
        permissions: ['clipboard-read', 'clipboard-write'],
        ...contextOptions,
      });
      await settled(page);
      return page;
    }
    return { store, directory, server, visit };
  }
  return { isThere: browser.isThere, browser, serve };
}

export const expectRows = (page, label, rows) => expect.poll(() => rowsOf(page, label), POLL).toEqual(rows);

/** What the chart whose label starts so has drawn: its times, and each series' values, with null for a gap. */
export const plotted = (page, label) =>
  page.getByRole('img', { name: label }).evaluate(({ plot: { data, series, scales } }) => {
    if (series.some(({ spanGaps }) => spanGaps)) throw new Error('A line is drawn through its gaps.');
    return {
      x: data[0].map((x) => (scales.x.time ? new Date(1000 * x).toISOString() : x)),
      series: Object.fromEntries(series.slice(1).map((each, at) => [each.label, data[at + 1]])),
    };
  });

export const expectPlotted = (page, label, expected) =>
  expect.poll(() => plotted(page, label), POLL).toEqual(expected);

export const sqlPath = (sql) => `query?sql=${encodeURIComponent(sql)}`;

export async function typeSql(page, sql) {
  await page.getByRole('textbox', { name: 'SQL' }).press('Control+a');
  await page.keyboard.insertText(sql);
}

export async function runSql(page, sql) {
  await typeSql(page, sql);
  await page.keyboard.press('Control+Enter');
}
