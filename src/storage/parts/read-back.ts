import { isDeepStrictEqual } from 'node:util';
import { type Engine, type RunOptions, selectBytes } from '../../base/engine/engine.js';
import { bytesOf } from '../../base/engine/quote.js';
import type { Part, PartFile, Section, Slice } from './part.js';
import type { PartPlan } from './part-plan.js';
import { DAY_SQL, fileName, filesTableSql } from './scan-sql.js';

/** What the engine found for one namespace and day in a file. */
export type ReadBackRow = readonly [
  fileName: string,
  namespaceId: number,
  day: number,
  rows: number,
  indexMin: string,
  indexMax: string,
  timeMin: number,
  timeMax: number,
  zeros: number,
];

/** In order of namespace and day. */
export async function readBack(
  engine: Engine,
  keys: readonly string[],
  options: RunOptions,
): Promise<ReadBackRow[]> {
  const sql =
    `SELECT _file, _namespace_id, ${DAY_SQL} AS day, count(), min(index1), max(index1), ` +
    'toUnixTimestamp64Milli(min(_timestamp_ms)), toUnixTimestamp64Milli(max(_timestamp_ms)), groupBitOr(_zeros) ' +
    `FROM ${filesTableSql(keys, ['_namespace_id', '_timestamp_ms', 'index1', '_zeros'])} ` +
    'GROUP BY _file, _namespace_id, day ORDER BY _namespace_id, day ' +
    'SETTINGS output_format_json_quote_64bit_integers = 0';
  const result = await selectBytes(engine, sql, 'JSONCompact', { ...options, isSmall: true });
  return (JSON.parse(result.toString()) as { data: ReadBackRow[] }).data;
}

/** Whether a stored part has the rows, times and indexes that the catalog lists for it. */
export function holdsItsSections({ file, sections }: Part, found: readonly ReadBackRow[]): boolean {
  const live = new Set(sections.map(({ namespaceId }) => namespaceId));
  const name = fileName(file.key);
  const rows = found.filter(([foundName, id]) => foundName === name && (!file.isShared || live.has(id)));
  const plan = sections.flatMap(({ namespaceId, slices }) =>
    slices.map((slice) => ({ ...slice, namespaceId, inputs: [] })),
  );
  try {
    return isDeepStrictEqual(describeNewPart(file, plan, rows), sections);
  } catch {
    return false;
  }
}

/** Checks a new file against its plan, slice by slice, and describes it. Both are ordered alike. */
export function describeNewPart<Input>(
  file: PartFile,
  plan: PartPlan<Input>,
  found: readonly ReadBackRow[],
): Section[] {
  type Draft = { -readonly [Key in Exclude<keyof Section, 'slices'>]: Section[Key] } & { slices: Slice[] };
  if (found.length !== plan.length) throw mismatch(file);
  const sections: Draft[] = [];
  for (const [position, planned] of plan.entries()) {
    const [, foundId, day, rows, indexMin, indexMax, timeMin, timeMax, zeros] = found[
      position
    ] as ReadBackRow;
    const { namespaceId, rawBytes, slots, fill, seqMin, seqMax } = planned;
    const slice: Slice = {
      day,
      rows,
      rawBytes,
      slots,
      seqMin,
      seqMax,
      ...(fill && { fill }),
      ...(zeros !== 0 && { zeros }),
    };
    if (foundId !== namespaceId || day !== planned.day || rows !== planned.rows) throw mismatch(file);
    const section = sections.at(-1);
    if (section?.namespaceId !== namespaceId) {
      sections.push({ file, namespaceId, timeMin, timeMax, indexMin, indexMax, slices: [slice] });
      continue;
    }
    section.slices.push(slice);
    section.timeMax = timeMax;
    if (bytesOf(indexMin) < bytesOf(section.indexMin)) section.indexMin = indexMin;
    if (bytesOf(indexMax) > bytesOf(section.indexMax)) section.indexMax = indexMax;
  }
  return sections;
}

function mismatch(file: PartFile): Error {
  return new Error(`The new part ${file.key} does not hold the rows that were written to it`);
}
