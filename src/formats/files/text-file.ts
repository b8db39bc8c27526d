/** Text in any encoding, as UTF-8. No byte ever turns into U+FFFD unnoticed. */
import { isAscii, isUtf8 } from 'node:buffer';
import { shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { encodingOf, newlinesIn } from '../csv/csv-text.js';
import { bytesOf, type Input } from './input.js';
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
  /** Undefined is UTF-8, or Windows-1252 if its first bytes beyond ASCII say so. */
  readonly encoding: string | undefined;
  readonly notes: Set<string>;
}

/** Undefined unless the user, a byte order mark or the zeros of UTF-16 say. */
export function encodingIn(start: Buffer, given: string | undefined): string | undefined {
  if (encodingOf(start) !== 'utf-8') return encodingOf(start);
  if (start.toString('latin1', 0, 3) === '\xef\xbb\xbf') return 'utf-8';
  if (given !== undefined) return knownEncoding(given);
  const zeros = (parity: number): number =>
    start.subarray(0, 64).filter((byte, at) => byte === 0 && at % 2 === parity).length;
  const many = Math.min(start.length, 64) / 4;
  if (zeros(1) > many && zeros(0) === 0) return 'utf-16le';
  return zeros(0) > many && zeros(1) === 0 ? 'utf-16be' : undefined;
}

function knownEncoding(label: string): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    throw refusal(`--encoding takes a name such as utf-8, windows-1251 or shift_jis, not ${shown(label)}.`);
  }
}

/** Without a byte order mark, and cut between characters. Bytes that should be UTF-8 but are not pass as they are. */
export async function* utf8Of(file: TextFile, onProgress?: OnProgress): AsyncGenerator<Buffer> {
  const { encoding } = file;
  const bytes = bytesOf(file.input, onProgress);
  let isFirst = true;
  const chunks =
    encoding === undefined
      ? utf8OrWestern(file, wholeCharacters(bytes))
      : encoding === 'utf-8'
        ? wholeCharacters(bytes)
        : transcoded(file, bytes, encoding);
  for await (const chunk of chunks) {
    yield isFirst && chunk.toString('latin1', 0, 3) === '\xef\xbb\xbf' ? chunk.subarray(3) : chunk;
    isFirst = false;
  }
}

/** A line that is not UTF-8 gets half a surrogate pair, so `isWellFormed` tells which rows are bad. */
export function markedText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString('latin1').replace(/[^\r\n]+/g, (latin1) => {
    const line = Buffer.from(latin1, 'latin1');
    return isUtf8(line) ? line.toString() : line.toString().replaceAll('\ufffd', '\udc00');
  });
}

async function* wholeCharacters(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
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
    const decoded = (bytes: Buffer): Buffer => Buffer.from(western.decode(bytes, { stream: true }));
    if (!isWestern) yield chunk;
    else if (isPlausible) yield decoded(chunk);
    else
      for (const line of latin1.split(/(?<=[\r\n])/)) {
        const bytes = Buffer.from(line, 'latin1');
        yield SIGN_OF_UTF8.test(line) || SIGN_OF_OTHER_SCRIPT.test(line) ? bytes : decoded(bytes);
      }
  }
}

async function* transcoded(
  file: TextFile,
  chunks: AsyncIterable<Buffer>,
  encoding: string,
): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let line = 1;
  const decoded = (chunk: Buffer | undefined): Buffer => {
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
  for await (const chunk of chunks) yield decoded(chunk);
  decoded(undefined);
}
