import { createReadStream } from 'node:fs';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { TextEncoding } from '../events/csv-text.js';
import { newlinesIn } from '../events/csv-text.js';

export interface TextFile {
  readonly path: string;
  /** Its size when it was opened. A log that grows meanwhile reads the same each time. */
  readonly bytes: number;
  readonly encoding: TextEncoding;
}

/** The file's text, without a byte order mark. Bytes that are not text stop it rather than turn into U+FFFD. */
export async function* readText(file: TextFile, onProgress: (share: number) => void): AsyncGenerator<string> {
  const decoder = new TextDecoder(file.encoding, { fatal: true });
  let line = 1;
  let bytes = 0;
  for await (const chunk of createReadStream(file.path, { end: file.bytes - 1, highWaterMark: 256 * 1024 })) {
    bytes += chunk.length;
    let text: string;
    try {
      text = decoder.decode(chunk, { stream: bytes < file.bytes });
    } catch {
      const lenient = new TextDecoder(file.encoding).decode(chunk).replace(/^\ufffd+/, '');
      line += newlinesIn(lenient.slice(0, Math.max(0, lenient.indexOf('\ufffd'))));
      const reason = `the text is not valid ${file.encoding.toUpperCase()}. Save the file as UTF-8.`;
      throw new TallyhouseError('invalid-row', `${file.path}: Line ${line}: ${reason}`, { line, reason });
    }
    line += newlinesIn(text);
    yield text;
    onProgress(bytes / file.bytes);
  }
}
