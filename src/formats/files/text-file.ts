/** Text in any encoding, as UTF-8. No byte ever turns into U+FFFD unnoticed. */
import { isAscii, isUtf8 } from 'node:buffer';
import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { newlinesIn, readByteOrderMark } from '../csv/csv-text.js';
import { type Input, readBytes } from './input.js';
import { refusal, rowErrorIn } from './refusal.js';
import type { OnProgress } from './source.js';

/** In Latin-1: UTF-8 for an accented letter, a typographic mark or an emoji, which Western text never spells by chance. */
const SIGN_OF_UTF8 = /\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]|\xf0\x9f/;
/** Western words have their accents among plain letters. */
const SIGN_OF_OTHER_SCRIPT = /[\x80-\x9f\xa1-\xff]{4}|[\x81\x8d\x8f\x90\x9d]/;
const CUT_SEARCH_BYTES = 1024;

export const NOT_UTF8 = new FieldError(
  undefined,
  'the text is not valid UTF-8. If the file has another encoding, name it with --encoding.',
);

export interface TextFile {
  readonly input: Input;
  /** If undefined, the first bytes beyond ASCII decide between UTF-8 and Windows-1252. */
  readonly encoding: string | undefined;
  readonly notes: Set<string>;
}

/**
 * The encoding by a byte order mark, the user's flag, or the zeros of UTF-16. Undefined if none of them
 * tells.
 */
export function detectEncoding(start: Buffer, given: string | undefined): string | undefined {
  if (readByteOrderMark(start) !== 'utf-8') return readByteOrderMark(start);
  if (start.toString('latin1', 0, 3) === '\xef\xbb\xbf') return 'utf-8';
  if (given !== undefined) return requireEncoding(given);
  const zeros = (parity: number): number =>
    start.subarray(0, 64).filter((byte, at) => byte === 0 && at % 2 === parity).length;
  const many = Math.min(start.length, 64) / 4;
  if (zeros(1) > many && zeros(0) === 0) return 'utf-16le';
  return zeros(0) > many && zeros(1) === 0 ? 'utf-16be' : undefined;
}

function requireEncoding(label: string): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    throw refusal(`--encoding takes a name such as utf-8, windows-1251 or shift_jis, not ${shown(label)}.`);
  }
}

/**
 * Reads the file as UTF-8, without a byte order mark, in chunks that end between characters. Bytes that
 * should be UTF-8 but are not pass unchanged.
 */
export async function* readAsUtf8(file: TextFile, onProgress?: OnProgress): AsyncGenerator<Buffer> {
  const chunks = convertToUtf8(file, readBytes(file.input, onProgress));
  let isFirst = true;
  for await (const chunk of chunks) {
    yield isFirst && chunk.toString('latin1', 0, 3) === '\xef\xbb\xbf' ? chunk.subarray(3) : chunk;
    isFirst = false;
  }
}

function convertToUtf8(file: TextFile, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  if (file.encoding === undefined) return utf8OrWestern(file, cutBetweenCharacters(bytes));
  if (file.encoding === 'utf-8') return cutBetweenCharacters(bytes);
  return transcode(file, bytes, file.encoding);
}

/**
 * Decodes UTF-8. Invalid bytes become half a surrogate pair, so that `isWellFormed` later finds the bad rows.
 */
export function decodeMarkingInvalid(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString('latin1').replace(/[^\r\n]+/g, (latin1) => {
    const line = Buffer.from(latin1, 'latin1');
    return isUtf8(line) ? line.toString() : line.toString().replaceAll('\ufffd', '\udc00');
  });
}

async function* cutBetweenCharacters(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const data = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    const least = Math.max(0, data.length - CUT_SEARCH_BYTES);
    let end = data.length;
    while (end > least && (data[end - 1] as number) >= 0x80) end--;
    // With no ASCII near, the cut goes before a leading byte.
    if (end === least)
      for (let back = 0; back < 3 && end > 0 && (data[end] as number) >> 6 === 2; back++) end--;
    rest = data.subarray(end);
    if (end > 0) yield data.subarray(0, end);
  }
  if (rest.length > 0) yield rest;
}

async function* utf8OrWestern(file: TextFile, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const western = new TextDecoder('windows-1252');
  let isWestern: boolean | undefined;
  for await (const chunk of chunks) {
    if (isWestern === false || isAscii(chunk)) {
      yield chunk;
      continue;
    }
    const latin1 = chunk.toString('latin1');
    const isPlausible = !SIGN_OF_UTF8.test(latin1) && !SIGN_OF_OTHER_SCRIPT.test(latin1);
    isWestern ??= isPlausible && !isUtf8(chunk);
    if (isWestern) file.notes.add('It is not UTF-8, and was read as Windows-1252. --encoding names another.');
    // What stops looking Western is passed on, for its rows to be refused or to read as UTF-8.
    // Without `stream`, Node 20 decodes this encoding as Latin-1.
    const decode = (bytes: Buffer): Buffer => Buffer.from(western.decode(bytes, { stream: true }));
    if (!isWestern) yield chunk;
    else if (isPlausible) yield decode(chunk);
    else
      for (const line of latin1.split(/(?<=[\r\n])/)) {
        const bytes = Buffer.from(line, 'latin1');
        yield SIGN_OF_UTF8.test(line) || SIGN_OF_OTHER_SCRIPT.test(line) ? bytes : decode(bytes);
      }
  }
}

async function* transcode(
  file: TextFile,
  chunks: AsyncIterable<Buffer>,
  encoding: string,
): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let line = 1;
  const decode = (chunk: Buffer | undefined): Buffer => {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      line += newlinesIn(text);
      return Buffer.from(text);
    } catch {
      const lenient = new TextDecoder(encoding).decode(chunk).replace(/^\ufffd+/, '');
      line += newlinesIn(lenient.slice(0, Math.max(0, lenient.indexOf('\ufffd'))));
      const reason = `the text is not valid ${encoding.toUpperCase()}. Name its encoding with --encoding.`;
      throw rowErrorIn(file.input.name, { line, row: line, reason });
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  decode(undefined);
}
