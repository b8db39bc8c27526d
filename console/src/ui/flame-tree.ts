import type { ProfileStack } from '../../../src/index.js';

export interface Frame {
  readonly name: string;
  /** The names from the root down, which no other frame has. */
  readonly id: string;
  readonly parent?: Frame;
  readonly children: Map<string, Frame>;
  /** Includes the frames under it. */
  micros: number;
  baseMicros: number;
}

export interface PlacedFrame {
  readonly frame: Frame;
  readonly depth: number;
  /** Shares of the graph's width. */
  readonly left: number;
  readonly width: number;
}

/** A narrower frame is drawn only after zooming in. */
const WIDTH_MIN = 0.002;

export const isWait = (name: string): boolean => name.startsWith('wait: ');

export function buildTree(stacks: readonly ProfileStack[]): Frame {
  const root: Frame = { name: 'all', id: '', children: new Map(), micros: 0, baseMicros: 0 };
  for (const { frames, micros, baseMicros = 0 } of stacks) {
    const chain = [root];
    for (const name of frames) {
      const parent = chain.at(-1) as Frame;
      const frame = parent.children.get(name) ?? {
        name,
        id: `${parent.id};${name}`,
        parent,
        children: new Map(),
        micros: 0,
        baseMicros: 0,
      };
      parent.children.set(name, frame);
      chain.push(frame);
    }
    for (const frame of chain) {
      frame.micros += micros;
      frame.baseMicros += baseMicros;
    }
  }
  return root;
}

/**
 * Lays the frames out, zoomed in on the one with that id: it and its ancestors get the full width. Parents come
 * first.
 */
export function placeFrames(root: Frame, zoomedId: string): PlacedFrame[] {
  const above = [root];
  for (const name of zoomedId.split(';').slice(1)) {
    const next = above.at(-1)?.children.get(name);
    if (!next?.micros) break;
    above.push(next);
  }
  const placed = above.map((frame, depth): PlacedFrame => ({ frame, depth, left: 0, width: 1 }));
  const { micros: total } = above.at(-1) as Frame;
  for (let at = placed.length - 1; at < placed.length; at++) {
    const { frame: parent, depth, left: start } = placed[at] as PlacedFrame;
    let left = start;
    for (const frame of [...parent.children.values()].sort((a, b) => b.micros - a.micros)) {
      const width = frame.micros / total;
      if (width >= WIDTH_MIN) placed.push({ frame, depth: depth + 1, left, width });
      left += width;
    }
  }
  return placed;
}

/** The frames that have any time, parents first. */
export function listFrames(root: Frame): Frame[] {
  const frames = [root];
  for (const { children } of frames)
    for (const child of children.values()) if (child.micros > 0) frames.push(child);
  return frames;
}

/** The time under any of the frames. That of a frame under another of them counts once. */
export function microsUnder(frames: ReadonlySet<Frame>): number {
  const isCovered = ({ parent }: Frame): boolean =>
    parent !== undefined && (frames.has(parent) || isCovered(parent));
  return [...frames].reduce((sum, frame) => sum + (isCovered(frame) ? 0 : frame.micros), 0);
}

/** Nearly every query starts with SELECT, so a narrow frame starts with what tells it from the others. */
export function shortName(name: string): string {
  const [, selected, table, rest] = /^SELECT (.+?)(?: FROM ([^\s(]+)(.*))?$/is.exec(name) ?? [];
  if (selected === undefined) return name;
  return table === undefined ? selected : `${table}: ${selected}${rest}`;
}
