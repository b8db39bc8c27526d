/** The settings that change what a query means, or how its result is written. */

import { IANAZone } from 'luxon';
import type { QuerySettings } from '../../../api/dialect.js';
import { textOf } from '../../../base/engine/quote.js';
import { shown } from '../../../base/errors/wording.js';
import { Cursor } from '../../../db/sql/cursor.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import type { TableFilters } from '../../../db/sql/syntax.js';
import { refusal } from '../../../formats/files/refusal.js';
import type { ClickHouseSettings } from './settings.js';

const FLAGS = [
  'join_use_nulls',
  'output_format_json_quote_64bit_floats',
  'output_format_json_quote_decimals',
  'output_format_json_quote_denormals',
];
const QUOTES_INTEGERS = 'output_format_json_quote_64bit_integers';

/** They are read in one piece, on the main thread. */
const FILTERS_LENGTH_MAX = 64 * 1024;
const ZONE_NAME = /^[A-Za-z][\w+-]{0,31}(\/[\w+-]{1,32}){0,2}$/;

/** The engine gets only names from this file, and only values that are checked here. Defaults are left out. */
export function readQuerySettings(settings: ClickHouseSettings): QuerySettings {
  const engine: Record<string, string | number> = {};
  for (const name of FLAGS) if (settings.isOn(name)) engine[name] = 1;
  if (!settings.isOn(QUOTES_INTEGERS, true)) engine[QUOTES_INTEGERS] = 0;
  const rowsMax = settings.limit('max_result_rows');
  return {
    engine: {
      ...engine,
      ...readChoice(settings, 'date_time_output_format', ['simple', 'iso', 'unix_timestamp']),
    },
    resultLimits: {
      ...readChoice(settings, 'result_overflow_mode', ['throw', 'break']),
      ...(rowsMax !== undefined && { max_result_rows: rowsMax }),
    },
    database: settings.database,
    joinUsesNulls: settings.isOn('join_use_nulls'),
    timeZone: readTimeZone(settings),
    tableFilters: readTableFilters(settings),
  };
}

/** The first of the values is its default. */
function readChoice(
  settings: ClickHouseSettings,
  name: string,
  values: readonly string[],
): Record<string, string> {
  const value = settings.text(name);
  if (value === undefined || value === values[0]) return {};
  if (values.includes(value)) return { [name]: value };
  throw refusal(`The setting ${name} is one of ${values.join(', ')}, not ${shown(value)}.`);
}

/** Undefined for UTC. The engine would take some other texts for the path of a file. */
export function readTimeZone(settings: ClickHouseSettings): string | undefined {
  const zone = settings.text('session_timezone');
  if (zone === undefined || zone === 'UTC' || zone === 'Etc/UTC') return undefined;
  if (ZONE_NAME.test(zone) && IANAZone.isValidZone(zone)) return zone;
  throw refusal(`The setting session_timezone is a name such as Asia/Tokyo, not ${shown(zone)}.`);
}

/** `{'web': 'status = 200'}`. */
function readTableFilters(settings: ClickHouseSettings): TableFilters | undefined {
  const text = settings.text('additional_table_filters');
  if (text === undefined) return undefined;
  if (text.length > FILTERS_LENGTH_MAX)
    throw refusal(`The setting additional_table_filters may have ${FILTERS_LENGTH_MAX} characters.`);
  try {
    const cursor = new Cursor(text);
    cursor.expect('{');
    const filters = cursor.listUntil('}', () => {
      const table = textOf(cursor.string('a table in quotes'));
      cursor.expect(':');
      return [table, textOf(cursor.string('a condition in quotes'))] as const;
    });
    if (cursor.peek().kind !== 'end') throw cursor.unexpected('its end');
    return filters;
  } catch (error) {
    throw error instanceof SqlError
      ? refusal(`In the setting additional_table_filters: ${error.message}`)
      : error;
  }
}
