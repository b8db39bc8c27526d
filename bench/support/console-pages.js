// Times the console's pages in Chromium: the `chromium` on the PATH, or TEST_CHROMIUM.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { isQuick, quantile } from './measure.js';
import { ms, printTable } from './report.js';
import { TOKEN } from './server.js';

const ROUNDS = isQuick ? 1 : 5;

/** Runs in the page. Gives the times since its load began: when its last answer came, and when it had drawn all. */
async function watchLoad() {
  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const isShown = () =>
    document.querySelector('h1') && !document.querySelector('.skeleton, [aria-busy=true]');
  while (!isShown()) await nextFrame();
  await nextFrame();
  const answers = performance.getEntriesByType('resource').filter(({ name }) => name.includes('/v1/'));
  return {
    dataMs: Math.max(...answers.map(({ responseEnd }) => responseEnd)),
    usableMs: performance.now(),
    errors: Array.from(document.querySelectorAll('[role=alert]'), ({ textContent }) => textContent),
  };
}

/** Loads each page afresh, and prints the medians. `paths` follow `/console/`, by the name that each gets in the table. */
export async function timePages(title, server, paths, token = TOKEN) {
  const program = process.env.TEST_CHROMIUM ?? 'chromium';
  const browser = await chromium.launch({
    executablePath: execSync(`command -v "${program}"`, { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu'],
  });
  const rows = [];
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const base = `http://127.0.0.1:${server.port}/console/`;
    await page.goto(`${base}#token=${token}`);
    await page.evaluate(watchLoad);
    for (const [name, path] of Object.entries(paths)) {
      const loads = [];
      for (let round = 0; round < ROUNDS; round++) {
        await page.goto(base + path, { waitUntil: 'commit' });
        loads.push(await page.evaluate(watchLoad));
        assert.deepEqual(loads.at(-1).errors, [], name);
      }
      const median = (timeOf) => ms(quantile(loads.map(timeOf), 0.5));
      rows.push([
        name,
        median(({ dataMs }) => dataMs),
        median(({ usableMs }) => usableMs),
        median(({ dataMs, usableMs }) => usableMs - dataMs),
      ]);
    }
  } finally {
    await browser.close();
  }
  printTable(title, ['Page', 'Has its data', 'Is usable', 'After its data'], rows);
}
