/** The SQL for a meter's expressions, made so that a row on which one would throw gives NULL instead. */

import { quoteName } from '../../../base/engine/quote.js';
import type { Measure } from '../records.js';
import { assessRisks, type ExpressionRisks } from './row-guards.js';

export const textSql = (expression: string): string => `toValidUTF8(ifNull(toString((${expression}\n)), ''))`;

/** One of a meter's expressions, with what is known of the rows that it throws on. */
export class MeterValue {
  /**
   * The inputs on which it is known to throw, as hashes from `inputSql`. The search in `bad-rows.ts` adds to them.
   */
  readonly badInputs: Set<string> = new Set();
  readonly #plainSql: string;
  readonly #isFilter: boolean;
  readonly #risks: ExpressionRisks;

  constructor(expression: string, kind: 'filter' | 'text') {
    this.#isFilter = kind === 'filter';
    this.#plainSql = this.#isFilter ? `(${expression}\n)` : textSql(expression);
    this.#risks = assessRisks(expression);
  }

  /** Whether `sql` may give NULL. */
  get mayFail(): boolean {
    return this.#risks.guardSql !== undefined || this.badInputs.size > 0;
  }

  /**
   * Hashes a row's values in the columns that the expression reads. Undefined if its bad rows cannot be searched
   * for.
   */
  get inputSql(): string | undefined {
    const { columns } = this.#risks;
    return columns.length === 0 ? undefined : `sipHash64(tuple(${columns.map(quoteName)}))`;
  }

  get sql(): string {
    if (!this.mayFail) return this.#plainSql;
    if (this.inputSql === undefined) return this.#guardedSql;
    return this.sqlUnless(this.badInputs.size === 0 ? '0' : `${this.inputSql} IN (${[...this.badInputs]})`);
  }

  /** Like `sql`, but gives `fallback` for a bad row. */
  sqlOr(fallback: string): string {
    return this.mayFail ? `ifNull(${this.sql}, ${fallback})` : this.#plainSql;
  }

  /**
   * Gives NULL for the rows that meet the condition, without computing the expression for them.
   *
   * A plain `if` would not do: the engine computes many functions for both branches, and its optimiser may move
   * any out of one. But it never runs a lambda over an empty array. So the expression becomes a lambda over
   * one-element arrays of its columns, and those arrays are empty for a row that is left out.
   */
  sqlUnless(condition: string): string {
    const names = this.#risks.columns.map(quoteName);
    const arrays = names.map((name) => `if(_is_left_out, [], [${name}])`);
    const values = `arrayMap((${names}) -> toNullable(${this.#guardedSql}), ${arrays})`;
    return `arrayElement(arrayMap(_is_left_out -> arrayElement(${values}, 1), [${condition}]), 1)`;
  }

  get #guardedSql(): string {
    const { guardSql } = this.#risks;
    const sql = this.#isFilter ? `if(${this.#plainSql}, 1, 0)` : this.#plainSql;
    return guardSql === undefined ? sql : `if(${guardSql}, NULL, ${sql})`;
  }
}

export interface MeterValues {
  readonly filter: MeterValue | undefined;
  readonly subject: MeterValue;
  readonly value: MeterValue | undefined;
  readonly groups: readonly MeterValue[];
  /** The filter comes first. */
  readonly all: readonly MeterValue[];
}

/** Losing an entry only costs time. It is freed with the meter's record. */
const cache = new WeakMap<Measure, MeterValues>();

export function compileMeter(measure: Measure): MeterValues {
  const known = cache.get(measure);
  if (known !== undefined) return known;
  const filter = measure.filter === undefined ? undefined : new MeterValue(measure.filter, 'filter');
  const subject = new MeterValue(measure.subject, 'text');
  const value = measure.value === undefined ? undefined : new MeterValue(measure.value, 'text');
  const groups = measure.groupBy.map(([, expression]) => new MeterValue(expression, 'text'));
  const all = [filter, subject, value, ...groups].filter((each) => each !== undefined);
  const values = { filter, subject, value, groups, all };
  cache.set(measure, values);
  return values;
}
