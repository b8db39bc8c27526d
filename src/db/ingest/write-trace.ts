import type { Instruments } from '../../base/observe/instruments.js';
import type { Trace } from '../../base/observe/trace.js';
import { WAIT } from '../../base/observe/trace-sums.js';

/** Each step's frame in a profile. */
const FRAMES = {
  admission: 'admit',
  pressure: `${WAIT}back-pressure`,
  queue: `${WAIT}decoding thread`,
  decode: 'decode',
  marks: `${WAIT}marks`,
  apply: 'apply',
  sync: `${WAIT}fsync`,
} as const;

type Step = keyof typeof FRAMES;

const STACKS = Object.entries(FRAMES).map(([step, frame]) => [step as Step, `write;${frame}`] as const);

export type WriteTrace = Trace<Step>;

/** `namespace` is empty if each row named its own. */
export function recordWrite(
  { stages, traces }: Instruments,
  trace: WriteTrace,
  token: string,
  namespace: string,
): void {
  trace.enter('admission');
  stages.admission.record(
    trace.wallMicros('admission') + trace.wallMicros('pressure') + trace.wallMicros('marks'),
  );
  stages.write.record(trace.totalMicros);
  traces.add('write', trace.totalMicros, 0, token, namespace);
  for (const [step, frame] of STACKS) {
    const wallMicros = trace.wallMicros(step);
    if (wallMicros > 0)
      traces.add(frame, wallMicros, frame.includes(WAIT) ? 0 : trace.cpuMicros(step), token, namespace);
  }
}
