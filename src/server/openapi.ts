import { createRequire } from 'node:module';
import { z } from 'zod';
import { text, whole } from '../base/contract/result-schemas.js';
import { type Media, placeholdersIn } from '../base/contract/route.js';
import { ERROR_TYPES, type ErrorDetails } from '../base/errors/tallyhouse-error.js';
import type { Route } from './route.js';

const { version, description } = createRequire(import.meta.url)('../../package.json');

const DETAILS = {
  line: whole,
  column: whole,
  row: whole,
  retryAfterMs: whole,
  covered: whole,
  field: text,
  reason: text,
  suggestion: text,
} satisfies Record<keyof ErrorDetails, z.ZodType>;

/** The answer to any failure. */
export const PROBLEM = z.object({
  type: z.enum(ERROR_TYPES),
  title: text,
  status: whole,
  detail: text,
  ...z.object(DETAILS).partial().shape,
});

type SchemaNode = Parameters<NonNullable<z.core.ToJSONSchemaParams['override']>>[0];

/**
 * Adjusts a JSON Schema for the programs that generate clients. They go by `format`, and need no pattern or huge
 * bound.
 */
function loosen({ jsonSchema: schema }: SchemaNode, io: 'input' | 'output'): void {
  // A client that is generated today must take the fields that a later version adds.
  if (io === 'output' && schema.additionalProperties === false) delete schema.additionalProperties;
  if (schema.format === 'date' || schema.format === 'date-time') delete schema.pattern;
  if (schema.type !== 'integer') return;
  schema.format = 'int64';
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
}

function toJsonSchema(schema: z.ZodType, io: 'input' | 'output'): Record<string, unknown> {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, override: (node) => loosen(node, io) });
  return rest;
}

function describeContent(body: z.ZodType | Media, io: 'input' | 'output'): object {
  if (body instanceof z.ZodType) return { 'application/json': { schema: toJsonSchema(body, io) } };
  return Object.fromEntries(
    Object.entries(body).map(([type, about]) => [type, { schema: { description: about } }]),
  );
}

function describeParameters({ path, options, optionPrefix, headers = {} }: Route): object[] {
  const anyText = { type: 'string' };
  return [
    ...placeholdersIn(path).map((name) => ({
      name,
      in: 'path',
      required: true,
      schema: anyText,
    })),
    ...Object.entries<z.ZodType>(options?.shape ?? {}).map(([name, schema]) => ({
      name,
      in: 'query',
      required: !schema.safeParse(undefined).success,
      schema: toJsonSchema(schema, 'input'),
    })),
    ...(optionPrefix === undefined
      ? []
      : [
          {
            name: 'parameters',
            in: 'query',
            description: optionPrefix[1],
            schema: { type: 'object', additionalProperties: anyText },
          },
        ]),
    ...Object.entries(headers).map(([name, about]) => ({
      name,
      in: 'header',
      description: about,
      schema: anyText,
    })),
  ];
}

function describeOperation(route: Route): object {
  const { name, summary, isForAdmins, isForBilling, isForManagers, answer } = route;
  const body = route.json ?? route.media;
  return {
    operationId: name,
    summary,
    ...(isForAdmins && { description: "It needs an admin's token." }),
    ...(isForManagers && { description: "It needs an admin's token, or one with manage." }),
    ...(isForBilling && { description: "It needs an admin's token, or one with billing." }),
    parameters: describeParameters(route),
    ...(body && {
      requestBody: {
        required: route.json?.safeParse({}).success !== true,
        content: describeContent(body, 'input'),
      },
    }),
    responses: {
      ...(answer
        ? { 200: { description: 'Done.', content: describeContent(answer, 'output') } }
        : { 204: { description: 'Done.' } }),
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

export function buildOpenApi(routes: readonly Route[]): object {
  const health = {
    operationId: 'getHealth',
    security: [],
    responses: { 200: { description: 'It takes writes and queries.' } },
  };
  const paths: Record<string, object> = { '/healthz': { get: health } };
  for (const route of routes)
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: describeOperation(route) };
  const problem = { 'application/problem+json': { schema: toJsonSchema(PROBLEM, 'output') } };
  return {
    openapi: '3.1.0',
    info: { title: 'Tallyhouse', version, description },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: {
        Problem: { description: 'A refusal or a failure. Its type is stable.', content: problem },
      },
    },
  };
}
