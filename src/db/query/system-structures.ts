/** The columns of the system tables that describe namespaces. They are those of ClickHouse's that its clients read. */

import type { Structure } from './literal-table.js';

export function typed(type: string, names: string): Structure {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, type]));
}

const PRECISION = typed(
  'Nullable(UInt64)',
  'character_octet_length numeric_precision numeric_precision_radix numeric_scale datetime_precision',
);

export const TABLES: Structure = {
  ...typed('String', 'database name engine sorting_key primary_key comment'),
  is_temporary: 'UInt8',
  total_rows: 'Nullable(UInt64)',
  total_bytes: 'Nullable(UInt64)',
  ...typed('String', 'engine_full create_table_query as_select partition_key sampling_key'),
};

export const COLUMNS: Structure = {
  ...typed('String', 'database table name type default_kind default_expression comment'),
  position: 'UInt64',
  ...typed('UInt8', 'is_in_sorting_key is_in_primary_key is_in_partition_key is_in_sampling_key'),
  compression_codec: 'String',
  ...PRECISION,
};

/** `information_schema` has each column twice: in lower case, and then in upper case. */
function inBothCases(structure: Structure): Structure {
  const upper = Object.entries(structure).map(([name, type]) => [name.toUpperCase(), type]);
  return { ...structure, ...Object.fromEntries(upper) };
}

export const STANDARD_SCHEMATA: Structure = inBothCases({
  ...typed('String', 'catalog_name schema_name schema_owner'),
  ...typed(
    'Nullable(String)',
    'default_character_set_catalog default_character_set_schema default_character_set_name sql_path',
  ),
});

export const STANDARD_TABLES: Structure = inBothCases({
  ...typed('String', 'table_catalog table_schema table_name table_type'),
  ...typed('Nullable(UInt64)', 'table_rows data_length index_length'),
  ...typed('Nullable(String)', 'table_collation table_comment'),
});

export const STANDARD_COLUMNS: Structure = inBothCases({
  ...typed('String', 'table_catalog table_schema table_name column_name'),
  ordinal_position: 'UInt64',
  ...typed('String', 'column_default is_nullable data_type'),
  character_maximum_length: 'Nullable(UInt64)',
  ...PRECISION,
  ...typed(
    'Nullable(String)',
    `character_set_catalog character_set_schema character_set_name collation_catalog collation_schema collation_name
    domain_catalog domain_schema domain_name extra`,
  ),
  ...typed('String', 'column_comment column_type'),
});

export const STANDARD_VIEWS: Structure = inBothCases(
  typed('String', 'table_catalog table_schema table_name view_definition check_option is_updatable'),
);

export const STANDARD_KEYS: Structure = inBothCases({
  ...typed(
    'String',
    'constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name column_name',
  ),
  ordinal_position: 'UInt32',
  ...typed('Nullable(String)', 'referenced_table_schema referenced_table_name referenced_column_name'),
});
