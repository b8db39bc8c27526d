import type { RunOptions } from './engine.js';

const MIB = 1024 * 1024;

const SETTINGS = {
  // SQL has passed the parser's limits already, and grows by its lists of files.
  max_query_size: 256 * MIB,
  max_ast_elements: 5_000_000,
  max_expanded_ast_elements: 5_000_000,
  max_ast_depth: 5000,
  max_parser_depth: 5000,
  // The engine must not read partitions (`a=1/`) or archives (`x.zip :: y`) into a path.
  use_hive_partitioning: 0,
  allow_archive_path_syntax: 0,
  // A union of text with an aggregate's state would otherwise read the text as such a state.
  cast_string_to_variant_use_inference: 0,
  // Its default of 500 would hold a query for as long as the bucket is down.
  s3_retry_attempts: 10,
  // Reading ahead, and buffering row groups, must not grow with the result.
  input_format_parquet_memory_high_watermark: 32 * MIB,
  output_format_parquet_row_group_size_bytes: 32 * MIB,
  max_bytes_ratio_before_external_sort: 0,
  max_bytes_ratio_before_external_group_by: 0,
  output_format_json_quote_64bit_integers: 1,
  output_format_json_validate_utf8: 1,
  // The statistics would count other tenants' rows in a shared file.
  output_format_write_statistics: 0,
};

/** Limits for a whole child. A Parquet file's footer stays in the cache long after the file is deleted. */
export const CACHE_SETTINGS = {
  parquet_metadata_cache_size: 16 * MIB,
  query_condition_cache_size: 8 * MIB,
  compiled_expression_cache_size: 8 * MIB,
};

/** The engine compiles an expression when it sees it again, which cannot pay off on few rows. */
export const SMALL_SETTINGS: Readonly<Record<string, number>> = {
  max_threads: 1,
  max_parsing_threads: 1,
  compile_expressions: 0,
  compile_aggregate_expressions: 0,
  compile_sort_description: 0,
};

/** A small local file is read sooner than it is mapped, or than a thread is woken to read ahead. */
export const SMALL_FILE_SETTINGS = {
  storage_file_read_method: 'pread',
  input_format_parquet_enable_row_group_prefetch: 0,
};

function memorySettings(bytesMax: number): Record<string, number> {
  return {
    max_memory_usage: bytesMax,
    max_bytes_before_external_sort: Math.floor(Math.min(bytesMax / 4, 256 * MIB)),
    max_bytes_before_external_group_by: Math.floor(bytesMax / 2),
  };
}

/** The settings that every statement starts with. */
export function baseSettings(memoryBytesMax: number): Record<string, number> {
  return { ...SETTINGS, ...memorySettings(memoryBytesMax) };
}

/** The settings in which one statement differs from `baseSettings`, apart from those of a small one. */
export function buildRunSettings(
  { memoryBytesMax = Number.POSITIVE_INFINITY, settings }: RunOptions,
  engineBytesMax: number,
): Record<string, string | number> {
  const memory = memoryBytesMax < engineBytesMax && memorySettings(memoryBytesMax);
  return { ...memory, ...settings };
}
