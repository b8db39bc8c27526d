/** Makes a whole log of a damaged one: each entry that can be read stays, and a loss entry replaces each other. */

import { join } from 'node:path';
import { hasType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Disk } from '../../base/host/host.js';
import { type DataDirectory, LOG_DIRECTORY } from '../disk/directory.js';
import { listSegments, segmentPath } from '../log/log-reader.js';
import { decodeHeader, scavengeSegment } from '../log/segment.js';
import { readLogAfter } from '../recovery.js';
import { type Checkpoint, logNeededAfter } from '../state/checkpoint.js';
import type { Entry, NamespaceDefinition } from '../state/entry.js';
import { decodeEntry, encodeEntry } from '../state/entry-codec.js';
import { isSystemNamespace } from '../state/system-namespaces.js';

export interface SalvagedLog {
  /** By index, without a gap, from the first that the checkpoint needs. */
  readonly entries: Map<number, Buffer>;
  readonly lostIndexes: readonly number[];
  readonly wasDamaged: boolean;
}

export async function salvageLog(
  disk: Disk,
  directory: DataDirectory,
  checkpoint: Checkpoint,
  nowMs: number,
): Promise<SalvagedLog> {
  const entries = new Map<number, Buffer>();
  try {
    await readLogAfter(disk, directory, checkpoint, (index, bytes) => entries.set(index, bytes));
    return { entries, lostIndexes: [], wasDamaged: false };
  } catch (error) {
    if (!hasType(error, 'damaged')) throw error;
  }
  const { found, lastIndex } = await scavenge(disk, directory, checkpoint);
  const lostIndexes: number[] = [];
  let definitions = findMissingDefinitions(
    checkpoint,
    [...found].sort(([a], [b]) => a - b),
  );
  entries.clear();
  for (let index = logNeededAfter(checkpoint) + 1; index <= lastIndex; index++) {
    const bytes = found.get(index);
    entries.set(index, bytes ?? encodeLoss(definitions, nowMs));
    if (bytes !== undefined) continue;
    lostIndexes.push(index);
    // Only the first loss entry after the checkpoint carries the missing namespaces' definitions.
    if (index > checkpoint.state.appliedIndex) definitions = [];
  }
  if (lostIndexes.some((index) => index > checkpoint.state.appliedIndex)) {
    // A loss entry pauses jobs and tokens, and a surviving entry after it could resume them. So the log ends with another.
    entries.set(lastIndex + 1, encodeLoss([], nowMs));
  }
  return { entries, lostIndexes, wasDamaged: true };
}

function encodeLoss(definitions: readonly NamespaceDefinition[], time: number): Buffer {
  return encodeEntry({ kind: 'loss', time, definitions, removed: [], opensGap: true });
}

async function scavenge(
  disk: Disk,
  { root, storeId }: DataDirectory,
  checkpoint: Checkpoint,
): Promise<{ found: Map<number, Buffer>; lastIndex: number }> {
  const directory = join(root, LOG_DIRECTORY);
  const segments = await listSegments(disk, directory);
  if (checkpoint.state.appliedIndex === 0 && segments[0] !== 1) {
    const message =
      'The start of the log is gone and there is no checkpoint, so nothing says what the parts hold.';
    throw new TallyhouseError('damaged', `${message} Nothing was changed. Restore a backup.`);
  }
  const found = new Map<number, Buffer>();
  let lastIndex = checkpoint.state.appliedIndex;
  for (const firstIndex of segments) {
    const path = segmentPath(directory, firstIndex);
    const file = await disk.read(path);
    if ((decodeHeader(file)?.storeId ?? storeId) !== storeId) {
      throw new TallyhouseError(
        'damaged',
        `${path} belongs to another store. Nothing was changed. Move it away first.`,
      );
    }
    const segment = scavengeSegment(file);
    for (const [index, bytes] of segment.entries) found.set(index, bytes);
    lastIndex = Math.max(lastIndex, firstIndex - 1, segment.lastIndex);
  }
  return { found, lastIndex };
}

function namespacesUsedBy(entry: Entry): number[] {
  const rows = 'parts' in entry ? entry.parts.flatMap((part) => part.sections) : (entry.blocks ?? []);
  return rows.map(({ namespaceId }) => namespaceId).filter((id) => !isSystemNamespace(id));
}

/** The namespaces whose rows are there and whose creation is lost. A later entry may still tell their names. */
function findMissingDefinitions(
  { state }: Checkpoint,
  inOrder: readonly [number, Buffer][],
): NamespaceDefinition[] {
  const defined = new Set(state.namespaces.keys());
  // The rows of a deleted namespace must stay without one.
  for (const { namespaceId } of state.erasures.values()) defined.add(namespaceId);
  const missing = new Map<number, NamespaceDefinition>();
  for (const [index, bytes] of inOrder) {
    if (index <= state.appliedIndex) continue;
    const entry = decodeEntry(bytes);
    const definitions =
      entry.kind === 'namespace' ? [entry.definition] : 'definitions' in entry ? entry.definitions : [];
    for (const { id, name } of definitions) {
      if (missing.has(id)) missing.set(id, { id, name, columns: [] });
      defined.add(id);
    }
    for (const id of namespacesUsedBy(entry)) {
      if (!defined.has(id)) missing.set(id, { id, name: `salvaged-${id}`, columns: [] });
    }
  }
  return [...missing.values()];
}
