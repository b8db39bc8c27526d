import { nearestName, shown } from '../../base/errors/wording.js';
import type { Budget } from './budget.js';
import type { FullNames } from './full-names.js';
import { type Token, tokenize } from './lexer.js';
import { NESTING_MAX } from './limits.js';
import { SqlError } from './sql-error.js';
import type { Dialect, Expression, Query, TableFilters, TableName } from './syntax.js';
import type { WithNames } from './with-names.js';

/** Words that end an expression or a table, and so cannot be an alias without AS. */
const CLAUSE_WORDS: ReadonlySet<string> = new Set(
  `ALL AND ANTI ANY ARRAY AS ASOF BETWEEN CROSS EXCEPT FETCH FINAL FORMAT FROM FULL GLOBAL GROUP HAVING ILIKE IN
  INNER INTERSECT INTO IS JOIN LEFT LIKE LIMIT NATURAL NOT OFFSET ON OR ORDER PASTE PREWHERE QUALIFY RIGHT SAMPLE
  SELECT SEMI SETTINGS UNION USING WHERE WINDOW WITH`.split(/\s+/),
);

export function isClauseWord(token: Token): boolean {
  return token.kind === 'word' && CLAUSE_WORDS.has(token.key);
}

export function isName(token: Token): boolean {
  return token.kind === 'word' || token.kind === 'name';
}

/** A position in the tokens of one text. Keys are keywords in upper case, or symbols. */
export class Cursor {
  readonly sql: string;
  readonly #tokens: readonly Token[];
  #position = 0;
  #nesting = 0;

  constructor(sql: string, tokens: readonly Token[] = tokenize(sql)) {
    this.sql = sql;
    this.#tokens = tokens;
  }

  /** The offset of the next token. */
  get at(): number {
    return this.peek().at;
  }

  /** A negative distance looks back. */
  peek(distance = 0): Token {
    return this.#tokens[Math.max(0, Math.min(this.#position + distance, this.#tokens.length - 1))] as Token;
  }

  next(): Token {
    const token = this.peek();
    if (token.kind !== 'end') this.#position++;
    return token;
  }

  sees(...keys: string[]): boolean {
    return keys.every((key, distance) => this.peek(distance).key === key);
  }

  take(...keys: string[]): boolean {
    if (!this.sees(...keys)) return false;
    this.#position += keys.length;
    return true;
  }

  takeOneOf<const Key extends string>(...keys: Key[]): Key | undefined {
    return keys.find((key) => this.take(key));
  }

  expect(...keys: string[]): void {
    for (const key of keys) {
      if (!this.take(key)) throw this.unexpected(/\w/.test(key) ? key : `"${key}"`, [key]);
    }
  }

  expectOneOf<const Key extends string>(...keys: Key[]): Key {
    const key = this.takeOneOf(...keys);
    if (key === undefined) throw this.unexpected(keys.join(' or '), keys);
    return key;
  }

  name(what: string): string {
    if (!isName(this.peek())) throw this.unexpected(what);
    return this.next().text;
  }

  /** The name of a column where no table can qualify it, so that `usage.in` is one name. */
  columnName(): string {
    const parts = [this.name('a column')];
    while (this.take('.')) parts.push(this.name('a name after "."'));
    return parts.join('.');
  }

  string(what: string): string {
    if (this.peek().kind !== 'string') throw this.unexpected(what);
    return this.next().text;
  }

  /** `AS name`, or with `isAsOptional` a bare name too. */
  alias(isAsOptional: boolean): string | undefined {
    if (this.take('AS')) return this.name('a name after AS');
    return isAsOptional && isName(this.peek()) && !isClauseWord(this.peek()) ? this.next().text : undefined;
  }

  list<T>(item: () => T): T[] {
    const items = [item()];
    while (this.take(',')) items.push(item());
    return items;
  }

  /** A list up to and including its closing bracket. It may be empty, or end with a comma. */
  listUntil<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.take(close)) {
      items.push(item());
      if (!this.take(',') && !this.sees(close)) throw this.unexpected(`"," or "${close}"`);
    }
    return items;
  }

  nested<T>(parse: () => T): T {
    if (++this.#nesting > NESTING_MAX) {
      throw new SqlError(`The statement is nested more than ${NESTING_MAX} levels deep.`, this.at);
    }
    const result = parse();
    this.#nesting--;
    return result;
  }

  unexpected(wanted: string, keywords: readonly string[] = []): SqlError {
    const token = this.peek();
    const found =
      token.kind === 'end' ? 'the end of the statement' : shown(this.sql.slice(token.at, token.end));
    const suggestion = token.kind === 'word' ? nearestName(token.text, keywords) : undefined;
    return new SqlError(`Expected ${wanted}, found ${found}.`, token.at, suggestion);
  }
}

/** The rules that call one another. Each is written in a file of its own, against this interface. */
export interface Parser extends Cursor {
  readonly dialect: Dialect;
  readonly budget: Budget;
  readonly withNames: WithNames;
  readonly fullNames: FullNames;
  readonly tableFilters: TableFilters;
  /** That of the connection, unless it is `default`. */
  readonly database: string | undefined;
  /** Whether the statement runs in another time zone than UTC. */
  readonly isZoned: boolean;
  /** An expression whose operators bind at least as tightly as `precedence`. */
  expression(precedence?: number): Expression;
  /** An expression that may have an alias. */
  aliased(isAsOptional?: boolean): Expression;
  query(): Query;
  /** The query that a table's name stands for, if it is a view. */
  view(table: TableName): Query | undefined;
  /** Reads a condition that came beside the statement, and gives it to `use`. A fault in either is reported at `at`. */
  condition(sql: string, at: number, use: (condition: Expression) => Expression): Expression;
  /** The value of `{name:Type}`. */
  parameter(): Expression;
}

export const Precedence = {
  lowest: 0,
  conditional: 2,
  or: 3,
  and: 4,
  not: 5,
  is: 6,
  between: 7,
  comparison: 9,
  concat: 10,
  sum: 11,
  product: 12,
  sign: 13,
} as const;

export function seesQuery(cursor: Cursor, distance = 0): boolean {
  const { key } = cursor.peek(distance);
  return key === 'SELECT' || key === 'WITH';
}

/** Reads the rest of `(SELECT …)`, after its opening bracket. */
export function parseSubquery(parser: Parser): Query {
  if (!seesQuery(parser) && !parser.sees('(')) throw parser.unexpected('SELECT', ['SELECT']);
  const query = parser.query();
  parser.expect(')');
  return query;
}
