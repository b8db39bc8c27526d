import { hexOf, utf8Length } from './values.js';

/** The server names no more bad rows than this, so in a larger batch some could not be reported. */
const BATCH_ROWS_MAX = 1000;
/** Also the most that the server takes as one row, and that many proxies take as a body. */
export const BATCH_BYTES_MAX = 1024 * 1024;

/** Rows of one namespace. Once sealed they never change, so every attempt sends the same bytes. */
export class Batch {
  readonly namespace: string;
  readonly lines: string[] = [];
  bytes = 0;
  /** On the clock of `performance.now()`. No retry starts after it. */
  deadlineMs = Number.POSITIVE_INFINITY;
  /** An attempt is under way, or one ended without a clear refusal. */
  mayBeStored = false;
  /** A flush will tell of its drops. */
  isAwaited = false;
  /** Gives the number of rows dropped, and never rejects. */
  readonly settled: Promise<number>;
  settle: (dropped: number) => void = () => {};
  #key: string | undefined;
  #sending: AbortController | undefined;

  constructor(namespace: string) {
    this.namespace = namespace;
    this.settled = new Promise((resolve) => {
      this.settle = resolve;
    });
  }

  /** Not `randomUUID`, which a page on plain http lacks. */
  get idempotencyKey(): string {
    this.#key ??= hexOf(crypto.getRandomValues(new Uint8Array(16)));
    return this.#key;
  }

  /** Aborting it ends any attempt or pause. It is made late, since a Worker may make none at module scope. */
  get sending(): AbortController {
    this.#sending ??= new AbortController();
    return this.#sending;
  }

  hasRoomFor(bytes: number): boolean {
    return this.lines.length < BATCH_ROWS_MAX && this.bytes + bytes <= BATCH_BYTES_MAX;
  }

  add(line: string, bytes: number): void {
    this.lines.push(line);
    this.bytes += bytes;
  }

  /** Makes two batches of its rows, each with a key of its own. This one is settled once they both are. */
  split(): Batch[] {
    const middle = Math.ceil(this.lines.length / 2);
    const first = this.#withOnly(this.lines.slice(0, middle));
    const second = this.#withOnly(this.lines.slice(middle));
    void Promise.all([first.settled, second.settled]).then(([a, b]) => this.settle(a + b));
    return [first, second];
  }

  #withOnly(lines: readonly string[]): Batch {
    const part = new Batch(this.namespace);
    for (const line of lines) part.add(line, utf8Length(line));
    part.deadlineMs = this.deadlineMs;
    part.mayBeStored = this.mayBeStored;
    part.isAwaited = this.isAwaited;
    return part;
  }
}
