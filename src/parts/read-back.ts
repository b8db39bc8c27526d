import { bytesOf } from '../sql/quote.js';
import type { PartFile, Section, Slice } from './part.js';
import type { PartPlan } from './part-plan.js';

/** What the engine found for one namespace and day in a file that it had just written. */
export type ReadBackRow = readonly [
  fileName: string,
  namespaceId: number,
  day: number,
  rows: number,
  indexMin: string,
  indexMax: string,
  timeMin: number,
  timeMax: number,
];

/** Checks a new file against its plan, slice by slice, and describes it. Both are ordered alike. */
export function sectionsOfPart<Input>(
  file: PartFile,
  plan: PartPlan<Input>,
  found: readonly ReadBackRow[],
): Section[] {
  type Draft = { -readonly [Key in Exclude<keyof Section, 'slices'>]: Section[Key] } & { slices: Slice[] };
  if (found.length !== plan.length) throw mismatch(file);
  const sections: Draft[] = [];
  for (const [position, { namespaceId, inputs: _, ...slice }] of plan.entries()) {
    const [, foundId, day, rows, indexMin, indexMax, timeMin, timeMax] = found[position] as ReadBackRow;
    if (foundId !== namespaceId || day !== slice.day || rows !== slice.rows) throw mismatch(file);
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
