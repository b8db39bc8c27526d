import { readAtLeast } from '../../base/host/read-at-least.js';
import { isAccessLog, openLogSource } from '../access-log/log-source.js';
import { openCsvSource } from '../csv/csv-source.js';
import { openJsonSource } from '../json/json-source.js';
import { RECORD_BYTES_MAX } from '../json/json-splitter.js';
import { openColumnarSource } from '../parquet/columnar-source.js';
import { type Origin, openInput, readBytes } from './input.js';
import { cannotImport } from './refusal.js';
import type { Scratch } from './scratch.js';
import type { FileFormat, ReadOptions, Source } from './source.js';
import { decodeMarkingInvalid, detectEncoding, readAsUtf8 } from './text-file.js';

const MAGIC_BYTES = 64;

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

/** Tells the formats apart by what is in the file. */
export async function openSource(origin: Origin, scratch: Scratch, options: ReadOptions): Promise<Source> {
  const input = await openInput(origin, scratch);
  const first = await readAtLeast(readBytes(input), MAGIC_BYTES);
  const magic = first.toString('latin1', 0, MAGIC_BYTES);
  const wrongKind = WRONG_KINDS.find(([prefix]) => magic.startsWith(prefix));
  if (wrongKind !== undefined) throw cannotImport(input.name, wrongKind[1]);
  const binary = options.format ?? detectBinaryFormat(input.name, magic);
  if (binary === 'parquet') return openColumnarSource(input, 'Parquet', scratch, options);
  if (binary === 'arrow')
    return openColumnarSource(input, magic.startsWith('ARROW1') ? 'Arrow' : 'ArrowStream', scratch, options);

  const file = { input, encoding: detectEncoding(first, options.encoding), notes: new Set<string>() };
  const bytes = await readAtLeast(readAsUtf8(file), RECORD_BYTES_MAX);
  const start = decodeMarkingInvalid(bytes);
  const format = options.format ?? detectTextFormat(input.name, start);
  if (format === 'log') return openLogSource(file);
  if (format === 'json' || format === 'ndjson') return openJsonSource(file, start, options);
  return openCsvSource(file, start, bytes.length < RECORD_BYTES_MAX, options);
}

function detectBinaryFormat(name: string, magic: string): FileFormat | undefined {
  if (/\.[ct]sv$/i.test(name)) return undefined;
  if (magic.startsWith('PAR1')) return 'parquet';
  return magic.startsWith('ARROW1\0') || magic.startsWith('\xff\xff\xff\xff') ? 'arrow' : undefined;
}

function detectTextFormat(name: string, start: string): FileFormat {
  const firstLine = /[^\r\n]*/.exec(start.trimStart())?.[0] ?? '';
  if (firstLine === '') throw cannotImport(name, 'it is empty');
  if (/^(\{|\[\s*([{\]]|$))/.test(firstLine) || /\.(nd)?jsonl?(\.gz)?$/i.test(name)) return 'json';
  if (isAccessLog(start)) return 'log';
  if (/^<[!?a-z]/i.test(firstLine))
    throw cannotImport(name, 'it is HTML or XML. If it is delimited text, say --format csv');
  if (firstLine.includes('\0'))
    throw cannotImport(name, 'it is not CSV, JSON, Parquet, Arrow or an access log');
  return 'csv';
}
