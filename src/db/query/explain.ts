/** EXPLAIN: for each scan, the bounds that the planner found, and how much it would read. */

import { type Bytes, textOf } from '../../base/engine/quote.js';
import { count } from '../../base/errors/wording.js';
import type { Sliced } from '../../base/jobs/slices.js';
import { rowsSql } from './literal-table.js';
import type { Scan } from './planner.js';
import type { Reused } from './query-trace.js';
import {
  type Domain,
  type Range,
  type RangeSet,
  startingWith,
  successor,
  TEXTS,
  TIMES,
} from './range-set.js';
import { describeReuse, type Found } from './reuse/reuse.js';
import { ALL_TABLE } from './statement-context.js';
import type { VisibleNamespaces } from './visible.js';

const RANGES_SHOWN_MAX = 8;

export function* countPartsRead(scans: readonly Scan[]): Sliced<number> {
  const files = new Set<unknown>();
  for (const { parts } of scans) {
    for (const { file } of parts.chunks) {
      files.add(file);
      yield;
    }
  }
  return files.size;
}

export function* explainSql(
  scans: readonly Scan[],
  visible: VisibleNamespaces,
  found: Found | undefined,
): Sliced<string> {
  const stored = yield* visible.partsStored();
  // For a token for one `index1`, reuse would tell whether others have written.
  const shown = stored === undefined ? undefined : found;
  const reused: (Reused | undefined)[] = [];
  const partsRead: number[] = [];
  for (const scan of scans) {
    const parts = yield* countPartsRead([scan]);
    partsRead.push(parts);
    reused.push(describeReuse(shown, parts));
  }
  const isReused = reused[0] !== undefined;
  const countType = stored === undefined ? 'Nullable(UInt64)' : 'UInt64';
  const isAttached = scans.some(({ attached }) => attached.times !== undefined);
  const rows = scans.map((scan, position) => [
    scan.table.name,
    scan.table.name === ALL_TABLE
      ? describeSet(TEXTS, scan.bounds.namespace, describeTexts)
      : `'${scan.table.name}'`,
    describeSet(TIMES, scan.bounds.time, describeTimes),
    describeSet(TEXTS, scan.bounds.index1, describeTexts),
    ...(stored === undefined
      ? [null, null, null, null]
      : [partsRead[position] ?? 0, stored, scan.parts.countRows(), scan.head.countRows()]),
    ...(isAttached ? [describeSet(TIMES, scan.attached.times ?? [], describeTimes)] : []),
    ...(isReused ? [reused[position]?.what ?? '', reused[position]?.parts ?? 0] : []),
  ]);
  return rowsSql(
    {
      table: 'String',
      namespace: 'String',
      time: 'String',
      index1: 'String',
      parts_read: countType,
      parts_stored: countType,
      part_rows: countType,
      head_rows: countType,
      ...(isAttached && { attached_time: 'String' }),
      ...(isReused && { reused: 'String', parts_reused: 'UInt64' }),
    },
    rows,
  );
}

function describeSet<Key extends number | string>(
  domain: Domain<Key>,
  set: RangeSet<Key>,
  describe: (range: Range<Key>) => string,
): string {
  if (domain.isAll(set)) return 'any';
  if (set.length === 0) return 'none';
  const more = set.length > RANGES_SHOWN_MAX ? [`${count(set.length - RANGES_SHOWN_MAX)} more`] : [];
  return [...set.slice(0, RANGES_SHOWN_MAX).map(describe), ...more].join(', ');
}

function describeTimes([from, to]: Range<number>): string {
  const text = (timeMs: number): string =>
    new Date(timeMs)
      .toISOString()
      .replace('T', ' ')
      .replace(/(\.000)?Z/, '');
  return joinEnds(from > TIMES.least && `>= ${text(from)}`, to < TIMES.beyond && `< ${text(to)}`);
}

function describeTexts([from, to]: Range<Bytes>): string {
  const text = (bytes: Bytes): string => `'${textOf(bytes)}'`;
  if (to === successor(from)) return text(from);
  if (to === startingWith(from)[1]) return `starts with ${text(from)}`;
  return joinEnds(
    from !== TEXTS.least && (from.endsWith('\0') ? `> ${text(from.slice(0, -1))}` : `>= ${text(from)}`),
    to !== TEXTS.beyond && (to.endsWith('\0') ? `<= ${text(to.slice(0, -1))}` : `< ${text(to)}`),
  );
}

function joinEnds(...ends: (string | false)[]): string {
  return ends.filter((end) => end !== false).join(' and ');
}
