import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { selectBytes } from '../../base/engine/engine.js';
import { quoteName, quoteText } from '../../base/engine/quote.js';
import { streamResult } from '../../base/engine/result-stream.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { DAY_MS } from '../../base/model/time.js';
import { refusal } from '../../formats/files/refusal.js';
import { Scratch } from '../../formats/files/scratch.js';
import { SLOTS_COLUMN } from '../../formats/files/slots-column.js';
import { chooseColumns, type ExportColumn } from './columns.js';
import { LineMaker } from './line-maker.js';
import { aliasAt, describeTable, type ExportSource, fetchPage, planPages, type Range } from './pages.js';
import { csvFormat, ndjsonFormat, type TextFormat } from './text-formats.js';

export const EXPORT_FORMATS = ['parquet', 'ndjson', 'csv'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

const PAGE_ROWS = 500_000;
/** A page of a namespace with more columns than this has fewer rows, since it is sorted in memory. */
const USUAL_WIDTH = 40;
const READ_BYTES = 1024 * 1024;
// One thread keeps the rows in order.
const PARQUET_SETTINGS = `SETTINGS max_threads = 1, max_parsing_threads = 1, input_format_parquet_preserve_order = 1,
  output_format_parquet_compression_method = 'zstd', output_format_parquet_string_as_string = 1`;

export interface ExportOptions extends Partial<Range> {
  readonly format: ExportFormat;
  readonly pageRows?: number;
  readonly onProgress?: (share: number) => void;
}

/** Yields the bytes of one exported file. `rows` is final once they have all been read. */
export class Export implements AsyncIterable<Buffer | string> {
  rows = 0;
  readonly columns: readonly ExportColumn[];
  readonly #source: ExportSource;
  readonly #namespace: string;
  readonly #pages: readonly Range[];
  /** The slot or the type of each name as JSON, such as `{"path":"blob2","ok":"boolean"}`. Undefined if it has none. */
  readonly #names: string | undefined;
  readonly #options: ExportOptions;

  private constructor(source: ExportSource, plan: Plan, options: ExportOptions) {
    this.columns = plan.columns;
    this.#source = source;
    this.#namespace = plan.namespace;
    this.#pages = plan.pages;
    this.#names = plan.names;
    this.#options = options;
  }

  static async of(source: ExportSource, namespace: string, options: ExportOptions): Promise<Export> {
    const { fromMs = 0, toMs = Math.max(fromMs, Date.now()) + 366 * DAY_MS } = options;
    if (fromMs >= toMs) throw refusal('--from must be before --to.');
    const info = await source.namespace(namespace);
    if (info === undefined)
      throw new TallyhouseError('not-found', `There is no namespace ${shown(namespace)}.`);
    const given = { ...info.columns, ...info.types };
    const width = Object.keys(given).length;
    const { pageRows = Math.ceil((PAGE_ROWS * USUAL_WIDTH) / Math.max(width, USUAL_WIDTH)) } = options;
    const { pages, used } = await planPages(source, info, { fromMs, toMs }, pageRows);
    const names = width > 0 ? JSON.stringify(given) : undefined;
    // Even an export without rows gets one page, since a Parquet file takes its schema from it.
    const plan = {
      namespace,
      names,
      columns: chooseColumns(info, used, await describeTable(source, namespace), options.format),
      pages: pages.length > 0 ? pages : [{ fromMs, toMs }],
    };
    return new Export(source, plan, options);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer | string> {
    const scratch = new Scratch();
    try {
      const { format } = this.#options;
      if (format === 'parquet') yield* this.#parquet(scratch);
      else
        yield* this.#text((format === 'csv' ? csvFormat : ndjsonFormat)(this.columns, this.#names), scratch);
    } finally {
      await scratch.close();
    }
  }

  /** Each page goes to disk first, so a slow reader cannot make a query run out of time. */
  async *#savedPages(format: string, scratch: Scratch): AsyncGenerator<{ name: string; path: string }> {
    for (const [at, page] of this.#pages.entries()) {
      const files: { name: string; path: string }[] = [];
      await fetchPage(
        this.#source,
        { namespace: this.#namespace, columns: this.columns, format },
        page,
        async (body) => {
          const file = scratch.newFile();
          await pipeline(body, createWriteStream(file.path, { mode: 0o600 }));
          files.push(file);
        },
      );
      yield* files;
      this.#options.onProgress?.((at + 1) / this.#pages.length);
    }
  }

  async *#text(format: TextFormat, scratch: Scratch): AsyncGenerator<Buffer | string> {
    const types = this.columns.map(({ type }) => type);
    const maker = new LineMaker(format, types);
    yield format.header;
    for await (const { path } of this.#savedPages('JSONCompactEachRow', scratch)) {
      yield* maker.linesOf(createReadStream(path, { highWaterMark: READ_BYTES }));
      this.rows = maker.lines;
      await rm(path);
    }
  }

  async *#parquet(scratch: Scratch): AsyncGenerator<Buffer> {
    const files: string[] = [];
    for await (const { name } of this.#savedPages('Parquet', scratch)) files.push(quoteText(name));
    const table = `file([${files}], Parquet)`;
    this.rows = Number(
      String(await selectBytes(scratch.engine, `SELECT count() FROM ${table}`, 'TabSeparated')),
    );
    const list = this.columns.map(({ name }, at) => `${aliasAt(at)} AS ${quoteName(name)}`);
    if (this.#names !== undefined)
      list.push(`if(rowNumberInAllBlocks() = 0, ${quoteText(this.#names)}, '') AS ${SLOTS_COLUMN}`);
    const stop = new AbortController();
    const sql = `SELECT ${list} FROM ${table} ${PARQUET_SETTINGS}`;
    yield* await streamResult(
      (output) => scratch.engine.select(sql, 'Parquet', output, { signal: stop.signal }),
      () => stop.abort(),
    );
  }
}

interface Plan {
  readonly namespace: string;
  readonly names: string | undefined;
  readonly columns: readonly ExportColumn[];
  readonly pages: readonly Range[];
}
