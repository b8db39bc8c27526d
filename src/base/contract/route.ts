/** Routes, as the server, the remote client and the console all read them. */

import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown, snakeCase } from '../errors/wording.js';

export type HttpMethod = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/** A method and a path, with `{name}` for what varies: `PUT /v1/plans/{name}`. */
export type RouteText = `${HttpMethod} /${string}`;

/** `{number}` stands for a number, and any other name for a string. */
type PathValue<Name> = Name extends 'number' ? number : string;

/** The values in a route's path, by name. */
export type PathValues<Route> = Route extends `${string}{${infer Name}}${infer Rest}`
  ? { readonly [Key in Name]: PathValue<Name> } & PathValues<Rest>
  : unknown;

/** The same values, in order. */
export type PathArguments<Route> = Route extends `${string}{${infer Name}}${infer Rest}`
  ? [PathValue<Name>, ...PathArguments<Rest>]
  : [];

/** Where a request is answered in a cluster: by the `leader`, by `any` node once it has caught up, or by `this` one as it is. */
export type AnsweredBy = 'leader' | 'any' | 'this';

/** Media types and what each holds, for a body that is not one JSON value. */
export type Media = Readonly<Record<string, string>>;

/** An answer in another format than its schema describes. Pieces are made as they are sent. */
export class TextAnswer {
  readonly headers: Readonly<Record<string, string>>;
  readonly content: string | Iterator<string>;

  constructor(contentType: string, content: string | Iterator<string>, headers: TextAnswer['headers'] = {}) {
    this.headers = { ...headers, 'content-type': contentType };
    this.content = content;
  }
}

const PLACEHOLDER = /\{(\w+)\}/g;

export function splitRoute(route: RouteText): { method: HttpMethod; path: string } {
  const [method, path] = route.split(' ') as [HttpMethod, string];
  return { method, path };
}

export function placeholdersIn(path: string): string[] {
  return [...path.matchAll(PLACEHOLDER)].map(([, name]) => name as string);
}

function encodePathValue(value: unknown): string {
  // Each of these would take the request to another route.
  if (/^\.{0,2}$/.test(String(value)))
    throw new TallyhouseError('invalid-argument', `${shown(value)} cannot be a name in a URL.`);
  return encodeURIComponent(String(value));
}

/** `/v1/attachments/{name}`, `{ name: 'old' }` and `{ dryRun: true }` give `/v1/attachments/old?dry_run=true`. */
export function buildUrl(path: string, values: object = {}, query: object = {}): string {
  const filled = path.replace(PLACEHOLDER, (_, name: string) => encodePathValue(Reflect.get(values, name)));
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) search.set(snakeCase(name), String(value));
  }
  return search.size === 0 ? filled : `${filled}?${search}`;
}
