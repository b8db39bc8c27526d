/** Reads NDJSON or a JSON array. */

import type { BatchBuilder } from '../batch-builder.js';
import { noteRounding } from '../values/rounding.js';
import { JsonFastPath } from './json-fast-path.js';
import { JsonSplitter, parseRecord } from './json-splitter.js';

export function addJson(bytes: Buffer, builder: BatchBuilder, notes: Set<string>): void {
  const onRounded = noteRounding(notes);
  const splitter = new JsonSplitter((data) => new JsonFastPath(data, builder));
  for (const { text, row, line } of splitter.push(bytes, true)) {
    try {
      builder.add(parseRecord(text, onRounded));
    } catch (error) {
      builder.refuse(error, { row, line });
    }
  }
}
