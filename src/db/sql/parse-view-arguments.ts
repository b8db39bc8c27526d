import { shown } from '../../base/errors/wording.js';
import { isName, type Parser } from './cursor.js';
import { SqlError } from './sql-error.js';
import type { Expression, TableName } from './syntax.js';
import { descendantsOf } from './walk.js';

/** Whether `(name =` or `()` follows this name. No view's name starts with "_". */
export function seesViewArguments(parser: Parser, { name }: TableName): boolean {
  if (name.startsWith('_')) return false;
  return parser.sees('(', ')') || (parser.sees('(') && isName(parser.peek(1)) && parser.peek(2).key === '=');
}

export function parseViewArguments(parser: Parser, table: TableName): TableName {
  const viewArguments = new Map<string, Expression>();
  parser.expect('(');
  parser.listUntil(')', () => {
    const { at } = parser;
    const name = parser.name('the name of a parameter');
    if (viewArguments.has(name)) throw new SqlError(`Parameter ${shown(name)} is given twice.`, at);
    parser.expect('=');
    const value = parser.expression();
    // Inside the view, a name would mean one of its own columns.
    const named = [...descendantsOf(value)].find(({ kind }) => /identifier|subquery|star|alias/.test(kind));
    if (named !== undefined)
      throw new SqlError("The value of a view's parameter must be a constant.", named.at);
    viewArguments.set(name, value);
  });
  return { ...table, database: 'default', viewArguments };
}
