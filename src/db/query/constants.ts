/**
 * The values of constant expressions, as far as bounds need them. The usual ones are computed here in
 * microseconds. Any other is noted, so that the planner can ask the engine and look again.
 */

import type { Bytes } from '../../base/engine/quote.js';
import { DAY_MS, parseDateTime } from '../../base/model/time.js';
import type { Budget } from '../sql/budget.js';
import { findFixedValue } from '../sql/fixed-calls.js';
import { findFunction } from '../sql/functions.js';
import type { StatementSettings } from '../sql/parse.js';
import { printConstant } from '../sql/printer.js';
import type { Call, Expression } from '../sql/syntax.js';
import { TIMES } from './range-set.js';
import { TIME_FUNCTIONS, type TimeType, UNIT_MS } from './time-functions.js';

export type Value =
  | { readonly type: 'String'; readonly bytes: Bytes }
  | { readonly type: 'Number'; readonly number: number }
  | { readonly type: TimeType; readonly timeMs: number; readonly isUtc: boolean }
  | { readonly type: 'Interval'; readonly ms: number; readonly isWholeDays: boolean }
  | { readonly type: 'List'; readonly items: readonly Value[] };

/** A time in one of the forms that the engine is sure to read the same way. */
export function timeOfText(text: Bytes): number | undefined {
  if (!/^(19[7-9]|20\d)\d-[^z]*$/.test(text) || /:60|t/.test(text)) return undefined;
  const timeMs = parseDateTime(text.length === 10 ? `${text} 00:00:00` : text);
  return timeMs !== undefined && timeMs >= 0 ? timeMs : undefined;
}

/** Undefined unless it is a plain function of its arguments. */
export function canonicalName(call: Call): string | undefined {
  const found = findFunction(call.name);
  return found?.kind === 'scalar' && !found.isRandom ? found.name : undefined;
}

/** Outside its range a time wraps around or sticks, each function in its own way. */
function time(type: TimeType, timeMs: number | undefined): Value | undefined {
  const fits = timeMs !== undefined && timeMs >= TIMES.least && timeMs < TIMES.beyond;
  return fits ? { type, timeMs, isUtc: true } : undefined;
}

export class Constants {
  /** The SQL of the constants that the engine has yet to be asked for. */
  readonly wanted = new Set<string>();
  /** The budget of the statement that has these constants. */
  readonly budget: Budget;
  readonly settings: StatementSettings;
  readonly #answers = new Map<string, Value | undefined>();
  readonly #nowMs: number;

  constructor(nowMs: number, budget: Budget, settings: StatementSettings = {}) {
    this.settings = settings;
    this.budget = budget;
    this.#nowMs = nowMs;
  }

  /** Undefined unless `expression` is constant and its value is known. */
  valueOf(expression: Expression): Value | undefined {
    if (expression.kind === 'call' && /^(array|tuple)$/.test(expression.name)) {
      return listOf(expression.args.map((item) => this.valueOf(item)));
    }
    const computed = this.#compute(expression);
    if (computed !== undefined || expression.kind !== 'call' || !isConstant(expression)) return computed;
    return this.ask(expression);
  }

  /** The engine's value of an expression that needs no table. Undefined until it has answered. */
  ask(expression: Expression): Value | undefined {
    const sql = printConstant(expression, this.#nowMs);
    this.budget.spend(sql.length / 2);
    if (!this.#answers.has(sql)) this.wanted.add(sql);
    return this.#answers.get(sql);
  }

  /** Whether a condition holds, if it is constant and that is plain without the engine. */
  truthOf(condition: Expression): boolean | undefined {
    const value = this.#compute(condition);
    return value?.type === 'Number' && (value.number === 0 || value.number === 1)
      ? value.number === 1
      : undefined;
  }

  learn(sql: string, value: Value | undefined): void {
    // The type of a time in the session's zone does not name that zone.
    const isZoned = this.settings.timeZone !== undefined && value?.type.startsWith('DateTime');
    this.#answers.set(sql, isZoned ? ({ ...value, isUtc: false } as Value) : value);
  }

  #compute(expression: Expression): Value | undefined {
    this.budget.spend(expression.kind === 'call' ? 4 : 1);
    if (expression.kind === 'string') return { type: 'String', bytes: expression.value };
    if (expression.kind === 'number') {
      const number = Number(expression.text);
      return Math.abs(number) <= Number.MAX_SAFE_INTEGER ? { type: 'Number', number } : undefined;
    }
    if (expression.kind === 'keyword') {
      return expression.word === 'NULL'
        ? undefined
        : { type: 'Number', number: Number(expression.word === 'true') };
    }
    if (expression.kind !== 'call') return undefined;
    const name = canonicalName(expression);
    if (name === undefined) return undefined;
    const fixed = findFixedValue(name, expression, this.#nowMs);
    if (fixed !== undefined) return this.#compute(fixed);
    const args = listOf(expression.args.map((arg) => this.#compute(arg)));
    if (args === undefined || name === 'array' || name === 'tuple') return args;
    const [first, second, third] = args.items;
    if (first === undefined || third !== undefined) return undefined;
    const value = second === undefined ? computeUnary(name, first) : computeBinary(name, first, second);
    // The calendar here is that of UTC.
    return this.settings.timeZone !== undefined && value !== undefined && 'timeMs' in value
      ? undefined
      : value;
  }
}

function listOf(items: readonly (Value | undefined)[]): Extract<Value, { type: 'List' }> | undefined {
  return items.includes(undefined) ? undefined : { type: 'List', items: items as Value[] };
}

export function isConstant(expression: Expression): boolean {
  if (expression.kind !== 'call') return ['string', 'number', 'keyword'].includes(expression.kind);
  const name = canonicalName(expression);
  return name !== undefined && name !== 'arrayJoin' && expression.args.every(isConstant);
}

function computeUnary(name: string, value: Value): Value | undefined {
  const unitMs = name.startsWith('toInterval')
    ? UNIT_MS.get(name.replace('toInterval', '').toLowerCase())
    : undefined;
  if (unitMs !== undefined) {
    const isDigits = value.type === 'String' && /^\d{1,9}$/.test(value.bytes);
    const amount = isDigits ? Number(value.bytes) : value.type === 'Number' ? value.number : Number.NaN;
    return Number.isInteger(amount)
      ? { type: 'Interval', ms: amount * unitMs, isWholeDays: unitMs >= DAY_MS }
      : undefined;
  }
  if (value.type === 'Number') {
    return name === 'toDateTime' && Number.isInteger(value.number)
      ? time('DateTime', value.number * 1000)
      : undefined;
  }
  if (value.type === 'String') {
    if (name === 'toDate')
      return value.bytes.length === 10 ? time('Date', timeOfText(value.bytes)) : undefined;
    return name === 'toDateTime' && !value.bytes.includes('.')
      ? time('DateTime', timeOfText(value.bytes))
      : undefined;
  }
  const timeFunction = TIME_FUNCTIONS.get(name);
  if (!('timeMs' in value) || !timeFunction?.takes.includes(value.type)) return undefined;
  const result = timeFunction.apply(value.timeMs);
  return timeFunction.gives === 'Number'
    ? { type: 'Number', number: result }
    : time(timeFunction.gives, result);
}

function computeBinary(name: string, left: Value, right: Value): Value | undefined {
  if (/^(equals|notEquals|in|notIn)$/.test(name)) return computeEquality(name, left, right);
  if (name === 'CAST' && right.type === 'String') return computeCast(left, right.bytes);
  if ((name !== 'plus' && name !== 'minus') || (left.type !== 'Date' && left.type !== 'DateTime'))
    return undefined;
  const sign = name === 'plus' ? 1 : -1;
  if (right.type === 'Interval') {
    return time(right.isWholeDays ? left.type : 'DateTime', left.timeMs + sign * right.ms);
  }
  if (right.type !== 'Number' || !Number.isInteger(right.number)) return undefined;
  return time(left.type, left.timeMs + sign * right.number * (left.type === 'Date' ? DAY_MS : 1000));
}

/** Dashboards write `'$region' = 'all' OR …`, and builders of queries `1 = 1`. */
function computeEquality(name: string, left: Value, right: Value): Value | undefined {
  const keyOf = (value: Value): Bytes | number | undefined => {
    if (value.type !== left.type) return undefined;
    return value.type === 'String' ? value.bytes : value.type === 'Number' ? value.number : undefined;
  };
  const keys = (right.type === 'List' && /^(in|notIn)$/.test(name) ? right.items : [right]).map(keyOf);
  if (keyOf(left) === undefined || keys.includes(undefined)) return undefined;
  return { type: 'Number', number: Number(keys.includes(keyOf(left)) !== name.startsWith('not')) };
}

/** The casts that parameters turn into. */
function computeCast(value: Value, type: string): Value | undefined {
  if (type === 'Date' || type === 'DateTime') return computeUnary(`to${type}`, value);
  if (type === 'Array(String)' && value.type === 'List') {
    return value.items.every((item) => item.type === 'String') ? value : undefined;
  }
  const bits = Number(/^U?Int(\d+)$/.exec(type)?.[1]);
  if (value.type !== 'Number' || !Number.isInteger(value.number)) return undefined;
  return value.number >= 0 && value.number < 2 ** (bits - 1) ? value : undefined;
}
