import { type KeyboardEvent, type ReactNode, useMemo, useState } from 'react';
import type { ProfileStack } from '../../../src/index.js';
import {
  buildTree,
  type Frame,
  isWait,
  listFrames,
  microsUnder,
  type PlacedFrame,
  placeFrames,
  shortName,
} from './flame-tree.js';
import { count, duration, percent } from './format.js';
import { Swatch } from './layout.js';
import { byName, useSearch } from './search.js';

const ROW_PX = 26;

const tint = (variable: string, strength: number): string =>
  `color-mix(in srgb, var(${variable}) ${Math.round(100 * strength)}%, var(--sunken))`;

function plainColor({ name }: Frame): string {
  if (isWait(name)) return tint('--flame-wait', 0.6);
  const hash = [...name].reduce((sum, letter) => (31 * sum + letter.charCodeAt(0)) % 997, 0);
  return tint('--flame-work', 0.3 + (0.25 * hash) / 997);
}

function changeColor({ micros, baseMicros }: Frame): string {
  const change = (micros - baseMicros) / Math.max(micros, baseMicros);
  return tint(change > 0 ? '--flame-more' : '--flame-less', 0.55 * Math.abs(change));
}

export const signed = (ms: number): string => `${ms > 0 ? '+' : ''}${duration(ms)}`;

function neighbourOf(
  placed: readonly PlacedFrame[],
  from: PlacedFrame,
  key: string,
): PlacedFrame | undefined {
  if (key === 'ArrowUp') return placed.find(({ frame }) => frame === from.frame.parent);
  if (key === 'ArrowDown') return placed.find(({ frame }) => frame.parent === from.frame);
  const row = placed.filter(({ depth }) => depth === from.depth);
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  return step === undefined ? undefined : row[row.indexOf(from) + step];
}

/** If the stacks have times from an earlier period, the colours show the change. */
export function FlameGraph({ stacks }: { readonly stacks: readonly ProfileStack[] }): ReactNode {
  const root = useMemo(() => buildTree(stacks), [stacks]);
  const [zoomedId, setZoomedId] = useState('');
  const [currentId, setCurrentId] = useState('');
  const placed = useMemo(() => placeFrames(root, zoomedId), [root, zoomedId]);
  const current = placed.find(({ frame }) => frame.id === currentId) ?? (placed[0] as PlacedFrame);
  const frames = useMemo(() => listFrames(root), [root]);
  const [searchBox, found, wanted] = useSearch<Frame>('Find a frame', frames, byName);
  const matches = useMemo(() => new Set(wanted === '' ? [] : found), [found, wanted]);
  const isDifference = stacks[0]?.baseMicros !== undefined;
  function colorOf(frame: Frame): string {
    if (wanted !== '') return matches.has(frame) ? tint('--flame-match', 0.6) : 'var(--sunken)';
    return (isDifference ? changeColor : plainColor)(frame);
  }
  const figuresOf = ({ micros, baseMicros }: Frame): string =>
    `${duration(micros / 1000)}, ${percent(micros / root.micros)} of all${isDifference ? `, ${signed((micros - baseMicros) / 1000)} from before` : ''}`;
  const key = isDifference
    ? { '--flame-more': 'More time than before', '--flame-less': 'Less' }
    : {
        '--flame-work': 'Work',
        ...(stacks.some(({ frames }) => frames.some(isWait)) && { '--flame-wait': 'Waiting' }),
      };

  /** A match may be too narrow to be drawn, so this leads to each in turn, the largest first. */
  function zoomToNextMatch(): void {
    const largestFirst = found.toSorted((a, b) => b.micros - a.micros);
    const next = largestFirst[
      (largestFirst.findIndex(({ id }) => id === zoomedId) + 1) % found.length
    ] as Frame;
    setZoomedId(next.id);
    setCurrentId(next.id);
  }

  function move(event: KeyboardEvent<HTMLElement>, from: PlacedFrame): void {
    if (event.key === 'Escape') setZoomedId('');
    if (event.key.startsWith('Arrow')) event.preventDefault();
    const to = neighbourOf(placed, from, event.key);
    if (to !== undefined)
      (event.currentTarget.parentElement?.children[placed.indexOf(to)] as HTMLElement | undefined)?.focus();
  }

  return (
    <div className="stack">
      <div className="row centered">
        {searchBox}
        {matches.size > 0 && (
          <button type="button" onClick={zoomToNextMatch}>
            Next match
          </button>
        )}
        {zoomedId !== '' && (
          <button type="button" onClick={() => setZoomedId('')}>
            Zoom out
          </button>
        )}
        <span className="note" aria-live="polite">
          {wanted !== '' &&
            `${count(matches.size, 'frame')} found, with ${percent(microsUnder(matches) / root.micros)} of all time`}
        </span>
      </div>
      <fieldset
        className="flame"
        aria-label="Flame graph"
        style={{ height: ROW_PX * ((placed.at(-1)?.depth ?? 0) + 1) }}
      >
        {placed.map((each) => {
          const { frame, depth, left, width } = each;
          return (
            <button
              key={frame.id}
              type="button"
              className={matches.has(frame) ? 'match' : undefined}
              title={frame.name}
              tabIndex={each === current ? 0 : -1}
              aria-label={`${shortName(frame.name)}: ${figuresOf(frame)}`}
              style={{
                top: ROW_PX * depth,
                left: `${100 * left}%`,
                width: `${100 * width}%`,
                background: colorOf(frame),
              }}
              onClick={() => setZoomedId(frame.id)}
              onFocus={() => setCurrentId(frame.id)}
              onPointerEnter={() => setCurrentId(frame.id)}
              onKeyDown={(event) => move(event, each)}
            >
              <span>{shortName(frame.name)}</span>
            </button>
          );
        })}
      </fieldset>
      <p className="flame-detail">
        <span className="clipped code">{current.frame.name}</span>
        <b>{figuresOf(current.frame)}</b>
      </p>
      <ul className="legend">
        {Object.entries(wanted === '' ? key : { '--flame-match': 'Found' }).map(([variable, label]) => (
          <li key={variable}>
            <Swatch color={`var(${variable})`} />
            {label}
          </li>
        ))}
        <li>Click or press Enter to zoom in. Arrow keys move, and Escape zooms out.</li>
      </ul>
    </div>
  );
}
