/**
 * The keys of both caches. Each is a hash of all that a result follows from. Parts and blocks never change, and the SQL for
 * the engine has the clock and the parameters as constants, so equal keys mean equal results, and nothing needs invalidating.
 */

import { createHash } from 'node:crypto';
import type { Sliced } from '../../../base/jobs/slices.js';
import type { Section } from '../../../storage/parts/part.js';
import type { Actor } from '../../access/actor.js';
import { isWithin } from '../bounds-sql.js';
import type { Draft, StoredTableDraft } from '../draft.js';
import type { Scan } from '../planner.js';
import type { EngineSettings } from '../query-settings.js';
import type { Origin } from './origin.js';

export interface AnswerKey {
  readonly digest: string;
  readonly origin: Origin;
}

/** Tokens of one tenant may differ in what they read, and nothing that is kept passes between those. */
export const scopeOf = ({ admin, read, index, trusted }: Actor): string =>
  JSON.stringify([admin, read, index, trusted]);

export const sectionId = ({ namespaceId, file }: Section): string => `${namespaceId}:${file.key}`;

/**
 * A query's *shape* is what it computes from each row: its token's scope, its SQL and settings, and each table's columns,
 * erasures and bounds on `index1`. It leaves out which rows are read, and the window of time.
 */
export function* findShapeKey(
  actor: Actor,
  { pieces, stored }: Draft,
  scans: readonly Scan[],
  settings: EngineSettings,
): Sliced<string> {
  const hash = createHash('sha256').update(scopeOf(actor) + JSON.stringify([pieces, settings]));
  for (const [position, { erased, namespaces }] of scans.entries()) {
    const { table, bounds, filter, namespaceIds: _, ...reading } = stored[position] as StoredTableDraft;
    hash.update(JSON.stringify([table.name, namespaces.length > 0, bounds.index1, filter.index1, reading]));
    for (const { id, tombstones, droppedValues } of erased) {
      hash.update(JSON.stringify([id, tombstones, droppedValues]));
      yield;
    }
    yield;
  }
  return hash.digest('base64');
}

/** Adds the rows that are read, and `encoding`, which names all that decides the bytes of a result. */
export function* findAnswerKey(
  shapeKey: string,
  scans: readonly Scan[],
  encoding: string,
): Sliced<AnswerKey> {
  const hash = createHash('sha256').update(shapeKey + encoding);
  const sections: Section[] = [];
  let headSeq = Number.POSITIVE_INFINITY;
  for (const { filter, parts, head } of scans) {
    // A window that holds all the rows can slide without changing the answer.
    let isCut = false;
    for (const section of parts.chunks) {
      hash.update(` ${sectionId(section)}`);
      sections.push(section);
      isCut ||= !isWithin(filter, section);
      yield;
    }
    for (const block of head.chunks) {
      hash.update(` ${block.namespaceId}:${block.seq}:${block.timeMin}:${block.rows}`);
      headSeq = Math.min(headSeq, block.seq);
      isCut ||= !isWithin(filter, block);
      yield;
    }
    hash.update(`\n${isCut ? JSON.stringify(filter.time) : ''}\n`);
  }
  return { digest: hash.digest('base64'), origin: { sections, headSeq } };
}
