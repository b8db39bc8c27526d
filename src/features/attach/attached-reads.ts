/** What a query must read in attached tables. */

import type { Bytes } from '../../base/engine/quote.js';
import { inBatches } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { firstKeptDay, retentionOf } from '../../base/model/retention.js';
import { DAY_MS } from '../../base/model/time.js';
import { type Bounds, isEmpty } from '../../db/query/bounds.js';
import {
  coarsened,
  overlaps,
  type Range,
  type RangeSet,
  successor,
  TIMES,
} from '../../db/query/range-set.js';
import type { TableScan } from '../../db/query/table-source.js';
import { attachedOf } from '../../storage/state/attachments.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { type AttachedNamespace, type Attachment, columnsIn } from './records.js';
import { READ_NAMESPACES_MAX, type UpstreamRead } from './upstream/upstream-read.js';
import { columnFor, isSameUpstream } from './upstream/upstream-sql.js';

/** More time ranges than this are sent upstream as the one range around them all. */
const RANGES_MAX = 32;
/** A longer list of `index1` values is not sent upstream, and the engine filters the rows here. */
const INDEX_BYTES_MAX = 16 * 1024;

/** The days past a namespace's retention that no hold keeps. */
export function timesPastRetention(state: State, namespace: Namespace, nowMs: number): RangeSet<number> {
  const first = firstKeptDay(retentionOf(namespace, storagePolicyOf(state).defaultRetention), nowMs);
  const held = (namespace.holds ?? []).map(
    ({ fromMs = TIMES.least, toMs = TIMES.beyond }): Range<number> => [fromMs, toMs],
  );
  return TIMES.complement(TIMES.of([...held, [first * DAY_MS, TIMES.beyond]]));
}

/** The days that queries leave out. While sweeps are paused the clock may be wrong, so no more days expire. */
function expiredTimes(
  state: State,
  namespace: Namespace,
  { expired }: AttachedNamespace,
  nowMs: number,
): RangeSet<number> {
  if (state.schedules.get('sweep')?.pausedBecause !== undefined) return expired;
  return TIMES.union([expired, timesPastRetention(state, namespace, nowMs)]);
}

/** Namespaces share a read where they agree on its columns and times. Undefined if none of them is attached. */
export function planReads(
  state: State,
  namespaces: readonly Namespace[],
  wanted: RangeSet<number>,
  nowMs: number,
): UpstreamRead[] | undefined {
  const each = namespaces.flatMap((namespace) => {
    const attached = attachedOf(state, namespace);
    if (attached === undefined) return [];
    const attachment = state.attachments.get(attached.attachment as string) as Attachment;
    const kept = TIMES.complement(expiredTimes(state, namespace, attached, nowMs));
    const times = TIMES.intersection([wanted, TIMES.of([[0, attachment.cutoverMs]]), kept]);
    return { attachment, attached, times };
  });
  if (each.length === 0) return undefined;
  const alike = groupBy(
    each.filter(({ times }) => times.length > 0),
    ({ attached, times }) => `${attached.attachment} ${attached.slots} ${times}`,
  );
  return [...alike.values()]
    .flatMap((all) => [...inBatches(all, READ_NAMESPACES_MAX)])
    .map((some) => {
      const { attachment, attached, times } = some[0] as (typeof some)[number];
      const columns = columnsIn(attachment, attached);
      return { attachment, columns, times, namespaces: some.map((each) => each.attached) };
    });
}

function indexesToPushDown({ index1 }: Bounds): Bytes[] | undefined {
  const values = index1.map(([from]) => from);
  const arePushed =
    index1.every(([from, to]) => to === successor(from) && isSameUpstream(from)) &&
    values.join("', '").length <= INDEX_BYTES_MAX;
  return arePushed ? values : undefined;
}

/** Undefined if none of the scan's namespaces has an attached table. */
export function* planScanReads(
  state: State,
  { namespaces, bounds, onlyIndex, firstRows }: TableScan,
  nowMs: number,
): Sliced<UpstreamRead[] | undefined> {
  const attached = yield* slicedFilter(namespaces, (namespace) => attachedOf(state, namespace) !== undefined);
  if (attached.length === 0) return undefined;
  const time = isEmpty(bounds) ? [] : bounds.time;
  const wanted = time.length > RANGES_MAX ? coarsened(time, 1) : time;
  const indexes = indexesToPushDown(bounds);
  const runs = inBatches(attached, READ_NAMESPACES_MAX);
  const reads = yield* slicedMap(runs, (some) => planReads(state, some, wanted, nowMs) ?? []);
  return reads
    .flat()
    .filter((read) => columnFor(read, 'index1') !== undefined || overlaps(bounds.index1, '', ''))
    .map((read) => {
      // A LIMIT can be sent upstream only if no filter here will remove any of the fetched rows.
      const showsAll =
        (onlyIndex === undefined || indexes !== undefined) &&
        read.namespaces.every(({ erasures }) => erasures.length === 0);
      return { ...read, indexes, rowsMax: showsAll ? firstRows : undefined };
    });
}
