/** The parts of the state that are plain JSON with a key in `id`. Entries and checkpoints hold them as they are. */

import type { Alert, Counter, Firing, Retry, Webhook } from './alerts.js';
import type { AttachedNamespace, Attachment } from './attachments.js';
import type { Account, BillingPolicy, Customer, Meter, Plan, Run, Watermark } from './billing.js';
import type { Gap } from './gaps.js';
import type { Span } from './namespace.js';
import { PLAIN_KINDS } from './record-kinds.js';
import { emptyMap, type SortedMap } from './sorted-map.js';
import type { Token } from './token.js';

export interface Erasure extends Span {
  readonly id: string;
  readonly namespaceId: number;
  readonly namespace: string;
  /** In hex. Only the tombstone has the value itself, since it may be what must be forgotten. */
  readonly indexSha256?: string;
  readonly deletesNamespace?: boolean;
  readonly reason: string;
  readonly requestedAt: number;
  /** The index of its entry. One from release 0.1 lacks it. */
  readonly loggedIndex?: number;
  /** The index of the entry after which no live part has its rows. */
  readonly unlistedIndex?: number;
  readonly purgedAt?: number;
}

/** A namespace that had a meter when it was deleted. */
export interface DeletedNamespace {
  /** Its name, a space and its id, so that those of one name are neighbours. */
  readonly id: string;
  readonly name: string;
  readonly namespaceId: number;
  /** The index of the entry that deleted it. */
  readonly deletedIndex: number;
  readonly deletedAt: number;
}

/** There is one, with the id `storage`. */
export interface StoragePolicy {
  readonly id: 'storage';
  readonly defaultRetention?: string;
  readonly diskBudget?: string;
  /** The settings of these names, if they were last given above their defaults. */
  readonly monitorDays?: number;
  readonly monitorBytesMax?: number;
}

/** What is known of a job that deletes or bills by the clock. */
export interface Schedule {
  readonly id: 'sweep' | 'billing';
  /** Why it does not run by itself. */
  readonly pausedBecause?: string;
  /** A recent time that it believed, against which a restart checks the clock. */
  readonly checkedAt?: number;
}

/** There is one in a cluster, with the id `leader`. Each term's first entry puts it, so a state says which term its last entry is of. */
export interface Leadership {
  readonly id: 'leader';
  readonly term: string;
  readonly url: string;
}

export interface RecordTypes {
  tokens: Token;
  erasures: Erasure;
  deletedNamespaces: DeletedNamespace;
  policies: StoragePolicy;
  schedules: Schedule;
  meters: Meter;
  watermarks: Watermark;
  plans: Plan;
  customers: Customer;
  accounts: Account;
  billing: BillingPolicy;
  runs: Run;
  alerts: Alert;
  firings: Firing;
  webhooks: Webhook;
  counters: Counter;
  retries: Retry;
  attachments: Attachment;
  attachedNamespaces: AttachedNamespace;
  leaders: Leadership;
  gaps: Gap;
}

export type PlainKind = keyof RecordTypes;
export type RecordMaps = { readonly [Kind in PlainKind]: SortedMap<string, RecordTypes[Kind]> };

export interface RecordChanges {
  readonly put?: { readonly [Kind in PlainKind]?: readonly RecordTypes[Kind][] };
  readonly remove?: { readonly [Kind in PlainKind]?: readonly string[] };
}

export const NO_RECORDS = Object.fromEntries(
  PLAIN_KINDS.map((kind) => [kind, emptyMap()]),
) as unknown as RecordMaps;

export function withRecords<Maps extends RecordMaps>(
  maps: Maps,
  { put = {}, remove = {} }: RecordChanges,
): Maps {
  const changed: Record<string, unknown> = {};
  for (const kind of new Set([...Object.keys(put), ...Object.keys(remove)] as PlainKind[])) {
    const map = (maps[kind] as SortedMap<string, object>).clone();
    for (const id of remove[kind] ?? []) map.delete(id);
    for (const record of put[kind] ?? []) map.set(record.id, record);
    changed[kind] = map;
  }
  return { ...maps, ...changed };
}

export function storagePolicyOf({ policies }: RecordMaps): StoragePolicy {
  return policies.get('storage') ?? { id: 'storage' };
}

export function billingPolicyOf({ billing }: RecordMaps): BillingPolicy {
  return billing.get('billing') ?? { id: 'billing' };
}

export const accountOf = ({ accounts }: RecordMaps, id: string): Account =>
  accounts.get(id) ?? { id, billedThroughMs: 0, settled: 0, unbilled: [] };

/** With these, the accounts look at all usage again. What had no plan may have one now. */
export function unnoticed({ watermarks }: RecordMaps): Watermark[] {
  return [...watermarks.values()]
    .filter(({ noticed }) => noticed > 0)
    .map((each) => ({ ...each, noticed: 0 }));
}

export const lastOf = ({ counters }: RecordMaps, id: string): number => counters.get(id)?.last ?? 0;
