import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { byteSize } from '../base/errors/wording.js';
import { type Batch, type BatchOptions, BODY_BYTES_MAX, tooLargeForOneWrite } from '../base/model/batch.js';
import { addTable } from './add-table.js';
import { type BatchBuilder, buildBatch, type FindSchema } from './batch-builder.js';
import { formatOfInsert } from './clickhouse/insert-rows.js';
import { FORMATS, type FormatName, findFormatByMagic, findFormatByText } from './format-table.js';
import { otlpFormat } from './otlp/otlp-format.js';
import type { Format, ReadOptions } from './reader.js';
import { Utf8Transcoder } from './utf8-transcoder.js';
import { respellError, respellFlags } from './write-wording.js';

/** Rows as objects, or a body as text or bytes. */
export type RowSource = readonly unknown[] | string | Uint8Array;

export { BODY_FORMATS } from './format-table.js';

/** `json` is NDJSON or an array. */
export type BodyFormat = FormatName;

export interface Body {
  readonly bytes: Buffer;
  readonly format: BodyFormat;
  readonly reading?: ReadOptions;
}

/** So much of a body is looked at to tell its format. */
const START_LENGTH = 16 * 1024;

/** Without a format, it is JSON unless its first bytes or lines say otherwise. */
export function bodyOf(
  source: string | Uint8Array,
  given: BodyFormat | undefined,
  reading?: ReadOptions,
): Body {
  if (Buffer.byteLength(source) > BODY_BYTES_MAX) throw tooLargeForOneWrite(byteSize(BODY_BYTES_MAX));
  if (typeof source === 'string')
    return {
      bytes: encodeText(source, given),
      format: given ?? findTextFormat(source.slice(0, START_LENGTH)),
      reading: { ...reading, encoding: 'utf-8' },
    };
  const bytes = Buffer.from(source.buffer, source.byteOffset, source.length);
  const format =
    given ?? findFormatByMagic(bytes) ?? findTextFormat(bytes.toString('utf8', 0, startLength(bytes)));
  return { bytes, format, reading };
}

/** Most bodies are JSON, which one byte shows. */
const startLength = (bytes: Buffer): number => (bytes[0] === 0x7b ? 1 : START_LENGTH);

const findTextFormat = (start: string): FormatName => findFormatByText(start, '') ?? 'json';

/**
 * Buffer.from makes U+FFFD of half a surrogate pair, which could make one id of two. In JSON the half is kept as an escape,
 * so that the reader of rows can tell an id from other text.
 */
function encodeText(text: string, format: BodyFormat = 'json'): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  if (format !== 'json' && format !== 'ndjson')
    throw new TallyhouseError('invalid-argument', 'The text has half of a surrogate pair.');
  return Buffer.from(text.replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`));
}

/** Its reader needs zod, which a decoding thread otherwise does without. */
const CLOUD_EVENTS: Format = {
  encoding: 'utf-8',
  cost: 8,
  load: async () => ({ addBody: (await import('./json/cloud-events.js')).addCloudEvents }),
};

/** The reader of a write's body. */
export function formatOfBody({ format }: Body, { insert, protocol }: BatchOptions): Format {
  if (protocol === 'cloud-events') return CLOUD_EVENTS;
  if (protocol !== undefined) return otlpFormat(protocol, format === 'json');
  return (insert && formatOfInsert(insert)) ?? FORMATS[format];
}

/**
 * Decodes a whole request. It has no effect but its result, so a bad row stores nothing. A format that has `load`
 * needs what that gave, in `loaded`.
 */
export function decodeBatch(
  source: Body | readonly unknown[],
  options: BatchOptions,
  findSchema: FindSchema,
  loaded?: Partial<Format>,
): Batch {
  const batch = buildBatch(options, findSchema, (builder) => {
    const notes = new Set<string>();
    try {
      if ('bytes' in source) addBody(source, { ...formatOfBody(source, options), ...loaded }, builder, notes);
      else addObjects(source, builder);
    } catch (error) {
      throw respellError(error);
    }
    for (const note of notes) builder.note(respellFlags(note));
  });
  const problems = batch.problems.map((problem) => ({ ...problem, reason: respellFlags(problem.reason) }));
  return { ...batch, problems };
}

function addBody(body: Body, format: Format, builder: BatchBuilder, notes: Set<string>): void {
  const { reading = {} } = body;
  if (format.addBody !== undefined) requireNoTableOption(body);
  const bytes =
    format.magic === undefined
      ? new Utf8Transcoder(reading.encoding ?? format.encoding, notes).push(body.bytes, true)
      : body.bytes;
  if (format.addBody !== undefined) format.addBody(bytes, builder, notes);
  else if (format.open !== undefined) addTable(bytes, format.open, reading, builder, notes);
  else
    throw new TallyhouseError('invalid-argument', `A write cannot be ${body.format}. Use tallyhouse import.`);
}

/** An option that had no effect would leave its writer believing that it had. */
function requireNoTableOption({ format, reading = {} }: Body): void {
  const option = Object.keys(reading).find((name) => name !== 'encoding');
  if (option === undefined) return;
  const spelled = option === 'dateFormat' ? 'date_format' : option;
  throw new TallyhouseError(
    'invalid-argument',
    `${spelled} is for CSV and logs, and this body is ${format}.`,
  );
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
