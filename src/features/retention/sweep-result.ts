import { type Sliced, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { dateOf } from '../../base/model/time.js';
import type { Protection } from '../../storage/state/apply-deletion.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { Deletion, SweepResult } from './results.js';
import type { StoredDay } from './stored-days.js';
import type { DropReason, SweepPlan, Tenant } from './sweep-plan.js';

export interface Fate<Reason> {
  readonly namespace: Namespace;
  readonly reason: Reason;
  readonly stored: StoredDay;
}

/** One line for each namespace and reason. */
export function* summarizeFates<Reason extends string>(
  fates: Iterable<Fate<Reason>>,
): Sliced<(Omit<Deletion, 'reason'> & { readonly reason: Reason })[]> {
  type Sum = {
    namespace: string;
    reason: Reason;
    first: number;
    last: number;
    days: number;
    rows: number;
    bytes: number;
  };
  const sums = new Map<string, Sum>();
  for (const { namespace, reason, stored } of fates) {
    const [key, { day }] = [`${namespace.name} ${reason}`, stored];
    const sum = sums.get(key) ?? {
      namespace: namespace.name,
      reason,
      first: day,
      last: day,
      days: 0,
      rows: 0,
      bytes: 0,
    };
    sum.first = Math.min(sum.first, day);
    sum.last = Math.max(sum.last, day);
    sum.days++;
    sum.rows += stored.rows;
    sum.bytes += stored.bytes;
    sums.set(key, sum);
    yield;
  }
  const sorted = yield* slicedSort([...sums], ([a], [b]) => (a < b ? -1 : 1));
  return yield* slicedMap(sorted, ([, { namespace, reason, first, last, days, rows, bytes }]) => ({
    namespace,
    reason,
    from: dateOf(first),
    to: dateOf(last),
    days,
    rows,
    bytes: Math.round(bytes),
  }));
}

/** Oldest first. */
export function* fatesOf({ namespace, going }: Tenant): Generator<Fate<DropReason>> {
  for (const reason of ['retention', 'budget'] as const)
    for (const stored of going[reason]) yield { namespace, reason, stored };
}

function* goingFates(tenants: readonly Tenant[]): Generator<Fate<DropReason>> {
  for (const tenant of tenants) yield* fatesOf(tenant);
}

function* sparedFates(tenants: readonly Tenant[]): Generator<Fate<Protection>> {
  for (const { namespace, protector, spared } of tenants)
    for (const stored of spared)
      yield { namespace, stored, reason: protector?.(stored.day, stored.sections) as Protection };
}

/** Without `dropped`, it is that of a dry run. */
export function* sweepResultOf(
  { tenants }: SweepPlan,
  dropped?: readonly Fate<DropReason>[],
): Sliced<SweepResult> {
  const deletions = yield* summarizeFates(dropped ?? goingFates(tenants));
  const total = (key: 'rows' | 'bytes'): number =>
    deletions.reduce((sum, deletion) => sum + deletion[key], 0);
  return {
    dryRun: dropped === undefined,
    deletions,
    spared: yield* summarizeFates(sparedFates(tenants)),
    rows: total('rows'),
    bytes: total('bytes'),
  };
}
