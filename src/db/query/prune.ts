/** Finds the sections of parts, and the blocks of the head, that may have rows within some bounds and after `seqAfter`. */

import { bytesOf } from '../../base/engine/quote.js';
import { atOnce, type Sliced } from '../../base/jobs/slices.js';
import { dayOf } from '../../base/model/time.js';
import type { Snapshot } from '../../storage/interfaces.js';
import type { LoggedBlock } from '../../storage/parts/logged-block.js';
import { rowsIn, type Section } from '../../storage/parts/part.js';
import { namespacePartsOf } from '../../storage/state/catalog.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { type Bounds, isEmpty } from './bounds.js';
import { overlaps, TEXTS } from './range-set.js';

/** Looks up each namespace, searches its days, and checks each section there. It never visits another namespace or day. */
export function* pruneParts(
  { state }: Snapshot,
  namespaces: readonly Namespace[],
  bounds: Bounds,
  seqAfter = 0,
): Sliced<{ sections: Section[]; rows: number }> {
  const sections = new Set<Section>();
  let rows = 0;
  const anyIndex = TEXTS.isAll(bounds.index1);
  const mayMatch = (section: Section): boolean =>
    (seqAfter === 0 || section.slices.some(({ seqMax }) => seqMax > seqAfter)) &&
    overlaps(bounds.time, section.timeMin, section.timeMax) &&
    (anyIndex || overlaps(bounds.index1, bytesOf(section.indexMin), bytesOf(section.indexMax)));

  for (const { id } of isEmpty(bounds) ? [] : namespaces) {
    const { days } = namespacePartsOf(state.catalog, id);
    for (const [from, to] of bounds.time) {
      for (const [day, ofDay] of days.entries(dayOf(from))) {
        if (day > dayOf(to - 1)) break;
        for (const section of ofDay) {
          if (sections.has(section) || !mayMatch(section)) continue;
          sections.add(section);
          rows += rowsIn(section);
        }
        yield;
      }
      yield;
    }
  }
  return { sections: [...sections], rows };
}

export function* pruneHead(
  { head }: Snapshot,
  namespaces: readonly Namespace[],
  bounds: Bounds,
  seqAfter = 0,
): Sliced<{ blocks: LoggedBlock[]; rows: number }> {
  const blocks: LoggedBlock[] = [];
  let rows = 0;
  for (const { id } of isEmpty(bounds) ? [] : namespaces) {
    for (const block of head.blocksOf(id)) {
      if (block.seq <= seqAfter || !overlaps(bounds.time, block.timeMin, block.timeMax)) continue;
      blocks.push(block);
      rows += block.rows;
    }
    yield;
  }
  return { blocks, rows };
}

/** Does both without a pause, so it is only for a few namespaces. */
export function prune(...args: Parameters<typeof pruneParts>): {
  sections: Section[];
  blocks: LoggedBlock[];
} {
  return {
    sections: atOnce(pruneParts(...args)).sections,
    blocks: atOnce(pruneHead(...args)).blocks,
  };
}
