/**
 * What the store and an engine child say to each other. Requests and errors travel by IPC. The bytes of a result do not:
 * the engine writes them into its session's pipe, and the child adds a trailer. So a statement that succeeds needs no reply.
 */

const FIRST_PIPE_FD = 4;

/** The child's two file descriptors for a session's pipe. */
export function pipeDescriptors(session: number): { readonly engine: number; readonly trailer: number } {
  return { engine: FIRST_PIPE_FD + 2 * session, trailer: FIRST_PIPE_FD + 2 * session + 1 };
}

export interface ChildOptions {
  readonly directory: string;
  readonly sessions: number;
  readonly settings: Readonly<Record<string, string | number>>;
  /** Further settings, for small statements. */
  readonly smallSettings: Readonly<Record<string, string | number>>;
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

export interface Outcome {
  readonly cost: Cost;
  /** If so, its error comes by IPC. */
  readonly hasFailed: boolean;
}

/** A trailer is an outcome of this size, and then the request's tag. */
export const OUTCOME_BYTES = 17;

export function encodeTrailer({ cost, hasFailed }: Outcome, tag: string): Buffer {
  const trailer = Buffer.allocUnsafe(OUTCOME_BYTES + tag.length);
  trailer.writeDoubleLE(cost.micros, 0);
  trailer.writeDoubleLE(cost.cpuMicros, 8);
  trailer.writeUInt8(Number(hasFailed), 16);
  trailer.write(tag, OUTCOME_BYTES, 'latin1');
  return trailer;
}

export function decodeTrailer(trailer: Buffer): Outcome {
  return {
    cost: { micros: trailer.readDoubleLE(0), cpuMicros: trailer.readDoubleLE(8) },
    hasFailed: trailer.readUInt8(16) === 1,
  };
}

/** Asks a child to run a statement. */
export interface RunRequest {
  /** Random hex digits, which name the statement and mark the end of its output. */
  readonly tag: string;
  readonly sql: string;
  /** Undefined for a statement without a result. */
  readonly format: string | undefined;
  readonly isSmall: boolean;
  readonly settings: Readonly<Record<string, string | number>>;
}

export type Request =
  | (RunRequest & { readonly kind: 'run'; readonly session: number })
  | { readonly kind: 'cancel'; readonly tag: string }
  | { readonly kind: 'probe' };

export type Reply =
  | { readonly kind: 'ready' }
  | { readonly kind: 'failed'; readonly session: number; readonly error: string }
  /** Answers a probe. By tag, a text that changes as the statement reads, writes or allocates. */
  | { readonly kind: 'progress'; readonly counters: Readonly<Record<string, string>> }
  | { readonly kind: 'over-memory' };
