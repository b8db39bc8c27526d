/** Which queries give one result for one set of rows, apart from the rounding of float sums. No others are reused. */

import { COMBINATORS } from '../../sql/function-names.js';
import { findFunction } from '../../sql/functions.js';
import type { Call, Query, Select, Window } from '../../sql/syntax.js';
import { descendantsOf } from '../../sql/walk.js';

/** Left out: `quantile` and `median` sample at random, `topK` and t-digests forget as they go, and `argMax` breaks ties by order. */
export const ORDER_FREE_AGGREGATES: ReadonlySet<string> = new Set(
  `count sum sumCount sumKahan sumWithOverflow avg avgWeighted min max groupBitAnd groupBitOr groupBitXor
  uniq uniqCombined uniqCombined64 uniqExact uniqHLL12 uniqUpTo
  varPop varSamp stddevPop stddevSamp covarPop covarSamp corr
  quantileExact quantileExactLow quantileExactHigh quantileExactInclusive quantileExactExclusive
  quantileExactWeighted quantileTiming quantileTimingWeighted quantileBFloat16 quantileBFloat16Weighted
  quantilesExact quantilesExactLow quantilesExactHigh quantilesExactInclusive quantilesExactExclusive
  quantilesExactWeighted quantilesTiming quantilesTimingWeighted quantilesBFloat16 quantilesBFloat16Weighted
  medianExact medianExactWeighted medianTiming`.split(/\s+/),
);

/** The bytes of a state show the order of its rows, and a state that is merged may be of any aggregate. */
const ORDER_FREE_COMBINATORS = COMBINATORS.filter((name) => name !== 'State' && name !== 'Merge');

/** Rows that tie get one rank. */
const RANKS = ['rank', 'dense_rank', 'denseRank', 'percent_rank', 'percentRank', 'cume_dist'];

export function isRepeatable(query: Query): boolean {
  for (const node of descendantsOf(query)) {
    if (node.kind === 'select' && picksRowsByOrder(node)) return false;
    if (node.kind === 'call' && !isRepeatableCall(node)) return false;
  }
  return true;
}

function picksRowsByOrder({ orderBy, limit, limitBy, joins, windows }: Select): boolean {
  return (
    (orderBy.length === 0 && (limit ?? limitBy) !== undefined) ||
    joins.some((join) => join.kind === 'join' && (join.strictness ?? 'ALL') !== 'ALL') ||
    windows.some(([, window]) => countsRows(window))
  );
}

const countsRows = ({ frame }: Window): boolean => frame?.unit === 'ROWS';

function isRepeatableCall({ name: written, args, over }: Call): boolean {
  const { name = '', kind, isRandom } = findFunction(written) ?? {};
  if (isRandom) return false;
  if (typeof over === 'object' && countsRows(over)) return false;
  if (kind === 'aggregate') return isOrderFree(name);
  if (kind === 'window') return RANKS.includes(name);
  // These take a missing year from the engine's own clock.
  if (name.includes('BestEffort')) return args[0]?.kind === 'string' && /^\d{4}/.test(args[0].value);
  return true;
}

/** The name must be spelt as the engine spells it. */
function isOrderFree(name: string): boolean {
  if (ORDER_FREE_AGGREGATES.has(name)) return true;
  const ending = ORDER_FREE_COMBINATORS.find((combinator) => name.endsWith(combinator));
  return ending !== undefined && isOrderFree(name.slice(0, -ending.length));
}
