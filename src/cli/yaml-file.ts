import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import Big from 'big.js';
import { codeOf, messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { byteSize, shown } from '../base/errors/wording.js';

const FILE_BYTES_MAX = 32 * 1024 * 1024;
const LONE_KEY =
  'stands alone. Between { and }, a colon needs a space after it, text with a comma needs quotes, and a number has no comma.';

export interface YamlFile {
  readonly value: unknown;
  /** Puts the file's name and the line of the error's field in front of its message. */
  locate(error: unknown): unknown;
}

function decodeFile(name: string, bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  try {
    return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8', {
      fatal: true,
    }).decode(bytes);
  } catch {
    throw new TallyhouseError('invalid-argument', `${name} is not in UTF-8 or UTF-16. Save it as UTF-8.`);
  }
}

function readBytes(path: string): Promise<Buffer> {
  return readFile(path).catch((error: unknown) => {
    const reason = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new TallyhouseError('invalid-argument', `Cannot read ${path}: ${reason}.`);
  });
}

/** `-` is standard input. JSON is YAML too. */
export async function readYaml(path: string): Promise<YamlFile> {
  const { isMap, isScalar, isSeq, LineCounter, parseDocument, visit } = await import('yaml');
  const name = path === '-' ? 'The input' : path;
  const bytes = await (path === '-' ? buffer(process.stdin) : readBytes(path));
  if (bytes.length > FILE_BYTES_MAX)
    throw new TallyhouseError('too-large', `${name} is over ${byteSize(FILE_BYTES_MAX)}.`);
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${name}, line ${lineCounter.linePos(offset).line}`;
  const refusal = (offset: number, reason: string): TallyhouseError =>
    new TallyhouseError('invalid-argument', `${at(offset)}: ${reason}`);
  // The library's own check for repeated keys takes quadratic time.
  const document = parseDocument(decodeFile(name, bytes), {
    lineCounter,
    merge: true,
    stringKeys: true,
    uniqueKeys: false,
    prettyErrors: false,
  });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem !== undefined) throw refusal(problem.pos[0], `${problem.message}.`);
  visit(document, {
    Map(_, { items, flow }) {
      const seen = new Set<unknown>();
      for (const { key, value } of items) {
        if (!isScalar(key)) continue;
        const fault = (reason: string): Error =>
          refusal(key.range?.[0] ?? 0, `${shown(key.value)} ${reason}`);
        // YAML reads `{upTo: 1,000}` and `{plan:pro}` as having a key without a value.
        if (flow && value === null) throw fault(LONE_KEY);
        if (seen.size === seen.add(key.value).size) throw fault('is there twice.');
      }
    },
    // A number that a double would change is kept as text: a price with many digits, or an id such as 007.
    Scalar(_, node) {
      if (typeof node.value !== 'number' || !/^-?\d+(\.\d+)?$/.test(node.source ?? '')) return;
      if (/^-?0\d/.test(node.source ?? '') || !new Big(node.value).eq(node.source ?? ''))
        node.value = node.source;
    },
  });

  /**
   * Where a field such as `plans.pro.currency` is in the file. A key may itself have dots, so the field is not
   * split.
   */
  function findOffset(node: unknown, field: string): number | undefined {
    const children = isMap(node)
      ? node.items.map(({ key, value }) => [isScalar(key) ? String(key.value) : '', key, value] as const)
      : isSeq(node)
        ? node.items.map((item, position) => [`${position}`, item, item] as const)
        : [];
    const [key, place, child] =
      children.findLast(([childKey]) => field === childKey || field.startsWith(`${childKey}.`)) ?? [];
    return key === undefined
      ? undefined
      : (findOffset(child, field.slice(key.length + 1)) ?? (place as { range?: number[] }).range?.[0]);
  }

  return {
    value: document.toJS({ maxAliasCount: 1_000_000 }) ?? {},
    locate(error) {
      const offset =
        error instanceof TallyhouseError
          ? findOffset(document.contents, error.details.field ?? '')
          : undefined;
      return offset === undefined ? error : refusal(offset, messageOf(error));
    },
  };
}
