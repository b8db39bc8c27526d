import { spawnSync } from 'node:child_process';

/** Whether a suite's outside program works. If not, the suite is skipped. */
export function canRun(suite, [program, ...args]) {
  if (spawnSync(program, args).status === 0) return true;
  return skip(suite, `"${[program, ...args].join(' ')}" does not work here`);
}

/** Says that a suite is skipped. In CI, where nothing is, it throws. */
export function skip(suite, reason) {
  if (process.env.CI) throw new Error(`${suite}: ${reason}`);
  console.warn(`SKIPPED ${suite}: ${reason}`);
  return false;
}
