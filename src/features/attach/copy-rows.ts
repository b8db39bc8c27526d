/** Copies one read of an upstream table into parts that no entry names yet, and checks both steps: the fetch and the write. */

import { join } from 'node:path';
import { selectBytes } from '../../base/engine/engine.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { parseTypedSlot } from '../../base/model/column-types.js';
import { ZEROS_SET } from '../../base/model/slot-set.js';
import { dateOf, dayOf } from '../../base/model/time.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { fillOfOwn } from '../../storage/parts/fill.js';
import { type Part, SCRATCH_DIRECTORY } from '../../storage/parts/part.js';
import { PartReads } from '../../storage/parts/part-reads.js';
import { filesTableSql } from '../../storage/parts/scan-sql.js';
import { slotSetOfTargets } from './adoption.js';
import { ATTACHED_SEQ, type OldColumn } from './records.js';
import { cutIntoPieces } from './row-pieces.js';
import { describeDifference, sumTotals, type Totals, totalsSql } from './totals.js';
import { fetchedColumnSql, fetchedTableSql, rawColumnSql, shownSql } from './upstream/fetched-sql.js';
import { requireSpareRoom } from './upstream/spare-room.js';
import { isText, type UpstreamRead } from './upstream/upstream-read.js';
import type { Caller, UpstreamServers } from './upstream/upstream-servers.js';
import { upstreamRowsSql, upstreamValueSql } from './upstream/upstream-sql.js';

/** What the log's encoding adds to the values of a row. */
const ROW_OVERHEAD_BYTES = 8;
const PIECE_BYTES_MAX = 64 * 1024 * 1024;

export type BackfillStore = StoreWith<'env' | 'metastore' | 'parts' | 'budget'>;

export interface BackfillContext {
  readonly store: BackfillStore;
  readonly servers: UpstreamServers;
  readonly caller: Caller;
}

interface CopyContext extends BackfillContext {
  /** Takes over new parts, which are on the disk. */
  keep(parts: readonly Part[]): void;
}

const storedNameOf = ({ slot }: OldColumn): string =>
  slot === 'namespace' ? '_namespace_id' : slot === 'timestamp' ? '_timestamp_ms' : slot;

const dayOfRead = ({ times }: UpstreamRead): number => dayOf(times[0]?.[0] ?? 0);

async function selectRows({ store, caller }: CopyContext, sql: string): Promise<string[][]> {
  const json = await selectBytes(store.parts.engine, sql, 'JSONCompact', { signal: caller.signal });
  return JSON.parse(String(json)).data;
}

/** Returns the totals of the piece as it was fetched. */
async function writePiece(context: CopyContext, read: UpstreamRead, path: string): Promise<Totals> {
  const { store, caller } = context;
  const { columns } = read;
  const value = (column: string): string => fetchedColumnSql(read, column);
  const table = fetchedTableSql(read, path);
  const shown = shownSql(read, value);
  const storedTotalsSql = (stored: (column: string) => string, condition?: string): string =>
    totalsSql(
      columns,
      (column) => {
        const sql = stored(storedNameOf(column));
        return isText(column.slot) ? `ifNull(toString(${sql}), '')` : `toFloat64(${sql})`;
      },
      condition,
    );
  const sizes = columns.map(({ slot }) =>
    slot === 'namespace' ? 0 : isText(slot) ? `1 + length(${rawColumnSql(slot)})` : 8,
  );
  const found = await selectRows(
    context,
    `SELECT ${value('_namespace_id')} AS id, sumIf(${[ROW_OVERHEAD_BYTES, ...sizes].join(' + ')}, (${shown}) AS is_shown), ` +
      `${storedTotalsSql(value, 'is_shown')}, ${totalsSql(columns, ({ slot }) => rawColumnSql(slot))} FROM ${table} GROUP BY id ORDER BY id`,
  );
  const fill = fillOfOwn(columns.flatMap(({ slot }) => parseTypedSlot(slot) ?? []));
  const zeros = columns.some(({ slot }) => slot.startsWith('double')) ? ZEROS_SET : 0;
  const slice = {
    day: dayOfRead(read),
    seqMin: ATTACHED_SEQ,
    seqMax: ATTACHED_SEQ,
    inputs: [],
    slots: slotSetOfTargets(columns.map(({ slot }) => slot)) + zeros,
    ...(fill && { fill }),
  };
  const plans = found
    .filter(([, , rows]) => Number(rows) > 0)
    .map(([id, bytes, rows]) => [
      { ...slice, namespaceId: Number(id), rawBytes: Number(bytes), rows: Number(rows) },
    ]);
  const totalsFrom = (start: number): Totals =>
    sumTotals(
      columns,
      found.map((row) => row.slice(start)),
    );
  if (plans.length > 0) {
    // It shares the merges' engine, and is measured with them.
    const order = { job: 'merge', instruments: store.env.instruments, signal: caller.signal } as const;
    const parts = await store.parts.writer.writeSelected(plans, order, (stored) => {
      // The fetched rows are read as a part in which each typed slot has a column of its own.
      const fetched = new PartReads(plans.flat());
      const list = fetched.rewriteSql(stored);
      const values = Array.from(fetched.used, (name) => `${value(name)} AS ${name}`);
      return `SELECT ${list} FROM (SELECT ${values.join(', ')} FROM ${table} WHERE ${shown})`;
    });
    context.keep(parts);
    const reads = new PartReads(parts.flatMap(({ sections }) => sections.flatMap(({ slices }) => slices)));
    const totals = storedTotalsSql(reads.read);
    const keys = parts.map(({ file }) => file.key);
    const written = await selectRows(
      context,
      `SELECT ${totals} FROM ${filesTableSql(keys, [...reads.used])}`,
    );
    const difference = describeDifference(columns, totalsFrom(2), sumTotals(columns, written));
    if (difference !== undefined) throw new Error(`The parts of a backfill have ${difference}`);
  }
  // Each row found has the id, the bytes, the totals of the rows that are shown, and then these.
  return totalsFrom(3 + columns.length);
}

/** Returns the function that releases the room. */
async function reserveRoom(store: BackfillStore, bytes: number): Promise<() => void> {
  const { budget } = store;
  await requireSpareRoom(store.env, 2 * bytes);
  if (budget.isSet) await budget.refresh();
  // Over the budget, a sweep would evict the oldest days first, which are the ones that were just copied.
  if (budget.isSet && !budget.fits(budget.headroomBytes + bytes))
    throw new TallyhouseError(
      'over-share',
      'The disk budget has no room for more of the backfill. Raise it, or let the table age out.',
    );
  return budget.reserve(bytes);
}

export const changedWhileCopied = (read: UpstreamRead, difference: string): TallyhouseError =>
  new TallyhouseError(
    'conflict',
    `The copy of ${dateOf(dayOfRead(read))} has ${printable(difference)}, so the table changed meanwhile. That day was not stored; run the backfill again.`,
  );

/** The read must lie within one day. Returns how many rows the table has for it, erased ones included. */
export async function copyRows(context: CopyContext, read: UpstreamRead): Promise<number> {
  const { store, servers, caller } = context;
  const { host, root, settings } = store.env;
  const { columns } = read;
  const pieceBytes = Math.min(settings.flushBytes, store.budget.headroomBytes / 4, PIECE_BYTES_MAX);
  let fetched = sumTotals(columns, []);
  for await (const piece of cutIntoPieces(servers.fetch(read, caller), read, pieceBytes)) {
    const path = `${SCRATCH_DIRECTORY}/${host.random.bytes(12).toString('hex')}.fetched`;
    const release = await reserveRoom(
      store,
      piece.reduce((sum, chunk) => sum + chunk.length, 0),
    );
    try {
      await host.disk.write(join(root, path), piece);
      fetched = sumTotals(columns, [fetched, await writePiece(context, read, path)]);
    } finally {
      await host.disk.remove(join(root, path)).catch(() => {});
      release();
    }
  }
  const sql = `SELECT ${totalsSql(columns, upstreamValueSql)} FROM ${upstreamRowsSql(read)}`;
  const expected = sumTotals(columns, await servers.queryAs(caller)(read.attachment, sql));
  const difference = describeDifference(columns, expected, fetched);
  if (difference !== undefined) throw changedWhileCopied(read, difference);
  return Number(expected[0]);
}
