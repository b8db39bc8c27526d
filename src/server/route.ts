import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import { requireAdmin, requireManager } from '../api/access.js';
import type { AnsweredBy, HttpMethod, Media } from '../base/contract/route.js';
import { checkObject } from '../base/errors/checked-object.js';
import { unknownOption } from '../base/errors/known-options.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import { checkDocument } from '../base/jobs/sliced-check.js';
import type { Backend } from './backend.js';
import { withSignal } from './gone-signal.js';
import { sendJson } from './large-answers.js';
import { parseJsonBody, type Request, readJson } from './request.js';

/** What a handler is given. Its options and its JSON have passed their schemas. */
export interface Call<Options, Json>
  extends Pick<Request, 'session' | 'signal' | 'header' | 'body' | 'inSlices'> {
  /** The value of `{name}` in the path. */
  readonly at: (name: string) => string;
  readonly options: Options;
  readonly json: Json;
  readonly reply: FastifyReply;
  readonly backend: Backend;
}

interface RouteDefinition<Options extends z.ZodObject, Json extends z.ZodObject> {
  readonly method: HttpMethod;
  /** With `{name}` for what varies. */
  readonly path: string;
  /** Its `operationId`. */
  readonly name: string;
  readonly summary: string;
  readonly isForAdmins?: boolean;
  /** For admins, and for tokens with `billing`. Its handler checks that. */
  readonly isForBilling?: boolean;
  /** For admins, and for tokens with `manage`. */
  readonly isForManagers?: boolean;
  /** By default the leader. */
  readonly answeredBy?: AnsweredBy;
  /** The options in the URL's query. */
  readonly options?: Options;
  /** Further options are allowed if they start with this prefix, such as `param_`. */
  readonly optionPrefix?: readonly [prefix: string, description: string];
  readonly headers?: Readonly<Record<string, string>>;
  readonly json?: Json;
  /**
   * Set for a route that takes a large document. Its body is then checked in slices, and its lists may be of any
   * length.
   */
  readonly jsonBytesMax?: number;
  readonly media?: Media;
  /** Without one, it answers 204. */
  readonly answer?: z.ZodType | Media;
  handle(call: Call<z.input<Options>, z.input<Json>>): Promise<unknown>;
}

/** One of our own routes. Its schemas both check its requests and describe it in OpenAPI. */
export type Route = RouteDefinition<z.ZodObject, z.ZodObject>;

export function route<Options extends z.ZodObject, Json extends z.ZodObject>(
  definition: RouteDefinition<Options, Json>,
): Route {
  return definition;
}

export async function answerRoute(
  definition: Route,
  request: Request,
  reply: FastifyReply,
  backend: Backend,
): Promise<unknown> {
  if (definition.isForAdmins) requireAdmin(request.session.actor());
  if (definition.isForManagers) requireManager(request.session.actor());
  const options = readOptions(definition, request.options);
  const json = definition.json && (await checkedBody(definition.json, definition.jsonBytesMax, request));
  const at = (name: string): string => (reply.request.params as Record<string, string>)[name] as string;
  const { session, header, body, inSlices } = request;
  const call = { session, header, body, inSlices, at, options, json: json ?? {}, reply, backend };
  const answer = await definition.handle(withSignal(() => request.signal, call));
  return definition.answer === undefined ? reply.code(204).send() : sendJson(request, reply, answer);
}

async function checkedBody(
  schema: z.ZodObject,
  bytesMax: number | undefined,
  request: Request,
): Promise<Record<string, unknown>> {
  if (bytesMax === undefined) return checkObject(schema, await readJson(request));
  const document = await request.inSlices(parseJsonBody(await request.body(bytesMax)));
  return request.inSlices(checkDocument(schema, document));
}

/** A misspelt option is refused, since ignoring it would change what the request means. */
function readOptions(
  { options: schema, optionPrefix }: Route,
  given: URLSearchParams,
): Record<string, string> {
  const known = Object.keys(schema?.shape ?? {});
  const options: Record<string, string> = {};
  for (const [name, value] of given) {
    if (!known.includes(name) && (optionPrefix === undefined || !name.startsWith(optionPrefix[0])))
      throw unknownOption(name, known);
    if (Object.hasOwn(options, name))
      throw new TallyhouseError('invalid-argument', `The option ${shown(name)} is given twice.`);
    options[name] = value;
  }
  if (schema !== undefined)
    checkObject(schema, Object.fromEntries(known.map((name) => [name, options[name]])));
  return options;
}
