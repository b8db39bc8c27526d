/** A Parquet file as a table of the engine. */
import { symlink } from 'node:fs/promises';
import { resolve } from 'node:path';
import { selectBytes } from '../../base/engine/engine.js';
import { quoteName, quoteText } from '../../base/engine/quote.js';
import { streamResult } from '../../base/engine/result-stream.js';
import { type Input, readBytes, spool } from '../files/input.js';
import { cannotImport } from '../files/refusal.js';
import type { Scratch } from '../files/scratch.js';
import { hideUnknownTypes, type ParquetLeaf, readLeaves } from './parquet-footer.js';

// One thread keeps the rows in order. The JSON settings keep NaN, decimals and invalid UTF-8 from being
// silently changed.
const SETTINGS = `SETTINGS max_threads = 1, max_parsing_threads = 1, input_format_parquet_preserve_order = 1,
  input_format_parquet_max_block_size = 8192, output_format_parallel_formatting = 0, date_time_output_format = 'iso',
  output_format_json_quote_denormals = 1, output_format_json_quote_decimals = 1, output_format_json_validate_utf8 = 0,
  output_format_json_escape_forward_slashes = 0, input_format_parquet_enable_json_parsing = 0,
  input_format_parquet_local_time_as_utc = 0, describe_compact_output = 1, print_pretty_type_names = 0`;

/** The types in which to read the file's fields. */
export type Structure = readonly { readonly name: string; readonly sql: string }[];

export class ParquetFile {
  readonly leaves: readonly ParquetLeaf[];
  readonly #scratch: Scratch;
  readonly #name: string;
  readonly #settings: string;

  private constructor(scratch: Scratch, name: string, leaves: readonly ParquetLeaf[], settings: string) {
    this.leaves = leaves;
    this.#scratch = scratch;
    this.#name = name;
    this.#settings = settings;
  }

  static async open(input: Input, scratch: Scratch): Promise<ParquetFile> {
    let path = input.isGzipped ? await spool(readBytes(input), scratch) : resolve(input.path);
    const leaves = await readLeaves(path);
    if (typeof leaves === 'string') throw cannotImport(input.name, leaves);
    let settings = SETTINGS;
    if (leaves.some(({ unknownTypeAt }) => unknownTypeAt !== undefined)) {
      if (!input.isGzipped) path = await spool(readBytes(input), scratch);
      await hideUnknownTypes(path, leaves);
      settings += ', input_format_parquet_allow_geoparquet_parser = 0';
    }
    const link = scratch.newFile();
    await symlink(path, link.path);
    return new ParquetFile(scratch, link.name, leaves, settings);
  }

  /** Without a structure, the engine chooses the types. */
  table(structure?: Structure): string {
    const types = structure?.map(({ name, sql }) => `${quoteName(name)} ${sql}`).join(', ');
    return `file('${this.#name}', Parquet${types === undefined ? '' : `, ${quoteText(types)}`})`;
  }

  async ask<Row>(sql: string): Promise<Row[]> {
    return JSON.parse(
      String(await selectBytes(this.#scratch.engine, `${sql} ${this.#settings}`, 'JSONCompact')),
    ).data;
  }

  /** Gives the result as lines, each a JSON array. A chunk may end anywhere. */
  async *lines(sql: string): AsyncGenerator<Buffer> {
    const stop = new AbortController();
    const statement = `${sql} ${this.#settings}`;
    const body = await streamResult(
      (output) =>
        this.#scratch.engine.select(statement, 'JSONCompactEachRow', output, { signal: stop.signal }),
      () => stop.abort(),
    );
    yield* body;
  }
}
