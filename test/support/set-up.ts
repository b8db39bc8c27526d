/** Runs once before the tests, and prepares what all their workers share. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** SeaweedFS takes 15 s to start, which each file would wait for. Without it, the files say that they are skipped. */
async function startS3IfNeeded(testFiles, directory) {
  const users = testFiles.filter((path) => readFileSync(path, 'utf8').includes('sharedServers('));
  if (users.length < 2 || spawnSync('weed', ['version']).status !== 0) return undefined;
  const { startS3 } = await import('../../scripts/cluster/local-cluster.js');
  return startS3(directory);
}

export default async function setUp(project) {
  const directory = mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
  if (!process.env.TEST_OWN_ENGINES) project.provide('enginePool', directory);
  const s3 = await startS3IfNeeded(project.vitest.state.getPaths(), join(directory, 's3'));
  project.provide('s3Endpoint', s3?.endpoint);
  return async () => {
    await s3?.stop();
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  };
}
