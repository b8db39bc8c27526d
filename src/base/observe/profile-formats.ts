import type { Profiler } from 'node:inspector';
import { printable } from '../errors/wording.js';
import type { ProfileStack } from './profile.js';

/** What Chrome's DevTools and speedscope read as `.cpuprofile`. */
export type CpuProfile = Profiler.Profile;

/** A semicolon or a line break would end a frame of a folded stack. */
export const frameOf = (text: string): string => printable(text.replace(/[;\s]+/g, ' ').trim()) || '(empty)';

/**
 * The folded format of flamegraph.pl: a line for each stack, with its microseconds. If an earlier period is
 * compared, its time comes first.
 */
export function foldedStacks(stacks: readonly ProfileStack[]): string {
  return stacks
    .map(
      ({ frames, micros, baseMicros }) =>
        `${frames.join(';')} ${baseMicros === undefined ? '' : `${baseMicros} `}${micros}\n`,
    )
    .join('');
}

/** One sample for each stack, which lasts as long as that stack took. */
export function buildCpuProfile(stacks: readonly ProfileStack[]): CpuProfile {
  const nodes = new Map<string, Required<Pick<Profiler.ProfileNode, 'id' | 'callFrame' | 'children'>>>();
  const findOrAddNode = (frames: readonly string[]): NonNullable<ReturnType<typeof nodes.get>> => {
    const known = nodes.get(frames.join(';'));
    if (known !== undefined) return known;
    const parent = frames.length > 0 ? findOrAddNode(frames.slice(0, -1)) : undefined;
    const callFrame = {
      functionName: frames.at(-1) ?? '(root)',
      scriptId: '0',
      url: '',
      lineNumber: -1,
      columnNumber: -1,
    };
    const node = { id: nodes.size + 1, callFrame, children: [] };
    nodes.set(frames.join(';'), node);
    parent?.children.push(node.id);
    return node;
  };
  const samples = [...stacks.map(({ frames }) => findOrAddNode(frames).id), findOrAddNode([]).id];
  const timeDeltas = [0, ...stacks.map(({ micros }) => micros)];
  return {
    nodes: [...nodes.values()],
    startTime: 0,
    endTime: timeDeltas.reduce((sum, micros) => sum + micros),
    samples,
    timeDeltas,
  };
}

export function stacksOfCpuProfile({ nodes, samples = [], timeDeltas = [] }: CpuProfile): ProfileStack[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const micros = new Map<number, number>();
  for (const [at, id] of samples.entries())
    micros.set(id, (micros.get(id) ?? 0) + Math.max(0, timeDeltas[at + 1] ?? 0));
  const stacks: ProfileStack[] = [];
  const pending = (nodes[0]?.children ?? []).map((id) => ({ id, above: [] as string[] }));
  for (const { id, above } of pending) {
    const { callFrame, children = [] } = byId.get(id) as Profiler.ProfileNode;
    const place =
      callFrame.url &&
      ` ${callFrame.url.slice(callFrame.url.lastIndexOf('/') + 1)}:${callFrame.lineNumber + 1}`;
    const frames = [...above, frameOf((callFrame.functionName || '(anonymous)') + place)];
    if (micros.get(id)) stacks.push({ frames, micros: micros.get(id) ?? 0 });
    pending.push(...children.map((child) => ({ id: child, above: frames })));
  }
  return stacks;
}
