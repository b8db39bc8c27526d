/**
 * Prints a checked tree as SQL for the engine. Nothing of the original text is copied: function names come
 * from the allow-list, and names and strings are quoted and escaped. No name is left where the engine could
 * take it for one of its own tables.
 */

import { quoteBytes, quoteName } from '../../base/engine/quote.js';
import { columnName } from './column-name.js';
import { findFixedValue } from './fixed-calls.js';
import { findFunction } from './functions.js';
import { guardIntegerSum } from './integer-sums.js';
import { printList, printOrdering, printWindow, words } from './print-clauses.js';
import { SqlError } from './sql-error.js';
import {
  type ArrayJoin,
  type Call,
  type CommonTable,
  type Expression,
  type Grouping,
  type Identifier,
  type Join,
  type Limit,
  type Query,
  type Select,
  type Star,
  type StarStep,
  type TableExpression,
  type TableName,
  withoutAlias,
} from './syntax.js';
import { mayBeZone, screened, screenedText } from './time-zones.js';
import { termsOf } from './walk.js';

/** A check prints its argument several times, so nested checks grow exponentially. */
const SCREEN_DEPTH_MAX = 2;

interface PrintContext {
  readonly nowMs: number;
  readonly commonTableOf: ReadonlyMap<TableName | Identifier, CommonTable>;
  readonly hiddenFrom: ReadonlyMap<Star, readonly string[]>;
  readonly wideStars?: ReadonlySet<Star>;
  /** The SELECT that stands in for a stored table. */
  readonly tableSql: (table: TableName) => string;
  /** Terms of a WHERE to leave out, since the table's SELECT has only rows that pass them. */
  readonly lifted?: ReadonlySet<Expression>;
  /** Sums of these names are kept from wrapping around. */
  readonly integerNames?: ReadonlySet<string>;
}

export function printQuery(query: Query, context: PrintContext): string {
  return new Printer(context).query(query);
}

/** Prints an expression that has no subquery. */
export function printConstant(expression: Expression, nowMs: number): string {
  const context = { nowMs, commonTableOf: new Map(), hiddenFrom: new Map(), tableSql: () => '' };
  return new Printer(context).expression(expression);
}

function commonTableName(table: CommonTable): string {
  return `_with_${table.at}`;
}

class Printer {
  readonly #context: PrintContext;
  /** Counts the places where the printed SQL differs enough to change the name of a result column. */
  #rewrites = 0;
  #screenDepth = 0;

  constructor(context: PrintContext) {
    this.#context = context;
  }

  query(query: Query): string {
    if (query.kind === 'select') return this.#select(query);
    const operand = (part: Query): string =>
      part.kind === 'select' ? this.#select(part) : `(${this.query(part)})`;
    return [
      operand(query.first),
      ...query.rest.map(([operator, part]) => `${operator} ${operand(part)}`),
    ].join(' ');
  }

  readonly expression = (node: Expression): string => {
    switch (node.kind) {
      case 'number':
        return node.text;
      case 'string':
        return quoteBytes(node.value);
      case 'keyword':
        return node.word;
      case 'identifier':
        return node.parts.map(quoteName).join('.');
      case 'star':
        return this.#star(node);
      case 'alias':
        return `(${this.#listItem(node)})`;
      case 'lambda':
        return `(${node.parameters.map(quoteName).join(', ')}) -> ${this.expression(node.body)}`;
      case 'subquery':
        return `(${this.query(node.query)})`;
      case 'call':
        return this.#call(node);
    }
  };

  readonly #listItem = (node: Expression): string =>
    node.kind === 'alias'
      ? `${this.expression(node.value)} AS ${quoteName(node.name)}`
      : this.expression(node);

  readonly #resultColumn = (node: Expression): string => {
    const rewritesBefore = this.#rewrites;
    const printed = this.#listItem(node);
    const keepsItsName = this.#rewrites === rewritesBefore || node.kind !== 'call';
    return keepsItsName ? printed : `${printed} AS ${quoteName(columnName(node))}`;
  };

  #star(star: Star): string {
    const except = [...new Set([...star.except, ...(this.#context.hiddenFrom.get(star) ?? [])])];
    const { pattern, steps = [] } = star.transform ?? {};
    const all = pattern === undefined ? '*' : `COLUMNS(${quoteBytes(pattern)})`;
    return words(
      star.qualifier === undefined ? all : `${quoteName(star.qualifier)}.${all}`,
      except.length > 0 && `EXCEPT (${except.map(quoteName).join(', ')})`,
      ...steps.map((step) => this.#starStep(step)),
    );
  }

  #starStep(step: StarStep): string {
    if (step.kind === 'except') return `EXCEPT (${quoteBytes(step.pattern)})`;
    if (step.kind === 'replace') return `REPLACE (${printList(step.items, this.#listItem)})`;
    return `APPLY (${this.expression(step.lambda)})`;
  }

  #call(node: Call): string {
    const { integerNames } = this.#context;
    const guarded = integerNames && guardIntegerSum(node, integerNames);
    if (guarded !== undefined) return this.#screen('Sums of integers', node, () => this.#call(guarded));
    const name = node.isOwn ? node.name : findFunction(node.name)?.name;
    if (name === undefined) throw new Error('An unchecked call reached the printer');
    const constant = findFixedValue(name, node, this.#context.nowMs);
    if (name !== node.name || constant !== undefined || node.original !== undefined) this.#rewrites++;
    if (constant !== undefined) return this.expression(constant);

    const isMembership = name === 'in' || name === 'notIn';
    const args = node.args.map((arg, position) =>
      isMembership && position > 0 ? this.#set(arg) : this.#argument(name, position, arg),
    );
    const list = args.join(', ');
    if (name === 'array') return `[${list}]`;
    if (name === 'tuple' && args.length > 1) return `(${list})`;
    if (name === 'exists') return `exists${list}`;
    const { parameters, isDistinct, nulls, over } = node;
    const head = parameters === undefined ? name : `${name}(${printList(parameters, this.expression)})`;
    const window = typeof over === 'object' ? printWindow(over, this.expression) : over && quoteName(over);
    return words(`${head}(${isDistinct ? 'DISTINCT ' : ''}${list})`, nulls, window && `OVER ${window}`);
  }

  #argument(name: string, position: number, node: Expression): string {
    if (!mayBeZone(name, position, node)) {
      const printed = this.expression(node);
      const sql = position === 0 ? screenedText(name, printed) : printed;
      if (sql !== printed) this.#rewrites++;
      return sql;
    }
    return this.#screen('Computed time zones', node, () => screened(this.expression(node)));
  }

  /** Prints a node with a check around it. */
  #screen(subject: string, node: Expression, print: () => string): string {
    if (++this.#screenDepth > SCREEN_DEPTH_MAX)
      throw new SqlError(`${subject} are nested too deeply.`, node.at);
    const sql = print();
    this.#screenDepth--;
    this.#rewrites++;
    return sql;
  }

  /** After IN, the engine would try a bare name as a table. */
  #set(node: Expression): string {
    const name = withoutAlias(node);
    if (name.kind !== 'identifier') return this.expression(node);
    this.#rewrites++;
    const commonTable = this.#context.commonTableOf.get(name);
    if (commonTable !== undefined) return `(SELECT * FROM ${commonTableName(commonTable)})`;
    return `tupleElement(tuple(${this.expression(node)}), 1)`;
  }

  #select(select: Select): string {
    const { from, where, groupBy, having, windows, qualify, limitBy, limit } = select;
    const withItems = select.with.map((item) =>
      item.kind === 'common-table'
        ? `${commonTableName(item)} AS (${this.query(item.query)})`
        : this.#listItem(item),
    );
    const isRecursive = select.with.some((item) => item.kind === 'common-table' && item.isRecursive);
    const namedWindows = windows.map(
      ([name, window]) => `${quoteName(name)} AS ${printWindow(window, this.expression)}`,
    );
    return words(
      withItems.length > 0 && words('WITH', isRecursive && 'RECURSIVE', withItems.join(', ')),
      select.isDistinct ? 'SELECT DISTINCT' : 'SELECT',
      printList(select.items, this.#resultColumn),
      from && `FROM ${this.#table(from)}`,
      select.joins.map((join) => this.#join(join)).join(' '),
      where && this.#where(where),
      groupBy && `GROUP BY ${this.#grouping(groupBy)}`,
      select.hasTotals && 'WITH TOTALS',
      having && `HAVING ${this.expression(having)}`,
      windows.length > 0 && `WINDOW ${namedWindows.join(', ')}`,
      qualify && `QUALIFY ${this.expression(qualify)}`,
      this.#orderBy(select),
      limitBy && `${this.#limit(limitBy)} BY ${printList(limitBy.by, this.expression)}`,
      limit && words(this.#limit(limit), limit.hasTies && 'WITH TIES'),
    );
  }

  #where(condition: Expression): string | undefined {
    const terms = termsOf(condition);
    const kept = terms.filter((term) => this.#context.lifted?.has(term) !== true);
    if (kept.length === terms.length) return `WHERE ${this.expression(condition)}`;
    // WHERE and `and` take different types, so a lone term stays inside an `and`.
    return kept.length === 0 ? undefined : `WHERE and(${printList(kept, this.expression)}, 1)`;
  }

  #table(table: TableExpression): string {
    if (table.kind === 'derived')
      return words(`(${this.query(table.query)})`, table.alias && `AS ${quoteName(table.alias)}`);
    if (table.generator !== undefined)
      return `${table.generator.name}(${printList(table.generator.args, this.expression)})`;
    const commonTable = this.#context.commonTableOf.get(table);
    const source =
      commonTable === undefined ? `(${this.#context.tableSql(table)})` : commonTableName(commonTable);
    return `${source} AS ${quoteName(table.alias ?? table.name)}`;
  }

  #join(join: Join | ArrayJoin): string {
    if (join.kind === 'array-join')
      return words(join.isLeft && 'LEFT', 'ARRAY JOIN', printList(join.arrays, this.#listItem));
    if (join.side === 'COMMA') return `, ${this.#table(join.table)}`;
    return words(
      join.strictness,
      `${join.side} JOIN ${this.#table(join.table)}`,
      join.on && `ON ${this.expression(join.on)}`,
      join.using && `USING (${printList(join.using, this.expression)})`,
    );
  }

  #grouping({ form, lists }: Grouping): string {
    const printed = lists.map((list) => printList(list, this.expression));
    if (form === 'all') return 'ALL';
    if (form === 'sets') return `GROUPING SETS (${printed.map((list) => `(${list})`).join(', ')})`;
    return form === 'plain' ? printed.join() : `${form.toUpperCase()}(${printed.join()})`;
  }

  /** The engine's planning takes time for each sort key, times the table's width. One tuple of them all gives the same order. */
  #allKeys({ items: [item, second], joins, groupBy, orderBy: [ordering] }: Select): string {
    const isWide = item?.kind === 'star' && !item.transform && this.#context.wideStars?.has(item) === true;
    const isPlain =
      joins.length === 0 && (second ?? groupBy ?? ordering?.collation ?? ordering?.fill) === undefined;
    // Without `materialize`, the engine would take the tuple apart again.
    return isWide && isPlain ? `materialize(tuple(${this.#star(item)}))` : 'ALL';
  }

  #orderBy(select: Select): string | undefined {
    const { orderBy, ordersByAll, interpolate } = select;
    if (orderBy.length === 0) return undefined;
    const print = ordersByAll ? (): string => this.#allKeys(select) : this.expression;
    const columns = interpolate?.map(([name, value]) =>
      words(this.expression(name), value && `AS ${this.expression(value)}`),
    );
    return words(
      `ORDER BY ${orderBy.map((ordering) => printOrdering(ordering, print)).join(', ')}`,
      columns && words('INTERPOLATE', columns.length > 0 && `(${columns.join(', ')})`),
    );
  }

  #limit({ count, offset }: Limit): string {
    return words(count && `LIMIT ${this.expression(count)}`, offset && `OFFSET ${this.expression(offset)}`);
  }
}
