import { ALL_TABLE, findFormat } from '../../../api/dialect.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { INSERT_FORMATS, type Insert } from '../../../base/model/clickhouse-insert.js';
import { Cursor, isName } from '../../../db/sql/cursor.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import { textOfBytes } from '../../request.js';
import type { ClickHouseSettings } from './settings.js';
import { readTableName } from './table-name.js';

/** Its data may follow it in the same bytes, and the statement must end within this many. */
const STATEMENT_BYTES_MAX = 64 * 1024;
const INSERT_START = /^(?:\s|--[^\n]*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*INSERT\b/i;
/** A table may be named `values`. */
const STATEMENT_END =
  /\bFORMAT\s+(\w+)(?:[ \t]*(?:;[ \t]*)?(?:\r?\n|$)| )?|\bVALUES(?<!(?:\bINTO|\bTABLE|\.)\s*VALUES)(?=\s*(?:\(|$))/i;
/** An unclosed quote matches to the end, which keeps the search linear. */
const QUOTED = /'(?:[^'\\]|\\[\s\S]?)*'?|`[^`]*`?|"[^"]*"?/g;

export interface InsertStatement extends Pick<Insert, 'format' | 'columns'> {
  /** Undefined for `_all`. */
  readonly namespace: string | undefined;
  /** What followed the statement. */
  readonly data: Buffer;
}

/** `INSERT INTO [TABLE] name [(columns)] [SETTINGS …]`, and `FORMAT name` or `VALUES`. Undefined if the bytes are no INSERT. */
export function readInsert(bytes: Buffer, settings: ClickHouseSettings): InsertStatement | undefined {
  const start = bytes.toString('latin1', 0, STATEMENT_BYTES_MAX);
  if (!INSERT_START.test(start)) return undefined;
  // Inside quotes, FORMAT is only text.
  const end = STATEMENT_END.exec(start.replace(QUOTED, (text) => '"'.repeat(text.length)));
  if (end === null) {
    const message =
      'An INSERT needs FORMAT, such as FORMAT JSONEachRow, or VALUES, and then its rows. SELECT is not supported.';
    throw new TallyhouseError('invalid-sql', message);
  }
  const format = findFormat(end[1] ?? 'Values', INSERT_FORMATS);
  if (format === undefined) {
    const message = `Unknown format ${shown(end[1])} for INSERT. There are ${INSERT_FORMATS.join(', ')}.`;
    throw new TallyhouseError('invalid-sql', message);
  }
  const sql = textOfBytes(bytes.subarray(0, end.index));
  const data = bytes.subarray(end.index + end[0].length);
  try {
    return { ...parseTarget(new Cursor(sql), settings), format, data };
  } catch (error) {
    throw error instanceof SqlError ? error.locate(sql) : error;
  }
}

function parseTarget(
  cursor: Cursor,
  settings: ClickHouseSettings,
): Pick<InsertStatement, 'namespace' | 'columns'> {
  cursor.expect('INSERT', 'INTO');
  if ((isName(cursor.peek(1)) || cursor.peek(1).key === '{') && cursor.peek(1).key !== 'SETTINGS')
    cursor.take('TABLE');
  const table = readTableName(cursor, settings);
  const columns = cursor.take('(') ? cursor.listUntil(')', () => cursor.columnName()) : undefined;
  if (cursor.take('SETTINGS')) settings.readList(cursor);
  if (cursor.peek().kind !== 'end') throw cursor.unexpected('FORMAT or VALUES');
  return { namespace: table === ALL_TABLE ? undefined : table, columns };
}
