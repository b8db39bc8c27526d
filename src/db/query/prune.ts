import { bytesOf } from '../../base/engine/quote.js';
import { atOnce, type Sliced } from '../../base/jobs/slices.js';
import { dayOf } from '../../base/model/time.js';
import type { LoggedBlock } from '../../storage/parts/logged-block.js';
import type { Section } from '../../storage/parts/part.js';
import { rowsIn } from '../../storage/parts/part.js';
import { holdingOf } from '../../storage/state/catalog.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { Snapshot } from '../../storage/workshop.js';
import { type Bounds, isEmpty } from './bounds.js';
import { overlaps, TEXTS } from './range-set.js';

/** What one table of a query reads. */
export interface Reading {
  readonly sections: readonly Section[];
  readonly blocks: readonly LoggedBlock[];
  /** The rows in those sections, and in those blocks. */
  readonly partRows: number;
  readonly headRows: number;
}

/** Looks up each namespace, searches its days, and checks each section there. It never visits any other. */
export function* slicedPrune(
  { state, head }: Snapshot,
  namespaces: readonly Namespace[],
  bounds: Bounds,
  seqAfter = 0,
): Sliced<Reading> {
  const sections = new Set<Section>();
  const blocks: LoggedBlock[] = [];
  let partRows = 0;
  let headRows = 0;
  const anyIndex = TEXTS.isAll(bounds.index1);
  const mayMatch = (section: Section): boolean =>
    (seqAfter === 0 || section.slices.some(({ seqMax }) => seqMax > seqAfter)) &&
    overlaps(bounds.time, section.timeMin, section.timeMax) &&
    (anyIndex || overlaps(bounds.index1, bytesOf(section.indexMin), bytesOf(section.indexMax)));

  for (const { id } of isEmpty(bounds) ? [] : namespaces) {
    const { days } = holdingOf(state.catalog, id);
    for (const [from, to] of bounds.time) {
      for (const [day, ofDay] of days.entries(dayOf(from))) {
        if (day > dayOf(to - 1)) break;
        for (const section of ofDay) {
          if (sections.has(section) || !mayMatch(section)) continue;
          sections.add(section);
          partRows += rowsIn(section);
        }
        yield;
      }
      yield;
    }
    for (const block of head.blocksOf(id)) {
      if (block.seq <= seqAfter || !overlaps(bounds.time, block.timeMin, block.timeMax)) continue;
      blocks.push(block);
      headRows += block.rows;
    }
  }
  return { sections: [...sections], blocks, partRows, headRows };
}

/** The same without a pause, for a few namespaces. */
export function prune(...args: Parameters<typeof slicedPrune>): Reading {
  return atOnce(slicedPrune(...args));
}
