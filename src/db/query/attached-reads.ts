/** What a query must read in attached tables. */

import type { Bytes } from '../../base/engine/quote.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { firstKeptDay, retentionOf } from '../../base/model/retention.js';
import { DAY_MS } from '../../base/model/time.js';
import type { OldRead } from '../../features/attach/upstream/old-read.js';
import { READ_NAMESPACES_MAX } from '../../features/attach/upstream/old-read.js';
import { columnFor, isSameOnOldServer } from '../../features/attach/upstream/old-sql.js';
import type { AttachedNamespace, Attachment } from '../../storage/state/attachments.js';
import { attachedOf, columnsIn } from '../../storage/state/attachments.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import type { Query, TableName } from '../sql/syntax.js';
import { withoutAlias } from '../sql/syntax.js';
import type { Bounds } from './bounds.js';
import { isEmpty } from './bounds.js';
import type { Choice } from './planner.js';
import type { Range, RangeSet } from './range-set.js';
import { overlaps, successor, TIMES } from './range-set.js';

/** More are not pushed down, or only as the one range around them all. */
const RANGES_MAX = 32;
const INDEX_BYTES_MAX = 16 * 1024;

/** The days past a namespace's retention that no hold keeps. While sweeps are paused, the clock is not believed. */
export function expiredTimes(
  state: State,
  namespace: Namespace,
  { expired }: AttachedNamespace,
  nowMs: number,
): RangeSet<number> {
  if (state.schedules.get('sweep')?.pausedBecause !== undefined) return expired;
  const first = firstKeptDay(retentionOf(namespace, storagePolicyOf(state).defaultRetention), nowMs);
  const held = (namespace.holds ?? []).map(
    ({ fromMs = TIMES.least, toMs = TIMES.beyond }): Range<number> => [fromMs, toMs],
  );
  return TIMES.union([expired, TIMES.complement(TIMES.of([...held, [first * DAY_MS, TIMES.beyond]]))]);
}

/** Namespaces share a read where they agree on its columns and times. Undefined if none of them is attached. */
export function readsWithin(
  state: State,
  namespaces: readonly Namespace[],
  wanted: RangeSet<number>,
  nowMs: number,
): OldRead[] | undefined {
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
    .flatMap((all) => cutIntoRuns(all, () => 1, READ_NAMESPACES_MAX))
    .map((some) => {
      const { attachment, attached, times } = some[0] as (typeof some)[number];
      const columns = columnsIn(attachment, attached);
      return { attachment, columns, times, namespaces: some.map((own) => own.attached) };
    });
}

function indexesIn({ index1 }: Bounds): Bytes[] | undefined {
  const values = index1.map(([from]) => from);
  const arePushed =
    index1.every(([from, to]) => to === successor(from) && isSameOnOldServer(from)) &&
    values.join("', '").length <= INDEX_BYTES_MAX;
  return arePushed ? values : undefined;
}

export function* attachedReadsOf(
  state: State,
  { namespaces, bounds, onlyIndex }: Choice,
  nowMs: number,
  rowsMax: number | undefined,
): Sliced<OldRead[] | undefined> {
  const attached = yield* slicedFilter(namespaces, (namespace) => attachedOf(state, namespace) !== undefined);
  if (attached.length === 0) return undefined;
  const time = isEmpty(bounds) ? [] : bounds.time;
  const wanted = time.length > RANGES_MAX ? TIMES.of([[time[0]?.[0] ?? 0, time.at(-1)?.[1] ?? 0]]) : time;
  const indexes = indexesIn(bounds);
  const runs = cutIntoRuns(attached, () => 1, READ_NAMESPACES_MAX);
  const reads = yield* slicedMap(runs, (some) => readsWithin(state, some, wanted, nowMs) ?? []);
  return reads
    .flat()
    .filter((read) => columnFor(read, 'index1') !== undefined || overlaps(bounds.index1, '', ''))
    .map((read) => {
      const showsAll =
        (onlyIndex === undefined || indexes !== undefined) &&
        read.namespaces.every(({ erasures }) => erasures.length === 0);
      return { ...read, indexes, rowsMax: showsAll ? rowsMax : undefined };
    });
}

/** How many rows a look at a table needs, as in `SELECT * FROM web LIMIT 10`. Undefined for any other query. */
export function firstRowsOf(query: Query, table: TableName): number | undefined {
  if (query.kind !== 'select' || query.from !== table) return undefined;
  const { items, joins, orderBy, limit, isDistinct, where, groupBy: keys, having, qualify, limitBy } = query;
  const isLook =
    query.with.length + joins.length + orderBy.length === 0 &&
    !(isDistinct || where || keys || having || qualify || limitBy || limit?.offset) &&
    items.every((item) => ['identifier', 'star'].includes(withoutAlias(item).kind));
  const count = limit?.count?.kind === 'number' ? limit.count.text : '';
  return isLook && /^[1-9]\d{0,8}$/.test(count) ? Number(count) : undefined;
}
