/** The route of each operation in the table. */

import { z } from 'zod';
import { type AnyOperation, callOperation, NAMED_OPERATIONS } from '../../api/operations.js';
import { placeholdersIn, splitRoute, TextAnswer } from '../../base/contract/route.js';
import { snakeCase } from '../../base/errors/wording.js';
import { streamOfText } from '../large-answers.js';
import type { Call, Route } from '../route.js';

type Values = Record<string, unknown>;

function readPath(names: readonly string[], { at }: Call<Values, Values>): Values {
  return Object.fromEntries(names.map((name) => [name, name === 'number' ? Number(at(name)) : at(name)]));
}

/** From `{ dry_run: 'true' }`, which has been checked already, to `{ dryRun: true }`. */
function readQuery(schema: z.ZodObject | undefined, options: Values): Values {
  const query: Values = {};
  for (const [name, option] of Object.entries<z.ZodType>(schema?.shape ?? {})) {
    const given = options[snakeCase(name)];
    if (given !== undefined) query[name] = option.parse(given);
  }
  return query;
}

function runOperation(operation: AnyOperation, path: Values, call: Call<Values, Values>): Promise<unknown> {
  const context = Object.assign(call.session.context(), {
    node: call.backend,
    clientGone: () => call.signal,
  });
  const run = (...args: unknown[]): Promise<unknown> => callOperation(operation, context, args);
  const query = readQuery(operation.query, call.options);
  const body = call.json;
  if (operation.serve !== undefined)
    return operation.serve({ context, url: call.reply.request.url, path, query, body }, run);
  const args = Object.values(path);
  if (operation.body !== undefined) args.push(body);
  if (operation.takesSignal) args.push({ ...query, signal: call.signal });
  else if (operation.query !== undefined) args.push(query);
  return run(...args);
}

function sendText(call: Call<Values, Values>, { headers, content }: TextAnswer): unknown {
  return call.reply
    .headers(headers)
    .send(typeof content === 'string' ? content : streamOfText(call, content));
}

function withUrlNames({ shape }: z.ZodObject): z.ZodObject {
  return z.object(Object.fromEntries(Object.entries(shape).map(([name, each]) => [snakeCase(name), each])));
}

function deriveOperationId(name: string, { route, listedAs }: AnyOperation): string {
  if (!route.startsWith('GET ')) return name;
  const verb = listedAs === undefined ? 'get' : 'list';
  return `${verb}${name.charAt(0).toUpperCase()}${name.slice(1)}`;
}

function deriveRoute(name: string, operation: AnyOperation): Route {
  const { method, path } = splitRoute(operation.route);
  const { answer, listedAs } = operation;
  const pathNames = placeholdersIn(path);
  return {
    method,
    path,
    name: operation.operationId ?? deriveOperationId(name, operation),
    summary: operation.summary,
    isForAdmins: (operation.access ?? 'admin') === 'admin',
    isForManagers: operation.access === 'manager',
    isForBilling: operation.access === 'billing',
    answeredBy: operation.answeredBy,
    options: operation.query && withUrlNames(operation.query),
    json: operation.body,
    jsonBytesMax: operation.bodyBytesMax,
    answer: listedAs === undefined ? answer : z.object({ [listedAs]: z.array(answer as z.ZodType) }),
    async handle(call) {
      const result = await runOperation(operation, readPath(pathNames, call), call);
      if (result instanceof TextAnswer) return sendText(call, result);
      return listedAs === undefined ? result : { [listedAs]: result };
    },
  };
}

export const OPERATION_ROUTES: readonly Route[] = NAMED_OPERATIONS.filter(
  ([, { only }]) => only !== 'method',
).map(([name, operation]) => deriveRoute(name, operation));
