import { wantsProcessor } from '../host/priority.js';
import type { EngineProcess } from './engine-process.js';

/** Checks are counted instead of time, so a pause of this process is not blamed on the child. */
const CHECKS_PER_STALL = 6;
/** Counters move only between blocks of rows. A child that computes, or is starved of processor time, gets this many times as long. */
const BUSY_FACTOR_MAX = 20;

/** When an engine's child counts as stalled. */
export interface StallPolicy {
  readonly stallMs: number;
  /**
   * `answers`: the child only has to answer, since each statement has a time limit of its own.
   * `counters`: each statement also has to read, write or allocate something.
   */
  readonly evidence: 'answers' | 'counters';
  readonly onStall?: () => void;
  readonly onProgress?: () => void;
}

export const DEFAULT_STALL_POLICY: StallPolicy = { stallMs: 30_000, evidence: 'answers' };

/**
 * Kills the child once one of its statements has made no progress for `stallMs`.
 *
 * A statement that waits for a slow reader does not count as stalled, unless another is waiting for a
 * session. The reader might be waiting for that other statement, which would be a deadlock.
 */
export function watchForStalls(
  child: EngineProcess,
  policy: StallPolicy,
  isSessionWanted: () => boolean,
): void {
  child.onProgressReport = (counters): void => {
    for (const execution of child.executions) {
      if (policy.evidence === 'counters' && counters[execution.tag] === execution.counters) continue;
      execution.counters = counters[execution.tag];
      execution.idleChecks = 0;
      policy.onProgress?.();
    }
  };

  function check(): void {
    if (!child.isAlive) return;
    const suspects = child.executions.filter(
      (execution) => !execution.isWaitingForReader || isSessionWanted(),
    );
    const isInDoubt = suspects.some(({ idleChecks }) => idleChecks > 0);
    const isBusy = isInDoubt && child.pid !== undefined && wantsProcessor(child.pid);
    for (const execution of suspects) execution.idleChecks += isBusy ? 1 / BUSY_FACTOR_MAX : 1;
    if (suspects.some(({ idleChecks }) => idleChecks > CHECKS_PER_STALL)) {
      child.kill('stall');
      policy.onStall?.();
    } else if (suspects.length > 0) {
      child.probe();
    }
  }

  const timer = setInterval(check, policy.stallMs / CHECKS_PER_STALL).unref();
  void child.ended.then(() => clearInterval(timer));
}
