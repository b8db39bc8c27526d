/** Requests to the SQL API of Workers Analytics Engine, at a pace that it allows. */
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, count, printable } from '../../base/errors/wording.js';
import { readAtLeast } from '../../base/host/read-at-least.js';
import { parseRetryAfter } from '../../base/host/retry-after.js';
import { backoffMs } from '../../base/jobs/backoff.js';
import { refusal } from '../../formats/files/refusal.js';

const ANSWER_BYTES_MAX = 256 * 1024 * 1024;
const REQUEST_MS_MAX = 120_000;
/** Cloudflare blocks a token that is over its rate for five minutes. This many pauses last longer. */
const BUSY_RETRIES_MAX = 12;
const FAULT_RETRIES_MAX = 3;
const FIRST_PAUSE_MS = 1000;
const OWN_PAUSE_MS_MAX = 60_000;
const ASKED_PAUSE_MS_MAX = 3_600_000;
const EXCERPT_LENGTH = 300;

export interface SqlApiOptions {
  /** Up to `/client/v4`, or the host alone. */
  readonly api: string;
  readonly account: string;
  readonly token: string;
  readonly requestsPerSecond: number;
  readonly onWait?: (reason: string, waitMs: number) => void;
  /** Tests replace it. */
  readonly pause?: (waitMs: number) => Promise<void>;
}

interface Answer {
  /** 0 if no answer came. */
  readonly status: number;
  readonly text: string;
  readonly retryAfter?: string | null;
}

export class SqlApi {
  requests = 0;
  readonly account: string;
  readonly #address: URL;
  readonly #options: SqlApiOptions;
  #nextAt = 0;

  constructor(options: SqlApiOptions) {
    const { api, account } = options;
    if (!/^https?:\/\/[^@?#]+$/.test(api) || !URL.canParse(api))
      throw refusal('--api takes an address such as http://127.0.0.1:7420.');
    if (!/^[\w-]+$/.test(account)) throw refusal("--account takes the account's id, of letters and digits.");
    this.account = account;
    this.#address = new URL(
      `${api.replace(/(\/client\/v4)?\/*$/, '')}/client/v4/accounts/${account}/analytics_engine/sql`,
    );
    this.#options = options;
  }

  /** Sends the SQL, with retries, and returns the body of the answer. */
  async ask(sql: string): Promise<string> {
    const { requestsPerSecond } = this.#options;
    for (let retries = 0; ; retries++) {
      if (this.#nextAt > performance.now()) await sleep(this.#nextAt - performance.now());
      this.#nextAt = performance.now() + 1000 / requestsPerSecond;
      const answer = await this.#send(sql);
      const { status } = answer;
      if (status === 200) return answer.text;
      const retriesMax = retriesMaxAfter(status);
      const waitMs =
        parseRetryAfter(answer.retryAfter, Date.now()) ??
        backoffMs(retries + 1, FIRST_PAUSE_MS, OWN_PAUSE_MS_MAX);
      if (retries >= retriesMax || waitMs > ASKED_PAUSE_MS_MAX) throw this.#failure(answer, retries);
      await this.wait(
        `${this.#address.host} ${status === 0 ? 'gave no answer' : `answered ${status}`}`,
        waitMs,
      );
    }
  }

  wait(reason: string, waitMs: number): Promise<void> {
    const { onWait, pause = sleep } = this.#options;
    onWait?.(reason, waitMs);
    return pause(waitMs);
  }

  async #send(sql: string): Promise<Answer> {
    this.requests++;
    try {
      // Unlike `sendRequest`, it asks for a compressed answer and unpacks it.
      const response = await fetch(this.#address, {
        method: 'POST',
        headers: { authorization: `Bearer ${this.#options.token}` },
        body: sql,
        redirect: 'manual',
        signal: AbortSignal.timeout(REQUEST_MS_MAX),
      });
      const body = response.body === null ? '' : await readAtLeast(response.body, ANSWER_BYTES_MAX + 1);
      if (body.length > ANSWER_BYTES_MAX)
        throw refusal(`An answer is over ${byteSize(ANSWER_BYTES_MAX)}. Lower --page-rows.`);
      return {
        status: response.status,
        text: body.toString(),
        retryAfter: response.headers.get('retry-after'),
      };
    } catch (error) {
      if (error instanceof TallyhouseError) throw error;
      return { status: 0, text: messageOf((error as Error).cause ?? error) };
    }
  }

  #failure({ status, text }: Answer, retries: number): TallyhouseError {
    const { host } = this.#address;
    if (status === 401 || status === 403) {
      const needs =
        'It needs the permission Account Analytics: Read for this account, and CLOUDFLARE_API_TOKEN holds it.';
      return new TallyhouseError('unauthorized', `${host} refused the token (${status}). ${needs}`);
    }
    const said = printable(text.replaceAll(this.#options.token, '…').trim().slice(0, EXCERPT_LENGTH)).replace(
      /\.?$/,
      '.',
    );
    const tries = retries === 0 ? '' : `, ${count(retries + 1)} times`;
    const what = status === 0 ? `Cannot reach ${host}` : `${host} answered ${status}`;
    return new TallyhouseError(status === 429 ? 'rate-limited' : 'unavailable', `${what}${tries}: ${said}`);
  }
}

function retriesMaxAfter(status: number): number {
  if (status === 429 || status === 503) return BUSY_RETRIES_MAX;
  return status === 0 || status >= 500 ? FAULT_RETRIES_MAX : 0;
}
