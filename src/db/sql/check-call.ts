import { textOf } from '../../base/engine/quote.js';
import { shown } from '../../base/errors/wording.js';
import { parseDataTypeText } from './data-types.js';
import { findFunction, nearestFunction, type SqlFunction } from './functions.js';
import { SqlError } from './sql-error.js';
import { type Call, type StringLiteral, withoutAlias } from './syntax.js';
import { takesZone } from './time-zones.js';

/** Functions that take the name of a type, and where it stands among the arguments. */
const TYPE_POSITIONS: ReadonlyMap<string, number> = new Map(
  Object.entries({
    CAST: 1,
    accurateCast: 1,
    accurateCastOrNull: 1,
    accurateCastOrDefault: 1,
    JSONExtract: -1,
    JSONExtractCaseInsensitive: -1,
    JSONExtractKeysAndValues: -1,
    JSONExtractKeysAndValuesCaseInsensitive: -1,
  }),
);

const AGGREGATE_WITH_PARAMETERS = /^(\w+)(\([\d.,\s]*\))?$/;

/** Refuses a call that is not on the allow-list, or that could name anything beyond it. */
export function checkCall(call: Call): SqlFunction {
  const found = findFunction(call.name);
  if (found === undefined) {
    throw new SqlError(
      `Unknown or disallowed function ${shown(call.name)}.`,
      call.at,
      nearestFunction(call.name),
    );
  }
  const { name, kind } = found;
  const isAggregateForm =
    call.parameters !== undefined || call.isDistinct || call.over !== undefined || call.nulls;
  if (isAggregateForm && kind !== 'aggregate' && kind !== 'window') {
    throw new SqlError(`${name} is not an aggregate, so it takes one plain list of arguments.`, call.at);
  }
  if (kind === 'window' && call.over === undefined) throw new SqlError(`${name} needs OVER (…).`, call.at);
  if (name === 'exists' && call.args[0]?.kind !== 'subquery')
    throw new SqlError('EXISTS needs a subquery.', call.at);
  checkLambda(call, found);

  const typePosition = TYPE_POSITIONS.get(name);
  // `*` expands to several arguments, which would move the others away from the places that are checked. So would `untuple`.
  const star = call.args.find((arg) => withoutAlias(arg).kind === 'star');
  if (star !== undefined && (typePosition !== undefined || name === 'arrayReduce' || takesZone(name)))
    throw new SqlError(`${name} takes no "*".`, star.at);
  if (typePosition !== undefined) {
    const type = literalArgument(call, typePosition, 'the type');
    parseDataTypeText(textOf(type.value), type.at);
  }
  if (name === 'arrayReduce') checkAggregateName(literalArgument(call, 0, 'the aggregate'));
  return found;
}

/** Whether a checked call may give an aggregate's state. `name` is as the engine spells it. */
export function makesState(name: string, { args: [first] }: Call): boolean {
  if (name === 'arrayReduce') return first?.kind === 'string' && /state/i.test(first.value);
  return /State|[bB]itmap/.test(name);
}

function checkLambda(call: Call, { name, takesLambda }: SqlFunction): void {
  const first = call.args[0] && withoutAlias(call.args[0]);
  if (call.parameters?.[0]?.kind === 'lambda' || (first?.kind === 'lambda' && !takesLambda)) {
    throw new SqlError(`${name} takes no lambda.`, call.at);
  }
  // The engine would take a bare name here for any function of its own: `arrayMap(file, paths)`.
  if (takesLambda && call.args.length > 1 && first?.kind === 'identifier') {
    throw new SqlError(`The first argument of ${name} must be a lambda, such as x -> lower(x).`, first.at);
  }
}

function literalArgument(call: Call, position: number, what: string): StringLiteral {
  const argument = call.args.at(position);
  if (argument?.kind === 'string') return argument;
  throw new SqlError(`${call.name} needs ${what} as a plain string.`, argument?.at ?? call.at);
}

function checkAggregateName({ value, at }: StringLiteral): void {
  const name = AGGREGATE_WITH_PARAMETERS.exec(value)?.[1] ?? textOf(value);
  const found = findFunction(name);
  if (found?.kind === 'aggregate' && !found.isRandom) return;
  throw new SqlError(`Unknown or disallowed aggregate ${shown(name)}.`, at, nearestFunction(name));
}
