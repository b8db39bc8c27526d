// Installs the package as users do, outside the checkout, and uses it: from its tarball, from a git URL, and the client alone.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Program } from './processes.js';

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url));
const { version: VERSION } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
const TOKEN = 'install-check';
const root = mkdtempSync(join(tmpdir(), 'tallyhouse-install-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));

async function execute(cwd, command, ...args) {
  const env = {
    ...process.env,
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_prefer_offline: 'true',
  };
  try {
    return await promisify(execFile)(command, args, { cwd, env });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

const run = async (...call) => (await execute(...call)).stdout;

const tsconfigOf = (compilerOptions) =>
  JSON.stringify({
    compilerOptions: { strict: true, module: 'nodenext', target: 'es2022', ...compilerOptions },
    files: ['use.ts'],
  });

async function project(name, packages, files) {
  const directory = join(root, name);
  mkdirSync(directory);
  for (const [file, text] of Object.entries({ 'package.json': '{"type": "module"}', ...files }))
    writeFileSync(join(directory, file), text);
  const { stderr } = await execute(directory, 'npm', 'install', ...packages);
  assert.doesNotMatch(stderr, /EBADENGINE|deprecated/);
  await run(directory, join(CHECKOUT, 'node_modules/.bin/tsc'));
  return directory;
}

const FILES = {
  'calls.csv': 'time,customer,calls\n2026-01-05 10:00,acme,3\n2026-01-06 10:00,acme,4\n',
  // Long enough for threads to read it.
  'long.csv': `time,n\n${'2026-01-05 10:00:00,1\n'.repeat(150_000)}`,
  'billing.yaml': `
meters: {calls: {namespace: api, aggregation: sum, value: calls}}
plans: {standard: {currency: USD, charges: [{name: Calls, meter: calls, model: perUnit, price: 1.5}]}}
customers: {acme: {plan: standard, start: 2026-01-01}}`,
  'tsconfig.json': tsconfigOf({ types: ['node'] }),
  'use.ts': `
import { open, type Tallyhouse } from 'tallyhouse';
import { createClient } from 'tallyhouse/client';
const store: Tallyhouse = await open('./embedded');
await store.write('api', [{ event_id: 'a', double1: 5 }, { event_id: 'a', double1: 5 }]);
const { data } = await store.query<{ total: number }>('SELECT sum(double1) AS total FROM api');
// @ts-expect-error: the types are real
const wrong: string | undefined = data[0]?.total;
console.log(wrong, typeof createClient);
await store.close();`,
};

/** The package has what its README links to, and only the builds of RocksDB that a store can use. */
function checkContents(installed) {
  const readme = readFileSync(join(installed, 'README.md'), 'utf8');
  for (const [, path] of readme.matchAll(/\]\((?!https?:)([^)#]+)/g))
    assert.ok(existsSync(join(installed, path)), `The package lacks ${path}, which its README links to`);
  const builds = readdirSync(join(installed, 'node_modules/rocksdb-native/prebuilds'), { recursive: true });
  assert.equal(builds.filter((name) => name.includes('rocksdb-native')).length, 4);
}

/** Gives a server of that installation. */
async function use(name, source) {
  const directory = await project(name, [source, '@types/node@20'], FILES);
  checkContents(join(directory, 'node_modules/tallyhouse'));
  const main = join(directory, 'node_modules/.bin/tallyhouse');
  const tallyhouse = (line) => run(directory, main, ...line.split(' '), '--data', 'data');
  assert.equal(await run(directory, process.execPath, 'use.js'), '5 function\n');
  await tallyhouse('import calls.csv --namespace api --index customer');
  assert.equal(JSON.parse(await tallyhouse('import long.csv --namespace long --json')).accepted, 150_000);
  await tallyhouse('apply billing.yaml');
  await tallyhouse('billing close');
  assert.equal(await run(directory, 'npx', '--no', '--', 'tallyhouse', '--version'), `${VERSION}\n`);
  const server = new Program(main, ['serve', '--data', join(directory, 'data'), '--port', '0'], {
    TALLYHOUSE_ADMIN_TOKEN: TOKEN,
  });
  await server.start((said) => said.includes('is listening'));
  const url = /http:\S+/.exec(server.output)[0];
  const get = (path) =>
    fetch(new URL(path, `${url}/console/`), { headers: { authorization: `Bearer ${TOKEN}` } });
  assert.equal((await (await get('/v1/statements/1')).json()).total, '10.50');
  const assets = [...(await (await get('')).text()).matchAll(/(?:src|href)="([^"]+\.(?:js|css))"/g)];
  assert.ok(assets.length > 0, 'The console has no scripts');
  for (const [, path] of assets) assert.equal((await get(path)).status, 200, path);
  console.log(`Installed from ${name}: it imports, bills, serves and type-checks.`);
  return Object.assign(server, { url });
}

/** From a clone, since packing builds, and the tests may be using the checkout's own build. */
async function pack(...folders) {
  const clone = join(root, 'clone');
  await run(root, 'git', 'clone', '--quiet', CHECKOUT, clone);
  // Through a symbolic link, npm would not find all that it must bundle. Hard links work only within one filesystem.
  const copyModules = (flags) => run(clone, 'cp', flags, join(CHECKOUT, 'node_modules'), '.');
  await copyModules('-al').catch(() => copyModules('-a'));
  const tarballs = [];
  for (const [folder, ...flags] of folders) {
    const listed = await run(
      join(clone, folder),
      'npm',
      'pack',
      '--json',
      '--pack-destination',
      root,
      ...flags,
    );
    tarballs.push(join(root, Object.values(JSON.parse(listed))[0].filename));
  }
  return tarballs;
}

async function useClient(url, tarball) {
  const directory = await project('client', [tarball], {
    'tsconfig.json': tsconfigOf({ types: [], lib: ['es2022', 'dom'] }),
    'use.ts': `
import { createClient } from 'tallyhouse-client';
const client = createClient({ url: '${url}', token: '${TOKEN}' });
client.write('api', { customer: 'acme', calls: 1 });
await client.flush();
console.log((await client.query('SELECT sum(calls) AS calls FROM api')).data[0]);`,
  });
  assert.deepEqual(
    readdirSync(join(directory, 'node_modules')).filter((name) => !name.startsWith('.')),
    ['tallyhouse-client'],
  );
  assert.equal(await run(directory, process.execPath, 'use.js'), '{ calls: 8 }\n');
  console.log('Installed the client alone: it writes, queries and type-checks.');
}

async function fromTarballs() {
  const [whole, client] = await pack(['.'], ['client', '--ignore-scripts']);
  const server = await use('tarball', whole);
  await useClient(server.url, client).finally(() => server.stop());
}

// Both take the last commit, whatever the working tree holds.
await Promise.all([fromTarballs(), use('git', `git+file://${CHECKOUT}`).then((server) => server.stop())]);
