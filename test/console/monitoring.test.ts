import { describe, expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { downloaded, expectRefusals, go, POLL, press, settled, sharedConsole, shows } from './support.js';

const consoles = sharedConsole();

describe.runIf(consoles.isThere)('the pages that watch the store', () => {
  test('draws a planted wait by the wall clock and not by the CPU, zooms by keyboard, and exports', async () => {
    const open = async (...given) => {
      const file = await systemHost.disk.open(...given);
      return { ...file, sync: () => new Promise((resolve) => setTimeout(resolve, 300)).then(file.sync) };
    };
    const { store, visit } = await consoles.serve({
      host: { ...systemHost, disk: { ...systemHost.disk, open } },
      settings: { monitorIntervalMs: 10_000 },
    });
    await store.write('web', [{}]);
    const page = await visit('profiles?namespace=web');
    const frames = page.getByRole('group', { name: 'Flame graph' }).getByRole('button');
    await frames.first().focus();
    for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
    expect(await frames.allTextContents()).toEqual(['all', 'write', 'wait: fsync']);
    expect(
      Number(/^write;wait: fsync (\d+)$/m.exec(await downloaded(page, 'Folded stacks'))[1]),
    ).toBeGreaterThan(290_000);

    await page.getByRole('radio', { name: 'CPU' }).check();
    await page.getByRole('heading', { name: 'CPU' }).waitFor();
    expect(await downloaded(page, '.cpuprofile')).toMatch(/^(?!.*wait).*"functionName":"write"/);

    await page.getByRole('radio', { name: 'V8 samples' }).check();
    await page.getByLabel('Seconds').fill('0.2');
    await press(page, 'Take a profile');
    expect(JSON.parse(await downloaded(page, '.cpuprofile')).samples.length).toBeGreaterThan(0);
  });

  test('lists a new slow query by itself, opens it in the editor, and finds it in a flame graph', async () => {
    const { store, visit } = await consoles.serve({ settings: { monitorIntervalMs: 10_000 } });
    await store.write('web', [{ path: '/a' }], { columns: 'auto' });
    const page = await visit();
    await page.clock.install();
    await go(page, 'latency?tab=slow');
    await store.query("SELECT path, count() FROM web WHERE path = '/a' GROUP BY path");
    await page.clock.fastForward(10_000);
    const shape = 'SELECT path, count() FROM web WHERE path = ? GROUP BY path';
    await press(page, shape);
    const graphLink = await page.getByRole('link', { name: 'Flame graph', exact: true }).getAttribute('href');
    await page.getByRole('link', { name: 'Analyze in the editor' }).click();
    await shows(page, 'Put one in place of each "?"');
    await press(page, 'Run');
    expect(await page.getByRole('alert').textContent()).toBe(
      'Line 1, column 44: put a value in place of the "?".',
    );
    expectRefusals(page, ['400']);

    await go(page, graphLink.replace('/console/', ''));
    expect([
      await page.getByLabel('One query id').inputValue(),
      await page.getByLabel('Period').count(),
    ]).toEqual([graphLink.split('=')[1], 0]);
    const frames = page.getByRole('group', { name: 'Flame graph' }).getByRole('button');
    expect(await frames.nth(2).textContent()).toBe('web: path, count() WHERE path = ? GROUP BY path');
    await page.getByLabel('Find a frame').fill('FROM WEB');
    await shows(page, '1 frame found, with 100% of all time');
    const matches = () => page.locator('.flame .match').evaluateAll((all) => all.map(({ title }) => title));
    expect(await matches()).toEqual([shape]);

    await page.getByRole('link', { name: 'Flame graphs' }).click();
    await expect.poll(() => page.getByLabel('One query id').inputValue(), POLL).toBe('');
    await settled(page);
    await page.getByLabel('Find a frame').fill('path = ? group');
    await press(page, 'Next match');
    await expect.poll(() => frames.nth(2).getAttribute('title'), POLL).toBe(shape);
  });
});
