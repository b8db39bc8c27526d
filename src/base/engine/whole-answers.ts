/** ClickHouse settings that can make a server silently return a partial or stale answer. */

const OVERFLOW_MODES = [
  'read_overflow_mode',
  'read_overflow_mode_leaf',
  'result_overflow_mode',
  'timeout_overflow_mode',
  'timeout_overflow_mode_leaf',
  'group_by_overflow_mode',
  'sort_overflow_mode',
  'distinct_overflow_mode',
  'set_overflow_mode',
  'join_overflow_mode',
  'transfer_overflow_mode',
];

/** The values that guarantee a complete and fresh answer. */
export const WHOLE_ANSWER_SETTINGS: Readonly<Record<string, string | number>> = {
  ...Object.fromEntries(OVERFLOW_MODES.map((name) => [name, 'throw'])),
  limit: 0,
  offset: 0,
  additional_table_filters: '{}',
  additional_result_filter: '',
  skip_unavailable_shards: 0,
  distributed_group_by_no_merge: 0,
  parallel_replicas_count: 0,
  s3_ignore_file_doesnt_exist: 0,
  use_query_cache: 0,
};
