/** Which meters and days a salvage has taken rollups from. The next rollup makes them again from the rows that are left. */

import { DAY_MS } from '../events/time.js';
import type { Section } from '../parts/part.js';
import type { LostDay, Meter, Watermark } from './billing.js';
import { watermarkIdOf } from './billing.js';
import type { SectionId } from './catalog.js';
import { spanOfDay, spansOverlap } from './namespace.js';
import { ROLLUPS_NAMESPACE } from './own-namespaces.js';
import type { State } from './state.js';
import { findNamespace } from './state.js';

function findSections({ catalog }: State, ids: readonly SectionId[]): Section[] {
  return ids.flatMap(
    ([key, id]) => catalog.parts.get(key)?.sections.filter(({ namespaceId }) => namespaceId === id) ?? [],
  );
}

/** A rollup's `index1` starts with its meter's serial and a slash, and "0" is the character after that. */
function mayHoldMeter({ indexMin, indexMax }: Section, { serial }: Meter): boolean {
  return indexMax >= `${serial}/` && indexMin < `${serial}0`;
}

/** Whether the rows that are left may give less than the meter had counted on that day. */
function mayLackRows(state: State, meter: Meter, day: number, lost: readonly Section[]): boolean {
  const namespace = findNamespace(state, meter.namespace);
  if (namespace === undefined || day < (namespace.floorDay ?? 0)) return true;
  // What the meter was before its change is not kept.
  if (meter.updatedAt > Math.max(meter.createdAt, day * DAY_MS)) return true;
  const isDamaged = lost.some(
    ({ namespaceId, slices }) => namespaceId === namespace.id && slices.some((slice) => slice.day === day),
  );
  if (isDamaged) return true;
  return [...state.erasures.values()].some(
    (erasure) =>
      erasure.namespace === meter.namespace &&
      erasure.requestedAt >= Math.max(meter.createdAt, day * DAY_MS) &&
      spansOverlap(erasure, spanOfDay(day)),
  );
}

/** The watermarks that change when these sections are given up. `state` still has them. */
export function markLostDays(state: State, removed: readonly SectionId[]): Watermark[] {
  const lost = findSections(state, removed);
  const rollups = lost.filter(({ namespaceId }) => namespaceId === ROLLUPS_NAMESPACE.id);
  return [...state.meters.values()].flatMap((meter) => {
    const watermark = state.watermarks.get(watermarkIdOf(meter));
    const slices = rollups
      .filter((section) => mayHoldMeter(section, meter))
      .flatMap((section) => section.slices)
      .filter(({ seqMax }) => seqMax >= meter.serial);
    if (watermark === undefined || slices.length === 0) return [];
    const days = new Map<number, LostDay>(watermark.lostDays?.map((each) => [each.day, each]));
    for (const { day } of slices) {
      const isShort = days.get(day)?.isShort || mayLackRows(state, meter, day, lost);
      days.set(day, { day, index: state.appliedIndex, isShort });
    }
    return [{ ...watermark, lostDays: [...days.values()].sort((a, b) => a.day - b.day) }];
  });
}
