/** Copies one read of an old table into parts that no entry names yet, and checks both steps: the fetch and the write. */

import { join } from 'node:path';
import { selectBytes } from '../../base/engine/engine.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { dateOf, dayOf } from '../../base/model/time.js';
import type { Part } from '../../storage/parts/part.js';
import { SCRATCH_DIRECTORY } from '../../storage/parts/part.js';
import { filesTableSql } from '../../storage/parts/scan-sql.js';
import type { OldColumn } from '../../storage/state/attachments.js';
import { ATTACHED_SEQ } from '../../storage/state/attachments.js';
import type { Workshop } from '../../storage/workshop.js';
import { slotSetOfTargets } from './adoption.js';
import { piecesOf } from './row-pieces.js';
import type { Totals } from './totals.js';
import { differenceOf, sumOfTotals, totalsSql } from './totals.js';
import { fetchedColumnSql, fetchedTableSql, rawColumnSql, shownSql } from './upstream/fetched-sql.js';
import type { OldRead } from './upstream/old-read.js';
import { isText } from './upstream/old-read.js';
import type { Caller, OldServers } from './upstream/old-servers.js';
import { oldRowsSql, oldValueSql } from './upstream/old-sql.js';
import { requireSpareRoom } from './upstream/spare-room.js';

/** What the log's encoding has beside the values. */
const ROW_OVERHEAD_BYTES = 8;
const PIECE_BYTES_MAX = 64 * 1024 * 1024;

export interface Copying {
  readonly workshop: Workshop;
  readonly servers: OldServers;
  readonly caller: Caller;
  /** Takes over new parts, which are on the disk. */
  keep(parts: readonly Part[]): void;
}

const storedNameOf = ({ slot }: OldColumn): string =>
  slot === 'namespace' ? '_namespace_id' : slot === 'timestamp' ? '_timestamp_ms' : slot;

const dayOfRead = ({ times }: OldRead): number => dayOf(times[0]?.[0] ?? 0);

async function rowsOf({ workshop, caller }: Copying, sql: string): Promise<string[][]> {
  return JSON.parse(String(await selectBytes(workshop.engine, sql, 'JSONCompact', { signal: caller.signal })))
    .data;
}

/** Returns the totals of the piece as it was fetched. */
async function writePiece(copying: Copying, read: OldRead, path: string): Promise<Totals> {
  const { workshop, caller } = copying;
  const { columns } = read;
  const value = (column: string): string => fetchedColumnSql(read, column);
  const [table, shown] = [fetchedTableSql(read, path), shownSql(read, value)];
  const storedTotalsSql = (stored: (column: string) => string, condition?: string): string =>
    totalsSql(
      columns,
      (column) => `${isText(column.slot) ? 'toString' : 'toFloat64'}(${stored(storedNameOf(column))})`,
      condition,
    );
  const sizes = columns.map(({ slot }) =>
    slot === 'namespace' ? 0 : isText(slot) ? `1 + length(${value(slot)})` : 8,
  );
  const length = columns.length + 1;
  const found = await rowsOf(
    copying,
    `SELECT ${value('_namespace_id')} AS id, sumIf(${[ROW_OVERHEAD_BYTES, ...sizes].join(' + ')}, (${shown}) AS is_shown), ` +
      `${storedTotalsSql(value, 'is_shown')}, ${totalsSql(columns, ({ slot }) => rawColumnSql(slot))} FROM ${table} GROUP BY id ORDER BY id`,
  );
  const slice = {
    ...{ day: dayOfRead(read), seqMin: ATTACHED_SEQ, seqMax: ATTACHED_SEQ, inputs: [] },
    slots: slotSetOfTargets(columns.map(({ slot }) => slot)),
  };
  const plans = found
    .filter(([, , rows]) => Number(rows) > 0)
    .map(([id, bytes, rows]) => [
      { ...slice, namespaceId: Number(id), rawBytes: Number(bytes), rows: Number(rows) },
    ]);
  const totalsFrom = (start: number): Totals =>
    sumOfTotals(
      found.map((row) => row.slice(start)),
      length,
    );
  if (plans.length > 0) {
    // It shares the merges' engine, and is measured with them.
    const order = { job: 'merge', instruments: workshop.instruments, signal: caller.signal } as const;
    const parts = await workshop.writer.writeSelected(
      plans,
      order,
      (stored) =>
        `SELECT ${stored.map((name) => `${value(name)} AS ${name}`).join(', ')} FROM ${table} WHERE ${shown}`,
    );
    copying.keep(parts);
    const files = filesTableSql(
      parts.map(({ file }) => file.key),
      columns.map(storedNameOf),
    );
    const written = await rowsOf(copying, `SELECT ${storedTotalsSql(String)} FROM ${files}`);
    const difference = differenceOf(columns, totalsFrom(2), sumOfTotals(written, length));
    if (difference !== undefined) throw new Error(`The parts of a backfill have ${difference}`);
  }
  return totalsFrom(2 + length);
}

async function requireRoom(workshop: Workshop, bytes: number): Promise<void> {
  const { budget } = workshop;
  await requireSpareRoom(workshop, 2 * bytes);
  if (!budget.isSet) return;
  await budget.refresh();
  // A sweep would evict the oldest days first: just those that were copied.
  if (!budget.fits(budget.headroomBytes + bytes))
    throw new TallyhouseError(
      'over-share',
      'The disk budget has no room for more of the backfill. Raise it, or let the table age out.',
    );
}

export const changedWhileCopied = (read: OldRead, difference: string): TallyhouseError =>
  new TallyhouseError(
    'conflict',
    `The copy of ${dateOf(dayOfRead(read))} has ${printable(difference)}, so the table changed meanwhile. That day was not stored; run the backfill again.`,
  );

/** The read must lie within one day. Returns how many rows the table has for it, erased ones included. */
export async function copyRows(copying: Copying, read: OldRead): Promise<number> {
  const { workshop, servers, caller } = copying;
  const { host, root, settings, budget } = workshop;
  const length = read.columns.length + 1;
  const pieceBytes = Math.min(settings.flushBytes, budget.headroomBytes / 4, PIECE_BYTES_MAX);
  let fetched = sumOfTotals([], length);
  for await (const piece of piecesOf(servers.fetch(read, caller), read, pieceBytes)) {
    const path = `${SCRATCH_DIRECTORY}/${host.random.bytes(12).toString('hex')}.fetched`;
    await requireRoom(
      workshop,
      piece.reduce((sum, chunk) => sum + chunk.length, 0),
    );
    try {
      await host.disk.write(join(root, path), piece);
      fetched = sumOfTotals([fetched, await writePiece(copying, read, path)], length);
    } finally {
      await host.disk.remove(join(root, path)).catch(() => {});
    }
  }
  const sql = `SELECT ${totalsSql(read.columns, oldValueSql)} FROM ${oldRowsSql(read)}`;
  const expected = sumOfTotals(await servers.asking(caller)(read.attachment, sql), length);
  const difference = differenceOf(read.columns, expected, fetched);
  if (difference !== undefined) throw changedWhileCopied(read, difference);
  return Number(expected[0]);
}
