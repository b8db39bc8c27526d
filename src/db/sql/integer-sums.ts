/**
 * The engine adds 64-bit integers in 64 bits, so six times in nanoseconds silently wrap around. A sum or an average that
 * may be of an `integer` column is therefore computed in 128 bits too. The average is then taken from there. The sum keeps
 * its type, which drivers rely on, and fails if the two differ.
 *
 * Only the engine knows an expression's type, so what is written here tests that type, and leaves any other as it was.
 */

import { findFunction } from './functions.js';
import {
  type Call,
  call,
  type Expression,
  identifier,
  namesOfIdentifier,
  numberLiteral,
  type Query,
  stringLiteral,
} from './syntax.js';
import { descendantsOf } from './walk.js';

/** Its groups are the function and its combinators. A state's type must stay as it is. */
const ADDS =
  /^(sumCount|sumMap|sum|avg|groupArrayMovingSum|arraySum|arrayCumSum|arrayAvg)((?:If|Distinct|Array|ForEach|OrNull|OrDefault|Resample|ArgMin|ArgMax)*)$/;
const ARITHMETIC = /^(plus|minus|multiply|negate)$/;
/** Functions whose result is as large as an argument. A hash is left out, since a sum of hashes is meant to wrap. */
const KEEPS_SIZE = new RegExp(
  '^(plus|minus|multiply|negate|divide|abs|intDiv|modulo|round|floor|ceil|least|greatest|toU?Int64|_?CAST|toNullable|assumeNotNull' +
    '|if$|multiIf|caseWith|transform|ifNull|nullIf|coalesce|array|tuple|group(Uniq)?Array' +
    '|min|max|sum|any|arg(Min|Max)|median|quantile|(first|last|nth)_value|lag|lead)',
);
const OVERFLOW = 'A sum of integers does not fit 64 bits. Convert them first, as in sum(toInt128(n))';

/** The names whose values the expression may pass on. */
function namesCarriedBy(node: Expression): string[] {
  switch (node.kind) {
    case 'identifier':
      return namesOfIdentifier(node);
    case 'alias':
      return [node.name];
    case 'call':
      return KEEPS_SIZE.test(findFunction(node.name)?.name ?? '') ? node.args.flatMap(namesCarriedBy) : [];
    default:
      return [];
  }
}

/** The result columns of each SELECT that the query unites. */
function itemsOf(query: Query): (readonly Expression[])[] {
  return query.kind === 'select'
    ? [query.items]
    : [query.first, ...query.rest.map(([, part]) => part)].flatMap(itemsOf);
}

/** Adds every name that the query gives to the values of these columns. Scopes are ignored: a name too many does no harm. */
export function findIntegerNames(query: Query, columns: readonly string[]): Set<string> {
  const names = new Set(columns);
  if (names.size === 0) return names;
  const heirs = new Map<string, string[]>();
  const passOn = (value: Expression, heir: string): void => {
    for (const name of namesCarriedBy(value)) {
      if (!heirs.has(name)) heirs.set(name, []);
      heirs.get(name)?.push(heir);
    }
  };
  for (const node of descendantsOf(query)) {
    if (node.kind === 'alias') passOn(node.value, node.name);
    if (node.kind !== 'compound') continue;
    // A union's columns are named by its first SELECT.
    const [first = [], ...later] = itemsOf(node);
    const heads = first.map((item) =>
      item.kind === 'alias' ? item.name : item.kind === 'identifier' ? item.parts.at(-1) : undefined,
    );
    for (const items of later)
      for (const [position, item] of items.entries()) {
        const head = heads[position];
        if (head !== undefined) passOn(item, head);
      }
  }
  for (const name of names) for (const heir of heirs.get(name) ?? []) names.add(heir);
  return names;
}

const own = (name: string, ...args: Expression[]): Call => ({ ...call(name, args, 0), isOwn: true });
const ZERO = numberLiteral('0', 0);
const hasType = (value: Expression, type: string): Call =>
  own('like', own('toTypeName', value), stringLiteral(`%${type}%`, 0));

/** The same number in 128 bits. A float gives 0, since it may be infinite, and the result is then not used. */
function widened(node: Expression): Expression {
  if (node.kind === 'call' && ARITHMETIC.test(node.name)) return { ...node, args: node.args.map(widened) };
  return own('if', hasType(node, 'Float'), ZERO, own('toInt128', node));
}

function widenedList(list: Expression): Expression {
  const body = widened(identifier(['_item'], 0));
  return own('arrayMap', { kind: 'lambda', parameters: ['_item'], body, at: 0 }, list);
}

/** What stands for a call that may wrap around. Undefined for any other call. */
export function guardIntegerSum(node: Call, integerNames: ReadonlySet<string>): Call | undefined {
  if (integerNames.size === 0 || node.isOwn) return undefined;
  const [, base, combinators = ''] = ADDS.exec(findFunction(node.name)?.name ?? '') ?? [];
  if (base === undefined) return undefined;
  const position = base === 'sumMap' ? 1 : 0;
  const value = node.args[position];
  if (value === undefined || !namesCarriedBy(value).some((name) => integerNames.has(name))) return undefined;

  const isList = /^array|Map$/.test(base) || /Array|ForEach/.test(combinators);
  // Without `identity` the engine turns `sum(n / 1000)` into `sum(n) / 1000`, which wraps around though it is a float.
  const of = (argument: Expression): Call => ({
    ...node,
    name: base + combinators,
    args: node.args.with(position, own('identity', argument)),
    isOwn: true,
  });
  const plain = of(value);
  const wide = of(isList ? widenedList(value) : widened(value));
  if (base === 'avg' || base === 'arrayAvg') {
    const largest = { ...plain, name: base === 'avg' ? `max${combinators}` : 'arrayMax' };
    return own('if', hasType(largest, 'Int64'), wide, plain);
  }
  // Lists and tuples of floats cannot be compared with those of Int128.
  const isScalar = /^(sum|arraySum)$/.test(base) && !/ForEach|Resample/.test(combinators);
  const [narrowSum, wideSum] = isScalar ? [plain, wide] : [own('toString', plain), own('toString', wide)];
  const hasWrapped = own(
    'and',
    base === 'sumCount' || base === 'sumMap'
      ? hasType(own('tupleElement', plain, numberLiteral(String(position + 1), 0)), 'Int64')
      : hasType(plain, 'Int64'),
    own('ifNull', own('notEquals', narrowSum, wideSum), ZERO),
  );
  const check = own('throwIf', hasWrapped, stringLiteral(OVERFLOW, 0));
  return own('if', check, plain, plain);
}
