/** The table functions that are allowed. They make their rows of constants, and read nothing. */

import { bytesOf, quoteName, textOf } from '../../base/engine/quote.js';
import { Cursor, type Parser } from './cursor.js';
import { parseDataType } from './data-types.js';
import { SqlError } from './sql-error.js';
import {
  call,
  type Expression,
  type Generator,
  identifier,
  plainSelect,
  type Query,
  type StringLiteral,
  stringLiteral,
  type TableName,
} from './syntax.js';

/** Each with the name of its column. */
const SERIES: Readonly<Record<string, string>> = {
  numbers: 'number',
  generate_series: 'generate_series',
  generateSeries: 'generate_series',
};

export const GENERATORS: readonly string[] = [...Object.keys(SERIES), 'values'];

/** Starts at the bracket after the function's name. */
export function parseGenerator(parser: Parser, written: string, at: number): Query {
  const name = GENERATORS.find((each) => each.toLowerCase() === written.toLowerCase());
  if (name === undefined) {
    const reason = `Table functions are not allowed, except ${GENERATORS.join(', ')}. Read a namespace, or _all.`;
    throw new SqlError(reason, at);
  }
  parser.expect('(');
  const args = parser.listUntil(')', () => parser.expression());
  return name === 'values' ? valuesFunction(args, at) : seriesQuery(name, args, at);
}

export function seriesQuery(name: string, args: readonly Expression[], at: number): Query {
  return selectFrom({ name, args, columns: [SERIES[name] as string] }, at);
}

/** The engine takes any constant text in the first place for a list of columns, so it gets only our own reprint there, or a tuple. */
function valuesFunction(args: readonly Expression[], at: number): Query {
  const [first, ...rows] = args;
  const hasStructure = first?.kind === 'string' && rows.length > 0 && /^\s*\S+\s+\w/.test(first.value);
  if (!hasStructure) return valuesQuery(args, at);
  const structure = parseStructure(first);
  const text = structure.map(([name, type]) => `${quoteName(name)} ${type}`).join(', ');
  const columns = structure.map(([name]) => name);
  return selectFrom({ name: 'values', args: [stringLiteral(bytesOf(text), first.at), ...rows], columns }, at);
}

/** Each argument is a row, and the columns are `c1`, `c2` and so on. */
export function valuesQuery(args: readonly Expression[], at: number): Query {
  const [first] = args;
  if (first === undefined) throw new SqlError('VALUES needs a row.', at);
  if (first.kind === 'call' && first.name === 'tuple' && first.args.length > 1)
    return selectFrom({ name: 'values', args, columns: first.args.map((_, place) => `c${place + 1}`) }, at);
  const value = call('arrayJoin', [call('array', args, at)], at);
  return plainSelect([{ kind: 'alias', name: 'c1', value, at }], undefined, at);
}

/** `'code String, price Float64'`. */
function parseStructure({ value, at }: StringLiteral): (readonly [name: string, type: string])[] {
  try {
    const cursor = new Cursor(textOf(value));
    const structure = cursor.list(() => [cursor.name('a column'), parseDataType(cursor).text] as const);
    if (cursor.peek().kind !== 'end') throw cursor.unexpected('the end of the columns');
    return structure;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const hint = "Text in the first place lists the columns, as in 'city String'.";
    throw new SqlError(`${error.message} ${hint}`, at, error.suggestion);
  }
}

function selectFrom(generator: Generator, at: number): Query {
  const table: TableName = {
    kind: 'table',
    name: '_rows',
    database: 'system',
    alias: undefined,
    generator,
    at,
  };
  return plainSelect(
    generator.columns.map((column) => identifier([column], at)),
    table,
    at,
  );
}
