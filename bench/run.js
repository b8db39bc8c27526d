// Runs the benchmark: `npm run bench -- [--quick] [--keep DIR] [--flights FILE] [--against CHECKOUT] [suite ...]`. See docs/performance.md.
import { spawnSync } from 'node:child_process';
import { cpus, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const SUITES = [
  'new-queries',
  'flat',
  'parts',
  'planner',
  'ingest',
  'small-writes',
  'shippers',
  'columns',
  'import',
  'scans',
  'repeats',
  'callers',
  'interfaces',
  'clients',
  'transfers',
  'year',
  'flights',
  'backup',
  'fairness',
  'teams',
  'holds',
  'sweep',
  'budget',
  'daily',
  'daily-peers',
  'rollup',
  'month',
  'balance',
  'console',
  'recorder',
  'dedup',
  'expiry',
  'fraud',
  'cluster',
  'failover',
  'soak',
];

const { values, positionals } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    keep: { type: 'string' },
    flights: { type: 'string' },
    against: { type: 'string' },
  },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !SUITES.includes(name));
if (unknown !== undefined) {
  console.error(`There is no suite "${unknown}". There are: ${SUITES.join(', ')}.`);
  process.exit(1);
}

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${memory}, Node ${process.versions.node}`);
for (const name of positionals.length > 0 ? positionals : SUITES) {
  // The last suite's files should not be written back during this one.
  spawnSync('sync');
  // A process each, so that no suite inherits another's heap or compiled code.
  const path = fileURLToPath(new URL(`suites/${name}.js`, import.meta.url));
  const env = { ...process.env, BENCH_OPTIONS: JSON.stringify(values) };
  if (spawnSync(process.execPath, [path], { env, stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}
