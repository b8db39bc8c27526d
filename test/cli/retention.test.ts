import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/host/loggers.js';
import { open } from '../../src/index.js';
import { startServer } from '../../src/server/server.js';
import { daysAgo } from '../features/retention/support.js';
import { cli, serve, TOKEN } from '../support/processes.js';
import { DAY, openStore, tempDirectory } from '../support/store.js';

async function filled() {
  const directory = tempDirectory();
  const store = await open(directory);
  await store.write(
    'web',
    [0, 5, 9].flatMap((age) =>
      ['ada', 'bob'].map((index1) => ({ index1, timestamp: Date.now() - age * DAY })),
    ),
  );
  await store.close();
  return directory;
}

test('a shorter retention is asked about, a command on a directory never sweeps, and a server does', async () => {
  const directory = await filled();
  const run = (...args) => cli([...args, '--data', directory]);
  expect((await run('namespace', 'set', 'web', '--retention', '7d', '--dry-run')).stdout).toContain(
    'would delete 2 rows',
  );
  expect(await run('namespace', 'set', 'web', '--retention', '2d')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/shortens the retention of web.*would delete 4 rows.*Add --yes/s),
  });
  expect((await run('namespace', 'set', 'web', '--retention', '2d', '--yes')).code).toBe(0);
  expect((await run('namespace', 'set', 'web', '--retention', '3d')).stdout).toMatch(/web\W+6 .* 3d/);
  expect((await run('sweep')).stderr).toContain('Only a server sweeps');

  const { url } = await serve(directory, ['--disk-budget', '1GiB', '--default-retention', '90d']);
  const ask = async (...args) => (await cli([...args, '--url', url])).stdout;
  const held = new Date(Date.now() - 7 * DAY).toISOString().slice(0, 10);
  await ask('hold', 'place', 'web', 'case-1', '--to', held, '--reason', 'Audit');
  expect(await cli(['hold', 'place', 'web', 'case-1', '--to', '2020-01-01', '--url', url])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('lets some of its days go'),
  });
  expect(await ask('hold', 'list')).toMatch(/web\W+case-1\W+the start .* Audit/);
  expect(await ask('sweep')).toMatch(/web\W+retention.*web\W+stays: held.*Deleted 2 rows/s);
  await ask('hold', 'lift', 'web', 'case-1');
  expect(JSON.parse(await ask('sweep', '--json')).rows).toBe(2);
  expect(await ask('storage')).toMatch(/web .* 3d\W+3 days.*The budget is 1 GiB/s);

  const set = (...args) => cli(['namespace', 'set', ...args, '--url', url]);
  expect((await set('app', '--weight', '2')).stderr).toBe('Made the new namespace app.\n');
  expect(await ask('storage')).toMatch(/│ web .*│ app .*The disk has .* free/s);
  expect((await set('*', '--retention', '5d')).stderr).toMatch(/shortens the retention of app\..*Add --yes/s);
  expect(JSON.parse((await set('???', '--retention', '5d', '--yes', '--json')).stdout)).toMatchObject([
    { name: 'app', retention: '5d', weight: 2 },
    { name: 'web', retention: '5d', weight: 1 },
  ]);
  expect(await set('x*', '--weight', '2')).toMatchObject({
    code: 1,
    stderr: 'error: No namespace matches "x*".\n',
  });
  expect(JSON.parse(await ask('namespace', 'list', 'w*', '--json'))).toMatchObject([{ name: 'web' }]);
});

test("the question before a shorter retention counts only that change's rows, also for a manager", async () => {
  const store = await openStore(undefined, { settings: { sweepIntervalMs: Number.POSITIVE_INFINITY } });
  await store.write('web', [daysAgo(9), daysAgo(9), daysAgo(0)]);
  await store.setMeter('calls', { namespace: 'web', aggregation: 'count' });
  await store.write('worn', [daysAgo(20)]);
  await store.configure('worn', { retention: '1d' });
  const server = await startServer(store, {
    host: '127.0.0.1',
    port: 0,
    adminToken: TOKEN,
    logger: silentLogger,
  });
  onTestFinished(() => server.close());
  const manager = await store.createToken({ manage: ['w*'] });
  for (const [token, target] of [
    [TOKEN, 'web'],
    [manager.token, 'we?'],
  ]) {
    const args = ['namespace', 'set', target, '--retention', '7d', '--url', server.url];
    const { code, stderr } = await cli(args, { env: { TALLYHOUSE_TOKEN: token } });
    expect(stderr).toMatch(/retention of web\..*once billed.*It would delete 2 rows.*Add --yes/s);
    expect([code, stderr.includes('worn')]).toEqual([1, false]);
  }
});

test('an erasure is asked about, and on a directory is purged before the command ends', async () => {
  const directory = await filled();
  const run = (...args) => cli([...args, '--data', directory]);
  expect((await run('erase', 'web', '--yes')).stderr).toContain('Say what to erase');
  expect((await run('erase', 'web', '--index', 'ada')).stderr).toContain(
    'erases the rows of "ada": 3 rows now',
  );
  expect((await run('erase', 'web', '--index', 'ada', '--yes')).stdout).toContain('purged');
  expect((await run('stats')).stdout).toContain('3 rows');
  const { url, send } = await serve(directory);
  const asked = async (...args) => (await cli(['erase', ...args, '--url', url])).stderr;
  const date = new Date(Date.now() - 2 * DAY).toISOString().slice(0, 10);
  expect(await asked('web', '--to', date)).toContain(`before ${date}T00:00:00Z: 2 rows now`);
  expect(await asked('web', '--index', 'Bob', '--from', date)).toContain('but no row matches');
  expect(await asked('wbe', '--all')).toBe('error: There is no namespace "wbe".\n');
  expect((await cli(['hold', 'lift', 'web', '..', '--url', url])).code).toBe(1);
  for (const [path, body] of [['web/holds/..'], ['web', '{"index":"bob"}']])
    expect((await send('DELETE', `/v1/namespaces/${path}`, body)).status).toBe(400);
  await cli(['erase', 'web', '--all', '--yes', '--wait', '--reason', 'Gone & done', '--url', url]);
  expect((await cli(['erasures', '--url', url])).stdout).toMatch(
    /the whole namespace\W+purged .* Gone & done/,
  );
});
