/**
 * The tree of a statement. Operators and special forms are calls of the functions that ClickHouse makes of
 * them, so `a + 1` is `plus(a, 1)`.
 */
import type { Bytes } from '../../base/engine/quote.js';

interface Located {
  /** An offset into the SQL text. */
  readonly at: number;
}

export type Expression =
  NumberLiteral | StringLiteral | Keyword | Identifier | Star | Call | Lambda | Subquery | Alias;

export interface NumberLiteral extends Located {
  readonly kind: 'number';
  /** Decimal digits with an optional sign, point and exponent; or `inf` or `nan`. */
  readonly text: string;
}

export interface StringLiteral extends Located {
  readonly kind: 'string';
  readonly value: Bytes;
}

export interface Keyword extends Located {
  readonly kind: 'keyword';
  readonly word: 'NULL' | 'true' | 'false';
}

export interface Identifier extends Located {
  readonly kind: 'identifier';
  readonly parts: readonly [string, ...string[]];
}

export interface Star extends Located {
  readonly kind: 'star';
  readonly qualifier: string | undefined;
  readonly except: readonly string[];
  /** If set, it no longer gives the table's own columns, and only the engine knows how many it gives. */
  readonly transform?: {
    /** That of `COLUMNS('…')`. */
    readonly pattern: Bytes | undefined;
    readonly steps: readonly StarStep[];
  };
}

export type StarStep =
  | { readonly kind: 'except'; readonly pattern: Bytes }
  | { readonly kind: 'replace'; readonly items: readonly Alias[] }
  | { readonly kind: 'apply'; readonly lambda: Lambda };

export interface Call extends Located {
  readonly kind: 'call';
  /** As it was written. */
  readonly name: string;
  readonly args: readonly Expression[];
  /** The first list in `quantile(0.5)(x)`. */
  readonly parameters?: readonly Expression[];
  readonly isDistinct?: boolean;
  readonly nulls?: 'RESPECT NULLS' | 'IGNORE NULLS';
  readonly over?: Window | string;
  /** The call that another dialect wrote, and that its column is named after. */
  readonly original?: Call;
  /** Set if the store wrote it and not the user, so that it is printed as it is. */
  readonly isOwn?: boolean;
}

export interface Lambda extends Located {
  readonly kind: 'lambda';
  readonly parameters: readonly string[];
  readonly body: Expression;
}

export interface Subquery extends Located {
  readonly kind: 'subquery';
  readonly query: Query;
}

export interface Alias extends Located {
  readonly kind: 'alias';
  readonly name: string;
  readonly value: Expression;
}

export interface Window {
  readonly base: string | undefined;
  readonly partitionBy: readonly Expression[];
  readonly orderBy: readonly Ordering[];
  readonly frame:
    | { readonly unit: 'ROWS' | 'RANGE'; readonly from: FrameEdge; readonly to: FrameEdge }
    | undefined;
}

export interface FrameEdge {
  readonly offset: Expression | 'UNBOUNDED' | undefined;
  readonly side: 'PRECEDING' | 'FOLLOWING' | 'CURRENT ROW';
}

export type FillClause = 'FROM' | 'TO' | 'STEP' | 'STALENESS';

export interface Ordering {
  readonly value: Expression;
  readonly direction: 'ASC' | 'DESC';
  readonly nulls: 'FIRST' | 'LAST' | undefined;
  readonly collation: Bytes | undefined;
  readonly fill: readonly (readonly [FillClause, Expression])[] | undefined;
}

/** `default` has the namespaces, and `system` describes them. */
export type Database = 'default' | 'system';

/** Its tables are system tables, with names such as `information_schema.columns`. */
export const INFORMATION_SCHEMA = 'information_schema';

/** A table function that makes its rows of constants. */
export interface Generator {
  readonly name: string;
  readonly args: readonly Expression[];
  readonly columns: readonly string[];
}

export interface TableName extends Located {
  readonly kind: 'table';
  readonly name: string;
  /** If it was written. `default.name` is never a common table expression. */
  readonly database: Database | undefined;
  readonly alias: string | undefined;
  /** The values of a view's parameters, as in `daily(customer = 'acme')`. */
  readonly viewArguments?: ReadonlyMap<string, Expression>;
  /** Such a table is in `system`, since it has no rows of a namespace. */
  readonly generator?: Generator;
}

export interface DerivedTable extends Located {
  readonly kind: 'derived';
  readonly query: Query;
  readonly alias: string | undefined;
  /** The name that was written in its place, if it is a view. */
  readonly view?: string;
}

export type TableExpression = TableName | DerivedTable;

export interface Join {
  readonly kind: 'join';
  readonly side: 'INNER' | 'LEFT' | 'RIGHT' | 'FULL' | 'CROSS' | 'COMMA';
  readonly strictness?: 'ALL' | 'ANY' | 'ASOF' | 'SEMI' | 'ANTI';
  readonly table: TableExpression;
  readonly on?: Expression;
  readonly using?: readonly Identifier[];
}

export interface ArrayJoin {
  readonly kind: 'array-join';
  readonly isLeft: boolean;
  readonly arrays: readonly Expression[];
}

export interface CommonTable extends Located {
  readonly kind: 'common-table';
  readonly name: string;
  readonly query: Query;
  /** Whether it is a union under WITH RECURSIVE, whose later SELECTs may read it. */
  readonly isRecursive: boolean;
}

export interface Grouping {
  /** `sets` has one list for each grouping set, `all` has none, and the others have one. */
  readonly form: 'plain' | 'all' | 'rollup' | 'cube' | 'sets';
  readonly lists: readonly (readonly Expression[])[];
}

export interface Limit {
  readonly count: Expression | undefined;
  readonly offset: Expression | undefined;
}

export interface Select extends Located {
  readonly kind: 'select';
  readonly with: readonly (CommonTable | Expression)[];
  readonly isDistinct: boolean;
  readonly items: readonly Expression[];
  readonly from: TableExpression | undefined;
  readonly joins: readonly (Join | ArrayJoin)[];
  readonly where: Expression | undefined;
  readonly groupBy: Grouping | undefined;
  readonly hasTotals: boolean;
  readonly having: Expression | undefined;
  readonly windows: readonly (readonly [string, Window])[];
  readonly qualify: Expression | undefined;
  readonly orderBy: readonly Ordering[];
  /** `ORDER BY ALL`, where the expression of the single ordering is ignored. */
  readonly ordersByAll: boolean;
  readonly interpolate: readonly (readonly [Identifier, Expression | undefined])[] | undefined;
  readonly limitBy: (Limit & { readonly by: readonly Expression[] }) | undefined;
  readonly limit: (Limit & { readonly hasTies: boolean }) | undefined;
}

export type SetOperator = `${'UNION' | 'INTERSECT' | 'EXCEPT'} ${'ALL' | 'DISTINCT'}`;

/** Kept flat, as it was written, so that the engine's own precedence applies. */
export interface Compound extends Located {
  readonly kind: 'compound';
  readonly first: Query;
  readonly rest: readonly (readonly [SetOperator, Query])[];
}

export type Query = Select | Compound;

/** The `LIKE '…'` of a SHOW. */
export interface NameFilter {
  readonly test: string;
  readonly pattern: Bytes;
}

export type Command =
  | { readonly kind: 'select' | 'explain' | 'analyze' | 'describe-query'; readonly query: Query }
  | { readonly kind: 'describe-table' | 'exists' | 'show-create'; readonly table: TableName }
  /** `DESCRIBE TABLE`, which drivers send before an INSERT. */
  | { readonly kind: 'describe-insert'; readonly table: TableName }
  | { readonly kind: 'show-columns'; readonly table: TableName; readonly filter: NameFilter | undefined }
  | { readonly kind: 'show-timezone' }
  | {
      readonly kind: 'show';
      readonly subject: 'TABLES' | 'DATABASES' | 'TIMEZONES';
      readonly database: string;
      readonly filter: NameFilter | undefined;
    };

/** `clickhouse` differs from `native` only in what it takes for granted: see docs/compatibility.md. */
export type Dialect = 'native' | 'clickhouse' | 'analytics-engine';

/** Conditions in SQL, each with a table's name or alias, or `default.name`. */
export type TableFilters = readonly (readonly [table: string, condition: string])[];

export interface Statement {
  readonly command: Command;
  readonly format: { readonly name: string; readonly at: number } | undefined;
}

export function call(name: string, args: readonly Expression[], at: number): Call {
  return { kind: 'call', name, args, at };
}

export function stringLiteral(value: Bytes, at: number): StringLiteral {
  return { kind: 'string', value, at };
}

export function numberLiteral(text: string, at: number): NumberLiteral {
  return { kind: 'number', text, at };
}

export function identifier(parts: Identifier['parts'], at: number): Identifier {
  return { kind: 'identifier', parts, at };
}

/** The names that it may stand for, since its first part may be a table's name. */
export function namesOfIdentifier({ parts }: Identifier): string[] {
  return [parts.join('.'), parts.slice(1).join('.')];
}

/** A SELECT with no other clause than FROM. */
export function plainSelect(
  items: readonly Expression[],
  from: TableExpression | undefined,
  at: number,
): Select {
  return {
    kind: 'select',
    with: [],
    isDistinct: false,
    items,
    from,
    joins: [],
    where: undefined,
    groupBy: undefined,
    hasTotals: false,
    having: undefined,
    windows: [],
    qualify: undefined,
    orderBy: [],
    ordersByAll: false,
    interpolate: undefined,
    limitBy: undefined,
    limit: undefined,
    at,
  };
}

/** The name by which a SELECT knows one of its tables. */
export function qualifierOf(table: TableExpression): string | undefined {
  return table.alias ?? (table.kind === 'table' ? table.name : undefined);
}

export function withoutAlias(expression: Expression): Expression {
  return expression.kind === 'alias' ? withoutAlias(expression.value) : expression;
}
