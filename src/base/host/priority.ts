import { readdirSync, readFileSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';

/** How far work gives way to quick queries: the system gives those 9 times the first's share, and 28 times the other's. */
export const NICENESS = { background: 10, heavyQueries: 15 } as const;
const NICENESS_MAX = 19;

function lower(ids: () => number[], niceness: number): void {
  try {
    const priority = Math.min(getPriority() + niceness, NICENESS_MAX);
    for (const id of ids()) setPriority(id, priority);
  } catch {
    // Some sandboxes forbid it, and all still works.
  }
}

/** On Linux each thread has its own priority, and passes it to those that it starts. */
export function lowerChild(pid: number, niceness: number): void {
  lower(() => [pid], niceness);
  if (process.platform === 'linux') lower(() => readdirSync(`/proc/${pid}/task`).map(Number), niceness);
}

/** Only Linux can lower a thread without its process. */
export function yieldThisThread(): void {
  if (process.platform === 'linux') lower(() => [0], NICENESS.background);
}

/** Whether a thread of the process is computing, or waits for nothing but a processor. Only Linux tells. */
export function wantsProcessor(pid: number): boolean {
  const isRunnable = (thread: string): boolean =>
    /^State:\s+R/m.test(readFileSync(`/proc/${pid}/task/${thread}/status`, 'latin1'));
  try {
    return process.platform === 'linux' && readdirSync(`/proc/${pid}/task`).some(isRunnable);
  } catch {
    // The process has ended, or one of its threads just has.
    return false;
  }
}
