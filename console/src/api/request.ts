/** Requests to the server, made with the client package and typed by the server's table of operations. */

import { readAnswer } from '../../../client/src/answer.js';
import { Connection } from '../../../client/src/connection.js';
import { asError, TallyhouseError } from '../../../client/src/error.js';
import { type QueryOptions, runQuery } from '../../../client/src/query.js';
import type { Routes } from '../../../src/api/operations.js';
import { SQL_ROUTE } from '../../../src/api/stream-routes.js';
import { buildUrl, type RouteText, splitRoute } from '../../../src/base/contract/route.js';
import { refuseToken, storedToken } from './credentials.js';

export { TallyhouseError };

const ANSWER_BYTES_MAX = 256 * 2 ** 20;

export const hasType = (error: unknown, ...types: readonly string[]): boolean =>
  error instanceof TallyhouseError && types.includes(error.type);

export const CANCELLED = new TallyhouseError('cancelled', 'The query was cancelled.');
export const isCancelled = (error: unknown): boolean => error === CANCELLED;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A method and a path of the server's table of operations, such as `GET /v1/stats`. Only its types are imported. */
export type Route = keyof Routes;

export type Answer<Name extends Route> = Routes[Name]['answer'];

/** The values in a route's path, the options of its URL, and its body. */
export type Parts<Name extends Route> = Partial<Pick<Routes[Name], 'query' | 'body'>> &
  (unknown extends Routes[Name]['path'] ? { path?: never } : Pick<Routes[Name], 'path'>);

interface AnyParts {
  readonly path?: unknown;
  readonly query?: unknown;
  /** Text is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
}

/** Every request goes through here, so that any of them can find that the token no longer works. */
async function connect<Value>(
  signal: AbortSignal | undefined,
  work: (connection: Connection) => Promise<Value>,
): Promise<Value> {
  const token = storedToken();
  try {
    return await work(new Connection({ url: location.origin, token: () => token ?? '' }));
  } catch (cause) {
    if (signal?.aborted) throw signal.reason;
    if (hasType(cause, 'unauthorized')) refuseToken(token, cause);
    throw asError(cause, 'network', 'The server could not be reached, or its answer was cut off.');
  }
}

function fetchRoute(route: RouteText, parts: AnyParts, signal?: AbortSignal): Promise<Response> {
  const { method, path } = splitRoute(route);
  const url = buildUrl(path, parts.path ?? {}, parts.query ?? {});
  const body = typeof parts.body === 'string' ? parts.body : JSON.stringify(parts.body);
  return connect(signal, async (connection) => {
    const response = await connection.send(url, { method, body, signal });
    // Reading a refusal throws it.
    if (!response.ok) await readAnswer(response, ANSWER_BYTES_MAX);
    return response;
  });
}

/** For an answer that is not the route's usual JSON, or that is not wanted. */
export function send<Name extends Route>(
  route: Name,
  parts: Parts<Name>,
  signal?: AbortSignal,
): Promise<Response> {
  return fetchRoute(route, parts, signal);
}

export async function call<Name extends Route>(
  route: Name,
  parts: Parts<Name>,
  signal?: AbortSignal,
): Promise<Answer<Name>> {
  const response = await send(route, parts, signal);
  return connect(signal, () => readAnswer(response, ANSWER_BYTES_MAX)) as Promise<Answer<Name>>;
}

export function sendSql(sql: string, format: string, signal?: AbortSignal): Promise<Response> {
  return fetchRoute(SQL_ROUTE, { query: { format }, body: sql }, signal);
}

/** SQL, alone or with the values of its `{name:Type}`. */
export type Query = string | { readonly sql: string; readonly params: QueryOptions['params'] };

export async function selectRows<Row>(query: Query, signal?: AbortSignal): Promise<Row[]> {
  const { sql, params } = typeof query === 'string' ? { sql: query, params: {} } : query;
  const { data } = await connect(signal, (connection) => runQuery<Row>(connection, sql, { params, signal }));
  return data;
}

/** A tag for the paths of the console's own pages, which encodes each value. */
export const path = (fixed: TemplateStringsArray, ...values: readonly (string | number)[]): string =>
  String.raw(fixed, ...values.map(encodeURIComponent));
