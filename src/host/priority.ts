import { getPriority, setPriority } from 'node:os';

/** At this much, the system gives a busy query nine times the share of the work that yields to it. */
const NICENESS = 10;
const NICENESS_MAX = 19;

/** Lowers this process; on Linux, only this thread and those that it starts. */
export function yieldToQueries(): void {
  try {
    setPriority(Math.min(getPriority() + NICENESS, NICENESS_MAX));
  } catch {
    // Some sandboxes forbid it, and all still works.
  }
}
