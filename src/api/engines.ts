import type { Engine } from '../base/engine/engine.js';
import type { StallPolicy } from '../base/engine/stall-check.js';
import { NICENESS } from '../base/host/priority.js';
import type { StallWatch } from '../base/observe/stall-watch.js';
import { JOB_STATEMENTS_AT_ONCE } from '../features/billing/job/job-engine.js';
import { type Backends, backgroundEngine } from '../storage/backends.js';
import type { Settings } from '../storage/settings.js';

/** The kinds of engine that a store runs. Each call makes a new one, which its caller closes. */
export interface Engines {
  background(): Engine;
  quickQueries(): Engine;
  heavyQueries(): Engine;
  billing(onProgress: () => void): Engine;
}

export function createEngines(
  backends: Backends,
  root: string,
  settings: Settings,
  watch: StallWatch,
): Engines {
  const memoryBytesMax = settings.queryMemoryBytesMax;

  function stallPolicy(role: string, evidence: StallPolicy['evidence']): StallPolicy {
    return { stallMs: settings.engineStallMs, evidence, onStall: () => watch.noteEngineStall(role) };
  }

  function forQueries(niceness: number): Engine {
    const stalls = stallPolicy('queries', 'answers');
    return backends.engine(root, { sessions: settings.queriesAtOnce, memoryBytesMax, niceness, stalls });
  }

  return {
    background() {
      const stalls = stallPolicy('flushes and merges', 'counters');
      return backends.engine(root, { ...backgroundEngine(settings.mergesAtOnce), stalls });
    },
    quickQueries: () => forQueries(0),
    heavyQueries: () => forQueries(NICENESS.heavyQueries),
    billing(onProgress) {
      const stalls = { ...stallPolicy('billing', 'counters'), onProgress };
      return backends.engine(root, { sessions: JOB_STATEMENTS_AT_ONCE, memoryBytesMax, niceness: 0, stalls });
    },
  };
}
