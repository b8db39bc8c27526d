import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { isNamespaceName } from '../../base/model/row.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import type { Attachment, PartitionRows } from '../../storage/state/attachments.js';
import { latestTime } from './survey.js';
import type { Ask } from './upstream/old-servers.js';
import { oldNamespaceSql, oldTableSql, oldTimesSql } from './upstream/old-sql.js';

const PAIRS_MAX = 200_000;

/** What an old table has from `fromMs` up to its cut-over. That is within one day, and the rest of the time is empty. */
export interface Census {
  readonly fromMs: number;
  /** The end of that day, or the cut-over. */
  readonly lastMs: number;
  /** Of valid names only, as `partitionRows` is. */
  readonly rowsByName: ReadonlyMap<string, number>;
  readonly partitionRows: PartitionRows;
  readonly invalidRows: number;
}

async function censusOfDay(
  ask: Ask,
  attachment: Attachment,
  day: number,
  firstMs: number,
): Promise<Census | undefined> {
  const [fromMs, lastMs] = [
    Math.max(day * DAY_MS, firstMs),
    Math.min((day + 1) * DAY_MS, attachment.cutoverMs),
  ];
  const keys = `materialize(${oldNamespaceSql(attachment)}), ${attachment.hasPartitions ? '_partition_id' : "materialize('')"}`;
  const from = `${oldTableSql(attachment)} WHERE ${oldTimesSql(attachment, [[fromMs, lastMs]])}`;
  const found = await ask(
    attachment,
    `SELECT ${keys}, toString(count()) FROM ${from} GROUP BY ${keys} LIMIT ${PAIRS_MAX + 1}`,
  );
  if (found.length > PAIRS_MAX)
    throw new TallyhouseError(
      'too-large',
      `One day may have ${count(PAIRS_MAX, 'pair')} of a namespace and a partition.`,
    );
  if (found.length === 0) return undefined;
  const [rowsByName, partitions] = [new Map<string, number>(), new Map<string, number>()];
  let invalidRows = 0;
  for (const [name = '', partition = '', rows] of found) {
    if (isNamespaceName(name)) {
      rowsByName.set(name, (rowsByName.get(name) ?? 0) + Number(rows));
      partitions.set(partition, (partitions.get(partition) ?? 0) + Number(rows));
    } else invalidRows += Number(rows);
  }
  return {
    fromMs,
    lastMs,
    rowsByName,
    partitionRows: attachment.hasPartitions ? [...partitions] : [],
    invalidRows,
  };
}

/** Of the last day before the cut-over that has rows from `firstMs` on. Only an empty day costs a search of the older ones. */
export async function nextCensus(
  ask: Ask,
  attachment: Attachment,
  firstMs: number,
): Promise<Census | undefined> {
  const last = await censusOfDay(ask, attachment, dayOf(attachment.cutoverMs - 1), firstMs);
  if (last !== undefined) return last;
  const latestMs = await latestTime(ask, attachment, [[firstMs, attachment.cutoverMs]]);
  if (latestMs === undefined) return undefined;
  const census = await censusOfDay(ask, attachment, dayOf(latestMs), firstMs);
  if (census !== undefined) return census;
  throw new TallyhouseError(
    'conflict',
    'The table lost a day just as it was to be copied. Run the backfill again.',
  );
}
