import type { Sliced } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import { type BlockForm, encodeBlockFile, type LoggedBlock } from '../../storage/parts/logged-block.js';
import { type BlockSource, blocksTableSql, FENCE } from '../../storage/parts/scan-sql.js';
import { bareColumnSql, blockColumnSql, isInRow, isTypedColumn } from '../../storage/parts/stored-columns.js';
import type { ActiveQuery } from './active-query.js';
import type { HeadFiles, Lease } from './head-files.js';
import { pruneHead } from './prune.js';
import { erasureFilters, recordColumns, rowFilters, selectList } from './scan-select.js';
import {
  type NameSql,
  READY,
  type ReadContext,
  type Readiness,
  type Selection,
  type TableScan,
  type TableSource,
} from './table-source.js';

/** Up to this size, the engine reads rows from its statement as quickly as from a file, and no busy disk is waited for. */
const INLINE_BYTES_MAX = 16 * 1024;

export interface HeadSelection extends Selection {
  readonly scan: TableScan;
  readonly chunks: readonly LoggedBlock[];
}

/** One query's rows in the head. The engine reads them from scratch files, or from the statement if they are few or it is remote. */
export class HeadSource implements TableSource<HeadSelection> {
  readonly #files: HeadFiles;
  readonly #query: ActiveQuery;
  readonly #opened = new Map<TableScan, BlockSource>();
  readonly #lease: Lease = [];

  constructor(files: HeadFiles, query: ActiveQuery) {
    this.#files = files;
    this.#query = query;
  }

  *select(scan: TableScan, snapshot: Snapshot): Sliced<HeadSelection> {
    const { blocks, rows } = yield* pruneHead(snapshot, scan.namespaces, scan.bounds, scan.hint?.seqAfter);
    return {
      scan,
      chunks: blocks,
      countRows: () => rows,
      printSelects: (nameSql) => this.#printSelects(scan, nameSql, blocks),
    };
  }

  /** The head is in memory, so there is never anything to wait for. */
  check(): Readiness {
    return READY;
  }

  async open(selections: readonly HeadSelection[], { remote }: ReadContext): Promise<void> {
    const { actor, signal, trace } = this.#query;
    const isInline = remote !== undefined || fitsInline(selections);
    for (const { scan, chunks } of selections) {
      if (chunks.length === 0) continue;
      signal.throwIfAborted();
      const form = chooseBlockForm(scan);
      const blocks = isInline
        ? Buffer.concat(encodeBlockFile(chunks, form))
        : await trace.steps.during('disk', () => this.#files.place(actor.tenant, chunks, form, this.#lease));
      this.#opened.set(scan, blocks);
    }
  }

  /** It can be opened again afterwards. */
  release(): void {
    this.#files.release(this.#lease.splice(0));
    this.#opened.clear();
  }

  *#printSelects(scan: TableScan, nameSql: NameSql, blocks: readonly LoggedBlock[]): Sliced<string[]> {
    const source = this.#opened.get(scan);
    if (source === undefined) return [];
    yield;
    const form = chooseBlockForm(scan);
    const read = form === 'bare' ? bareColumnSql : blockColumnSql;
    const table = blocksTableSql(source, form);
    const filters = [...rowFilters(scan, blocks, read), ...erasureFilters(scan, read)];
    const where = filters.length > 0 ? ` WHERE ${filters.join(' AND ')} ${FENCE}` : '';
    return [`SELECT ${selectList(scan, nameSql, read)} FROM ${table}${where}`];
  }
}

/** Rows that the query may not see stay out of its statement, which an error might quote. */
function fitsInline(selections: readonly HeadSelection[]): boolean {
  let bytes = 0;
  for (const { scan, chunks } of selections) {
    if (scan.onlyIndex !== undefined || scan.erased.length > 0) return false;
    for (const { data } of chunks) {
      bytes += data.length;
      if (bytes > INLINE_BYTES_MAX) return false;
    }
  }
  return true;
}

/** Bare rows are quicker for the engine to plan and to read. They lack the columns of a block's header, such as `_seq`. */
function chooseBlockForm(scan: TableScan): BlockForm {
  const used = new Set<string>();
  const read = recordColumns(used);
  selectList(scan, () => (scan.namespaces.length > 1 ? read('_namespace_id') : ''), read);
  erasureFilters(scan, read);
  if ([...used].some(isTypedColumn)) return 'tailed';
  return [...used].every((column) => isInRow(column)) ? 'bare' : 'whole';
}
