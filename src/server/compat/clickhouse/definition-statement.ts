/**
 * CREATE TABLE, ALTER TABLE … ADD COLUMN and CREATE DATABASE. What only tells ClickHouse how to store a table is passed
 * over. What would make it keep other rows or values is refused.
 */

import type { TableChange, TableColumn } from '../../../api/columns/table-columns.js';
import { shown } from '../../../base/errors/wording.js';
import { type ColumnType, isListType, type ScalarType } from '../../../base/model/column-types.js';
import { Cursor } from '../../../db/sql/cursor.js';
import { TYPE_ALIASES, TYPE_NAMES } from '../../../db/sql/data-types.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import { chooseColumnType } from '../../../formats/clickhouse/insert-types.js';
import { refusal } from '../../../formats/files/refusal.js';
import { checkDatabase, type NameContext, readName, readTableName } from './table-name.js';

export type Definition = TableChange | { readonly kind: 'database' };

/** It is read in one piece, on the main thread. */
const DEFINITION_LENGTH_MAX = 256 * 1024;
const DEFINITION_START =
  /^(?:\s|--[^\n]*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*(?:CREATE\s+(?:TABLE|DATABASE)|ALTER\s+TABLE)\b/i;
/** These keep every row as it came. */
const PLAIN_ENGINE = /^((Replicated|Shared)?MergeTree|Memory|(Tiny|Stripe)?Log)$/;
/** Their values are kept as JSON text. */
const STRUCTURED_TYPES = ['MAP', 'TUPLE', 'NESTED', 'JSON', 'OBJECT', 'VARIANT', 'DYNAMIC'];
const FAMILIES = new Map(TYPE_NAMES.map((name) => [name.toUpperCase(), TYPE_ALIASES[name] ?? name]));

const COMPUTED = 'a column has the values that are written to it';
/** By keyword, why it is refused. */
const REFUSED = new Map([
  ['DEFAULT', "a missing value is NULL or '', and a missing timestamp is the time of arrival"],
  ['MATERIALIZED', COMPUTED],
  ['ALIAS', COMPUTED],
  ['EPHEMERAL', COMPUTED],
  ['TTL', "set the namespace's retention"],
  ['CONSTRAINT', 'only types are checked'],
  ['AS', 'list the columns, and then insert the rows'],
  ['SELECT', 'list the columns, and then insert the rows'],
]);

/** Undefined if the text is another statement. */
export function readDefinition(sql: string, context: NameContext): Definition | undefined {
  if (!DEFINITION_START.test(sql.slice(0, DEFINITION_LENGTH_MAX))) return undefined;
  if (sql.length > DEFINITION_LENGTH_MAX)
    throw refusal(`CREATE and ALTER may have ${DEFINITION_LENGTH_MAX} characters.`);
  try {
    const cursor = new Cursor(sql);
    const definition = cursor.take('ALTER', 'TABLE')
      ? readAlter(cursor, context)
      : readCreate(cursor, context);
    while (cursor.take(';'));
    // Clients append their FORMAT to any statement.
    if (cursor.take('FORMAT')) cursor.name('a format');
    if (cursor.peek().kind !== 'end') throw cursor.unexpected('the end of the statement');
    return definition;
  } catch (error) {
    throw error instanceof SqlError ? error.locate(sql) : error;
  }
}

function readCreate(cursor: Cursor, context: NameContext): Definition {
  cursor.expect('CREATE');
  const subject = cursor.expectOneOf('TABLE', 'DATABASE');
  cursor.take('IF', 'NOT', 'EXISTS');
  if (subject === 'DATABASE') {
    checkDatabase(readName(cursor, context.params, 'a database'));
    skipCluster(cursor);
    if (takeEngine(cursor)) cursor.expect('ATOMIC');
    return { kind: 'database' };
  }
  const namespace = readTableName(cursor, context);
  skipCluster(cursor);
  requireAllowedWord(cursor);
  cursor.expect('(');
  const columns = cursor.listUntil(')', () => readElement(cursor)).flat();
  if (takeEngine(cursor)) {
    const { at } = cursor;
    const engine = cursor.name('an engine');
    if (!PLAIN_ENGINE.test(engine))
      throw new SqlError(`The engine ${shown(engine)} is not supported: rows are kept as in MergeTree.`, at);
  }
  do skipClauses(cursor);
  while (cursor.take(','));
  return { kind: 'create', namespace, columns };
}

function readAlter(cursor: Cursor, context: NameContext): Definition {
  const namespace = readTableName(cursor, context);
  skipCluster(cursor);
  const columns = cursor.list(() => {
    if (!cursor.take('ADD', 'COLUMN'))
      throw new SqlError(
        'SQL only reads, inserts and adds columns, so ALTER takes only ADD COLUMN.',
        cursor.at,
      );
    cursor.take('IF', 'NOT', 'EXISTS');
    return readColumn(cursor);
  });
  return { kind: 'alter', namespace, columns };
}

function skipCluster(cursor: Cursor): void {
  if (cursor.take('ON', 'CLUSTER')) cursor.next();
}

const takeEngine = (cursor: Cursor): boolean => cursor.take('ENGINE', '=') || cursor.take('ENGINE');

/** A column, or none for an index or a key. pandas names a column `index`, which a type then follows. */
function readElement(cursor: Cursor): TableColumn[] {
  const isColumn = findFamily(cursor.peek(1).key) !== undefined;
  if (!isColumn && (cursor.sees('CONSTRAINT') || cursor.takeOneOf('INDEX', 'PROJECTION', 'PRIMARY'))) {
    skipClauses(cursor);
    return [];
  }
  return [readColumn(cursor)];
}

function readColumn(cursor: Cursor): TableColumn {
  const name = cursor.columnName();
  const isNullable = cursor.sees('NULLABLE') || cursor.sees('LOWCARDINALITY', '(', 'NULLABLE');
  // As in standard SQL, whose names pandas writes, TEXT takes NULL unless it says otherwise.
  const isStandard = Object.hasOwn(TYPE_ALIASES, cursor.peek().key);
  const type = readType(cursor);
  const isNull = cursor.take('NULL') || (isStandard && !cursor.sees('NOT', 'NULL'));
  skipClauses(cursor, name === 'timestamp');
  return { name, type, isNullable: isNullable || isNull };
}

const findFamily = (key: string): string | undefined =>
  STRUCTURED_TYPES.includes(key) ? 'String' : FAMILIES.get(key);

function readType(cursor: Cursor): ColumnType {
  const { key, at } = cursor.peek();
  const written = cursor.name('a type');
  const family = findFamily(key);
  if (family === 'Nullable' || family === 'LowCardinality' || family === 'Array') {
    cursor.expect('(');
    const isOfStructures = STRUCTURED_TYPES.includes(cursor.peek().key);
    const inner = cursor.nested(() => readType(cursor));
    cursor.expect(')');
    if (family !== 'Array') return inner;
    return isOfStructures || isListType(inner) ? 'text' : `${inner as ScalarType}[]`;
  }
  const type = family && (/^U?Int/.test(family) ? 'integer' : chooseColumnType(family));
  if (!type) throw new SqlError(`Unknown type ${shown(written)}.`, at);
  skipBrackets(cursor);
  return type;
}

function skipBrackets(cursor: Cursor): void {
  if (!cursor.take('(')) return;
  for (let depth = 1; depth > 0; ) {
    if (cursor.peek().kind === 'end') throw cursor.unexpected('")"');
    const { key } = cursor.next();
    depth += Number(key === '(') - Number(key === ')');
  }
}

/** Steps to the next comma, closing bracket or end. `isEventTime` allows `DEFAULT now()`. */
function skipClauses(cursor: Cursor, isEventTime = false): void {
  while (cursor.peek().kind !== 'end' && ![',', ')', ';'].includes(cursor.peek().key)) {
    const { key, kind, text } = cursor.peek(1);
    const isUsual =
      key === 'NULL' || (kind === 'string' && text === '') || (isEventTime && /^NOW(64)?$/.test(key));
    if (!(isUsual && cursor.take('DEFAULT'))) requireAllowedWord(cursor);
    if (cursor.sees('ENGINE')) throw new SqlError('ENGINE comes right after the columns.', cursor.at);
    if (cursor.sees('(')) skipBrackets(cursor);
    else cursor.next();
  }
}

function requireAllowedWord(cursor: Cursor): void {
  const { key, at } = cursor.peek();
  const reason = REFUSED.get(key);
  if (reason !== undefined) throw new SqlError(`${key} is not supported: ${reason}.`, at);
}
