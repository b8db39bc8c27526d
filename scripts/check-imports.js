// Checks the layout that docs/architecture.md describes: who may import what, no cycles, and no way round the host.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** What each folder may import, beside its own files. A feature reaches another only by that one's `index.ts`. */
const MAY_IMPORT = {
  base: [],
  formats: ['base'],
  storage: ['base'],
  db: ['base', 'formats', 'storage'],
  features: ['base', 'storage', 'db'],
  api: ['base', 'formats', 'storage', 'db', 'features'],
  server: ['base', 'formats', 'api'],
  cli: ['base', 'formats', 'api', 'server'],
  'index.ts': ['base', 'formats', 'storage', 'db', 'features', 'api'],
};

/** ClickHouse's interface reads the SQL of a request before it knows what to do with it. */
const EXCEPTIONS = [{ from: 'server/compat/', to: 'db/sql/' }];

/** These deal with the user's own files and with processes, which are no part of the store's state. */
const MAY_BYPASS_HOST = ['base/host/', 'base/engine/', 'formats/', 'api/remote/', 'server/', 'cli/'];
const HOST_BYPASS =
  /'node:fs|Date\.now\(|new Date\(\)|Math\.random\(|\brandom(Bytes|UUID)\(|\bset(Timeout|Interval)\(/;

const RELATIVE_IMPORT = /(?:from|import)\s*\(?'(\.[^']*)\.js'/g;

function mayImport(file, target) {
  const [folder, feature] = file.split('/');
  const [targetFolder, targetFeature] = target.split('/');
  if (folder === 'features' && targetFolder === 'features') {
    return feature === targetFeature || target === `features/${targetFeature}/index.ts`;
  }
  return (
    folder === targetFolder ||
    MAY_IMPORT[folder].includes(targetFolder) ||
    EXCEPTIONS.some(({ from, to }) => file.startsWith(from) && target.startsWith(to))
  );
}

function findLayoutProblems(file, { text, targets }) {
  const folder = file.split('/')[0];
  if (!Object.hasOwn(MAY_IMPORT, folder)) return [`${file}: "${folder}" is not one of the listed folders`];
  const problems = targets
    .filter((target) => !mayImport(file, target))
    .map((target) => `${file} may not import ${target}`);
  const bypass = HOST_BYPASS.exec(text);
  if (bypass && !MAY_BYPASS_HOST.some((path) => file.startsWith(path))) {
    problems.push(`${file}: ${bypass[0]} must go through the host`);
  }
  return problems;
}

/** Imports of types count too, since a reader has to follow them all the same. */
function findCycles(modules) {
  const cycles = [];
  const finished = new Set();
  function visit(file, path) {
    if (path.includes(file))
      cycles.push(`A cycle: ${[...path.slice(path.indexOf(file)), file].join(' -> ')}`);
    if (path.includes(file) || finished.has(file)) return;
    for (const target of modules.get(file)?.targets ?? []) visit(target, [...path, file]);
    finished.add(file);
  }
  for (const file of modules.keys()) visit(file, []);
  return cycles;
}

function readModules(root) {
  const modules = new Map();
  for (const file of readdirSync(root, { recursive: true }).sort()) {
    if (!file.endsWith('.ts')) continue;
    const text = readFileSync(posix.join(root, file), 'utf8');
    const paths = [...text.matchAll(RELATIVE_IMPORT)].map((match) =>
      posix.join(posix.dirname(file), `${match[1]}.ts`),
    );
    modules.set(file, { text, targets: [...new Set(paths)] });
  }
  return modules;
}

const modules = readModules(process.argv[2] ?? 'src');
const problems = [
  ...[...modules].flatMap(([file, module]) => findLayoutProblems(file, module)),
  ...findCycles(modules),
];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
