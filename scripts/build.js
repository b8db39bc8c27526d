// Installs the dependencies if the lock file is newer than they are, then compiles the store, the client and the console.
import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** Every command loads these, and they come as many small files. */
const BUNDLED_PACKAGES = ['commander', 'zod'];

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, ...args) {
  try {
    execFileSync(command, args, { stdio: ['ignore', 2, 2] });
  } catch (error) {
    process.exit(error.status ?? 1);
  }
}

const installed = changedAt('node_modules/.package-lock.json');
const isStale = installed < changedAt('package-lock.json') && !process.argv.includes('--installed');
// Every package is prebuilt, and this one's own `prepare` would only run this again.
if (isStale || !changedAt('node_modules/.bin/tsc')) {
  run('npm', 'ci', '--include=dev', '--ignore-scripts');
}
rmSync('dist', { recursive: true, force: true });
run('node_modules/.bin/tsc');
// Node takes half a second to load some hundred modules. Each bundle stays at its depth, so paths from it hold.
const { build } = await import('rolldown');
const external = new RegExp(`^(?!dist/|(${BUNDLED_PACKAGES.join('|')})$)[^./]`);
for (const input of [
  'dist/cli/main.js',
  'dist/db/ingest/decode-worker.js',
  'dist/cli/import/threads/piece-worker.js',
]) {
  const output = { dir: dirname(input), chunkFileNames: 'bundled-[name].js', keepNames: true };
  await build({ input, platform: 'node', external, output, logLevel: 'silent' });
}
const licenses = BUNDLED_PACKAGES.map(
  (name) => `## ${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`)}`,
);
writeFileSync('dist/LICENSES.md', ['# Bundled packages\n', ...licenses].join('\n'));
chmodSync('dist/cli/main.js', 0o755);
rmSync('client/dist', { recursive: true, force: true });
run('node_modules/.bin/tsc', '-p', 'client');
run('node_modules/.bin/vite', 'build', 'console');
