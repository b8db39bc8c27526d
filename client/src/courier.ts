import { readAnswer, unexpected } from './answer.js';
import type { Backoff } from './backoff.js';
import type { Batch } from './batch.js';
import type { Connection } from './connection.js';
import { asError, invalidRow, type TallyhouseError } from './error.js';
import { Gate } from './gate.js';
import { isPageHidden } from './leaving.js';
import type { Settings } from './options.js';
import { isRecord } from './values.js';

const ATTEMPTS_AT_ONCE = 8;
const ANSWER_BYTES_MAX = 8 * 1024 * 1024;
/** What a browser lets outlive its page. */
const KEEPALIVE_BYTES_MAX = 64 * 1024;

/** Lines of a batch that were given up for one reason. */
export interface Loss {
  readonly lines: readonly string[];
  readonly error: TallyhouseError;
  readonly mayBeStored: boolean;
}

export function lossOf({ lines, mayBeStored }: Batch, error: TallyhouseError): Loss {
  return { lines, error, mayBeStored };
}

/** Sends a batch until it is stored, refused, out of time or given up by the outbox. */
export class Courier {
  readonly #connection: Connection;
  readonly #settings: Settings;
  /** At most one batch of each namespace in the buffer waits here. */
  readonly #gate: Gate;
  #hasWarned = false;

  constructor(connection: Connection, settings: Settings) {
    this.#connection = connection;
    this.#settings = settings;
    // One request of a Worker must never wait for another's.
    this.#gate = new Gate(settings.waitUntil ? Number.POSITIVE_INFINITY : ATTEMPTS_AT_ONCE);
  }

  async deliver(batch: Batch, backoff: Backoff): Promise<Loss[]> {
    const { signal } = batch.sending;
    while (!signal.aborted) {
      if (backoff.error !== undefined) {
        if (backoff.untilMs > batch.deadlineMs) return [lossOf(batch, backoff.error)];
        await backoff.wait(signal);
      }
      const outcome = await this.#gate.run(async () => (signal.aborted ? [] : this.#attempt(batch)));
      if (signal.aborted) break;
      if (Array.isArray(outcome) || !isPassing(outcome)) {
        if (backoff.isOutage) this.#hasWarned = false;
        backoff.reset();
        return Array.isArray(outcome) ? outcome : [lossOf(batch, outcome)];
      }
      backoff.fail(outcome);
      if (backoff.isOutage) this.#warnOnce(batch, outcome);
    }
    return [];
  }

  /** With a wrong URL, a script would otherwise wait in silence. */
  #warnOnce({ namespace }: Batch, { type, message }: TallyhouseError): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    console.warn(`Tallyhouse cannot store rows for "${namespace}" (${type}), and keeps trying. ${message}`);
  }

  async #attempt(batch: Batch): Promise<Loss[] | TallyhouseError> {
    const { attemptMsMax, columns } = this.#settings;
    const timeout = new AbortController();
    const abort = (): void => timeout.abort();
    const timer = setTimeout(abort, attemptMsMax);
    batch.sending.signal.addEventListener('abort', abort);
    const wasInDoubt = batch.mayBeStored;
    batch.mayBeStored = true;
    try {
      const options = columns === 'auto' ? 'on_error=skip&columns=auto' : 'on_error=skip';
      const response = await this.#connection.send(`/v1/namespaces/${batch.namespace}/events?${options}`, {
        method: 'POST',
        headers: { 'content-type': 'application/x-ndjson', 'idempotency-key': batch.idempotencyKey },
        body: batch.lines.join(''),
        signal: timeout.signal,
        // Its allowance is shared by the whole page, so a retry does without.
        ...(isPageHidden() && !wasInDoubt && batch.bytes <= KEEPALIVE_BYTES_MAX && { keepalive: true }),
      });
      const { accepted, errors } = await readAnswer(response, ANSWER_BYTES_MAX);
      if (typeof accepted !== 'number') throw unexpected(response);
      return Array.isArray(errors) ? skippedRows(batch, errors) : [];
    } catch (cause) {
      const error = timeout.signal.aborted
        ? asError(cause, 'timeout', `There was no answer within ${attemptMsMax} ms.`)
        : asError(cause, 'network', 'The server could not be reached, or its answer was cut off.');
      if (storedNothing(error)) batch.mayBeStored = wasInDoubt;
      return error;
    } finally {
      clearTimeout(timer);
      batch.sending.signal.removeEventListener('abort', abort);
    }
  }
}

function skippedRows(batch: Batch, errors: readonly unknown[]): Loss[] {
  return errors.filter(isRecord).map(({ row, field, reason }) => ({
    lines: batch.lines.slice(Number(row) - 1, Number(row)),
    error: invalidRow(typeof field === 'string' ? field : undefined, String(reason)),
    mayBeStored: false,
  }));
}

/**
 * Two answers that are not the server's may pass too: a 2xx, such as the login page of a hotel's network, and the 404 of a
 * proxy that has no server behind it. A 401 passes if it says when to try again, as it does for a suspended token.
 */
function isPassing({ type, status, details }: TallyhouseError): boolean {
  return (
    (status === 401 && details.retryAfterMs !== undefined) ||
    (type === 'unexpected-response' && status === 404) ||
    status === undefined ||
    status === 408 ||
    status === 429 ||
    status >= 500 ||
    (status >= 200 && status < 300)
  );
}

function storedNothing({ type, status = 0 }: TallyhouseError): boolean {
  return type === 'no-token' || type === 'disk-full' || (status >= 400 && status < 500);
}
