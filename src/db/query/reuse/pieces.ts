/**
 * A *piece* is what a window of time takes of one section. Most lie wholly inside the window. One at its border is *cut*
 * on whole hours: into a *core* that stays inside the window while the border moves within its hour, and that hour's *edge*.
 *
 *   section  |──────────────────────────────────|
 *   window               [────────────────────────────
 *   cut               [ edge )[      core       ]
 */

import type { Sliced } from '../../../base/jobs/slices.js';
import { dayOf } from '../../../base/model/time.js';
import { rowsIn, type Section } from '../../../storage/parts/part.js';
import { type Range, type RangeSet, TIMES } from '../range-set.js';
import { sectionId } from './keys.js';

const HOUR_MS = 3_600_000;
/** A section with more rows in an hour is cut on a shorter step, since each refresh reads its edge. */
const ROWS_PER_HOUR_MAX = 100_000;
const SHORT_STEP_MS = 300_000;
/** Fewer rows are as quickly read as their states. */
const GROUP_ROWS_MIN = 20_000;
/** A namespace's largest section of a day is in the first *tier*, and those of each next one are this many times smaller. */
const TIER_RATIO = 3;

export interface Cut {
  readonly core: RangeSet<number>;
  readonly edge: RangeSet<number>;
}

export interface Piece {
  /** Pieces with one id have the same states, whatever the window. */
  readonly id: string;
  readonly section: Section;
  readonly cut: Cut | undefined;
}

export const countRowsIn = (pieces: readonly Piece[]): number =>
  pieces.reduce((rows, { section }) => rows + rowsIn(section), 0);

export const firstDayOf = ({ section }: Piece): number => dayOf(section.timeMin);

export function cutPiece(section: Section, [from, to]: Range<number>): Piece {
  const { timeMin, timeMax } = section;
  if (from <= timeMin && timeMax < to) return { id: sectionId(section), section, cut: undefined };
  const isDense = rowsIn(section) > ROWS_PER_HOUR_MAX * Math.ceil((timeMax + 1 - timeMin) / HOUR_MS);
  const stepMs = isDense ? SHORT_STEP_MS : HOUR_MS;
  const around = (timeMs: number): Range<number> => [
    Math.floor(timeMs / stepMs) * stepMs,
    Math.min(Math.ceil(timeMs / stepMs) * stepMs, TIMES.beyond),
  ];
  const start: Range<number> = from <= timeMin ? [TIMES.least, TIMES.least] : around(from);
  const end: Range<number> = timeMax < to ? [TIMES.beyond, TIMES.beyond] : around(to);
  const cut = { core: TIMES.of([[start[1], end[0]]]), edge: TIMES.of([start, end]) };
  return { id: `${sectionId(section)} ${JSON.stringify(cut)}`, section, cut };
}

/**
 * Puts the pieces that have no states into groups that get theirs together: those of one day that are cut alike, and are
 * of one tier. A group's states are lost with any of its parts, and merges replace small parts far more often than large
 * ones. A group of a few rows, such as those that came late to a day, is left out.
 */
export function* groupForFilling(missing: readonly Piece[], all: readonly Piece[]): Sliced<Piece[][]> {
  const placeOf = (piece: Piece): string => `${piece.section.namespaceId} ${firstDayOf(piece)}`;
  const rowsByDay = new Map<number, number>();
  const mostRowsByPlace = new Map<string, number>();
  for (const piece of missing.length > 0 ? all : []) {
    const rows = rowsIn(piece.section);
    rowsByDay.set(firstDayOf(piece), (rowsByDay.get(firstDayOf(piece)) ?? 0) + rows);
    mostRowsByPlace.set(placeOf(piece), Math.max(mostRowsByPlace.get(placeOf(piece)) ?? 0, rows));
    yield;
  }
  const groups = new Map<string, Piece[]>();
  for (const piece of missing) {
    const timesSmaller = (mostRowsByPlace.get(placeOf(piece)) as number) / rowsIn(piece.section);
    const tier = Math.floor(Math.log(timesSmaller) / Math.log(TIER_RATIO));
    const key = `${firstDayOf(piece)} ${tier} ${JSON.stringify(piece.cut)}`;
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(piece);
    yield;
  }
  return [...groups.values()].filter((group) => {
    const rowsOfDay = rowsByDay.get(firstDayOf(group[0] as Piece)) as number;
    return countRowsIn(group) >= Math.min(GROUP_ROWS_MIN, rowsOfDay / 4);
  });
}
