import type { ReactNode } from 'react';
import { useSql } from '../../api/hooks.js';
import { FlameGraph } from '../../ui/flame-graph.js';
import { bytes } from '../../ui/format.js';
import { Loaded } from '../../ui/states.js';

interface Step {
  readonly stack: string;
  readonly time_ms: number;
  readonly peak_memory_bytes: number;
}

export function EngineSteps({ sql }: { readonly sql: string }): ReactNode {
  return (
    <Loaded of={useSql<Step>(`EXPLAIN ANALYZE ${sql}`)} what="the engine's steps">
      {(steps) => (
        <>
          <p className="note">
            From running it again under <code>EXPLAIN ANALYZE</code>. Each step stands above those that feed
            it, with its time over all threads. It took up to {bytes(steps[0]?.peak_memory_bytes ?? 0)} of
            memory.
          </p>
          <FlameGraph
            stacks={steps.map(({ stack, time_ms }) => ({ frames: stack.split(';'), micros: 1000 * time_ms }))}
          />
        </>
      )}
    </Loaded>
  );
}
