import { describe, expect, test } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { downloaded, press, sharedConsole } from './support.js';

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
});
