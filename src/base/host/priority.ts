import { readdirSync, readFileSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';

/**
 * The Unix niceness of work that yields to quick queries. Those get 9 times the processor share of background
 * work, and 28 times that of heavy queries.
 */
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
export function lowerChildPriority(pid: number, niceness: number): void {
  lower(() => [pid], niceness);
  if (process.platform === 'linux') lower(() => readdirSync(`/proc/${pid}/task`).map(Number), niceness);
}

/**
 * Gives the calling thread background priority. Only Linux can do that without lowering the whole process.
 */
export function lowerThreadPriority(): void {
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
