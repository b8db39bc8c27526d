import type { Output } from './output.js';
import type { Cost } from './protocol.js';

export interface RunOptions {
  /** For a SELECT that reads so little that more threads, or compiling its expressions, would only slow it. */
  readonly isSmall?: boolean;
  /** Lowers the engine's own limit. */
  readonly memoryBytesMax?: number;
  /** ClickHouse settings for this statement. */
  readonly settings?: Readonly<Record<string, string | number>>;
  readonly onCost?: (cost: Cost) => void;
  /**
   * Cancels the statement. The run fails with the signal's reason once the engine has stopped working on it.
   */
  readonly signal?: AbortSignal;
}

/** Runs SQL that this program wrote, over files. It holds no state. */
export interface Engine {
  /** Gets ready ahead of the first statement. */
  start(): Promise<void>;
  /** Runs a SELECT and hands its result to `output`. */
  select(sql: string, format: string, output: Output, options?: RunOptions): Promise<void>;
  /** Runs a statement that writes files. It is never retried, since it may have left some. */
  execute(sql: string, options?: RunOptions): Promise<void>;
  close(): Promise<void>;
}

/** The whole result of a SELECT that is known to be small. */
export async function selectBytes(
  engine: Pick<Engine, 'select'>,
  sql: string,
  format: string,
  options?: RunOptions,
): Promise<Buffer> {
  const pieces: Buffer[] = [];
  await engine.select(sql, format, (piece) => void pieces.push(piece), options);
  return Buffer.concat(pieces);
}
