/** Reads an expression such as `toDate(timestamp)` as a function of the row's time, so that a test of it bounds that time. */

import { DAY_MS } from '../../base/model/time.js';
import { type Call, call, type Expression } from '../sql/syntax.js';
import { type Constants, canonicalName, timeOfText, type Value } from './constants.js';
import { type Range, TIMES } from './range-set.js';
import { floorTo, TIME_FUNCTIONS, type TimeFunction, UNIT_MS } from './time-functions.js';

/** It never decreases. Times are milliseconds, whatever their type. */
type Curve = (x: number) => number;

/**
 * An expression's value lies between two curves of the row's time. They are one curve where the planner can compute it, and
 * lie apart where it cannot, as in a time zone.
 */
export interface TimeView {
  /** `DateText` is a date as `2026-03-10`. */
  readonly type: TimeFunction['gives'] | 'DateText';
  readonly low: Curve;
  readonly high: Curve;
  /** If set, the value falls as time goes on, and the curves are those of its negative. Nothing is built on such a view. */
  readonly isFalling?: boolean;
  /** Whether it is a time in a zone other than UTC. */
  readonly isZoned: boolean;
  /** The row times for which all this holds. At others, some step leaves the range of its type and comes out as anything. */
  readonly sure: Range<number>;
  /** What a search of the curves costs, in a budget's steps. */
  readonly searchSteps: number;
}

/** Two searches call each function of a view about 84 times. */
const SEARCH_STEPS = 20;
/** No time zone is this far from UTC. */
const ZONE_MS = DAY_MS;
/** No day in any time zone is longer. */
const LONGEST_DAY_MS = 26 * 3_600_000;
const SECOND_MS = 1000;
const INT32_LIMIT = 2 ** 31;

const identity: Curve = (x) => x;
const { apply: wholeSeconds } = floorTo(SECOND_MS);

function columnView(type: TimeView['type'], curve: Curve): TimeView {
  const sure: Range<number> = [TIMES.least, TIMES.beyond];
  return { type, low: curve, high: curve, isZoned: false, sure, searchSteps: SEARCH_STEPS };
}

const COLUMN_VIEWS: ReadonlyMap<string, TimeView> = new Map([
  ['timestamp', columnView('DateTime', wholeSeconds)],
  ['_timestamp_ms', columnView('DateTime64', identity)],
]);

/** The function that `dateTrunc` stands for with each unit. */
const TRUNCATIONS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    second: 'toDateTime',
    minute: 'toStartOfMinute',
    hour: 'toStartOfHour',
    day: 'toStartOfDay',
    week: 'toMonday',
    month: 'toStartOfMonth',
    quarter: 'toStartOfQuarter',
    year: 'toStartOfYear',
  }),
);

export function isTimeColumn(node: Expression): boolean {
  return node.kind === 'identifier' && COLUMN_VIEWS.has(node.parts[0]);
}

export function isTimeOrItsDate(node: Expression): boolean {
  const isDate = node.kind === 'call' && canonicalName(node) === 'toDate' && node.args.length === 1;
  return isTimeColumn(isDate ? (node.args[0] as Expression) : node);
}

export function findTimeView(expression: Expression, constants: Constants): TimeView | undefined {
  const view = findOwnView(expression, constants);
  if (constants.settings.timeZone === undefined || view === undefined || view.isZoned) return view;
  if (view.type !== 'DateTime' && view.type !== 'DateTime64') return view;
  // Any time may be in the session's zone, and one that was made of a date is that zone's midnight.
  return { ...blurred(view, isTimeColumn(expression) ? SECOND_MS : ZONE_MS), isZoned: true };
}

function findOwnView(expression: Expression, constants: Constants): TimeView | undefined {
  if (expression.kind === 'identifier') return COLUMN_VIEWS.get(expression.parts[0]);
  if (expression.kind !== 'call') return undefined;
  const plain = inPlainForm(expression);
  const name = canonicalName(plain) ?? '';
  const [first, second, third] = plain.args;
  if (first === undefined) return undefined;
  const isZoned = constants.settings.timeZone !== undefined;
  if (name === 'dateDiff' || name === 'age')
    return isZoned ? undefined : differenceView(plain.args, constants);
  const inner = findRisingView(first, constants);
  if (inner === undefined) {
    const isElapsed = name === 'minus' && second !== undefined && third === undefined;
    return isElapsed ? elapsedView(first, second, constants) : undefined;
  }
  if (inner.type === 'DateText') return undefined;
  // `dateTrunc` gives other types for other times than a DateTime.
  if (/^date_?trunc$/i.test(expression.name) && inner.type !== 'DateTime') return undefined;
  if (/^(plus|minus|multiply|divide|intDiv)$/.test(name)) {
    const operand = second && third === undefined ? constants.valueOf(second) : undefined;
    return operand && (inner.type === 'Number' ? scaledView : shiftedView)(inner, name, operand);
  }
  return inner.type === 'Number' ? undefined : convertedView(inner, name, plain.args.slice(1), constants);
}

function findRisingView(expression: Expression, constants: Constants): TimeView | undefined {
  const view = findTimeView(expression, constants);
  // Whatever is built on it searches for the times at which it is sure.
  constants.budget.spend(view?.searchSteps ?? 0);
  return view?.isFalling ? undefined : view;
}

/** Writes a cast, `dateTrunc` or a format of dates with the function that does the same. */
function inPlainForm(node: Call): Call {
  const [first, second, ...rest] = node.args;
  if (first === undefined || second === undefined) return node;
  const name = canonicalName(node);
  if ((name === 'dateTrunc' || name === 'DATE_TRUNC') && first.kind === 'string') {
    const truncation = TRUNCATIONS.get(first.value.toLowerCase());
    return truncation === undefined ? node : call(truncation, [second, ...rest], node.at);
  }
  if (second.kind !== 'string') return node;
  if (name === 'formatDateTime' && /^(%F|%Y-%m-%d)$/.test(second.value))
    return call('toString', [call('toDate', [first, ...rest], node.at)], node.at);
  const type = name === 'CAST' ? second.value.replace(/^Nullable\((.*)\)$/, '$1') : '';
  return /^date$/i.test(type) ? call('toDate', [first], node.at) : node;
}

/** The view of a function of `inner`, whose value lies between two curves of the inner value. */
function compose(inner: TimeView, type: TimeView['type'], below: Curve, above = below): TimeView {
  const low: Curve = (timeMs) => below(inner.low(timeMs));
  const isExact = below === above && inner.low === inner.high;
  const high: Curve = isExact ? low : (timeMs) => above(inner.high(timeMs));
  const isZoned = inner.isZoned && (type === 'DateTime' || type === 'DateTime64');
  const view = { type, low, high, isZoned, sure: inner.sure, searchSteps: inner.searchSteps + SEARCH_STEPS };
  return type === 'Number'
    ? sureWithin(view, -Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER)
    : sureWithin(view, TIMES.least, TIMES.beyond);
}

function sureWithin(view: TimeView, least: number, beyond: number): TimeView {
  const { low, high } = view;
  let [from, to] = view.sure;
  if (low(from) < least) from = firstTime((timeMs) => low(timeMs) >= least);
  if (high(to - 1) >= beyond) to = firstTime((timeMs) => high(timeMs) >= beyond);
  return { ...view, sure: [from, to] };
}

function blurred(view: TimeView, marginMs: number): TimeView {
  const { low, high } = view;
  return { ...view, low: (timeMs) => low(timeMs) - marginMs, high: (timeMs) => high(timeMs) + marginMs };
}

/** The same time as seen in a zone. It is never exact, since only the engine knows whether there is such a zone. */
function inZone(view: TimeView, zone: Expression | undefined): TimeView | undefined {
  if (zone === undefined) return view;
  if (zone.kind !== 'string' || view.type === 'Date') return undefined;
  return zone.value === 'UTC' ? { ...view, isZoned: false } : { ...blurred(view, SECOND_MS), isZoned: true };
}

/** A function of a time, with the arguments that follow the time. */
function convertedView(
  inner: TimeView,
  name: string,
  [second, third, ...more]: readonly Expression[],
  constants: Constants,
): TimeView | undefined {
  if (more.length > 0) return undefined;
  if (name === 'toStartOfInterval') {
    const step = second && constants.valueOf(second);
    const dividesDay = step?.type === 'Interval' && step.ms > 0 && DAY_MS % step.ms === 0;
    return dividesDay ? roundedView(inZone(inner, third), floorTo(step.ms)) : undefined;
  }
  if (name === 'toDateTime64') {
    const scale = second?.kind === 'number' ? second.text : undefined;
    return preciseView(inZone(inner, third), scale);
  }
  if (name === 'toStartOfWeek' && second !== undefined) {
    if (second.kind !== 'number' || !/^[0-3]$/.test(second.text)) return undefined;
    const startsOnMonday = Number(second.text) % 2 === 1;
    return roundedView(inZone(inner, third), TIME_FUNCTIONS.get(startsOnMonday ? 'toMonday' : name));
  }
  if (third !== undefined) return undefined;
  if (name === 'CAST') return second?.kind === 'string' ? castView(inner, second.value) : undefined;
  if (name === 'toTimeZone' || name === 'toTimezone') return second && inZone(inner, second);
  if (name === 'toString')
    return inner.type === 'Date' && second === undefined ? { ...inner, type: 'DateText' } : undefined;
  return roundedView(inZone(inner, second), TIME_FUNCTIONS.get(name));
}

function castView(inner: TimeView, type: string): TimeView | undefined {
  const [, family, scale] = /^(?:Nullable\()?(\w+)(?:\((\d)\))?\)?$/.exec(type) ?? [];
  // Whether a cast keeps the zone is not sure.
  if (inner.isZoned) return undefined;
  if (family === 'DateTime64') return preciseView(inner, scale ?? '3');
  const isDateTime = scale === undefined && /^(datetime|timestamp)$/i.test(family ?? '');
  return isDateTime ? roundedView(inner, TIME_FUNCTIONS.get('toDateTime')) : undefined;
}

/** As a DateTime64. With another scale than 3, it and the text that it is compared with are cut at another digit. */
function preciseView(inner: TimeView | undefined, scale: string | undefined): TimeView | undefined {
  if (inner === undefined || !/^\d$/.test(scale ?? '')) return undefined;
  const view = compose(inner, 'DateTime64', identity);
  return scale === '3' ? view : blurred(view, SECOND_MS);
}

function roundedView(inner: TimeView | undefined, rounding: TimeFunction | undefined): TimeView | undefined {
  if (inner === undefined || !rounding?.takes.some((type) => type === inner.type)) return undefined;
  const { gives, apply } = rounding;
  if (!inner.isZoned) return compose(inner, gives, apply);
  if (gives === 'DateTime') return compose(inner, gives, (timeMs) => timeMs - LONGEST_DAY_MS, identity);
  const local = compose(
    inner,
    inner.type,
    (timeMs) => timeMs - ZONE_MS,
    (timeMs) => timeMs + ZONE_MS,
  );
  return compose(local, gives, apply);
}

/** A time plus or minus an interval or a number. */
function shiftedView(inner: TimeView, name: string, shift: Value): TimeView | undefined {
  if (name !== 'plus' && name !== 'minus') return undefined;
  const isDate = inner.type === 'Date';
  let shiftMs: number;
  if (shift.type === 'Interval' && (shift.isWholeDays || !isDate)) shiftMs = shift.ms;
  else if (shift.type === 'Number' && Number.isInteger(shift.number) && inner.type !== 'DateTime64')
    shiftMs = shift.number * (isDate ? DAY_MS : SECOND_MS);
  else return undefined;
  const signedMs = name === 'plus' ? shiftMs : -shiftMs;
  // Days are added on the zone's clock, whose offset may change meanwhile.
  const marginMs = inner.isZoned ? 2 * ZONE_MS : 0;
  const below: Curve = (timeMs) => timeMs + signedMs - marginMs;
  const above: Curve = (timeMs) => timeMs + signedMs + marginMs;
  return compose(inner, inner.type, below, marginMs === 0 ? below : above);
}

/** Arithmetic on a number, with a positive whole number. */
function scaledView(inner: TimeView, name: string, operand: Value): TimeView | undefined {
  if (operand.type !== 'Number' || !Number.isInteger(operand.number) || operand.number <= 0) return undefined;
  const { number } = operand;
  const curves: Record<string, Curve> = {
    plus: (x) => x + number,
    minus: (x) => x - number,
    multiply: (x) => x * number,
    divide: (x) => x / number,
    intDiv: (x) => Math.trunc(x / number),
  };
  return compose(inner, 'Number', curves[name] as Curve);
}

/** `now() - timestamp`: seconds, as an Int32. */
function elapsedView(end: Expression, start: Expression, constants: Constants): TimeView | undefined {
  const inner = findRisingView(start, constants);
  const value = inner?.type === 'DateTime' ? constants.valueOf(end) : undefined;
  if (inner === undefined || value?.type !== 'DateTime') return undefined;
  const view = compose(inner, 'Number', (timeMs) => (timeMs - value.timeMs) / SECOND_MS);
  return { ...sureWithin(view, 1 - INT32_LIMIT, INT32_LIMIT), isFalling: true };
}

/** `dateDiff` and `age` of the row's time and a constant. However they round, they are within one unit of the quotient. */
function differenceView(args: readonly Expression[], constants: Constants): TimeView | undefined {
  const [unit, start, end, zone] = args;
  const unitMs = unit?.kind === 'string' ? UNIT_MS.get(unit.value.toLowerCase()) : undefined;
  if (unitMs === undefined || start === undefined || end === undefined || zone !== undefined)
    return undefined;
  const startView = findRisingView(start, constants);
  const inner = startView ?? findRisingView(end, constants);
  if (inner === undefined || inner.isZoned || inner.type === 'Number' || inner.type === 'DateText')
    return undefined;
  const other = constants.valueOf(startView === undefined ? start : end);
  if (other === undefined || !('timeMs' in other) || !other.isUtc) return undefined;
  const units: Curve = (timeMs) => (timeMs - other.timeMs) / unitMs;
  const view = compose(
    inner,
    'Number',
    (timeMs) => units(timeMs) - 1,
    (timeMs) => units(timeMs) + 1,
  );
  return { ...view, isFalling: startView !== undefined };
}

/**
 * `value` in the view's own unit, as the engine would compare the two in UTC, or undefined where that is not sure.
 * IN converts its set to the view's type, which a comparison does not.
 */
function comparable(view: TimeView, value: Value, isMember: boolean): number | undefined {
  if (view.type === 'DateText')
    return value.type === 'String' && value.bytes.length === 10 ? timeOfText(value.bytes) : undefined;
  if (value.type === 'Number') {
    if (isMember && !Number.isInteger(value.number)) return undefined;
    if (view.type === 'Number') return view.isFalling ? -value.number : value.number;
    const timeMs = value.number * SECOND_MS;
    return view.type === 'DateTime' && timeMs >= TIMES.least && timeMs < TIMES.beyond ? timeMs : undefined;
  }
  if (view.type === 'Number') return undefined;
  if (value.type === 'String') {
    const timeMs = view.type === 'Date' && value.bytes.length > 10 ? undefined : timeOfText(value.bytes);
    return timeMs !== undefined && view.type === 'DateTime' ? wholeSeconds(timeMs) : timeMs;
  }
  if (!('timeMs' in value) || (isMember && (value.type !== view.type || !Number.isInteger(value.timeMs)))) {
    return undefined;
  }
  // A date beside a time means midnight in that time's zone.
  return view.type === 'Date' && !value.isUtc ? undefined : value.timeMs;
}

/**
 * The times at which the view may equal `value`. A rising view is less before them, and greater after. If its curves are
 * one, it does equal `value` at these times.
 */
export function timesEqualTo(view: TimeView, value: Value, isMember: boolean): Range<number> | undefined {
  const wanted = comparable(view, value, isMember);
  if (wanted === undefined) return undefined;
  // Text and dates are read in the zone of the time that they are compared with.
  const marginMs = view.isZoned && (value.type === 'String' || value.type === 'Date') ? ZONE_MS : 0;
  return [
    firstTime((timeMs) => view.high(timeMs) >= wanted - marginMs),
    firstTime((timeMs) => view.low(timeMs) > wanted + marginMs),
  ];
}

function firstTime(isReached: (timeMs: number) => boolean): number {
  let low = TIMES.least;
  let high = TIMES.beyond;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (isReached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
