// What the Dockerfile and the systemd unit rely on.
import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './docs/pages.js';
import { makeCertificate } from './support/certificate.js';
import { listenWith } from './support/listen.js';
import { canRun } from './support/outside.js';
import { cli, serve, TOKEN } from './support/processes.js';
import { MOUNT_PROBE } from './support/small-disk.js';
import { tempDirectory } from './support/store.js';

function checkHealth(urlFile) {
  const env = { TALLYHOUSE_URL_FILE: urlFile };
  return new Promise((resolve) =>
    execFile(process.execPath, [join(ROOT, 'deploy/health-check.js')], { env }, (error) =>
      resolve(error ? 'unhealthy' : 'healthy'),
    ),
  );
}

function tlsFlags() {
  const { cert, key } = makeCertificate('DNS:usage.example.com');
  return ['--tls-cert', cert, '--tls-key', key];
}

test.runIf(canRun('TLS', ['openssl', 'version'])).each([
  ['HTTP', () => []],
  ['HTTPS', tlsFlags],
])('the health check finds a server on any port, by %s, only while it runs', async (_, flags) => {
  const urlFile = join(tempDirectory(), 'url');
  expect(await checkHealth(urlFile)).toBe('unhealthy');
  const server = await serve(tempDirectory(), flags(), { TALLYHOUSE_URL_FILE: urlFile });
  expect(await checkHealth(urlFile)).toBe('healthy');
  await server.stop('SIGKILL');
  expect(await checkHealth(urlFile)).toBe('unhealthy');
});

test('the health check fails if the server says that it is not well', async () => {
  const urlFile = join(tempDirectory(), 'url');
  writeFileSync(urlFile, await listenWith((_, response) => response.writeHead(503).end()));
  expect(await checkHealth(urlFile)).toBe('unhealthy');
});

test('a server that cannot write its URL says so, and ends', async () => {
  const urlFile = join(tempDirectory(), 'absent', 'url');
  const { code, stderr } = await cli([
    'serve',
    '--data',
    tempDirectory(),
    '--port',
    '0',
    '--url-file',
    urlFile,
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('--url-file must name a file')]);
});

test.runIf(canRun('a private temporary folder', MOUNT_PROBE))(
  "a backup into a service's private temporary folder is refused, also through a link",
  async () => {
    const root = tempDirectory();
    // The mount that systemd makes for PrivateTmp.
    const source = join(root, 'systemd-private-b007-tallyhouse.service-Ab12Cd', 'tmp');
    const temporary = join(root, 'own tmp');
    for (const path of [source, temporary]) mkdirSync(path, { recursive: true });
    symlinkSync(temporary, join(root, 'link'));
    const script = 'mount --bind "$0" "$1" && shift && exec "$@"';
    const launcher = ['unshare', '--map-root-user', '--mount', 'sh', '-c', script, source, temporary];
    const server = await serve(tempDirectory(), [], { TALLYHOUSE_ADMIN_TOKEN: TOKEN }, launcher);
    const backUpTo = (path) => cli(['backup', join(root, path), '--url', server.url]);

    for (const path of ['own tmp', 'own tmp/new/backup', 'link/backup'])
      expect(await backUpTo(path)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('systemd deletes'),
      });
    expect(await backUpTo('own tmp2')).toMatchObject({ code: 0 });
  },
);
