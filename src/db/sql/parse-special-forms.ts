/** The forms of standard SQL that have keywords where a call would have commas. */
import { nearestName, shown } from '../../base/errors/wording.js';
import { isClauseWord, type Parser, Precedence } from './cursor.js';
import { parseDataType } from './data-types.js';
import { SqlError } from './sql-error.js';
import { call, type Expression, numberLiteral, stringLiteral } from './syntax.js';

const UNIT_NAMES = 'Nanosecond Microsecond Millisecond Second Minute Hour Day Week Month Quarter Year'.split(
  ' ',
);

const UNITS: ReadonlyMap<string, string> = new Map([
  ...UNIT_NAMES.flatMap((unit): [string, string][] => [
    [unit.toUpperCase(), unit],
    [`${unit.toUpperCase()}S`, unit],
  ]),
  ...Object.entries({ MS: 'Millisecond', S: 'Second', SS: 'Second', MI: 'Minute', H: 'Hour', HH: 'Hour' }),
  ...Object.entries({ D: 'Day', DD: 'Day', WK: 'Week', MM: 'Month', Q: 'Quarter', YY: 'Year', YYYY: 'Year' }),
]);

const EXTRACTORS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    Millisecond: 'toMillisecond',
    Second: 'toSecond',
    Minute: 'toMinute',
    Hour: 'toHour',
    Day: 'toDayOfMonth',
    Week: 'toISOWeek',
    Month: 'toMonth',
    Quarter: 'toQuarter',
    Year: 'toYear',
    EPOCH: 'toUnixTimestamp',
    DOY: 'toDayOfYear',
    ISODOW: 'toDayOfWeek',
    ISOYEAR: 'toISOYear',
  }),
);

const TRIMMERS = { BOTH: 'trimBoth', LEADING: 'trimLeft', TRAILING: 'trimRight' } as const;

type Form = (parser: Parser, at: number) => Expression;

/** Each starts after the opening bracket, and stops before the closing one. */
const CALL_FORMS: ReadonlyMap<string, Form> = new Map<string, Form>([
  ['CAST', parseCast],
  ['EXTRACT', parseExtract],
  ['SUBSTRING', parseSubstring],
  ['POSITION', parsePosition],
  ['TRIM', parseTrim],
  ['LTRIM', (parser, at) => call('trimLeft', plainArguments(parser), at)],
  ['RTRIM', (parser, at) => call('trimRight', plainArguments(parser), at)],
  ['EXISTS', (parser, at) => call('exists', [{ kind: 'subquery', query: parser.query(), at }], at)],
  ...spellings('DIFF', parseDateDiff),
  ...spellings('ADD', (parser, at) => parseDateShift(parser, 'plus', at)),
  ...spellings('SUB', (parser, at) => parseDateShift(parser, 'minus', at)),
]);

function spellings(verb: string, form: Form): [string, Form][] {
  return ['DATE', 'DATE_', 'TIMESTAMP', 'TIMESTAMP_'].map((noun) => [noun + verb, form]);
}

/** Undefined, with nothing consumed, if the next word starts no such form. */
export function parseKeywordForm(parser: Parser): Expression | undefined {
  const { at, key } = parser.peek();
  const after = parser.peek(1);
  const form = after.key === '(' ? CALL_FORMS.get(key) : undefined;
  if (form !== undefined) {
    parser.expect(key, '(');
    const expression = form(parser, at);
    parser.expect(')');
    return expression;
  }
  if (parser.take('NULL')) return { kind: 'keyword', word: 'NULL', at };
  if (parser.take('TRUE')) return { kind: 'keyword', word: 'true', at };
  if (parser.take('FALSE')) return { kind: 'keyword', word: 'false', at };
  if (after.kind === 'string' && parser.takeOneOf('DATE', 'TIMESTAMP')) {
    return call(key === 'DATE' ? 'toDate' : 'toDateTime', [stringLiteral(parser.next().text, after.at)], at);
  }
  if (after.key !== '(' && (key === 'CURRENT_TIMESTAMP' || key === 'CURRENT_DATE')) {
    return call(parser.next().text, [], at);
  }
  if (key === 'CASE' && startsValue(parser) && parser.take('CASE')) return parseCase(parser, at);
  if (key === 'INTERVAL' && startsValue(parser) && parser.take('INTERVAL')) return parseInterval(parser, at);
  return undefined;
}

/** Tells `INTERVAL 1 DAY` from a column that is called `interval`. */
function startsValue(parser: Parser): boolean {
  const after = parser.peek(1);
  if (after.kind === 'symbol')
    return '([{'.includes(after.key) || (after.key === '-' && parser.peek(2).kind === 'number');
  return after.kind !== 'end' && !isClauseWord(after) && after.key !== 'ASC' && after.key !== 'DESC';
}

function plainArguments(parser: Parser): Expression[] {
  return parser.list(() => parser.aliased());
}

function moreArguments(parser: Parser): Expression[] {
  return parser.take(',') ? plainArguments(parser) : [];
}

function parseCase(parser: Parser, at: number): Expression {
  const subject = parser.sees('WHEN') ? undefined : parser.expression();
  const args = subject === undefined ? [] : [subject];
  do {
    parser.expect('WHEN');
    args.push(parser.expression());
    parser.expect('THEN');
    args.push(parser.expression());
  } while (parser.sees('WHEN'));
  args.push(parser.take('ELSE') ? parser.expression() : { kind: 'keyword', word: 'NULL', at });
  parser.expect('END');
  return call(subject === undefined ? 'multiIf' : 'caseWithExpression', args, at);
}

function unitNamed(word: string, at: number): string {
  const unit = UNITS.get(word.toUpperCase());
  if (unit !== undefined) return unit;
  const suggestion = nearestName(word, UNIT_NAMES)?.toUpperCase();
  throw new SqlError(`${shown(word)} is not a unit of time, such as HOUR or DAY.`, at, suggestion);
}

function parseUnit(parser: Parser): string {
  const { at } = parser;
  return unitNamed(parser.name('a unit of time, such as HOUR or DAY'), at);
}

function parseInterval(parser: Parser, at: number): Expression {
  const { kind, text } = parser.peek();
  if (kind !== 'string' || !/[a-z]/i.test(text)) {
    const amount = parser.expression();
    return call(`toInterval${parseUnit(parser)}`, [amount], at);
  }
  const words = parser
    .next()
    .text.trim()
    .split(/\s+|(?<=\d)(?=[a-z])/i);
  const intervals: Expression[] = [];
  for (let position = 0; position < words.length; position += 2) {
    const amount = words[position] as string;
    if (!/^-?\d{1,18}$/.test(amount)) throw new SqlError("Write an interval as '3 days', or as 3 DAY.", at);
    intervals.push(
      call(`toInterval${unitNamed(words[position + 1] ?? '', at)}`, [numberLiteral(amount, at)], at),
    );
  }
  return intervals.length === 1 ? (intervals[0] as Expression) : call('tuple', intervals, at);
}

function parseCast(parser: Parser, at: number): Expression {
  const value = parser.expression();
  if (parser.take(',')) return call('CAST', [value, parser.expression()], at);
  parser.expect('AS');
  return call('CAST', [value, stringLiteral(parseDataType(parser).text, at)], at);
}

function parseExtract(parser: Parser, at: number): Expression {
  if (parser.peek(1).key !== 'FROM') return call('extract', plainArguments(parser), at);
  const field = parser.next();
  const extractor = EXTRACTORS.get(UNITS.get(field.key) ?? field.key);
  if (extractor === undefined) {
    const fields = [...EXTRACTORS.keys()].map((name) => name.toUpperCase());
    throw new SqlError(`EXTRACT takes ${fields.join(', ')}.`, field.at, nearestName(field.text, fields));
  }
  parser.expect('FROM');
  return call(extractor, [parser.aliased()], at);
}

function parseSubstring(parser: Parser, at: number): Expression {
  const text = parser.aliased();
  if (!parser.take('FROM')) return call('substring', [text, ...moreArguments(parser)], at);
  const start = parser.aliased();
  return call('substring', parser.take('FOR') ? [text, start, parser.aliased()] : [text, start], at);
}

function parsePosition(parser: Parser, at: number): Expression {
  const first = parser.expression(Precedence.concat);
  if (parser.take('IN')) return call('position', [parser.aliased(), first], at);
  return call('position', [first, ...moreArguments(parser)], at);
}

function parseTrim(parser: Parser, at: number): Expression {
  const side = parser.takeOneOf('BOTH', 'LEADING', 'TRAILING');
  if (side === undefined) return call('trimBoth', plainArguments(parser), at);
  const characters = parser.sees('FROM') ? [] : [parser.aliased()];
  parser.expect('FROM');
  return call(TRIMMERS[side], [parser.aliased(), ...characters], at);
}

function seesUnit(parser: Parser): boolean {
  return UNITS.has(parser.peek().key) && parser.peek(1).key === ',';
}

function parseDateDiff(parser: Parser, at: number): Expression {
  const unit = seesUnit(parser) ? stringLiteral(parseUnit(parser).toLowerCase(), at) : parser.aliased();
  return call('dateDiff', [unit, ...moreArguments(parser)], at);
}

/** `dateAdd(DAY, 1, time)` or `dateAdd(time, INTERVAL 1 DAY)`. */
function parseDateShift(parser: Parser, name: string, at: number): Expression {
  const first = parser.peek();
  const args = plainArguments(parser);
  if (args.length !== 3) return call(name, args, at);
  const [, amount, time] = args as [Expression, Expression, Expression];
  return call(name, [time, call(`toInterval${unitNamed(first.text, first.at)}`, [amount], at)], at);
}
