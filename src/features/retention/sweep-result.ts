import { type Sliced, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { dateOf, dayOf } from '../../base/model/time.js';
import type { Protection } from '../../storage/state/apply-deletion.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { Expiry } from '../attach/index.js';
import type { Deletion, SweepResult } from './results.js';
import type { StoredDay } from './stored-days.js';
import type { DropReason, SweepPlan, Tenant } from './sweep-plan.js';

/** One day of a namespace, and why it is dropped or spared. */
export interface DayOutcome<Reason> {
  readonly namespace: Namespace;
  readonly reason: Reason;
  readonly stored: StoredDay;
}

/** Rows of the head that are past their retention. */
export interface UnflushedDays {
  readonly going: readonly DayOutcome<'retention'>[];
  readonly spared: readonly DayOutcome<Protection>[];
}

interface DaySum<Reason> extends Omit<DayOutcome<Reason>, 'stored'> {
  first: number;
  last: number;
  readonly days: Set<number>;
  rows: number;
  bytes: number;
}

/** One line for each namespace and reason. */
export function* summarizeDays<Reason extends string>(
  outcomes: Iterable<DayOutcome<Reason>>,
): Sliced<(Omit<Deletion, 'reason'> & { readonly reason: Reason })[]> {
  const sums = new Map<string, DaySum<Reason>>();
  for (const { namespace, reason, stored } of outcomes) {
    const key = `${namespace.name} ${reason}`;
    const { day } = stored;
    const sum = sums.get(key) ?? {
      namespace,
      reason,
      first: day,
      last: day,
      days: new Set(),
      rows: 0,
      bytes: 0,
    };
    sum.first = Math.min(sum.first, day);
    sum.last = Math.max(sum.last, day);
    sum.days.add(day);
    sum.rows += stored.rows;
    sum.bytes += stored.bytes;
    sums.set(key, sum);
    yield;
  }
  const sorted = yield* slicedSort([...sums], ([a], [b]) => (a < b ? -1 : 1));
  return yield* slicedMap(sorted, ([, { namespace, reason, first, last, days, rows, bytes }]) => ({
    namespace: namespace.name,
    reason,
    from: dateOf(first),
    to: dateOf(last),
    days: days.size,
    rows,
    bytes: Math.round(bytes),
  }));
}

/** In order of namespace, with a line for each run of days. */
export function summarizeExpiries(expiries: readonly Expiry[]): SweepResult['attached'] {
  return expiries
    .toSorted((a, b) => (a.namespace.name < b.namespace.name ? -1 : 1))
    .flatMap(({ namespace, times }) =>
      times.map(([fromMs, toMs]) => ({
        namespace: namespace.name,
        from: fromMs === 0 ? null : dateOf(dayOf(fromMs)),
        to: dateOf(dayOf(toMs - 1)),
      })),
    );
}

/** Oldest first. */
export function* daysToDrop({ namespace, going }: Tenant): Generator<DayOutcome<DropReason>> {
  for (const reason of ['retention', 'budget'] as const)
    for (const stored of going[reason]) yield { namespace, reason, stored };
}

export function* allDaysToDrop(
  tenants: readonly Tenant[],
  unflushed?: UnflushedDays,
): Generator<DayOutcome<DropReason>> {
  yield* unflushed?.going ?? [];
  for (const tenant of tenants) yield* daysToDrop(tenant);
}

export function* sparedDays(
  tenants: readonly Tenant[],
  unflushed?: UnflushedDays,
): Generator<DayOutcome<Protection>> {
  yield* unflushed?.spared ?? [];
  for (const { namespace, protector, spared } of tenants)
    for (const stored of spared)
      yield { namespace, stored, reason: protector?.(stored.day, stored.sections) as Protection };
}

/** Sums up a sweep. Without `dropped`, it sums up the plan, as a dry run does. */
export function* summarizeSweep(
  { tenants, unflushed }: Pick<SweepPlan, 'tenants'> & { readonly unflushed?: UnflushedDays },
  expiries: readonly Expiry[],
  dropped?: readonly DayOutcome<DropReason>[],
): Sliced<SweepResult> {
  const deletions = yield* summarizeDays(dropped ?? allDaysToDrop(tenants, unflushed));
  const total = (key: 'rows' | 'bytes'): number =>
    deletions.reduce((sum, deletion) => sum + deletion[key], 0);
  return {
    dryRun: dropped === undefined,
    deletions,
    spared: yield* summarizeDays(sparedDays(tenants, unflushed)),
    attached: summarizeExpiries(expiries),
    rows: total('rows'),
    bytes: total('bytes'),
  };
}
