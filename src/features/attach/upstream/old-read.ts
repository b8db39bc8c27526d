import type { Bytes } from '../../../base/engine/quote.js';
import type { AttachedNamespace, Attachment, OldColumn, Target } from '../../../storage/state/attachments.js';

/** Each has its start and lacks its end. */
export type Times = readonly (readonly [fromMs: number, toMs: number])[];

/** Some rows of an old table, as one statement fetches them. */
export interface OldRead {
  readonly attachment: Attachment;
  /** They agree on `columns`. */
  readonly namespaces: readonly AttachedNamespace[];
  readonly columns: readonly OldColumn[];
  readonly times: Times;
  /** Only these values of `index1`. */
  readonly indexes?: readonly Bytes[];
  /** Any so many of them will do. */
  readonly rowsMax?: number;
}

/** A server takes 256 KiB of SQL by default, and a name has up to 128 bytes. */
export const READ_NAMESPACES_MAX = 500;

export const isText = (slot: Target): boolean => !/^(timestamp|double|_sample)/.test(slot);

const STORED_AS: Readonly<Partial<Record<Target, readonly string[]>>> = {
  namespace: ['_namespace_id'],
  timestamp: ['_timestamp_ms', '_received'],
};

/** With just the columns that these stored ones come from. */
export function withOnly(read: OldRead, stored: ReadonlySet<string>): OldRead {
  const isNeeded = ({ slot }: OldColumn): boolean =>
    (STORED_AS[slot] ?? [slot]).some((name) => stored.has(name)) &&
    (slot !== 'namespace' || read.namespaces.length > 1);
  return { ...read, columns: read.columns.filter(isNeeded) };
}

/** As a fetched row has them, in RowBinary: the texts, the numbers of 8 bytes each, and then `ROW_END`. */
export const inFetchedOrder = ({ columns }: OldRead): OldColumn[] => [
  ...columns.filter(({ slot }) => isText(slot)),
  ...columns.filter(({ slot }) => !isText(slot)),
];

/** A server that fails midway appends its message to an answer of status 200. No message ends with this byte. */
export const ROW_END = 0;
