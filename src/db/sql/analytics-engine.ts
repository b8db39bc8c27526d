/** The calls that mean something else in Workers Analytics Engine, as ClickHouse writes them. */
import { type Call, call, type Expression, numberLiteral, stringLiteral } from './syntax.js';

/** Undefined leaves the call as it is. */
type Translation = (node: Call) => Call | undefined;

const renamed =
  (name: string): Translation =>
  (node) => ({ ...node, name });
const asTime: Translation = (node) => call('toDateTime', [node], node.at);

const TRANSLATIONS: ReadonlyMap<string, Translation> = new Map(
  Object.entries({
    tolower: renamed('lowerUTF8'),
    toupper: renamed('upperUTF8'),
    substring: renamed('substringUTF8'),
    position: renamed('positionUTF8'),
    length: lengthInCodePoints,
    tostartofmonth: asTime,
    tostartofyear: asTime,
    tostartofweek: (node) => {
      const [time, ...rest] = node.args;
      const monday = rest.length > 0 && rest[0]?.kind !== 'string' ? [] : [numberLiteral('1', node.at)];
      return time && asTime({ ...node, args: [time, ...monday, ...rest] });
    },
    topk: topKInOrder,
    topkweighted: topKInOrder,
    bittest: (node) => ({ ...node, args: node.args.map((arg) => call('toInt64', [arg], arg.at)) }),
    quantileweighted: (node) => {
      const name = 'quantileExactWeighted';
      if (node.parameters !== undefined) return { ...node, name };
      return { ...node, name, parameters: node.args.slice(0, 1), args: node.args.slice(1) };
    },
  } satisfies Record<string, Translation>),
);

export function fromAnalyticsEngine(node: Call): Call {
  const translated = TRANSLATIONS.get(node.name.toLowerCase())?.(node);
  return translated === undefined ? node : { ...translated, original: node };
}

/** Of an array it still counts the items. Only the engine knows the type of most expressions. */
function lengthInCodePoints(node: Call): Call | undefined {
  const [value, more] = node.args;
  if (value === undefined || more !== undefined) return undefined;
  const of = (name: string, ...args: Expression[]): Call => call(name, args, node.at);
  if (value.kind === 'string') return { ...node, name: 'lengthUTF8' };
  const isArray = of('startsWith', of('toTypeName', value), stringLiteral('Array', node.at));
  return of('if', isArray, node, of('lengthUTF8', of('toString', value)));
}

/** The engine leaves equal counts in the order of its reading, which every flush changes. Here the greater value is first. */
function topKInOrder(node: Call): Call | undefined {
  const { parameters = [], at } = node;
  if (parameters.length > 2) return undefined;
  const [size = numberLiteral('10', at), reserve = numberLiteral('3', at)] = parameters;
  const counted = { ...node, parameters: [size, reserve, stringLiteral('counts', at)] };
  const part = (position: string): Call =>
    call('tupleElement', [{ kind: 'identifier', parts: ['_item'], at }, numberLiteral(position, at)], at);
  const ofItem = (body: Expression): Expression => ({ kind: 'lambda', parameters: ['_item'], body, at });
  const sorted = call('arrayReverseSort', [ofItem(call('tuple', [part('2'), part('1')], at)), counted], at);
  return call('arrayMap', [ofItem(part('1')), sorted], at);
}
