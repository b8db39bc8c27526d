import { execFileSync, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { listChildren } from '../../scripts/processes.js';

export const options = JSON.parse(process.env.BENCH_OPTIONS ?? '{}');
export const isQuick = Boolean(options.quick);
export const DAY = 86_400_000;

/** Under TMPDIR, which must be on a real disk for syncs to cost what they do. It goes when the suite ends. */
export function workDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'tallyhouse-bench-'));
  process.on('exit', () => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}
process.setMaxListeners(0);
process.on('SIGINT', () => process.exit(130));

/** A directory that `build` has filled. With `--keep`, a later run takes it as it is, so no suite may change its rows. */
export async function builtDirectory(name, build) {
  const path = options.keep === undefined ? workDirectory() : resolve(options.keep, name);
  if (existsSync(`${path}.done`)) return warmPageCache(path);
  rmSync(path, { recursive: true, force: true });
  mkdirSync(path, { recursive: true });
  const millis = await millisOf(() => build(path));
  if (millis > 10_000) console.error(`(built ${name} in ${Math.round(millis / 1000)} s)`);
  if (options.keep !== undefined) writeFileSync(`${path}.done`, '');
  return path;
}

/** Reads every file, so that no system is timed on a cold disk. Some hosts drop a page that has rested for a minute. */
export function warmPageCache(directory) {
  // A running server may remove a file meanwhile, so a failure is passed over.
  spawnSync('find . -type f -print0 | xargs -0 -P 8 cat', { cwd: directory, shell: true, stdio: 'ignore' });
  return directory;
}

/** Of a process and its children, each counted with all the pages that it shares. */
export function residentBytes(pid) {
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,rss='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number))
    .reduce((sum, [own, parent, kib]) => sum + (own === pid || parent === pid ? 1024 * kib : 0), 0);
}

const withChildren = (pid) => [pid, ...listChildren(pid)];

/** The CPU time of a process and its running children, in steps of 10 ms. It needs Linux. */
export function cpuMillis(pid) {
  return withChildren(pid).reduce((sum, each) => {
    const fields = readFileSync(`/proc/${each}/stat`, 'utf8').split(') ').at(-1).split(' ');
    const [userTicks, systemTicks] = fields.slice(11, 13).map(Number);
    return sum + 10 * (userTicks + systemTicks);
  }, 0);
}

/**
 * A rival for `race` that gives the CPU time of `work` in a process and its children. It is exact enough for one query,
 * but sees only the threads that run when it is made. It needs Linux.
 */
export function timedByCpu(pid, work) {
  const paths = withChildren(pid).flatMap((each) =>
    readdirSync(`/proc/${each}/task`).map((thread) => `/proc/${each}/task/${thread}/schedstat`),
  );
  const nanosOf = (path) => (existsSync(path) ? Number.parseInt(readFileSync(path, 'latin1'), 10) : 0);
  const read = () => paths.reduce((sum, path) => sum + nanosOf(path), 0) / 1e6;
  return async () => {
    const before = read();
    await work();
    return { millis: read() - before };
  };
}

export async function millisOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.ceil(share * values.length) - 1];
}

export const summaryOf = (values) => ({ p50: quantile(values, 0.5), p99: quantile(values, 0.99) });

/**
 * Rivals take turns of a few rounds, so that all meet the same noise, and a quick one does not always find the
 * processor's caches emptied by a slow one. The first tenth warms up. A rival that times itself returns `{ millis }`.
 */
export async function race(rounds, rivals) {
  const names = Object.keys(rivals);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  const turnRounds = Math.min(20, Math.ceil(rounds / 10));
  for (let first = -Math.ceil(rounds / 10); first < rounds; first += turnRounds) {
    for (const name of names.reverse()) {
      for (let round = first; round < first + turnRounds; round++) {
        const start = performance.now();
        const result = await rivals[name](round < 0 ? rounds - round : round);
        if (round >= 0) times[name].push(result?.millis ?? performance.now() - start);
      }
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, summaryOf(values)]));
}

/** Runs `work` for 0, 1, 2 … below `total`, from several clients at once. */
export async function fromClients(clients, total, work) {
  let next = 0;
  const client = async () => {
    while (next < total) await work(next++);
  };
  await Promise.all(Array.from({ length: clients }, client));
}

/** The sum of the files' lengths. */
export function bytesUnder(directory) {
  return readdirSync(directory, { recursive: true })
    .map((name) => statSync(join(directory, name), { throwIfNoEntry: false }))
    .reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);
}

/** What `work` costs in a process and its children. */
export async function costOf(pid, work) {
  let bytes = 0;
  const sample = () => {
    bytes = Math.max(bytes, residentBytes(pid));
  };
  const timer = setInterval(sample, 1000);
  const cpuBefore = cpuMillis(pid);
  const millis = await millisOf(work);
  const cpu = cpuMillis(pid) - cpuBefore;
  clearInterval(timer);
  sample();
  return { millis, cpu, bytes };
}
