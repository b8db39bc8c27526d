import { readAtLeast } from '../../base/host/read-at-least.js';
import {
  type FormatName,
  findFormatByMagic,
  findFormatByText,
  loadFormat,
  MAGIC_BYTES,
} from '../format-table.js';
import type { OnProgress, Source, SourceLines } from '../reader.js';
import { RECORD_BYTES_MAX, type ReadOptions, type Table, type TableRow } from '../reader.js';
import { decodeMarkingInvalid, Utf8Transcoder } from '../utf8-transcoder.js';
import { LARGE_CHUNK_BYTES, type Origin, openInput, readBytes } from './input.js';
import { cannotImport, inFile } from './refusal.js';
import type { Scratch } from './scratch.js';

export interface FileOptions extends ReadOptions {
  readonly format?: FormatName;
}

/** The first bytes of files that people mistake for data, in Latin-1. */
const WRONG_KINDS: readonly (readonly [string, string])[] = [
  ['PK\x03\x04', 'it is a zip archive or a workbook. Unpack it, or save it as CSV'],
  ['\xd0\xcf\x11\xe0', 'it is a workbook. Save it as CSV'],
  ['\x28\xb5\x2f\xfd', 'it is compressed with zstd. Pipe it through zstdcat'],
  ['\xfd7zXZ', 'it is compressed with xz. Pipe it through xzcat'],
  ['BZh91AY', 'it is compressed with bzip2. Pipe it through bzcat'],
  ['\x1f\x8b', 'it is compressed twice. Pipe it through zcat'],
  ['\xff\xfe\0\0', 'it is in UTF-32. Save it as UTF-8'],
];
const UNKNOWN_KIND = 'it is not CSV, JSON, Parquet, Arrow or an access log';

/** Tells the formats apart by what is in the file. */
export async function openSource(origin: Origin, scratch: Scratch, options: FileOptions): Promise<Source> {
  const input = await openInput(origin, scratch);
  const first = await readAtLeast(readBytes(input), MAGIC_BYTES);
  const wrongKind = WRONG_KINDS.find(([prefix]) => first.toString('latin1', 0, prefix.length) === prefix);
  if (wrongKind !== undefined) throw cannotImport(input.name, wrongKind[1]);
  const named = options.format ?? (/\.[ct]sv$/i.test(input.name) ? undefined : findFormatByMagic(first));
  const known = named && (await loadFormat(named));
  if (known?.openFile !== undefined) return known.openFile(input, scratch, options);

  const notes = new Set<string>();
  const readChunks = (onProgress?: OnProgress, chunkBytes?: number): AsyncGenerator<Buffer> => {
    const chunks = readBytes(input, onProgress, chunkBytes);
    return known?.magic === undefined ? readAsUtf8(input.name, chunks, options, notes) : chunks;
  };
  const bytes = await readAtLeast(readChunks(), RECORD_BYTES_MAX);
  const text = decodeMarkingInvalid(bytes);
  const { open } = known ?? (await loadFormat(detectTextFormat(input.name, text)));
  if (open === undefined) throw cannotImport(input.name, UNKNOWN_KIND);
  const start = { text, isWhole: bytes.length < RECORD_BYTES_MAX, fileName: input.name, options, notes };
  return sourceOf(
    input.name,
    inFile(input.name, () => open(start)),
    notes,
    readChunks,
  );
}

function sourceOf(
  name: string,
  { newPass, lines, ...table }: Table,
  notes: ReadonlySet<string>,
  readChunks: (onProgress: OnProgress, chunkBytes?: number) => AsyncIterable<Buffer>,
): Source {
  async function* read(onProgress: OnProgress): AsyncGenerator<TableRow[]> {
    const readChunk = newPass();
    for await (const chunk of readChunks(onProgress)) yield inFile(name, () => readChunk(chunk, false));
    yield inFile(name, () => readChunk(Buffer.alloc(0), true));
  }
  const chunks: SourceLines['chunks'] = (onProgress) => readChunks(onProgress, LARGE_CHUNK_BYTES);
  return { ...table, name, notes, read, lines: lines && { ...lines, chunks } };
}

async function* readAsUtf8(
  name: string,
  chunks: AsyncIterable<Buffer>,
  { encoding }: ReadOptions,
  notes: Set<string>,
): AsyncGenerator<Buffer> {
  const transcoder = new Utf8Transcoder(encoding, notes);
  for await (const chunk of chunks) yield inFile(name, () => transcoder.push(chunk, false));
  yield inFile(name, () => transcoder.push(Buffer.alloc(0), true));
}

function detectTextFormat(name: string, start: string): FormatName {
  const firstLine = /[^\r\n]*/.exec(start.trimStart())?.[0] ?? '';
  if (firstLine === '') throw cannotImport(name, 'it is empty');
  const recognized = findFormatByText(start, name);
  if (recognized !== undefined) return recognized;
  if (/^<[!?a-z]/i.test(firstLine))
    throw cannotImport(name, 'it is HTML or XML. If it is delimited text, say --format csv');
  if (firstLine.includes('\0')) throw cannotImport(name, UNKNOWN_KIND);
  return 'csv';
}
