import { quoteText } from '../../base/engine/quote.js';
import type { Attachment } from './records.js';
import type { OldPartition } from './results.js';
import { unlessRefused } from './survey.js';
import type { QueryUpstream } from './upstream/upstream-servers.js';
import { upstreamTableSql } from './upstream/upstream-sql.js';

const LISTED_MAX = 200_000;

/**
 * The partitions that a backfill has reached. One is safe to drop only if it has exactly the rows that backfills have counted
 * in it. A late row, a row after the cut-over, or one without a valid namespace makes it unsafe. Null if the server does not tell.
 */
export async function reachedPartitions(
  query: QueryUpstream,
  attachment: Attachment,
): Promise<OldPartition[] | null> {
  if (!attachment.hasPartitions) return null;
  const isThisTable = `database = ${quoteText(attachment.database)} AND table = ${quoteText(attachment.table)}`;
  const found = await query(
    attachment,
    `SELECT partition_id, any(partition), toString(sum(rows)) FROM system.parts WHERE active AND ${isThisTable} ` +
      `GROUP BY partition_id ORDER BY partition_id LIMIT ${LISTED_MAX}`,
  ).catch(unlessRefused);
  if (found === undefined) return null;
  const settled = new Map(attachment.settledRows);
  return found.flatMap(([id = '', partition = '', rows]) => {
    const settledRows = settled.get(id);
    if (settledRows === undefined) return [];
    const drop = `ALTER TABLE ${upstreamTableSql(attachment)} DROP PARTITION ID ${quoteText(id)}`;
    return {
      id,
      partition,
      rows: Number(rows),
      settledRows,
      dropSql: Number(rows) === settledRows ? drop : null,
    };
  });
}
