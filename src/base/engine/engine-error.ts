/** Rows that a statement carries in itself. They must not reach a log, which no erasure does. */
const INLINE_ROWS = /(?<=\)', base64Decode\(')[A-Za-z0-9+/=]+/g;

/** The engine refused a statement. The message may quote paths and stored values: never show it as it is. */
export class EngineError extends Error {
  override readonly name = 'EngineError';
  /** ClickHouse's name for the error, such as `ILLEGAL_TYPE_OF_ARGUMENT`. */
  readonly codeName: string;
  readonly code: number;

  constructor(message: string) {
    super(message.replace(INLINE_ROWS, '…'));
    this.code = Number(/Code: (\d+)/.exec(message.slice(0, 200))?.[1] ?? 0);
    this.codeName =
      /\(([A-Z][A-Z0-9_]+)\)(?: \(version .*\))?\s*$/.exec(message.slice(-200))?.[1] ?? 'UNKNOWN';
  }
}

/** Why a child ended. `runaway` means that it was killed because one statement ignored its cancellation. */
export type LossCause = 'crash' | 'memory' | 'runaway' | 'stall' | 'closed';

/** The child died under a statement. */
export class EngineLost extends Error {
  override readonly name = 'EngineLost';
  readonly lossCause: LossCause;

  constructor(lossCause: LossCause, detail: string) {
    super(`The engine process ended (${lossCause}): ${detail}`);
    this.lossCause = lossCause;
  }
}
