import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { byteSize } from '../base/errors/wording.js';
import { type Batch, type BatchOptions, BODY_BYTES_MAX, tooLargeForOneWrite } from '../base/model/batch.js';
import { BatchBuilder, type FindSchema } from './batch-builder.js';
import { BINARY_MAGIC } from './binary/binary-format.js';
import { addBinary } from './binary/binary-rows.js';
import { addInsert } from './clickhouse/insert-rows.js';
import { addCsv } from './csv/csv-rows.js';
import { addJson } from './json/json-rows.js';

/** Rows as objects, or a body as text or bytes. */
export type RowSource = readonly unknown[] | string | Uint8Array;

export const BODY_FORMATS = ['json', 'csv', 'arrow', 'binary'] as const;

/** `json` is NDJSON or an array. */
export type BodyFormat = (typeof BODY_FORMATS)[number];

export interface Body {
  readonly bytes: Buffer;
  readonly format: BodyFormat;
}

export const ARROW_FILE_MARK: Buffer = Buffer.from('ARROW1');
const ARROW_STARTS = [ARROW_FILE_MARK, Buffer.alloc(4, 0xff)];

/** Without a format, it is JSON unless its first bytes say otherwise. */
export function bodyOf(source: string | Uint8Array, given: BodyFormat | undefined): Body {
  if (Buffer.byteLength(source) > BODY_BYTES_MAX) throw tooLargeForOneWrite(byteSize(BODY_BYTES_MAX));
  if (typeof source === 'string') return { bytes: encodeText(source, given), format: given ?? 'json' };
  const bytes = Buffer.from(source.buffer, source.byteOffset, source.length);
  return { bytes, format: given ?? detectFormat(bytes) };
}

function detectFormat(bytes: Buffer): BodyFormat {
  const startsWith = (start: Uint8Array): boolean => bytes.subarray(0, start.length).equals(start);
  if (startsWith(BINARY_MAGIC)) return 'binary';
  return ARROW_STARTS.some(startsWith) ? 'arrow' : 'json';
}

/** Buffer.from would silently replace half of a surrogate pair. */
function encodeText(text: string, format: BodyFormat = 'json'): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  if (format !== 'json')
    throw new TallyhouseError('invalid-argument', 'The text has half of a surrogate pair.');
  // Written as a JSON escape, the half pair makes only its own row bad, and the error names the line and
  // field.
  return Buffer.from(text.replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`));
}

/** Decodes a whole request, unless it is Arrow. It has no effect but its result, so a bad row stores nothing. */
export function decodeBatch(
  source: Body | readonly unknown[],
  options: BatchOptions,
  findSchema: FindSchema,
): Batch {
  const builder = new BatchBuilder(options, findSchema);
  if (!('bytes' in source)) addObjects(source, builder);
  else if (source.format === 'arrow') throw new Error('Arrow is decoded on a thread');
  else if (options.insert !== undefined) addInsert(source.bytes, options.insert, builder);
  else if (source.format === 'binary') addBinary(source.bytes, builder);
  else if (source.format === 'csv') addCsv(source.bytes, builder);
  else addJson(source.bytes, builder);
  return builder.finish();
}

function addObjects(rows: readonly unknown[], builder: BatchBuilder): void {
  for (const [position, value] of rows.entries()) {
    try {
      builder.add(value);
    } catch (error) {
      builder.refuse(error, { row: position + 1 });
    }
  }
}
