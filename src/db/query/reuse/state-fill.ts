/** One fill: computes the states that a query lacked, after that query has been answered. */

import type { RunOptions } from '../../../base/engine/engine.js';
import type { Output } from '../../../base/engine/output.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import { blockSettings } from '../../../storage/parts/block-size.js';
import type { State } from '../../../storage/state/state.js';
import type { Query } from '../../sql/syntax.js';
import type { ActiveQuery } from '../active-query.js';
import type { Draft } from '../draft.js';
import { findIntegerColumns } from '../named-column.js';
import { type PartSelection, type PartSource, printPartsSelect } from '../part-source.js';
import type { EngineSettings } from '../query-settings.js';
import { type RangeSet, TIMES } from '../range-set.js';
import { prepareNameSql } from '../scan-select.js';
import type { TableScan } from '../table-source.js';
import type { InTurn } from './fill-turns.js';
import { isListed } from './origin.js';
import { countRowsIn, firstDayOf, groupForFilling, type Piece } from './pieces.js';
import { answerSql, type Column, EDGE_TIME, type Recipe, statesSql } from './recipe.js';
import { mergedSql, partialSql, splitQuery } from './split-query.js';
import type { KeptStates, Shape, StateCache } from './state-cache.js';

/** The most that one fill may write, in all and for each row that its query reads. Larger states save little. */
const FILL_BYTES_MAX = 64 * 1024 * 1024;
const BYTES_PER_ROW_MAX = 32;
/** More files of states than this are merged into one. */
const UNMERGED_FILES_MAX = 3;

/** The shape of query gains nothing from states. */
export class Unfit extends Error {}

/** The query that found states missing. */
export interface FillRequest {
  readonly shape: Shape;
  readonly tree: Query;
  readonly draft: Draft;
  readonly nowMs: number;
  readonly settings: EngineSettings;
  readonly scan: TableScan;
  readonly pieces: readonly Piece[];
}

export interface FillContext {
  /** Stands for the fill, with the actor and the limits of the query that asked for it. */
  readonly query: ActiveQuery;
  /** Of a snapshot that is held until the fill ends. */
  readonly state: State;
  readonly parts: PartSource;
  readonly cache: StateCache;
  readonly inTurn: InTurn;
}

/** The states worth merging into one file. The last day's are not, since its parts still change, and nor are those of cut pieces. */
export function findMergeable(chosen: readonly KeptStates[]): KeptStates[] {
  const firstPiece = ({ pieces }: KeptStates): Piece => pieces[0] as Piece;
  const lastDay = chosen.reduce((day, kept) => Math.max(day, firstDayOf(firstPiece(kept))), 0);
  const settled = chosen.filter(
    (kept) => firstPiece(kept).cut === undefined && firstDayOf(firstPiece(kept)) < lastDay,
  );
  return settled.length > UNMERGED_FILES_MAX ? settled : [];
}

export class StateFill {
  readonly #request: FillRequest;
  readonly #context: FillContext;
  #bytesLeft: number;

  constructor(request: FillRequest, context: FillContext) {
    this.#request = request;
    this.#context = context;
    this.#bytesLeft = Math.min(FILL_BYTES_MAX, BYTES_PER_ROW_MAX * countRowsIn(request.pieces));
  }

  async run(): Promise<void> {
    const { shape } = this.#request;
    const { query, state, cache } = this.#context;
    const recipe = shape.recipe ?? (await this.#makeRecipe());
    if (shape.recipe === undefined) cache.setRecipe(shape, recipe);
    const pieces = this.#request.pieces.filter(({ section }) => isListed(state, section));
    const { missing } = await query.inSlices(cache.choose(shape, pieces));
    const bytesMax = this.#bytesLeft;
    for (const group of await query.inSlices(groupForFilling(missing, pieces)))
      await this.#fill(recipe, group);
    this.#bytesLeft = bytesMax;
    const { chosen } = await query.inSlices(cache.choose(shape, pieces));
    await this.#merge(recipe, findMergeable(chosen));
  }

  /** The engine is asked whether the split query has the very columns of the whole one. */
  async #makeRecipe(): Promise<Recipe> {
    const { tree, draft, nowMs, scan } = this.#request;
    const { query } = this.#context;
    const split = splitQuery(tree, scan.liftedTerms, findIntegerColumns(scan.columns), nowMs);
    if (split === undefined) throw new Unfit();
    const rowsSql = await query.inSlices(printWithoutRows(scan));
    const wholeSql = draft.pieces.map((piece) => (typeof piece === 'number' ? rowsSql : piece)).join('');
    const recipe = {
      split,
      resultColumns: await this.#describe(wholeSql),
      stateColumns: await this.#describe(partialSql(split, rowsSql)),
      edgeColumns: await this.#describe(await query.inSlices(printWithoutRows(withEdgeTime(scan)))),
    };
    const withoutRows = { statePaths: [], edgePaths: [], window: TIMES.all, rowsSql };
    const splitColumns = await this.#describe(answerSql(recipe, withoutRows));
    if (JSON.stringify(splitColumns) !== JSON.stringify(recipe.resultColumns)) throw new Unfit();
    return recipe;
  }

  async #describe(sql: string): Promise<Column[]> {
    const text = String(await this.#select(`DESCRIBE (${sql})`, 'JSONCompact', 0, FILL_BYTES_MAX));
    // A name that is not UTF-8 has been changed on its way here.
    if (text.includes('\ufffd')) throw new Unfit();
    return (JSON.parse(text) as { data: Column[] }).data.map(([name, type]) => [name, type]);
  }

  async #fill({ split }: Recipe, pieces: readonly Piece[]): Promise<void> {
    const { shape, scan } = this.#request;
    const { core = TIMES.all, edge = [] } = pieces[0]?.cut ?? {};
    const rows = countRowsIn(pieces);
    const states = await this.#compute(partialSql(split, await this.#open(scan, pieces, core)), rows);
    const edgeRows =
      edge.length > 0
        ? await this.#compute(await this.#open(withEdgeTime(scan), pieces, edge), rows)
        : undefined;
    await this.#context.cache.add(shape, pieces, states, edgeRows);
  }

  async #merge(recipe: Recipe, all: readonly KeptStates[]): Promise<void> {
    const { cache } = this.#context;
    if (all.length === 0 || !cache.hold(all)) return;
    try {
      const paths = all.map(({ statesPath }) => statesPath);
      const states = await this.#compute(mergedSql(recipe.split, statesSql(recipe, paths)), 0);
      const pieces = all.flatMap((kept) => kept.pieces);
      await cache.add(this.#request.shape, pieces, states);
    } finally {
      cache.release(all);
    }
  }

  /** Makes the pieces' parts readable, and returns the SELECT of their rows at these times. */
  async #open(scan: TableScan, pieces: readonly Piece[], time: RangeSet<number>): Promise<string> {
    const { query, state, parts } = this.#context;
    const bounded = { ...scan, bounds: { ...scan.bounds, time }, filter: { ...scan.filter, time } };
    const selection = selectPieces(parts, bounded, pieces);
    const context = { state, remote: undefined };
    for (let found = parts.check([selection], context); found.kind === 'need'; ) {
      await found.fetch();
      found = parts.check([selection], context);
    }
    await parts.open([selection], context);
    return query.inSlices(printSelection(bounded, selection));
  }

  async #compute(sql: string, rows: number): Promise<Buffer> {
    const result = await this.#select(sql, 'Native', rows, this.#bytesLeft);
    this.#bytesLeft -= result.length;
    return result;
  }

  /** On one thread, since nobody waits for it. */
  #select(sql: string, format: string, rows: number, bytesMax: number): Promise<Buffer> {
    const { query, inTurn } = this.#context;
    const { scan, settings } = this.#request;
    const options: RunOptions = {
      signal: query.signal,
      isSmall: true,
      memoryBytesMax: query.limits.queryMemoryBytesMax,
      settings: { ...settings, ...blockSettings(Math.max(1, scan.columns.length)) },
    };
    return inTurn(query, rows, async (engine) => {
      const pieces: Buffer[] = [];
      let bytes = 0;
      const collect: Output = (piece) => {
        bytes += piece.length;
        if (bytes > bytesMax) query.stop(new Unfit());
        else pieces.push(piece);
        return undefined;
      };
      await engine.select(sql, format, collect, options);
      query.signal.throwIfAborted();
      return Buffer.concat(pieces);
    });
  }
}

export function selectPieces(parts: PartSource, scan: TableScan, pieces: readonly Piece[]): PartSelection {
  const sections = pieces.map(({ section }) => section);
  return parts.selectionOf(scan, sections, countRowsIn(pieces));
}

function withEdgeTime(scan: TableScan): TableScan {
  return { ...scan, columns: [...scan.columns, [EDGE_TIME, '_timestamp_ms']] };
}

function* printWithoutRows(scan: TableScan): Sliced<string> {
  return yield* printPartsSelect(scan, yield* prepareNameSql(scan, []), []);
}

function* printSelection(scan: TableScan, selection: PartSelection): Sliced<string> {
  const nameSql = yield* prepareNameSql(scan, [selection]);
  return (yield* selection.printSelects(nameSql)).join(' UNION ALL ');
}
