import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Runs once before all tests. It makes the folder of `engine-pool.ts`, unless TEST_OWN_ENGINES turns the pool off. */
export default function setUp(project) {
  if (process.env.TEST_OWN_ENGINES) return undefined;
  const directory = mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
  project.provide('enginePool', directory);
  return () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
}
