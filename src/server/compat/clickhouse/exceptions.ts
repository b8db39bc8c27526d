/** Failures as ClickHouse words them, from which its clients make typed errors. */
import { EngineError } from '../../../base/engine/engine-error.js';
import type { ErrorType, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { PLAIN_TEXT, type Refusal } from '../../request.js';

type Code = readonly [code: number, name: string];

const BY_TYPE: Readonly<Record<ErrorType, Code>> = {
  'invalid-argument': [36, 'BAD_ARGUMENTS'],
  'invalid-row': [117, 'INCORRECT_DATA'],
  'invalid-sql': [62, 'SYNTAX_ERROR'],
  unauthorized: [516, 'AUTHENTICATION_FAILED'],
  forbidden: [497, 'ACCESS_DENIED'],
  'not-found': [60, 'UNKNOWN_TABLE'],
  conflict: [36, 'BAD_ARGUMENTS'],
  'too-large': [290, 'LIMIT_EXCEEDED'],
  overloaded: [202, 'TOO_MANY_SIMULTANEOUS_QUERIES'],
  'rate-limited': [201, 'QUOTA_EXCEEDED'],
  'disk-full': [243, 'NOT_ENOUGH_SPACE'],
  'over-share': [243, 'NOT_ENOUGH_SPACE'],
  'query-timeout': [159, 'TIMEOUT_EXCEEDED'],
  'query-memory': [241, 'MEMORY_LIMIT_EXCEEDED'],
  'result-too-large': [396, 'TOO_MANY_ROWS_OR_BYTES'],
  cancelled: [394, 'QUERY_WAS_CANCELLED'],
  unavailable: [236, 'ABORTED'],
  locked: [236, 'ABORTED'],
  'unsupported-format': [246, 'CORRUPTED_DATA'],
  damaged: [246, 'CORRUPTED_DATA'],
  internal: [1002, 'UNKNOWN_EXCEPTION'],
};

/**
 * Codes for the errors that our SQL checker finds before the engine would, told apart by message. Tests cover each.
 */
const BY_REASON: readonly (readonly [RegExp, Code])[] = [
  [/^Unknown (namespace|table)/, [60, 'UNKNOWN_TABLE']],
  [/^Unknown column|^The namespaces disagree/, [47, 'UNKNOWN_IDENTIFIER']],
  [/^Unknown or disallowed/, [46, 'UNKNOWN_FUNCTION']],
  [/^Unknown database/, [81, 'UNKNOWN_DATABASE']],
  [/^Unknown format/, [73, 'UNKNOWN_FORMAT']],
  [/^Unknown type/, [50, 'UNKNOWN_TYPE']],
  [/^Unknown or unsupported setting/, [115, 'UNKNOWN_SETTING']],
  [/^Parameter .* has no value/, [456, 'UNKNOWN_QUERY_PARAMETER']],
  [/^Parameter /, [457, 'BAD_QUERY_PARAMETER']],
  [/^SQL only reads|^GET only reads/, [164, 'READONLY']],
];

function codeOfFailure({ type, cause, details, message }: TallyhouseError): Code {
  if (type !== 'invalid-sql' && type !== 'invalid-argument') return BY_TYPE[type];
  if (cause instanceof EngineError) return [cause.code, cause.codeName];
  return BY_REASON.find(([pattern]) => pattern.test(details.reason ?? message))?.[1] ?? BY_TYPE[type];
}

export function refuseAsClickHouse(error: TallyhouseError, status: number): Refusal {
  const [code, name] = codeOfFailure(error);
  // Clients take the first word in capitals and round brackets for the error's name, so others get square brackets.
  const message = error.message.replace(` (${name}).`, '.').replace(/\(([A-Z\d_]+)\)/g, '[$1]');
  const headers = { ...PLAIN_TEXT, 'x-clickhouse-exception-code': String(code) };
  return { status, headers, body: `Code: ${code}. DB::Exception: ${message} (${name})\n` };
}
