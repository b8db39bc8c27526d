import { spawnSync } from 'node:child_process';

/** Whether a suite's outside program works. If not, this says so; in CI, where nothing is skipped, it throws. */
export function canRun(suite, [program, ...args]) {
  if (spawnSync(program, args).status === 0) return true;
  const reason = `"${[program, ...args].join(' ')}" does not work here`;
  if (process.env.CI) throw new Error(`${suite}: ${reason}`);
  console.warn(`SKIPPED ${suite}: ${reason}`);
  return false;
}
