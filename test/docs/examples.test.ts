// Runs every example in the manual, page by page, on a small store. `sh outside` and `js outside` need another service, or
// this very test run; of those, the commands are only held against the real flags.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { commandsOf } from '../../scripts/reference.js';
import { startServer } from '../../src/server/server.js';
import { MAIN } from '../support/processes.js';
import { DAY, openStore, recordingLogger, tempDirectory } from '../support/store.js';
import { blocksOf, ROOT, textOf } from './pages.js';

const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'client/README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith('.md'));
const TOKEN = 'choose-a-secret';

const lastMonth = new Date(Date.now() - 40 * DAY).toISOString();
const FILES = {
  'access.csv': `time,client,bytes\n${lastMonth},acme,5000000000\n`,
  'sales.csv': `date,customer,amount\n${lastMonth},acme,12.5\n`,
  'access.log': '10.0.0.1 - - [10/Mar/2026:11:00:00 +0000] "GET / HTTP/1.1" 200 512\n',
  'old.log.gz': gzipSync('10.0.0.2 - - [09/Mar/2026:11:00:00 +0000] "GET / HTTP/1.1" 200 512\n'),
  'billing.yaml': blocksOf('docs/billing.md').find(({ kind }) => kind === 'yaml').code,
  'tallyhouse.yaml': blocksOf('docs/cli.md').find(({ kind }) => kind === 'yaml config').code,
};

/** The page's server is running already, so its `serve` only has to start. */
const SHELL = `set -euo pipefail
curl() { command curl --silent --show-error --fail-with-body "$@"; }
tallyhouse() {
  if [ "$1" != serve ]; then node "${MAIN}" "$@"; return; fi
  node "${MAIN}" "$@" --port 0 --data served >served.txt &
  until grep -q listening served.txt 2>/dev/null; do kill -0 $!; sleep 0.1; done
  kill $! && wait $!
}
`;
const SCRIPT = `import { OpenMeter } from '@openmeter/sdk';\nconst token = '${TOKEN}';\n`;

async function seeded(directory) {
  const store = await openStore(directory, { host: undefined });
  await store.configure('web', { columns: { time: 'timestamp', client: 'index1', bytes: 'double1' } });
  await store.write('web', [{ client: 'acme', bytes: 1 }]);
  await store.configure('api', { columns: { path: 'blob2', bytes: 'double1', status: 'double2' } });
  await store.apply(parse(FILES['billing.yaml']));
  return store;
}

async function deskFor() {
  const cwd = tempDirectory();
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(cwd, name), content);
  mkdirSync(join(cwd, 'node_modules'));
  const packages = { tallyhouse: '', 'tallyhouse-client': 'client', '@openmeter': 'node_modules/@openmeter' };
  for (const [name, path] of Object.entries(packages))
    symlinkSync(join(ROOT, path), join(cwd, 'node_modules', name));
  await (await seeded(join(cwd, 'data'))).close();
  cpSync(join(cwd, 'data'), join(cwd, 'running'), { recursive: true });
  const store = await openStore(join(cwd, 'running'), { host: undefined });
  const server = await startServer(store, {
    host: '127.0.0.1',
    port: 0,
    adminToken: TOKEN,
    logger: recordingLogger(),
  });
  onTestFinished(() => server.close());
  const env = { ...process.env, TOKEN, TALLYHOUSE_TOKEN: TOKEN };
  async function run(program, flags, code) {
    const local = code
      .replace(/(localhost|127\.0\.0\.1):7420/g, new URL(server.url).host)
      .replaceAll('/mnt/', `${cwd}/`);
    const failure = await new Promise((resolve) =>
      execFile(program, [...flags, local], { cwd, env }, (error, stdout, stderr) =>
        resolve(error && `${stdout}${stderr}`),
      ).stdin.end(),
    );
    expect(failure, code).toBeNull();
  }
  return { store, run };
}

const runScript = ({ run }, code) =>
  run(
    process.execPath,
    ['--input-type=module', '--eval'],
    (code.includes('OpenMeter') ? SCRIPT : SCRIPT.split('\n')[1]) + code,
  );
const RUNNERS = {
  sh: ({ run }, code) => run('bash', ['-c'], `${SHELL}${code.replace(/ &$/gm, '')}`),
  js: runScript,
  ts: runScript,
  sql: ({ store }, code) =>
    store.query(code, { params: { table: 'web', who: ['acme'], since: '2026-03-01 00:00:00' } }),
  yaml: ({ store }, code) => store.apply(parse(code), { dryRun: true }),
  'yaml plan'({ store }, code) {
    const plan = parse(code);
    const meter = { namespace: 'web', aggregation: 'count', groupBy: { model: 'blob1', way: 'blob2' } };
    const meters = Object.fromEntries(
      plan.charges.filter((charge) => charge.meter).map((charge) => [charge.meter, meter]),
    );
    return store.apply({ meters, plans: { plan } }, { dryRun: true });
  },
  'json events': ({ store }, code) => store.write('api', code),
};
/** Output, diagrams and usage; what another example reads; and the walks, which have tests of their own. */
const NOT_RUN = ['', 'json', 'yaml config', 'sh walk'].concat(
  ['sh', 'js', 'yaml', 'ini', 'toml', 'python'].map((language) => `${language} outside`),
);

test.each(PAGES.filter((page) => blocksOf(page).some(({ kind }) => !NOT_RUN.includes(kind))))(
  'the examples of %s run',
  async (page) => {
    const desk = await deskFor();
    for (const { kind, code } of blocksOf(page)) if (!NOT_RUN.includes(kind)) await RUNNERS[kind](desk, code);
  },
);

test('the examples that need another service have real commands and flags', () => {
  const commands = [...commandsOf()];
  const lines = PAGES.flatMap(blocksOf)
    .filter(({ kind }) => kind === 'sh outside')
    .flatMap(({ code }) => code.replaceAll('\\\n', '').match(/^tallyhouse .*/gm) ?? []);
  expect(lines.length).toBeGreaterThan(5);
  for (const line of lines) {
    const [, command] = commands.find(([name]) => line.startsWith(`tallyhouse ${name} `));
    expect(command.options.map(({ long }) => long)).toEqual(expect.arrayContaining(line.match(/--[\w-]+/g)));
  }
});

test('every link between the pages leads somewhere', () => {
  const anchorsOf = (page) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  for (const page of [...PAGES, 'CONTRIBUTING.md']) {
    for (const [link, path, anchor] of textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = path === '' ? page : normalize(join(dirname(page), path));
      expect(existsSync(join(ROOT, target)), `${page} ${link}`).toBe(true);
      if (anchor !== undefined) expect(anchorsOf(target), `${page} ${link}`).toContain(anchor);
    }
  }
});
