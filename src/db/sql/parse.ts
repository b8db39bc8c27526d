import { nearestName } from '../../base/errors/wording.js';
import { Budget, STEPS_PER_BYTE } from './budget.js';
import { Cursor, isName, type Parser, Precedence, seesQuery } from './cursor.js';
import { DEFAULT_DATABASE } from './databases.js';
import { FullNames } from './full-names.js';
import { requireSqlSize, requireTreeSize } from './limits.js';
import { ParameterBinder, type QueryParameters } from './parameters.js';
import { parseExpression } from './parse-operators.js';
import { parseQuery } from './parse-select.js';
import { parseDatabase, parseTableName } from './parse-tables.js';
import { SqlError } from './sql-error.js';
import type {
  Command,
  Dialect,
  Expression,
  NameFilter,
  Query,
  Statement,
  TableFilters,
  TableName,
} from './syntax.js';
import { VIEWS } from './views.js';
import { WithNames } from './with-names.js';

const STATEMENT_WORDS = ['SELECT', 'WITH', 'SHOW', 'DESCRIBE', 'EXPLAIN'];
const CLAUSE_WORDS = [
  'FROM',
  'WHERE',
  'GROUP',
  'HAVING',
  'ORDER',
  'LIMIT',
  'JOIN',
  'UNION',
  'FORMAT',
  'DESC',
];
const WRITING_WORD =
  /^(INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|TRUNCATE|OPTIMIZE|SYSTEM|SET|ATTACH|GRANT|KILL)$/;

/** Those of ClickHouse's settings that change what a statement means. */
export interface StatementSettings {
  /** The database of the tables that name none. Undefined for `default`. */
  readonly database?: string;
  readonly tableFilters?: TableFilters;
  /** Undefined for UTC. */
  readonly timeZone?: string;
  /** Whether an outer join fills in NULL, and not each type's default. */
  readonly joinUsesNulls?: boolean;
}

class StatementParser extends Cursor implements Parser {
  readonly #binder: ParameterBinder;
  readonly dialect: Dialect;
  readonly budget: Budget;
  readonly withNames: WithNames = new WithNames();
  readonly fullNames: FullNames = new FullNames();
  readonly tableFilters: TableFilters;
  readonly database: string | undefined;
  readonly isZoned: boolean;
  readonly #timeZone: string | undefined;

  constructor(
    sql: string,
    binder: ParameterBinder,
    dialect: Dialect,
    budget: Budget,
    settings: StatementSettings,
  ) {
    budget.spend(Buffer.byteLength(sql) * STEPS_PER_BYTE);
    super(sql);
    this.budget = budget;
    this.tableFilters = settings.tableFilters ?? [];
    this.database = settings.database;
    this.#timeZone = settings.timeZone;
    this.isZoned = settings.timeZone !== undefined;
    this.dialect = dialect;
    this.#binder = binder;
  }

  expression(precedence: number = Precedence.lowest): Expression {
    return parseExpression(this, precedence);
  }

  aliased(isAsOptional = false): Expression {
    const value = this.expression();
    const { at } = this;
    const name = value.kind === 'star' ? undefined : this.alias(isAsOptional);
    return name === undefined ? value : { kind: 'alias', name, value, at };
  }

  query(): Query {
    return parseQuery(this);
  }

  view({ name, database }: TableName): Query | undefined {
    const sql = database === 'system' ? undefined : VIEWS.get(name);
    return sql === undefined ? undefined : this.#parserOf(sql, 'native').query();
  }

  condition(sql: string, at: number, use: (condition: Expression) => Expression): Expression {
    try {
      const parser = this.#parserOf(sql, this.dialect);
      const condition = parser.expression();
      if (parser.peek().kind !== 'end') throw parser.unexpected('the end of the condition');
      requireTreeSize(condition, this.budget);
      return use(condition);
    } catch (error) {
      throw error instanceof SqlError ? new SqlError(error.message, at, error.suggestion) : error;
    }
  }

  parameter(): Expression {
    return this.#binder.bind(this);
  }

  /** For other text than the statement's own. */
  #parserOf(sql: string, dialect: Dialect): StatementParser {
    return new StatementParser(sql, this.#binder, dialect, this.budget, { timeZone: this.#timeZone });
  }
}

/** Reads one statement, with its parameters filled in. It throws SqlError, or `too-large`. */
export function parseStatement(
  sql: string,
  parameters: QueryParameters = {},
  dialect: Dialect = 'native',
  budget: Budget = new Budget(),
  settings: StatementSettings = {},
): Statement {
  const bytes = Buffer.byteLength(sql);
  requireSqlSize(bytes);
  const binder = new ParameterBinder(parameters, bytes, dialect === 'clickhouse', budget);
  const parser = new StatementParser(sql, binder, dialect, budget, settings);
  const command = parseCommand(parser);
  if ('query' in command) requireTreeSize(command.query, budget);
  refuseSideEffects(parser);
  // Clients append their FORMAT to whatever the user wrote, semicolon included.
  while (parser.take(';'));
  const format = parser.take('FORMAT') ? { at: parser.at, name: parser.name('a format') } : undefined;
  refuseSideEffects(parser);
  while (parser.take(';'));
  if (parser.peek().kind !== 'end') throw trailingText(parser);
  return { command, format };
}

/** Reads the text of a view, which is one SELECT. Its tables are the same in whatever database, and under whatever filters, it is read. */
export function parseView(
  sql: string,
  binder: ParameterBinder,
  budget: Budget,
  { timeZone }: StatementSettings = {},
): Query {
  const parser = new StatementParser(sql, binder, 'native', budget, { timeZone });
  const query = parser.query();
  while (parser.take(';'));
  if (parser.peek().kind !== 'end') throw trailingText(parser);
  return query;
}

function parseCommand(parser: Parser): Command {
  if (seesQuery(parser) || parser.sees('(') || parser.sees('FROM'))
    return { kind: 'select', query: parser.query() };
  if (parser.take('EXPLAIN')) return parseExplain(parser);
  if (parser.take('SHOW')) return parseShow(parser);
  if (parser.takeOneOf('DESCRIBE', 'DESC')) {
    const kind = parser.peek(1).kind !== 'end' && parser.take('TABLE') ? 'describe-insert' : 'describe-table';
    if (seesQuery(parser) || parser.sees('(')) return { kind: 'describe-query', query: parser.query() };
    const table = parseTableName(parser);
    const query = parser.view(table);
    return query === undefined ? { kind, table } : { kind: 'describe-query', query };
  }
  if (parser.take('EXISTS')) {
    if (parser.peek(1).kind !== 'end') parser.take('TABLE');
    return { kind: 'exists', table: parseTableName(parser) };
  }
  if (WRITING_WORD.test(parser.peek().key)) {
    throw new SqlError(`SQL only reads, so ${parser.peek().key} is not allowed.`, parser.at);
  }
  throw parser.unexpected('SELECT, SHOW TABLES, DESCRIBE or EXPLAIN', STATEMENT_WORDS);
}

function parseExplain(parser: Parser): Command {
  const kind = parser.take('ANALYZE') ? 'analyze' : 'explain';
  if (
    /^(AST|SYNTAX|QUERY|PLAN|PIPELINE|ESTIMATE)$/.test(parser.peek().key) ||
    (isName(parser.peek()) && parser.peek(1).key === '=')
  )
    throw new SqlError(
      "EXPLAIN takes no option but ANALYZE, since the engine's plans name the store's files.",
      parser.at,
    );
  return { kind, query: parser.query() };
}

function parseShow(parser: Parser): Command {
  const subject = parser.expectOneOf('TABLES', 'DATABASES', 'COLUMNS', 'CREATE', 'TIMEZONE', 'TIMEZONES');
  if (subject === 'CREATE') {
    if (parser.peek(1).kind !== 'end') parser.take('TABLE');
    return { kind: 'show-create', table: parseTableName(parser) };
  }
  if (subject === 'COLUMNS') {
    parser.expectOneOf('FROM', 'IN');
    return { kind: 'show-columns', table: parseTableName(parser), filter: parseNameFilter(parser) };
  }
  if (subject === 'TIMEZONE') return { kind: 'show-timezone' };
  const isNamed = subject === 'TABLES' && parser.takeOneOf('FROM', 'IN');
  const database = isNamed ? parseDatabase(parser) : (parser.database ?? DEFAULT_DATABASE);
  return { kind: 'show', subject, database, filter: parseNameFilter(parser) };
}

function parseNameFilter(parser: Parser): NameFilter | undefined {
  const isNegated = parser.take('NOT');
  const word = isNegated ? parser.expectOneOf('LIKE', 'ILIKE') : parser.takeOneOf('LIKE', 'ILIKE');
  if (word === undefined) return undefined;
  const tests = isNegated ? { LIKE: 'notLike', ILIKE: 'notILike' } : { LIKE: 'like', ILIKE: 'ilike' };
  return { test: tests[word], pattern: parser.string('a pattern') };
}

function refuseSideEffects(parser: Parser): void {
  if (parser.sees('SETTINGS')) throw new SqlError('SETTINGS is not allowed.', parser.at);
  if (parser.sees('INTO'))
    throw new SqlError('INTO OUTFILE is not allowed. Save the result yourself.', parser.at);
}

function trailingText(parser: Parser): SqlError {
  const previous = parser.peek(-1);
  if (previous.key === ';') return new SqlError('Send one statement at a time.', parser.at);
  // A misspelt keyword passes for an alias, so the fault shows one word late.
  const isAlias =
    previous.kind === 'word' && parser.peek(-2).key !== 'AS' && !CLAUSE_WORDS.includes(previous.key);
  const meant = isAlias && previous.text.length > 3 ? nearestName(previous.text, CLAUSE_WORDS) : undefined;
  const error = parser.unexpected('the end of the statement', CLAUSE_WORDS);
  if (meant === undefined || error.suggestion !== undefined) return error;
  return new SqlError(`Unexpected word "${previous.text}".`, previous.at, meant);
}
