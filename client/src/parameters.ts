import { TallyhouseError } from './error.js';
import { isDate, wellFormed } from './values.js';

/** A list stands for an `Array` or a `Tuple`. */
export type ParameterValue = string | number | bigint | boolean | Date | null | readonly ParameterValue[];

export type Parameters = Readonly<Record<string, ParameterValue | undefined>>;

/** The server's limit. It also ends a list that holds itself. */
const NESTING_MAX = 200;
const NULL_TEXT = '\\N';
const PLACEHOLDERS = /\{\s*["`]?([\w$]+)["`]?\s*:([^{}]*)\}/g;

interface Parameter {
  readonly name: string;
  /** Whether to send a time as its day alone, since the server refuses a time of day for a `Date` or a `Date32`. */
  readonly isDay: boolean;
}

/** `param_NAME=…` for each value, as text that the server reads by the type in `{NAME:Type}`. */
export function encodeParameters(sql: string, params: Parameters): string {
  const placeholders = [...sql.matchAll(PLACEHOLDERS)];
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value === undefined) continue;
    const types = placeholders.flatMap(([, named, type = '']) => (named === name ? [type] : []));
    for (const type of types) requireUnambiguousNull(name, value, type);
    // If the parameter is also used as a DateTime, the whole time is sent: an error is better than a silent
    // midnight.
    const isDay = /\bDate(32)?\b/i.test(types.join()) && !/DateTime/i.test(types.join());
    search.set(`param_${name}`, encodeValue({ name, isDay }, value, 0));
  }
  return search.toString();
}

/** `null` and the text `\N` look the same in a URL, and only the type tells the server which it is. */
function requireUnambiguousNull(name: string, value: unknown, type: string): void {
  const isNullable = /Nullable/i.test(type);
  if (value === null && !isNullable)
    throw new TallyhouseError(
      'invalid-argument',
      `Parameter "${name}" is null, so its type must be Nullable.`,
    );
  if (value === NULL_TEXT && isNullable)
    throw new TallyhouseError(
      'invalid-argument',
      `Parameter "${name}" is the text ${NULL_TEXT}, which a Nullable would read as NULL. Make it a String.`,
    );
}

function encodeValue(parameter: Parameter, value: unknown, depth: number): string {
  const quoted = (text: string): string => (depth === 0 ? text : `'${text.replace(/['\\]/g, '\\$&')}'`);
  if (value === null) return depth === 0 ? NULL_TEXT : 'NULL';
  // A URL would silently change half of a surrogate pair.
  if (typeof value === 'string' && wellFormed(value) === value) return quoted(value);
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  // The server reads 1 and 0 both as Bool and as UInt8.
  if (typeof value === 'boolean') return value ? '1' : '0';
  if (isDate(value) && !Number.isNaN(value.getTime())) {
    return quoted(value.toISOString().slice(0, parameter.isDay ? 10 : undefined));
  }
  if (Array.isArray(value) && depth < NESTING_MAX) {
    return `[${Array.from(value, (item) => encodeValue(parameter, item, depth + 1)).join(',')}]`;
  }
  throw new TallyhouseError(
    'invalid-argument',
    `Parameter "${parameter.name}" must be well-formed text, a finite number, a boolean, a valid date, null, or a list of those.`,
  );
}
