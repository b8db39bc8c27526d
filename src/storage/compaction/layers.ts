/**
 * Small slices of a hot day rest in shared parts, since a file for each would cost more than its rows. A *layer* is the
 * shared parts of one day that one flush or merge wrote. It has each namespace at most once, so a query of that day opens
 * at most one file in each layer.
 */

import { groupBy } from '../../base/jobs/group-by.js';
import {
  type Part,
  type PartFile,
  type PlaceInLayer,
  rawBytesIn,
  type Section,
  type Slice,
} from '../parts/part.js';
import type { Settings } from '../settings.js';
import { type State, splittableBytes } from '../state/state.js';

export interface Layer {
  readonly id: number;
  readonly parts: readonly Part[];
  readonly rawBytes: number;
}

export const dayOfLayered = ({ sections }: Part): number => ((sections[0] as Section).slices[0] as Slice).day;

export const liveBytesOf = ({ sections }: Part): number =>
  sections.reduce((sum, section) => sum + rawBytesIn(section), 0);

/** Whether a shared file may have rows of one of these namespaces, live or not. */
export function mayHaveRowsOf({ layer }: PartFile, namespaceIds: readonly number[]): boolean {
  return (
    layer === undefined || namespaceIds.some((id) => layer.namespaceMin <= id && id <= layer.namespaceMax)
  );
}

/** The shared parts that a merge can read. */
export function soundSharedParts({ catalog, damagedParts }: State): Part[] {
  return [...catalog.sharedParts.values()].filter(({ file }) => !damagedParts.has(file.key));
}

/** For each day, its layers from the smallest up. */
export function layersByDay(parts: readonly Part[]): Layer[][] {
  const layered = parts.filter(({ file }) => file.layer !== undefined);
  return [...groupBy(layered, dayOfLayered).values()].map((ofDay) =>
    [...groupBy(ofDay, ({ file }) => (file.layer as PlaceInLayer).id)]
      .map(([id, ofLayer]) => ({
        id,
        parts: ofLayer,
        rawBytes: ofLayer.reduce((sum, { file }) => sum + file.rawBytes, 0),
      }))
      .sort((a, b) => a.rawBytes - b.rawBytes),
  );
}

/**
 * Which of a day's layers to merge, so that at most `countMax` are left. It takes the smallest, and as many as make the
 * result largest against its largest input. Of sizes 1, 1, 1 and 9 it takes three, so a large layer is seldom rewritten.
 */
export function chooseLayers(layers: readonly Layer[], countMax: number): readonly Layer[] {
  if (layers.length <= countMax) return [];
  let bytes = 0;
  let best = { count: 0, growth: 0 };
  for (const [position, { rawBytes }] of layers.entries()) {
    bytes += rawBytes;
    const isEnough = layers.length - position <= countMax;
    if (isEnough && bytes / rawBytes >= best.growth) best = { count: position + 1, growth: bytes / rawBytes };
  }
  return layers.slice(0, best.count);
}

/** Each write asks, and only an edit changes the answer. */
const OVERDUE = new WeakMap<State['catalog'], { readonly damaged: unknown; readonly bytes: number }>();

/** How far merges are behind: the raw size of the shared parts that are in no layer, and of the layers too many. */
export function overdueBytes(state: State, { sharedLayersMax }: Settings): number {
  const known = OVERDUE.get(state.catalog);
  if (known?.damaged === state.damagedParts) return known.bytes;
  const bytes = layersByDay(soundSharedParts(state))
    .flatMap((layers) => layers.slice(0, Math.max(0, layers.length - sharedLayersMax)))
    .reduce((sum, { rawBytes }) => sum + rawBytes, splittableBytes(state));
  OVERDUE.set(state.catalog, { damaged: state.damagedParts, bytes });
  return bytes;
}
