import { nearestName } from '../../base/errors/wording.js';
import {
  AGGREGATE_FUNCTIONS,
  COMBINATORS,
  HIGHER_ORDER_FUNCTIONS,
  RANDOM_FUNCTIONS,
  SCALAR_FUNCTIONS,
  WINDOW_FUNCTIONS,
} from './function-names.js';

export interface SqlFunction {
  /** As the engine spells it. */
  readonly name: string;
  /** `syntax` is for the forms that look like calls but that the engine's parser makes itself. */
  readonly kind: 'scalar' | 'aggregate' | 'window' | 'syntax';
  readonly takesLambda: boolean;
  /** Whether two calls with the same arguments may differ. */
  readonly isRandom: boolean;
}

const COMBINATORS_MAX = 4;

function described(names: readonly string[], kind: SqlFunction['kind']): SqlFunction[] {
  return names.map((name) => ({
    name,
    kind,
    takesLambda: HIGHER_ORDER_FUNCTIONS.includes(name),
    isRandom: RANDOM_FUNCTIONS.includes(name),
  }));
}

export const FUNCTIONS: readonly SqlFunction[] = [
  ...described(SCALAR_FUNCTIONS, 'scalar'),
  ...described(AGGREGATE_FUNCTIONS, 'aggregate'),
  ...described(WINDOW_FUNCTIONS, 'window'),
  ...described(['exists', 'grouping'], 'syntax'),
];

const BY_NAME: ReadonlyMap<string, SqlFunction> = new Map([
  ...FUNCTIONS.map((found): [string, SqlFunction] => [found.name.toLowerCase(), found]).reverse(),
  ...FUNCTIONS.map((found): [string, SqlFunction] => [found.name, found]),
]);

/** The allowed function that `written` names, in any case and with any combinators. */
export function findFunction(written: string, combinatorsLeft = COMBINATORS_MAX): SqlFunction | undefined {
  const lowered = written.toLowerCase();
  const listed = BY_NAME.get(written) ?? BY_NAME.get(lowered);
  if (listed !== undefined || combinatorsLeft === 0) return listed;
  const ending = COMBINATORS.find((combinator) => lowered.endsWith(combinator.toLowerCase()));
  const base =
    ending === undefined ? undefined : findFunction(written.slice(0, -ending.length), combinatorsLeft - 1);
  return base?.kind === 'aggregate' ? { ...base, name: base.name + ending } : undefined;
}

export function nearestFunction(written: string): string | undefined {
  const names = FUNCTIONS.map((found) => found.name);
  return nearestName(written, [...names, ...AGGREGATE_FUNCTIONS.map((name) => `${name}If`)]);
}
