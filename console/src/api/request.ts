import type { Routes } from '../../../src/api/operations.js';
import { SQL_ROUTE } from '../../../src/api/stream-routes.js';
import { buildUrl, type RouteText, splitRoute } from '../../../src/base/contract/route.js';
import { storedToken } from './credentials.js';

interface Problem {
  readonly type: string;
  readonly detail: string;
  readonly line?: number;
  readonly column?: number;
}

export class ApiError extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

export const isUnauthorized = (error: unknown): boolean =>
  error instanceof ApiError && error.problem.type === 'unauthorized';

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

async function fetchRoute(route: RouteText, parts: AnyParts, signal?: AbortSignal): Promise<Response> {
  const { method, path } = splitRoute(route);
  const { body } = parts;
  const response = await fetch(buildUrl(path, parts.path ?? {}, parts.query ?? {}), {
    method,
    signal,
    headers: { authorization: `Bearer ${storedToken()}` },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  }).catch((error: unknown) => {
    throw signal?.aborted
      ? error
      : new ApiError({ type: 'unreachable', detail: 'The server cannot be reached.' });
  });
  if (response.ok) return response;
  const isOurs = response.headers.get('content-type')?.startsWith('application/problem+json');
  throw new ApiError(
    isOurs
      ? await response.json()
      : { type: 'unavailable', detail: `The server answered ${response.status}.` },
  );
}

/** For an answer that is not the route's usual JSON, or that is not wanted. */
export function send<Name extends Route>(route: Name, parts: Parts<Name>): Promise<Response> {
  return fetchRoute(route, parts);
}

export async function call<Name extends Route>(route: Name, parts: Parts<Name>): Promise<Answer<Name>> {
  return (await send(route, parts)).json();
}

export function sendSql(sql: string, format?: string, signal?: AbortSignal): Promise<Response> {
  return fetchRoute(SQL_ROUTE, { query: { format }, body: sql }, signal);
}

/** A tag for the paths of the console's own pages, which encodes each value. */
export const path = (fixed: TemplateStringsArray, ...values: readonly (string | number)[]): string =>
  String.raw(fixed, ...values.map(encodeURIComponent));

export async function selectRows<Row>(sql: string): Promise<Row[]> {
  const result: { data: Row[] } = await (await sendSql(sql)).json();
  return result.data;
}
