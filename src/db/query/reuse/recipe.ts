/** All the SQL by which one shape of query fills its states and is answered from them. */

import { quoteName, quoteText } from '../../../base/engine/quote.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import { FENCE } from '../../../storage/parts/scan-sql.js';
import { UNBOUNDED } from '../bounds.js';
import { ANY_EXTENT, boundsSql } from '../bounds-sql.js';
import { printScan, type Scan } from '../planner.js';
import type { RangeSet } from '../range-set.js';
import { finalSql, partialSql, type SplitQuery } from './split-query.js';

/** The column in which an edge's rows have their time. */
export const EDGE_TIME = '_edge_time';

export type Column = readonly [name: string, type: string];

export interface Recipe {
  readonly split: SplitQuery;
  /** As the engine describes the query, the partial query, and the rows of an edge. */
  readonly resultColumns: readonly Column[];
  readonly stateColumns: readonly Column[];
  readonly edgeColumns: readonly Column[];
}

/** Where some states are, with the rows of their edges if they have any. */
interface StateFiles {
  readonly statesPath: string;
  readonly edgePath: string | undefined;
}

/** What an answer is made of. */
interface Ingredients {
  readonly statePaths: readonly string[];
  readonly edgePaths: readonly string[];
  readonly window: RangeSet<number>;
  /** A SELECT of the rows that have no states, if there are any. */
  readonly rowsSql: string | undefined;
}

function filesSql(paths: readonly string[], columns: readonly Column[]): string {
  const structure = columns.map(([name, type]) => `${quoteName(name)} ${type}`).join(', ');
  return `file([${paths.map(quoteText).join(', ')}], Native, ${quoteText(structure)})`;
}

export function statesSql({ stateColumns }: Recipe, paths: readonly string[]): string {
  return `SELECT * FROM ${filesSql(paths, stateColumns)}`;
}

/** `rest` selects the rows that the states lack. Its sources must be open. */
export function* printFromStates(recipe: Recipe, files: readonly StateFiles[], rest: Scan): Sliced<string> {
  const hasRows = rest.parts.chunks.length + rest.head.chunks.length > 0;
  return answerSql(recipe, {
    statePaths: files.map(({ statesPath }) => statesPath),
    edgePaths: files.flatMap(({ edgePath }) => edgePath ?? []),
    window: rest.filter.time,
    rowsSql: hasRows ? yield* printScan(rest) : undefined,
  });
}

export function answerSql(recipe: Recipe, { statePaths, edgePaths, window, rowsSql }: Ingredients): string {
  const { split, resultColumns } = recipe;
  const rows = rowsSql === undefined ? [] : [rowsSql];
  if (edgePaths.length > 0) rows.push(edgeRowsSql(recipe, edgePaths, window));
  const states = statePaths.length > 0 ? [statesSql(recipe, statePaths)] : [];
  if (rows.length > 0) states.push(partialSql(split, rows.join(' UNION ALL ')));
  return finalSql(
    split,
    states.join(' UNION ALL '),
    resultColumns.map(([name]) => name),
  );
}

function edgeRowsSql({ edgeColumns }: Recipe, paths: readonly string[], window: RangeSet<number>): string {
  const names = edgeColumns.flatMap(([name]) => (name === EDGE_TIME ? [] : [quoteName(name)]));
  const [inWindow] = boundsSql({ ...UNBOUNDED, time: window }, [ANY_EXTENT], () => EDGE_TIME);
  const list = names.join(', ') || 'toUInt32(1) AS _any';
  return `SELECT ${list} FROM ${filesSql(paths, edgeColumns)} WHERE ${inWindow} ${FENCE}`;
}
