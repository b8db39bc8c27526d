/**
 * What a condition says about the namespace, the time and `index1` of any row that passes it. Bounds only
 * choose what to read, and the engine still tests every row. So where they are unsure they are wider.
 */

import type { Bytes } from '../../base/engine/quote.js';
import type { Budget } from '../sql/budget.js';
import type { Expression } from '../sql/syntax.js';
import { type Constants, canonicalName, type Value } from './constants.js';
import { findImplied } from './implied-conditions.js';
import {
  type Domain,
  type Range,
  type RangeSet,
  startingWith,
  successor,
  TEXTS,
  TIMES,
} from './range-set.js';
import { findTimeView, timesEqualTo } from './time-view.js';

export interface Bounds {
  readonly namespace: RangeSet<Bytes>;
  readonly time: RangeSet<number>;
  readonly index1: RangeSet<Bytes>;
}

export const UNBOUNDED: Bounds = { namespace: TEXTS.all, time: TIMES.all, index1: TEXTS.all };
const NOTHING: Bounds = { namespace: [], time: [], index1: [] };

/** Each listed time needs a search. A longer list gives no bounds, so that it cannot use up the statement's budget. */
const LISTED_TIMES_MAX = 50_000;

/** Which rows a test keeps: those below the constant, equal to it, or above it. */
type Sides = readonly [below: boolean, equal: boolean, above: boolean];

const COMPARISONS: ReadonlyMap<string, Sides> = new Map<string, Sides>([
  ['equals', [false, true, false]],
  ['notEquals', [true, false, true]],
  ['less', [true, false, false]],
  ['lessOrEquals', [true, true, false]],
  ['greater', [false, false, true]],
  ['greaterOrEquals', [false, true, true]],
]);

const mirrored = ([below, equal, above]: Sides): Sides => [above, equal, below];

export function isEmpty(bounds: Bounds): boolean {
  return bounds.namespace.length === 0 || bounds.time.length === 0 || bounds.index1.length === 0;
}

export function combine(operation: 'union' | 'intersection', all: readonly Bounds[], budget: Budget): Bounds {
  for (const { namespace, time, index1 } of all) budget.spend(namespace.length + time.length + index1.length);
  const parts = operation === 'union' ? all.filter((bounds) => !isEmpty(bounds)) : all;
  return {
    namespace: TEXTS[operation](parts.map((bounds) => bounds.namespace)),
    time: TIMES[operation](parts.map((bounds) => bounds.time)),
    index1: TEXTS[operation](parts.map((bounds) => bounds.index1)),
  };
}

/** The names for which a condition on `namespace` alone may equal `holds`. Undefined for any other condition. */
export type NameTest = (condition: Expression, holds: boolean) => RangeSet<Bytes> | undefined;

/** In the conditions, every identifier must be a built-in column of the table: see `conditionsOn`. */
export function deriveBounds(
  conditions: readonly Expression[],
  constants: Constants,
  nameTest?: NameTest,
): Bounds {
  /** Bounds the rows for which `condition` equals `holds` or is NULL. So `NOT x` is just `x` with `holds` flipped. */
  const boundsWhere = (condition: Expression, holds: boolean): Bounds => {
    const name = condition.kind === 'call' ? canonicalName(condition) : undefined;
    const args = condition.kind === 'call' ? condition.args : [];
    if (name === 'and' || name === 'or') {
      const parts = args.map((arg) => boundsWhere(arg, holds));
      return combine((name === 'and') === holds ? 'intersection' : 'union', parts, constants.budget);
    }
    if (name === 'not' && args.length === 1) return boundsWhere(args[0] as Expression, !holds);
    const implied = holds ? findImplied(condition, constants) : undefined;
    if (implied !== undefined) return boundsWhere(implied, true);
    const bounds = boundsOfTest(condition, holds, constants);
    if (bounds !== UNBOUNDED && !isLoosePattern(name, args)) return bounds;
    const truth = constants.truthOf(condition);
    if (truth !== undefined) return truth === holds ? UNBOUNDED : NOTHING;
    const namespace = nameTest?.(condition, holds);
    return namespace === undefined ? bounds : { ...UNBOUNDED, namespace };
  };
  const parts = conditions.map((condition) => boundsWhere(condition, true));
  return combine('intersection', parts, constants.budget);
}

/** Whether it is a LIKE that asks for more than a prefix. */
function isLoosePattern(name: string | undefined, [, pattern]: readonly Expression[]): boolean {
  return (
    (name === 'like' || name === 'notLike') &&
    !(pattern?.kind === 'string' && /^[^%_\\]*%$/.test(pattern.value))
  );
}

/** For a condition that is no AND, OR or NOT. */
function boundsOfTest(condition: Expression, holds: boolean, constants: Constants): Bounds {
  if (condition.kind !== 'call') return UNBOUNDED;
  const name = canonicalName(condition) ?? '';
  const [left, right, ...more] = condition.args;
  if (left === undefined || right === undefined || more.length > 0) return UNBOUNDED;

  const sides = COMPARISONS.get(name);
  if (sides !== undefined) {
    return (
      compare(left, right, sides, holds, constants) ??
      compare(right, left, mirrored(sides), holds, constants) ??
      UNBOUNDED
    );
  }
  if (name === 'in' || name === 'notIn') return membership(left, right, holds === (name === 'in'), constants);
  if (name === 'has' && textColumnOf(right) !== undefined) return membership(right, left, holds, constants);
  if (name === 'startsWith' || name === 'like' || name === 'notLike') {
    return prefix(left, right, name !== 'startsWith', holds === (name !== 'notLike'), constants);
  }
  return UNBOUNDED;
}

/**
 * A bounded column as an expression shows it, such as `index1` or `toDate(timestamp)`. It gives the bounds of the rows
 * on the given sides of any of `values`, or if `holds` is false of all the other rows.
 */
type Subject = (
  values: readonly Value[],
  sides: Sides,
  holds: boolean,
  isMember: boolean,
) => Bounds | undefined;

/** Unless `isExact`, the keys that `equalTo` gives may lie on any side of the value. */
function subject<Key extends number | string>(
  domain: Domain<Key>,
  equalTo: (value: Value, isMember: boolean) => Range<Key> | undefined,
  bound: (keys: RangeSet<Key>) => Bounds,
  isExact = true,
): Subject {
  return (values, [below, equal, above], holds, isMember) => {
    const ranges: Range<Key>[] = [];
    for (const value of values) {
      const range = equalTo(value, isMember);
      if (range === undefined) return undefined;
      if (below) ranges.push([domain.least, range[0]]);
      if (isExact ? equal : holds) ranges.push(range);
      if (above) ranges.push([range[1], domain.beyond]);
    }
    const keys = domain.of(ranges);
    return bound(holds ? keys : domain.complement(keys));
  };
}

function textColumnOf(expression: Expression): 'namespace' | 'index1' | undefined {
  const name = expression.kind === 'identifier' ? expression.parts[0] : undefined;
  return name === 'namespace' || name === 'index1' ? name : undefined;
}

function findSubject(expression: Expression, constants: Constants): Subject | undefined {
  const column = textColumnOf(expression);
  if (column !== undefined) {
    return subject(
      TEXTS,
      (value) => (value.type === 'String' ? [value.bytes, successor(value.bytes)] : undefined),
      (keys) => ({ ...UNBOUNDED, [column]: keys }),
    );
  }
  const view = findTimeView(expression, constants);
  if (view === undefined) return undefined;
  const unsure = TIMES.complement(TIMES.of([view.sure]));
  const rising = subject(
    TIMES,
    (value, isMember) => {
      constants.budget.spend(view.searchSteps);
      return timesEqualTo(view, value, isMember);
    },
    (times) => ({ ...UNBOUNDED, time: TIMES.union([unsure, times]) }),
    view.low === view.high,
  );
  if (!view.isFalling) return rising;
  return (values, sides, holds, isMember) => rising(values, mirrored(sides), holds, isMember);
}

function compare(
  column: Expression,
  other: Expression,
  sides: Sides,
  holds: boolean,
  constants: Constants,
): Bounds | undefined {
  const found = findSubject(column, constants);
  const value = found && constants.valueOf(other);
  return value && found?.([value], sides, holds, false);
}

function membership(column: Expression, set: Expression, holds: boolean, constants: Constants): Bounds {
  const found = findSubject(column, constants);
  const value = found && constants.valueOf(set);
  if (found === undefined || value === undefined) return UNBOUNDED;
  const values = value.type === 'List' ? value.items : [value];
  if (values.length > LISTED_TIMES_MAX && textColumnOf(column) === undefined) return UNBOUNDED;
  constants.budget.spend(2 * values.length);
  return found(values, [false, true, false], holds, true) ?? UNBOUNDED;
}

function prefix(
  text: Expression,
  pattern: Expression,
  isLike: boolean,
  holds: boolean,
  constants: Constants,
): Bounds {
  const column = textColumnOf(text);
  const value = column && holds ? constants.valueOf(pattern) : undefined;
  if (column === undefined || value?.type !== 'String') return UNBOUNDED;
  const start = isLike ? (value.bytes.split(/[%_\\]/, 1)[0] as Bytes) : value.bytes;
  return start === '' ? UNBOUNDED : { ...UNBOUNDED, [column]: [startingWith(start)] };
}
