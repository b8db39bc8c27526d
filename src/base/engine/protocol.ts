/**
 * What the store and an engine child say to each other. Requests and outcomes travel by IPC. The bytes of a
 * result do not: the engine writes them into its session's pipe, and the child adds the request's tag last.
 */

/** The child's file descriptor for the pipe of session 0; the others follow. */
export const FIRST_PIPE_FD = 4;

export interface ChildOptions {
  readonly directory: string;
  readonly sessions: number;
  readonly settings: Readonly<Record<string, string | number>>;
  readonly residentBytesMax: number;
  readonly niceness: number;
}

/** The time that a statement took inside the engine. */
export interface Cost {
  readonly micros: number;
  /**
   * Processor time is measured for the whole child, and split equally among the statements running at the
   * time.
   */
  readonly cpuMicros: number;
}

/** Asks a child to run a statement. */
export interface RunRequest {
  /** Random hex digits, which name the statement and mark the end of its output. */
  readonly tag: string;
  readonly sql: string;
  /** Undefined for a statement without a result. */
  readonly format: string | undefined;
  readonly settings: Readonly<Record<string, number>>;
}

export type Request =
  | (RunRequest & { readonly kind: 'run'; readonly session: number })
  | { readonly kind: 'cancel'; readonly tag: string }
  | { readonly kind: 'probe' };

export type Reply =
  | { readonly kind: 'ready' }
  | {
      readonly kind: 'done';
      readonly session: number;
      readonly error: string | undefined;
      readonly cost: Cost;
    }
  /** Answers a probe. By tag, a text that changes as the statement reads, writes or allocates. */
  | { readonly kind: 'progress'; readonly counters: Readonly<Record<string, string>> }
  | { readonly kind: 'over-memory' };
