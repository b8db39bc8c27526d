import { TallyhouseError } from './error.js';
import type { ClientOptions } from './options.js';

export type RequestOptions = Omit<RequestInit, 'headers'> & {
  readonly headers?: Readonly<Record<string, string>>;
};

/** Adds the token to requests. Nothing else holds the token, so it can only go to the server's URL. */
export class Connection {
  readonly #base: string;
  readonly #token: ClientOptions['token'];
  readonly #fetch: typeof fetch | undefined;

  constructor({ url, token, fetch }: ClientOptions) {
    if (!token) throw new TypeError('token must be given.');
    if (typeof token !== 'function' && !isToken(token)) {
      throw new TypeError('token must be printable ASCII, or a function that gives that.');
    }
    this.#base = parseBaseUrl(url);
    this.#token = token;
    this.#fetch = fetch;
  }

  async send(
    path: string,
    call: RequestOptions,
    send: typeof fetch = this.#fetch ?? fetch,
  ): Promise<Response> {
    const token = await unlessAborted(() => this.#currentToken(), call.signal);
    const headers = { ...call.headers, authorization: `Bearer ${token}` };
    // Redirects are not followed, since a Worker's fetch would send the token to the new address.
    return send(this.#base + path, { ...call, headers, redirect: 'manual' });
  }

  async #currentToken(): Promise<string> {
    const source = this.#token;
    let token: unknown;
    try {
      token = typeof source === 'function' ? await source() : source;
    } catch (cause) {
      throw new TallyhouseError('no-token', 'The token function failed.', { cause });
    }
    if (isToken(token)) return token.trim();
    throw new TallyhouseError('no-token', 'The token function gave no token.');
  }
}

/** Checked here, since `fetch` would quote a bad token in its error. */
function isToken(token: unknown): token is string {
  return typeof token === 'string' && /^[ -~]+$/.test(token.trim());
}

function parseBaseUrl(given: string | URL): string {
  const wrong = new TypeError(
    'url must be an http or https URL such as http://localhost:7420, without a user or a query.',
  );
  if (!given) throw wrong;
  let url: URL;
  try {
    url = new URL(given, globalThis.location?.href);
  } catch {
    throw wrong;
  }
  if (!/^https?:$/.test(url.protocol) || url.username || url.password || url.search) throw wrong;
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function unlessAborted<T>(work: () => Promise<T>, signal: AbortSignal | null | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    if (signal?.aborted) return abort();
    signal?.addEventListener('abort', abort);
    work()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', abort));
  });
}
