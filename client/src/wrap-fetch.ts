import type { Connection } from './connection.js';

const CLOUDFLARE = 'https://api.cloudflare.com';
/** The account's id may be empty, in an app whose Cloudflare settings have been removed. */
const SQL_PATH = /^\/client\/v4\/accounts\/([^/]*)\/analytics_engine\/sql\/?$/;
/** Only these headers are passed on, since others, such as `X-Auth-Key`, may hold Cloudflare's credentials. */
const KEPT_HEADERS: readonly string[] = ['accept', 'content-type', 'content-encoding'];

export function wrapFetch(connection: Connection, inner: typeof fetch): typeof fetch {
  return (...given) => {
    const path = redirectedPath(given[0]);
    return path === undefined ? inner(...given) : redirect(connection, inner, path, ...given);
  };
}

const isRequest = (input: unknown): input is Request =>
  typeof (input as Request | undefined)?.url === 'string';

function redirectedPath(input: RequestInfo | URL): string | undefined {
  let url: URL;
  try {
    url = new URL(isRequest(input) ? input.url : input);
  } catch {
    return undefined;
  }
  const match = url.origin === CLOUDFLARE ? SQL_PATH.exec(url.pathname) : null;
  if (match === null) return undefined;
  return `/client/v4/accounts/${match[1] || 'default'}/analytics_engine/sql${url.search}`;
}

async function redirect(
  connection: Connection,
  inner: typeof fetch,
  path: string,
  input: RequestInfo | URL,
  init?: RequestInit,
): Promise<Response> {
  const request = new Request(input, init);
  const { method } = request;
  const headers: Record<string, string> = {};
  request.headers.forEach((value, name) => {
    if (KEPT_HEADERS.includes(name)) headers[name] = value;
  });
  // Read whole, since not every runtime can send a stream.
  const body = method === 'GET' || method === 'HEAD' ? undefined : await request.arrayBuffer();
  // Not `request.signal`: in Node, that copy stops following the caller's signal once its Request is collected.
  const signal = init?.signal === undefined && isRequest(input) ? input.signal : init?.signal;
  return connection.send(path, { method, headers, body, signal }, inner);
}
