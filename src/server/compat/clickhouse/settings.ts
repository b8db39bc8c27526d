/** ClickHouse's settings, from the URL or from the end of a statement. None that would change an answer is ignored. */

import { CLICKHOUSE_SETTINGS } from '../../../api/dialect.js';
import { textOf } from '../../../base/engine/quote.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../../../base/errors/wording.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import { Cursor } from '../../../db/sql/cursor.js';
import { slicedTokenize } from '../../../db/sql/lexer.js';
import { refusal } from '../../../formats/files/refusal.js';
import { checkDatabase } from './table-name.js';

/** Settings that only tune a server, or that ask for what Tallyhouse always does. */
const IGNORED =
  `user password quota_key session_id session_timeout session_check close_session buffer_size stacktrace
  wait_end_of_query send_progress_in_http_headers http_headers_progress_interval_ms http_zlib_compression_level
  http_write_exception_in_output_format http_wait_end_of_query cancel_http_readonly_queries_on_client_close
  add_http_cors_header wait_for_async_insert wait_for_async_insert_timeout
  async_insert_busy_timeout_ms async_insert_busy_timeout_max_ms async_insert_max_data_size
  async_insert_max_query_number async_insert_busy_timeout_min_ms async_insert_use_adaptive_busy_timeout
  insert_distributed_one_random_shard distributed_foreground_insert
  insert_quorum insert_distributed_sync select_sequential_consistency max_threads max_block_size max_insert_threads
  max_insert_block_size max_partitions_per_insert_block priority log_comment log_queries use_query_cache
  query_cache_ttl date_time_input_format input_format_import_nested_json output_format_binary_write_json_as_string
  input_format_binary_read_json_as_string`.split(/\s+/);

/** These are always on here. Off, each would store other rows, so an INSERT with one off is refused. */
const ALWAYS_ON = [
  'input_format_null_as_default',
  'input_format_with_names_use_header',
  'input_format_defaults_for_omitted_fields',
];

const READ = [
  'query',
  'query_id',
  'default_format',
  'client_protocol_version',
  'compress',
  'decompress',
  'on_error',
  'columns',
  'readonly',
  'async_insert',
  'async_insert_deduplicate',
  'insert_deduplicate',
  'deduplicate_insert',
  ...ALWAYS_ON,
  ...Object.keys(CLICKHOUSE_SETTINGS),
];

const LISTED_SETTINGS_MAX = 500;

/** A map is kept as it was written, which is how the URL gives one too. */
function readValue(cursor: Cursor): string {
  const { at, kind } = cursor.peek();
  if (['number', 'string', 'word'].includes(kind)) return textOf(cursor.next().text);
  if (!cursor.take('{')) throw cursor.unexpected('a value');
  while (!cursor.take('}')) {
    if (cursor.next().kind === 'end') throw cursor.unexpected('"}"');
  }
  return cursor.sql.slice(at, cursor.peek(-1).end);
}

export class ClickHouseSettings {
  readonly params: Record<string, string> = Object.create(null);
  /** That of the connection. Undefined for `default`. */
  readonly database: string | undefined;
  readonly #values = new Map<string, string>();

  constructor(options: URLSearchParams, databaseInHeader: string | undefined) {
    this.database = checkDatabase(options.get('database') || databaseInHeader || undefined);
    for (const [name, value] of options) {
      if (name.startsWith('param_')) this.params[name.slice('param_'.length)] = value;
      else if (name !== 'database') this.#set(name, value);
    }
  }

  text(name: string): string | undefined {
    return this.#values.get(name) || undefined;
  }

  isOn(name: string, byDefault = false): boolean {
    const text = this.text(name);
    return text === undefined ? byDefault : !/^(0|false)$/i.test(text);
  }

  /** Undefined for 0, which to ClickHouse is no limit, and for a number too large to be one, such as JDBC's 2^63 - 1. */
  limit(name: string, factor = 1): number | undefined {
    const text = this.text(name) ?? '0';
    if (!/^\d{1,20}(\.\d+)?$/.test(text))
      throw refusal(`The setting ${name} must be a number, not ${shown(text)}.`);
    return Number(text) >= 1e15 ? undefined : Math.ceil(Number(text) * factor) || undefined;
  }

  /** Refuses an INSERT under `readonly`, or with a setting under which ClickHouse would store different rows. */
  requireInsertable(): void {
    if (this.isOn('readonly'))
      throw new TallyhouseError('forbidden', 'An INSERT cannot run with the setting readonly.');
    const off = ALWAYS_ON.find((name) => !this.isOn(name, true));
    if (off !== undefined) throw refusal(`The setting ${off} is always 1 here, and cannot be turned off.`);
  }

  /** Whether the client asks that a repeated INSERT be stored once. Undefined if it does not say. */
  deduplicates(): boolean | undefined {
    const choice = this.text('deduplicate_insert') ?? 'backward_compatible_choice';
    if (choice === 'enable' || choice === 'disable') return choice === 'enable';
    if (choice !== 'backward_compatible_choice')
      throw refusal(
        `The setting deduplicate_insert is enable, disable or backward_compatible_choice, not ${shown(choice)}.`,
      );
    const names = [...(this.isOn('async_insert') ? ['async_insert_deduplicate'] : []), 'insert_deduplicate'];
    const given = names.find((name) => this.text(name) !== undefined);
    return given === undefined ? undefined : this.isOn(given);
  }

  /** Reads `name = value, …` after SETTINGS. */
  readList(cursor: Cursor): void {
    let listed = 0;
    cursor.list(() => {
      if (++listed > LISTED_SETTINGS_MAX) throw refusal(`SETTINGS may list ${LISTED_SETTINGS_MAX} settings.`);
      const name = cursor.name('a setting');
      this.#set(name, '');
      cursor.expect('=');
      this.#set(name, readValue(cursor));
    });
  }

  /**
   * Reads the SETTINGS of the outermost statement. Returns the SQL with spaces in their place, so errors keep their
   * positions.
   */
  *takeFrom(sql: string): Sliced<string> {
    if (!/\bsettings\s+\w+\s*=/i.test(sql)) return sql;
    const cursor = new Cursor(sql, yield* slicedTokenize(sql));
    let rest = sql;
    for (let depth = 0; cursor.peek().kind !== 'end'; ) {
      yield;
      const { key, at } = cursor.next();
      depth += Number(key === '(') - Number(key === ')');
      if (key !== 'SETTINGS' || depth > 0 || cursor.peek(1).key !== '=' || cursor.peek(-2).key === '.')
        continue;
      this.readList(cursor);
      const { end } = cursor.peek(-1);
      rest =
        rest.slice(0, at) +
        rest.slice(at, end).replace(/.+/g, (line) => ' '.repeat(line.length)) +
        rest.slice(end);
      // A second list could only be that of another SELECT in a union.
      break;
    }
    return rest;
  }

  #set(name: string, value: string): void {
    if (READ.includes(name)) this.#values.set(name, value);
    else if (!IGNORED.includes(name))
      throw refusal(`Unknown or unsupported setting ${shown(name)}.${didYouMean(nearestName(name, READ))}`);
  }
}
