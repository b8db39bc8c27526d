import type { TallyhouseError } from './error.js';
import type { Row } from './row.js';

/** Rows that the client has given up, all for one reason. */
export interface Drop {
  readonly namespace: string;
  /** As they were to be sent, with their `timestamp`. A row that could not be encoded is the one given. */
  readonly rows: readonly Row[];
  readonly error: TallyhouseError;
  /** An attempt got no clear answer. Writing these rows again may count them twice, unless they have ids. */
  readonly mayBeStored: boolean;
}

/** Reports dropped rows to `onDrop`, or to the console if there is no such callback. */
export class DropReporter {
  readonly #onDrop: ((drop: Drop) => unknown) | undefined;
  #isInCallback = false;
  /** For each type of error, how many more rows were dropped since its warning in this turn of the event loop. */
  readonly #unwarned = new Map<string, number>();

  constructor(onDrop: ((drop: Drop) => unknown) | undefined) {
    this.#onDrop = onDrop;
  }

  report(drop: Drop): void {
    const onDrop = this.#onDrop;
    // A callback that writes to a full buffer would call itself without end.
    if (onDrop === undefined || this.#isInCallback) {
      this.#warn(drop);
      return;
    }
    const failed = (cause: unknown): void => {
      console.warn('Tallyhouse: onDrop failed.', cause);
      this.#warn(drop);
    };
    this.#isInCallback = true;
    try {
      Promise.resolve(onDrop(drop)).catch(failed);
    } catch (cause) {
      failed(cause);
    } finally {
      this.#isInCallback = false;
    }
  }

  flushWarnings(): void {
    for (const [type, rows] of this.#unwarned) {
      if (rows > 0) console.warn(`Tallyhouse dropped ${counted(rows)} more (${type}).`);
    }
    this.#unwarned.clear();
  }

  /** A loop that overruns the buffer gets two lines, not one for each row. */
  #warn({ namespace, rows, error: { type, message } }: Drop): void {
    if (this.#unwarned.size === 0) void Promise.resolve().then(() => this.flushWarnings());
    const earlier = this.#unwarned.get(type);
    this.#unwarned.set(type, earlier === undefined ? 0 : earlier + rows.length);
    if (earlier !== undefined) return;
    console.warn(
      `Tallyhouse dropped ${counted(rows.length)} for "${String(namespace)}" (${type}). ${message}`,
    );
  }
}

const counted = (rows: number): string => (rows === 1 ? '1 row' : `${rows} rows`);
