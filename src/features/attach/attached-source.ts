import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, shown } from '../../base/errors/wording.js';
import { type Sliced, slicedMap } from '../../base/jobs/slices.js';
import { timeText } from '../../base/model/time.js';
import { ticketOf } from '../../db/access/actor.js';
import type { ActiveQuery } from '../../db/query/active-query.js';
import { ANY_EXTENT } from '../../db/query/bounds-sql.js';
import { TIMES } from '../../db/query/range-set.js';
import { recordColumns, rowFilters, selectList } from '../../db/query/scan-select.js';
import {
  type AttachedSelection,
  type NameSql,
  READY,
  type Readiness,
  type TableScan,
  type TableSource,
} from '../../db/query/table-source.js';
import type { Snapshot, StoreWith } from '../../storage/interfaces.js';
import { SCRATCH_DIRECTORY } from '../../storage/parts/part.js';
import { FENCE } from '../../storage/parts/scan-sql.js';
import type { Read } from '../../storage/state/erased-rows.js';
import { planScanReads } from './attached-reads.js';
import { fetchedColumnSql, fetchedTableSql, shownSql } from './upstream/fetched-sql.js';
import { requireSpareRoom } from './upstream/spare-room.js';
import { type UpstreamRead, withOnly } from './upstream/upstream-read.js';
import { UpstreamError } from './upstream/upstream-request.js';
import type { UpstreamServers } from './upstream/upstream-servers.js';
import { fetchSql } from './upstream/upstream-sql.js';

/** The disk's free space is checked after each so many bytes. */
const UNCHECKED_BYTES_MAX = 16 * 1024 * 1024;
/** Fetched rows are not counted. Their number is estimated as if each were this short. */
const FETCHED_ROW_BYTES = 8;

interface UpstreamSelection extends AttachedSelection {
  readonly reads: readonly UpstreamRead[];
}

/** The answer to one read, in a scratch file. */
interface FetchedFile {
  readonly path: string;
  bytes: number;
}

const keyOf = (read: UpstreamRead): string => `${read.attachment.id} ${fetchSql(read)}`;

/**
 * One query's rows in attached tables. They are fetched into scratch files between two of its turns, so the engine never
 * sees a credential or waits for another server.
 */
export class AttachedSource implements TableSource<UpstreamSelection> {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #servers: UpstreamServers;
  readonly #query: ActiveQuery;
  readonly #files = new Map<string, FetchedFile>();
  #bytes = 0;

  constructor(store: StoreWith<'env' | 'metastore'>, servers: UpstreamServers, query: ActiveQuery) {
    this.#store = store;
    this.#servers = servers;
    this.#query = query;
  }

  *select(scan: TableScan, { state }: Snapshot, nowMs: number): Sliced<UpstreamSelection> {
    const mayBeAttached = scan.hint === undefined && state.attachments.size > 0;
    const planned = mayBeAttached ? yield* planScanReads(state, scan, nowMs) : undefined;
    const reads = yield* slicedMap(planned ?? [], (read) => withNeededColumns(scan, read));
    return {
      reads,
      chunks: reads.flatMap(({ namespaces }) => namespaces),
      times: planned && TIMES.union(planned.map(({ times }) => times)),
      countRows: () => reads.reduce((sum, read) => sum + this.#fileOf(read).bytes / FETCHED_ROW_BYTES, 0),
      printSelects: (nameSql) => this.#printSelects(scan, nameSql, reads),
    };
  }

  check(selections: readonly UpstreamSelection[]): Readiness {
    const missing = selections.flatMap(({ reads }) => reads).filter((read) => !this.#files.has(keyOf(read)));
    return missing.length === 0 ? READY : { kind: 'need', fetch: () => this.#fetchAll(missing) };
  }

  /** A file that cannot be removed now goes at the next start. */
  async release(): Promise<void> {
    const { host, root } = this.#store.env;
    for (const { path } of this.#files.values()) await host.disk.remove(join(root, path)).catch(() => {});
  }

  #fileOf(read: UpstreamRead): FetchedFile {
    return this.#files.get(keyOf(read)) as FetchedFile;
  }

  #printSelects(scan: TableScan, nameSql: NameSql, reads: readonly UpstreamRead[]): Sliced<string[]> {
    const withRows = reads.filter((read) => this.#fileOf(read).bytes > 0);
    return slicedMap(withRows, (read) => {
      const columnSql: Read = (column) => fetchedColumnSql(read, column);
      const filters = [...rowFilters(scan, [ANY_EXTENT], columnSql), shownSql(read, columnSql)];
      const table = fetchedTableSql(read, this.#fileOf(read).path);
      return `SELECT ${selectList(scan, nameSql, columnSql)} FROM ${table} WHERE ${filters.join(' AND ')} ${FENCE}`;
    });
  }

  async #fetchAll(reads: readonly UpstreamRead[]): Promise<void> {
    this.#query.trace.steps.enter('attached');
    for (const read of reads) {
      if (this.#files.has(keyOf(read))) continue;
      await this.#fetch(read).catch((error: unknown) => {
        throw error instanceof UpstreamError ? this.#explain(read, error) : error;
      });
    }
  }

  async #fetch(read: UpstreamRead): Promise<void> {
    const { env, metastore } = this.#store;
    const { host, root, settings } = env;
    const { actor, signal } = this.#query;
    const caller = { ...ticketOf(actor, metastore.applied), signal };
    const fetched = {
      path: `${SCRATCH_DIRECTORY}/${host.random.bytes(12).toString('hex')}.fetched`,
      bytes: 0,
    };
    this.#files.set(keyOf(read), fetched);
    const file = await host.disk.open(join(root, fetched.path), 'create');
    try {
      for await (const piece of this.#servers.fetch(read, caller)) {
        this.#bytes += piece.length;
        if (this.#bytes > settings.attachedBytesMax)
          throw new TallyhouseError(
            'too-large',
            `The query needs over ${byteSize(settings.attachedBytesMax)} from an attached table. Ask for less time, or fewer columns.`,
          );
        if (this.#bytes % UNCHECKED_BYTES_MAX < piece.length)
          await requireSpareRoom(env, UNCHECKED_BYTES_MAX);
        await file.write([piece], fetched.bytes);
        fetched.bytes += piece.length;
      }
    } finally {
      await file.close();
    }
  }

  /** Only an admin may learn the server's address and its message, which can quote other tenants' values. */
  #explain({ attachment }: UpstreamRead, error: UpstreamError): TallyhouseError {
    const rows = `The rows before ${timeText(attachment.cutoverMs)} are in`;
    const forAdmin = new TallyhouseError(
      'unavailable',
      `${rows} the attached table ${shown(attachment.id)}. ${error.message}`,
    );
    if (this.#query.actor.admin) return forAdmin;
    const message = `${rows} an attached table, which cannot be read now. A query of later rows does not need it.`;
    return new TallyhouseError('unavailable', message, {}, forAdmin);
  }
}

/** Finds the needed columns by printing the clauses of the SELECT, and noting what they read. */
function withNeededColumns(scan: TableScan, read: UpstreamRead): UpstreamRead {
  const needed = new Set<string>();
  const record = recordColumns(needed);
  selectList(scan, () => record('_namespace_id'), record);
  rowFilters(scan, [ANY_EXTENT], record);
  shownSql(read, record);
  return withOnly(read, needed);
}
