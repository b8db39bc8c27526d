/** Text in any encoding, as UTF-8. No byte ever turns into U+FFFD unnoticed. */
import { isAscii, isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import { shown } from '../base/errors/wording.js';
import { FieldError, invalidRowError } from '../base/model/field-error.js';
import { refusal } from './files/refusal.js';
import { newlinesIn } from './reader.js';

// Both take long to load, and UTF-8 needs neither. Node 20's own TextDecoder reads Windows-1252 as Latin-1.
const load = createRequire(import.meta.url);
const decoders = (): typeof import('@exodus/bytes/encoding.js') => load('@exodus/bytes/encoding.js');
const detector = (): typeof import('jschardet') => load('jschardet');

/** The detector is shown so many bytes, from about the first one beyond ASCII. */
const SAMPLE_BYTES = 16 * 1024;
const WESTERN = 'windows-1252';
const UNICODE = ['utf-8', 'utf-16-le', 'utf-16-be'];
const OTHER_SCRIPTS = ['cp1251', 'cp1253', 'cp1255', 'cp1256', 'cp932', 'gb18030', 'cp949', 'big5'];
/** Short Western texts look like another script with a confidence of up to 0.04. */
const CONFIDENCE_MIN = 0.05;
/** The first two bytes of a character of UTF-8 beyond ASCII. */
const UTF8_PAIR = /[\xc2-\xf4][\x80-\xbf]/;
const NOTHING: Buffer = Buffer.alloc(0);

type Convert = (bytes: Buffer, isLast: boolean) => Buffer;

export const NOT_UTF8 = new FieldError(
  undefined,
  'the text is not valid UTF-8. If it has another encoding, name it with --encoding.',
);

/** Bytes that should be UTF-8 but are not pass unchanged, so that they spoil only their own row. */
export class Utf8Transcoder {
  readonly #given: string | undefined;
  readonly #notes: Set<string>;
  /** Undefined while all has been ASCII. */
  #convert: Convert | undefined;
  #held = NOTHING;
  #isAtStart = true;

  /** A byte order mark overrules `encoding`. Without either, the encoding is detected. */
  constructor(encoding: string | undefined, notes: Set<string>) {
    this.#given = encoding === undefined || encoding === 'utf-8' ? encoding : requireEncoding(encoding);
    this.#notes = notes;
  }

  /** Returns the next of the text, which ends between characters and has no byte order mark. */
  push(chunk: Buffer, isLast: boolean): Buffer {
    const data = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    const end = isLast ? data.length : lastCharacterStart(data);
    const bytes = data.subarray(0, end);
    this.#held = data;
    if (this.#convert === undefined) {
      const from = this.#sampleStart(bytes);
      if (!isLast && (from ?? 0) + SAMPLE_BYTES > end) return NOTHING;
      if (from !== undefined) this.#convert = this.#chooseConverter(bytes.subarray(from));
    }
    this.#held = data.subarray(end);
    const text = this.#convert?.(bytes, isLast) ?? bytes;
    const hasMark = this.#isAtStart && text.toString('latin1', 0, 3) === '\xef\xbb\xbf';
    this.#isAtStart = false;
    return hasMark ? text.subarray(3) : text;
  }

  /** Undefined if the bytes are ASCII text, which says nothing about those that follow. */
  #sampleStart(bytes: Buffer): number | undefined {
    if (this.#given !== undefined || (this.#isAtStart && bytes.subarray(0, 4).includes(0))) return 0;
    if (isAscii(bytes)) return undefined;
    let from = 0;
    while (isAscii(bytes.subarray(from, from + 1024))) from += 1024;
    return Math.max(0, from + bytes.subarray(from).findIndex((byte) => byte >= 0x80) - 16);
  }

  #chooseConverter(bytes: Buffer): Convert {
    const start = bytes.subarray(0, SAMPLE_BYTES);
    const sample = start.length < SAMPLE_BYTES ? start : start.subarray(0, lastCharacterStart(start));
    if ((this.#given ?? 'utf-8') === 'utf-8' && isUtf8(sample) && !sample.subarray(0, 4).includes(0))
      return (text) => text;
    const named = (this.#isAtStart ? decoders().getBOMEncoding(sample) : null) ?? this.#given;
    const encoding = named ?? detectEncoding(sample);
    if (encoding === 'utf-8') return (text) => text;
    if (named !== undefined || encoding !== WESTERN) return decoderOf(encoding);
    this.#notes.add('It is not UTF-8, and was read as Windows-1252. --encoding names another.');
    return keepingUtf8Lines(decoderOf(WESTERN));
  }
}

function requireEncoding(label: string): string {
  const name = decoders().normalizeEncoding(label);
  if (name !== null && name !== 'replacement') return name;
  throw refusal(`--encoding takes a name such as utf-8, windows-1251 or shift_jis, not ${shown(label)}.`);
}

/** A few words may look like any of several scripts. So such text counts as UTF-8, and is refused until its encoding is named. */
function detectEncoding(sample: Buffer): string {
  const options = { detectEncodings: [...UNICODE, WESTERN, ...OTHER_SCRIPTS] };
  const { encoding, confidence } = detector().detect(sample, options);
  const name = encoding?.toLowerCase() ?? WESTERN;
  if (name.startsWith('utf-16')) return name.replace('16-', '16');
  return name === WESTERN || confidence < CONFIDENCE_MIN ? WESTERN : 'utf-8';
}

/** Joined files may have lines of both. Read as Windows-1252, the UTF-8 of "Müller" would become a second customer. */
function keepingUtf8Lines(decodeWestern: Convert): Convert {
  return (bytes, isLast) => {
    const latin1 = bytes.toString('latin1');
    if (!UTF8_PAIR.test(latin1)) return decodeWestern(bytes, isLast);
    const lines = latin1.split(/(?<=[\r\n])/).map((line) => Buffer.from(line, 'latin1'));
    return Buffer.concat(lines.map((line) => (isUtf8(line) ? line : decodeWestern(line, false))));
  };
}

function decoderOf(encoding: string): Convert {
  const { TextDecoder } = decoders();
  const decoder = new TextDecoder(encoding, { fatal: true });
  let line = 1;
  return (bytes, isLast) => {
    try {
      const text = decoder.decode(bytes, { stream: !isLast });
      line += newlinesIn(text);
      return Buffer.from(text);
    } catch {
      const lenient = new TextDecoder(encoding).decode(bytes).replace(/^\ufffd+/, '');
      line += newlinesIn(lenient.slice(0, Math.max(0, lenient.indexOf('\ufffd'))));
      const reason = `the text is not valid ${encoding.toUpperCase()}. Name its encoding with --encoding.`;
      throw invalidRowError({ line, row: line, reason });
    }
  };
}

/** Where the last character starts, if it may be cut short; else the end. */
export function lastCharacterStart(bytes: Buffer): number {
  for (let at = bytes.length - 1; at >= Math.max(0, bytes.length - 4); at--) {
    const byte = bytes[at] as number;
    if (byte < 0x80) break;
    if (byte >= 0xc0) return at;
  }
  return bytes.length;
}

/** Decodes UTF-8. Invalid bytes become half a surrogate pair, so that `isWellFormed` later finds the bad rows. */
export function decodeMarkingInvalid(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString('latin1').replace(/[^\r\n]+/g, (latin1) => {
    const line = Buffer.from(latin1, 'latin1');
    return isUtf8(line) ? line.toString() : line.toString().replaceAll('\ufffd', '\udc00');
  });
}
