/** The SQL that reads stored rows, whether from parts or from a file of the head's blocks. */

import { quoteText } from '../../base/engine/quote.js';
import { atOnce, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import { COLUMN_TYPES, type ColumnType } from '../../base/model/column-types.js';
import { ENCODED_ROW_TYPES } from '../../base/model/row-block.js';
import type { ObjectAccess } from '../bucket/object-store.js';
import type { BlockForm } from './logged-block.js';
import { PARTS_DIRECTORY, type Section } from './part.js';
import { sparseMapSqlType, structureOf } from './stored-columns.js';

const BLOCK_STRUCTURE =
  '_block_namespace UInt32, _block_seq UInt64, _block_received DateTime64(3), _block_counted_by Array(UInt64), ' +
  `_rows Array(Tuple(${ENCODED_ROW_TYPES.join(', ')}))`;

export const DAY_SQL = 'toUInt32(toDate(_timestamp_ms))';

/**
 * The engine moves no filter past a LIMIT, so none of a query's expressions reaches the Parquet reader.
 * There one could throw on a neighbour's row, and tell of that row by doing so. The reader also fails on
 * filters that are valid, such as a time compared with '2026-03-10T11:00:00Z'. It gets the bounds instead.
 */
export const FENCE = 'LIMIT 9223372036854775807';

/** A table of no rows. */
export function emptyTableSql(columns: readonly string[]): string {
  return `null(${structureOf(columns)})`;
}

/** A table of whole parts, wherever the engine finds them. */
export type PartsTable = (keys: readonly string[], columns: readonly string[]) => string;

/** Unlike a `{a,b}` pattern, a list fails when a file is missing. */
export const filesTableSql: PartsTable = (keys, columns) =>
  `file([${keys.map(quoteText).join(', ')}], Parquet, ${structureOf(columns)})`;

/**
 * With one pair of braces and no wildcard, the engine lists nothing, and fails when an object is missing. With a `cluster`,
 * its servers share the objects out.
 */
export function objectsTable(access: ObjectAccess, cluster?: string): PartsTable {
  const { baseUrl, accessKeyId, secretAccessKey, sessionToken } = access;
  return (keys, columns) => {
    const names = keys.map(fileName);
    const url = `${baseUrl}${PARTS_DIRECTORY}/${names.length > 1 ? `{${names}}` : names[0]}`;
    const texts = [url, accessKeyId, secretAccessKey, ...(sessionToken ? [sessionToken] : []), 'Parquet'];
    const rest = `${texts.map(quoteText).join(', ')}, ${structureOf(columns)}`;
    return cluster === undefined || names.length === 1
      ? `s3(${rest})`
      : `s3Cluster(${quoteText(cluster)}, ${rest})`;
  };
}

/** The engine takes gigabytes to analyse a list of 100,000 literals, and next to nothing for one text that holds them. */
const LISTED_SECTIONS_MAX = 1000;
const NAMESPACE_IDS = 2 ** 32;

interface SectionsSql {
  readonly table: string;
  readonly condition: string | undefined;
}

/** What follows FROM to read exactly these sections, and the condition that it needs, if any. */
export function* slicedSectionsSql(
  sections: readonly Section[],
  columns: readonly string[],
  tableSql: PartsTable = filesTableSql,
): Sliced<SectionsSql> {
  const keys = new Set<string>();
  const ids = new Set<number>();
  let isAnyShared = false;
  for (const { file, namespaceId } of sections) {
    keys.add(file.key);
    ids.add(namespaceId);
    isAnyShared ||= file.isShared;
    yield;
  }
  if (!isAnyShared) return { table: tableSql([...keys], columns), condition: undefined };
  if (sections.length > LISTED_SECTIONS_MAX) {
    const condition = yield* manySectionsSql(sections, [...keys]);
    return { table: tableSql([...keys], [...columns, '_namespace_id']), condition };
  }
  let condition = `_namespace_id IN (${[...ids].join(', ')})`;
  // A file may still hold rows that one of these namespaces has moved elsewhere.
  if (sections.length < keys.size * ids.size) {
    const pairs = yield* slicedMap(
      sections,
      ({ file, namespaceId }) => `(${quoteText(fileName(file.key))}, ${namespaceId})`,
    );
    condition += ` AND (_file, _namespace_id) IN [${pairs.join(', ')}]`;
  }
  return { table: tableSql([...keys], [...columns, '_namespace_id']), condition };
}

/** Each section is one number, made of its file's position and its namespace. */
function* manySectionsSql(sections: readonly Section[], keys: readonly string[]): Sliced<string> {
  const positions = new Map(keys.map((key, at) => [key, at + 1]));
  let least = NAMESPACE_IDS;
  let most = 0;
  let numbers = '';
  for (const { file, namespaceId } of sections) {
    least = Math.min(least, namespaceId);
    most = Math.max(most, namespaceId);
    numbers += `${numbers === '' ? '' : ','}${(positions.get(file.key) as number) * NAMESPACE_IDS + namespaceId}`;
    yield;
  }
  const position = `indexOf([${keys.map((key) => quoteText(fileName(key)))}], _file)`;
  return (
    `_namespace_id BETWEEN ${least} AND ${most} AND ` +
    `${position} * ${NAMESPACE_IDS} + _namespace_id IN CAST('[${numbers}]', 'Array(UInt64)')`
  );
}

/** The same without a pause. */
export function sectionsSql(sections: readonly Section[], columns: readonly string[]): SectionsSql {
  return atOnce(slicedSectionsSql(sections, columns));
}

export function fileName(key: string): string {
  return key.slice(key.lastIndexOf('/') + 1);
}

/** The paths of files, or bytes to read, more slowly, from the SQL itself. */
export type BlockSource = string[] | Buffer;

function rowBinarySql(source: BlockSource, structure: string): string {
  if (Array.isArray(source)) return `file([${source.map(quoteText).join(', ')}], RowBinary, '${structure}')`;
  return `format(RowBinary, '${structure}', base64Decode('${source.toString('base64')}'))`;
}

/** An empty map is one zero byte, and the engine reads a byte much more quickly than a map. */
function tailsStructure(types: readonly ColumnType[]): string {
  const maps = COLUMN_TYPES.map((type) => (types.includes(type) ? sparseMapSqlType(type) : 'UInt8'));
  return `_tails Array(Tuple(${maps.join(', ')}))`;
}

/** What follows FROM to read what `encodeBlockFile` made. No tail may have a value of a type outside `types`. */
export function blocksTableSql(
  source: BlockSource,
  form: BlockForm,
  types: readonly ColumnType[] = COLUMN_TYPES,
): string {
  if (form === 'bare')
    return rowBinarySql(source, ENCODED_ROW_TYPES.map((type, at) => `_row_${at + 1} ${type}`).join(', '));
  if (form === 'whole') return `${rowBinarySql(source, BLOCK_STRUCTURE)} ARRAY JOIN _rows AS _row`;
  return `${rowBinarySql(source, `${BLOCK_STRUCTURE}, ${tailsStructure(types)}`)} ARRAY JOIN _rows AS _row, _tails AS _tail`;
}
