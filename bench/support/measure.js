import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const isQuick = Boolean(process.env.BENCH_QUICK);
export const DAY = 86_400_000;

/** Under TMPDIR, which must be on a real disk for syncs to cost what they do. It goes when the suite ends. */
export function workDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'tallyhouse-bench-'));
  process.on('exit', () => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}
process.on('SIGINT', () => process.exit(130));

export async function millisOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.ceil(share * values.length) - 1];
}

/** Times each rival once in each round, so that all meet the same noise. The first tenth warms up. */
export async function race(rounds, rivals) {
  const times = Object.fromEntries(Object.keys(rivals).map((name) => [name, []]));
  for (let round = -Math.ceil(rounds / 10); round < rounds; round++) {
    const names = Object.keys(rivals);
    for (const name of round % 2 === 0 ? names : names.reverse()) {
      const millis = await millisOf(() => rivals[name](Math.abs(round)));
      if (round >= 0) times[name].push(millis);
    }
  }
  const summary = (values) => ({ p50: quantile(values, 0.5), p99: quantile(values, 0.99) });
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, summary(values)]));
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
