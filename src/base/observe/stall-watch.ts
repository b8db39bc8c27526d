import type { Clock } from '../host/host.js';
import type { JobStage } from './stages.js';

/** How long the replacement of an engine is reported. */
const ENGINE_STALL_SHOWN_MS = 3_600_000;

/** A job's status, which the job keeps up to date. Times are the clock's `micros`. */
export interface JobActivity {
  readonly name: string;
  /** A step that ends in one of these stages is progress of the job. */
  readonly stages: readonly JobStage[];
  /** When the run under way began, or last noted progress. Undefined between runs. */
  busySinceMicros: number | undefined;
  /** Set while every run fails. */
  failure: { readonly sinceMicros: number; readonly message: string } | undefined;
}

export interface Stall {
  /** The job's name, or `engine`. */
  readonly key: string;
  readonly summary: string;
}

/** Knows which background jobs have stopped getting anywhere, and which engines were replaced for that. */
export class StallWatch {
  readonly #clock: Clock;
  readonly #jobs = new Set<JobActivity>();
  readonly #lastStepMicros = new Map<JobStage, number>();
  #lastEngineStall: { readonly atMicros: number; readonly role: string } | undefined;
  #engineStalls = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Since the store was opened. */
  get engineStalls(): number {
    return this.#engineStalls;
  }

  /** Watches a job. Call the returned function to stop. */
  watch(job: JobActivity): () => void {
    this.#jobs.add(job);
    return () => void this.#jobs.delete(job);
  }

  noteStep(stage: JobStage): void {
    this.#lastStepMicros.set(stage, this.#clock.micros());
  }

  /** `role` completes "The engine for …". */
  noteEngineStall(role: string): void {
    this.#engineStalls++;
    this.#lastEngineStall = { atMicros: this.#clock.micros(), role };
  }

  /** The jobs that have made no progress for `stallMs`, or have done nothing but fail for so long. */
  stalledJobs(stallMs: number): Stall[] {
    const stalls: Stall[] = [];
    for (const job of this.#jobs) {
      const summary = this.#describeStall(job, stallMs);
      if (summary !== undefined) stalls.push({ key: job.name, summary });
    }
    return stalls;
  }

  /** The stalled jobs, and the last engine that was replaced within an hour. */
  stalls(stallMs: number): Stall[] {
    const stalls = this.stalledJobs(stallMs);
    const last = this.#lastEngineStall;
    if (last !== undefined && this.#msSince(last.atMicros) < ENGINE_STALL_SHOWN_MS) {
      const summary = `The engine for ${last.role} stalled within the last hour, and was replaced.`;
      stalls.push({ key: 'engine', summary });
    }
    return stalls;
  }

  #describeStall(job: JobActivity, stallMs: number): string | undefined {
    const { name, stages, busySinceMicros, failure } = job;
    if (busySinceMicros !== undefined) {
      const stepMicros = stages.map((stage) => this.#lastStepMicros.get(stage) ?? busySinceMicros);
      const idleMs = this.#msSince(Math.max(busySinceMicros, ...stepMicros));
      if (idleMs >= stallMs) return `The ${name} has made no progress for ${inSeconds(idleMs)}.`;
    }
    if (failure === undefined) return undefined;
    const failingMs = this.#msSince(failure.sinceMicros);
    if (failingMs < stallMs) return undefined;
    return `The ${name} has been failing for ${inSeconds(failingMs)}: ${failure.message}`;
  }

  #msSince(micros: number): number {
    return (this.#clock.micros() - micros) / 1000;
  }
}

function inSeconds(ms: number): string {
  return `${Math.round(ms / 1000)} s`;
}
