import { open, stat } from 'node:fs/promises';
import { codeOf, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import { encodingOf } from '../events/csv-text.js';
import { csvSource } from './csv-source.js';
import { jsonSource } from './json-source.js';
import { parquetSource } from './parquet-source.js';
import type { Source } from './source.js';

const SAMPLE_BYTES = 64 * 1024;

/** The first bytes of files that people mistake for data, in Latin-1. */
const WRONG_KINDS: readonly (readonly [string, string])[] = [
  ['\x1f\x8b', 'it is compressed with gzip. Unpack it first'],
  ['PK\x03\x04', 'it is a zip archive or a workbook. Unpack it, or save it as CSV'],
];

/** Tells Parquet, JSON and CSV apart by what is in the file. */
export async function openSource(path: string): Promise<Source> {
  const { bytes, start } = await sample(path);
  const magic = start.toString('latin1', 0, 4);
  if (magic === 'PAR1' && !/\.[ct]sv$/i.test(path)) return parquetSource(path);
  const wrongKind = WRONG_KINDS.find(([prefix]) => magic.startsWith(prefix));
  if (wrongKind !== undefined) throw cannotRead(path, wrongKind[1]);

  const file = { path, bytes, encoding: encodingOf(start) };
  const text = new TextDecoder(file.encoding).decode(start);
  if (text.includes('\0'))
    throw cannotRead(path, 'it is not CSV, JSON or Parquet, or it is UTF-16 without a mark');
  return /^\s*(\{|\[\s*[{\]])/.test(text) ? jsonSource(file) : csvSource(file, text);
}

async function sample(path: string): Promise<{ bytes: number; start: Buffer }> {
  try {
    const status = await stat(path);
    if (!status.isFile()) throw new Error('it is not a regular file, and an import reads its file twice');
    if (status.size === 0) throw new Error('it is empty');
    const handle = await open(path);
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(SAMPLE_BYTES)).finally(() => handle.close());
    return { bytes: status.size, start: buffer.subarray(0, bytesRead) };
  } catch (error) {
    throw cannotRead(path, codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error));
  }
}

function cannotRead(path: string, reason: string): TallyhouseError {
  return new TallyhouseError('invalid-argument', `Cannot import ${path}: ${reason}.`);
}
