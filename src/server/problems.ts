import { STATUS_CODES } from 'node:http';
import type { FastifyReply } from 'fastify';
import { type ErrorType, messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { Logger } from '../base/host/host.js';
import { readRequestHead } from './dispatcher.js';
import type { Refusal, Request } from './request.js';

const STATUSES: Readonly<Record<ErrorType, number>> = {
  'invalid-argument': 400,
  'invalid-row': 400,
  'invalid-sql': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'query-timeout': 422,
  'query-memory': 422,
  'result-too-large': 422,
  overloaded: 429,
  'rate-limited': 429,
  cancelled: 499,
  internal: 500,
  damaged: 500,
  locked: 500,
  'unsupported-format': 500,
  unavailable: 503,
  'disk-full': 507,
  'over-share': 507,
};

function asTallyhouseError(error: unknown): TallyhouseError {
  if (error instanceof TallyhouseError) return error;
  // Fastify's own refusals of a malformed request.
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  if (status < 500) return new TallyhouseError('invalid-argument', `${messageOf(error)}.`);
  return new TallyhouseError(
    'internal',
    "The request failed inside the store; the server's log says why.",
    {},
    error,
  );
}

export type Refuse = (error: TallyhouseError, status: number, header: Request['header']) => Refusal;

/** RFC 9457's problem details. */
export const refuseAsProblem: Refuse = (error, status) => {
  const title = STATUS_CODES[status] ?? 'Cancelled';
  const problem = { type: error.type, title, status, detail: error.message, ...error.details };
  return {
    status,
    headers: { 'content-type': 'application/problem+json' },
    body: `${JSON.stringify(problem)}\n`,
  };
};

/** Answers with the error, in the form that `refuse` gives it. Its cause goes only to the log. */
export function sendFailure(reply: FastifyReply, failure: unknown, logger: Logger, refuse: Refuse): void {
  const error = asTallyhouseError(failure);
  const { status, headers, body } = refuse(error, STATUSES[error.type], readRequestHead(reply).header);
  if (status >= 500 && error.type !== 'over-share')
    logger.error({ err: error.cause ?? error, route: reply.request.routeOptions?.url }, error.message);
  if (status === 429 || status === 503 || error.details.retryAfterMs !== undefined)
    reply.header('retry-after', Math.ceil((error.details.retryAfterMs ?? 1) / 1000));
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  // As bytes, or a charset would be added to the type, and some clients compare it exactly.
  void reply.code(status).removeHeader('content-encoding').headers(headers).send(Buffer.from(body));
}
