/** Taking out any one sync makes a test fail. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { canRun } from '../support/outside.js';
import { MAIN } from '../support/processes.js';
import { DEFAULT_SEED } from '../support/random.js';
import { tempDirectory } from '../support/store.js';
import { sharedChdb } from './machine.js';
import {
  LOG_SEEDS,
  MARKS_SEEDS,
  playLogSeed,
  playMarksSeed,
  playSalvageSeed,
  playStoreSeed,
  STORE_SEEDS,
} from './play.js';

const chdb = sharedChdb();
const SYNC = /\.sync(File|Directory)?\(|hash\.store\.flush\(/;

/** The simulation has one machine and its store: no node that joins a cluster, and no exported file. */
const sites = readdirSync('src', { recursive: true })
  .filter(
    (name) =>
      name.endsWith('.ts') && !name.endsWith('system-host.ts') && !/^(api\/cluster|cli\/export)\//.test(name),
  )
  .flatMap((name) =>
    readFileSync(join('src', name), 'utf8')
      .split('\n')
      .flatMap((line, at) => (SYNC.test(line) ? [`src/${name}:${at + 1}`] : [])),
  );

/** By file, how far from the first seed lie those that find a rare one. It only saves time. */
const LUCKY_SEEDS = {
  'src/storage/log/file-log.ts': [6, 28],
  'src/storage/disk/directory.ts': [30],
  'src/storage/backup/repair.ts': [9],
};

/** What to play, the likeliest first. Each takes the machine's options. */
function* playsFor(site) {
  const storeSeed = (n) => (options) => playStoreSeed(DEFAULT_SEED + n, chdb, options);
  if (site.includes('/salvage.ts')) yield (options) => playSalvageSeed(DEFAULT_SEED, chdb, options);
  yield* (LUCKY_SEEDS[site.split(':')[0]] ?? []).map(storeSeed);
  for (let n = 0; n < LOG_SEEDS && site.includes('/log/'); n++)
    yield (options) => playLogSeed(DEFAULT_SEED + n, options);
  for (let n = 0; n < MARKS_SEEDS && site.includes('/dedup/'); n++)
    yield (options) => playMarksSeed(DEFAULT_SEED + n, options);
  for (let n = 0; n < STORE_SEEDS; n++) yield storeSeed(n);
}

test.for(sites)('the simulation fails without the sync at %s', async (skippedSite, { signal }) => {
  for (const play of playsFor(skippedSite)) {
    signal.throwIfAborted();
    const failure = await play({ skippedSite }).then(() => undefined, String);
    if (failure === undefined) continue;
    expect(failure).toMatch(/TEST_SEED=/);
    // A seed that fails with the sync too proves nothing.
    await play({});
    return;
  }
  expect.fail('No seed needs this sync.');
});

test.runIf(canRun('real syncs', ['strace', '-o', '/dev/null', 'true']))(
  'the real disk, SQLite and RocksDB sync as their models do',
  () => {
    const [data, file, output] = ['data', 'rows.ndjson', 'calls'].map((name) => join(tempDirectory(), name));
    writeFileSync(file, '{"event_id": "a"}');
    const tracing = [
      '-f',
      '--seccomp-bpf',
      '-y',
      '-e',
      'trace=fsync,fdatasync,unlink,unlinkat',
      '-o',
      output,
    ];
    execFileSync('strace', [
      ...tracing,
      process.execPath,
      MAIN,
      'import',
      file,
      '--namespace',
      'web',
      '--data',
      data,
    ]);
    const calls = readFileSync(output, 'utf8').replaceAll(data, 'DATA');
    for (const path of [
      'log/\\d+.log',
      'log',
      'scratch/\\w+/0.parquet',
      'parts',
      'marks/\\d+.sst',
      'state.sqlite',
    ])
      expect(calls).toMatch(new RegExp(`sync\\(\\d+<DATA/${path}>`));
    // SQLite commits by removing its journal.
    const [, thread] = /^(\d+) +unlink.*state.sqlite-journal/m.exec(calls);
    const own = calls
      .split('\n')
      .filter((call) => call.startsWith(`${thread} `) && !call.includes('resumed>'));
    expect(own[own.findLastIndex((call) => call.includes('unlink')) + 1]).toMatch(/sync\(\d+<DATA>/);
  },
);
