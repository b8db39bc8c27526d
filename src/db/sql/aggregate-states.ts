/**
 * An aggregate's state, such as a bitmap, is the engine's own memory, so no text of a statement may ever be read as one. Casts to
 * states are refused with their types. But the engine also converts by itself: the left side of IN to the type of its subquery, and
 * a value of INTERPOLATE to that of its column. This closes both, in the statements that make states.
 */

import { findFunction } from './functions.js';
import type { Outline } from './outline.js';
import { SqlError } from './sql-error.js';
import {
  call,
  type Expression,
  plainSelect,
  type Query,
  type Select,
  stringLiteral,
  type TableExpression,
  withoutAlias,
} from './syntax.js';
import { descendantsOf } from './walk.js';

const REFUSAL = 'The subquery of IN may not give an aggregate state';

/** Changes the tree, so its outline must be built again. */
export function guardStates(query: Query, { commonTableOf }: Outline): void {
  for (const node of new Set(descendantsOf(query))) {
    if (node.kind === 'select') requireNoInterpolation(node);
    if (node.kind !== 'call' || !/^(in|notIn)$/.test(findFunction(node.name)?.name ?? '')) continue;
    const set = node.args[1] && withoutAlias(node.args[1]);
    const { at } = node;
    if (set?.kind === 'subquery')
      Object.assign(set, {
        query: withoutStates({ kind: 'derived', query: set.query, alias: undefined, at }),
      });
    else if (set?.kind === 'identifier' && commonTableOf.has(set)) {
      const table = { kind: 'table', name: set.parts[0], database: undefined, alias: undefined, at } as const;
      Object.assign(node, { args: node.args.with(1, { kind: 'subquery', query: withoutStates(table), at }) });
    }
  }
}

function requireNoInterpolation({ interpolate = [] }: Select): void {
  const value = interpolate.find(([, given]) => given !== undefined)?.[1];
  if (value !== undefined)
    throw new SqlError(
      'INTERPOLATE takes no values in a statement with aggregate states or bitmaps.',
      value.at,
    );
}

/** Only the engine knows the types. The condition is a constant, so it fails before any row is read. */
function withoutStates(table: TableExpression): Query {
  const { at } = table;
  const star = (): Expression => ({ kind: 'star', qualifier: undefined, except: [], at });
  const text = (value: string): Expression => stringLiteral(value, at);
  const types = call('toTypeName', [call('tuple', [star()], at)], at);
  const hasState = call('like', [types, text('%AggregateFunction%')], at);
  const where = call('toUInt8', [call('if', [hasState, text(REFUSAL), text('1')], at)], at);
  return { ...plainSelect([star()], table, at), where };
}
