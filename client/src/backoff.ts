import type { TallyhouseError } from './error.js';

const PAUSE_MS_MIN = 250;
const PAUSE_MS_MAX = 10_000;
/** Caps the pause that a server or a proxy asks for with Retry-After. */
const RETRY_AFTER_MS_MAX = 3_600_000;
/** Failures that have gone on for this long count as an outage. */
const OUTAGE_MS_MIN = 60_000;

/**
 * The pause after consecutive failures. A namespace's batches share one, so that a new batch waits out the pause
 * too.
 */
export class Backoff {
  /** The last failure. A final answer from the server clears it. */
  error: TallyhouseError | undefined;
  /** When the pause ends, on the clock of `performance.now()`. */
  untilMs = 0;
  #sinceMs = 0;
  #pauseMs = PAUSE_MS_MIN;

  get isOutage(): boolean {
    return this.error !== undefined && performance.now() - this.#sinceMs >= OUTAGE_MS_MIN;
  }

  fail(error: TallyhouseError): void {
    const askedMs = Math.min(error.details.retryAfterMs ?? 0, RETRY_AFTER_MS_MAX);
    // The jitter comes on top of Retry-After, or all who were refused together would return together.
    const pauseMs = askedMs + (this.#pauseMs * (1 + Math.random())) / 2;
    if (this.error === undefined) this.#sinceMs = performance.now();
    this.error = error;
    this.untilMs = performance.now() + pauseMs;
    this.#pauseMs = Math.min(this.#pauseMs * 2, PAUSE_MS_MAX);
  }

  reset(): void {
    this.error = undefined;
    this.#pauseMs = PAUSE_MS_MIN;
  }

  /** The signal ends the pause early. */
  wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', end);
        resolve();
      };
      const timer = setTimeout(end, Math.max(0, this.untilMs - performance.now()));
      signal.addEventListener('abort', end);
    });
  }
}
