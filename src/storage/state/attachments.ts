/**
 * An *attachment* is a table on another ClickHouse server. Its rows from before the *cut-over* count as rows of
 * namespaces here, beside whatever was written here. A backfill copies the last of those days and moves the cut-over
 * back in one entry, so every state has each row once.
 */

import type { Namespace } from './namespace.js';
import type { RecordMaps, RecordTypes } from './records.js';

/** Beyond this many, an attached table's partitions are not counted, and so never called safe to drop. */
export const COUNTED_PARTITIONS_MAX = 20_000;

type AttachedNamespace = RecordTypes['attachedNamespaces'];

/** The namespace's record, if it is attached now. A later namespace of the same name is not attached. */
export function attachedOf(
  { attachments, attachedNamespaces }: RecordMaps,
  { id, name }: Namespace,
): AttachedNamespace | undefined {
  const attached = attachedNamespaces.get(name);
  return attached?.namespaceId === id && attachments.has(attached.attachment ?? '') ? attached : undefined;
}

/** Like `attachedOf`, but only while the attached table has rows that are not backfilled. */
export function stillAttachedOf(records: RecordMaps, namespace: Namespace): AttachedNamespace | undefined {
  const attached = attachedOf(records, namespace);
  return records.attachments.get(attached?.attachment ?? '')?.cutoverMs ? attached : undefined;
}
