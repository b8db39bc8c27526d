import type { Clock } from '../host/host.js';
import { LatencyRecorder } from './latency-recorder.js';
import { JOBS, type JobStage, STAGES, type Stage } from './stages.js';
import { StallWatch } from './stall-watch.js';
import { TraceSums } from './trace-sums.js';

export type Counters = Instruments['counters'];

const PROBE_MS = 20;

/** What one store measures of itself. */
export class Instruments {
  readonly stages: Readonly<Record<Stage, LatencyRecorder>>;
  readonly counters = {
    rowsAccepted: 0,
    rowsDuplicate: 0,
    /** Values that INSERTs left out, because their keys are no columns. */
    valuesSkipped: 0,
    /** Rows deleted by retention or by the disk budget. */
    rowsDropped: 0,
    writesFailed: 0,
    queriesFailed: 0,
    /** Rows of `_metrics` and `_queries` that there was no room for. */
    monitorRowsDropped: 0,
  };
  readonly traces = new TraceSums();
  readonly stalls: StallWatch;
  readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
    this.stalls = new StallWatch(clock);
    const recorders = STAGES.map((stage) => [stage, new LatencyRecorder({ clock })]);
    this.stages = Object.fromEntries(recorders);
  }

  /** Starts timing a stage. Call the returned function to record the time. */
  start(stage: Stage): () => void {
    const start = this.clock.micros();
    return () => {
      const micros = this.clock.micros() - start;
      this.stages[stage].record(micros);
      if (JOBS.includes(stage as JobStage)) this.traces.add(stage, micros);
    };
  }

  time<T>(stage: Stage, work: () => Promise<T>): Promise<T> {
    const stop = this.start(stage);
    return work().finally(stop);
  }

  /** Times a step of a job. `work` may report the processor time that it took in the engine. */
  async step<T>(
    job: JobStage,
    frame: string,
    work: (onCost: (cost: { readonly cpuMicros: number }) => void) => Promise<T>,
  ): Promise<T> {
    const start = this.clock.micros();
    let cpuMicros = 0;
    try {
      const result = await work((cost) => {
        cpuMicros += cost.cpuMicros;
      });
      this.stalls.noteStep(job);
      return result;
    } finally {
      this.traces.add(`${job};${frame}`, this.clock.micros() - start, cpuMicros);
    }
  }

  /** Measures the event loop's delay, by how late a timer fires. Call the returned function to stop. */
  watchEventLoop(): () => void {
    let last = this.clock.micros();
    return this.clock.every(PROBE_MS, () => {
      const now = this.clock.micros();
      this.stages.event_loop.record(Math.max(0, now - last - 1000 * PROBE_MS));
      last = now;
    });
  }
}
