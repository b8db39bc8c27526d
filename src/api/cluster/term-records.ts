/** The bucket's record of who led last. It is kept there because a stream that loses its end loses the claims in it too. */

import { z } from 'zod';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { type ObjectStore, readObject } from '../../storage/bucket/object-store.js';
import type { Member } from './role.js';

const TERMS_FOLDER = 'terms';
/** A follower applies nothing while it waits for the bucket, so it does not sit out an outage. */
const READ_MS_MAX = 3000;

const TERM_RECORD = z.object({
  /** One more than that of the record before. */
  number: z.int(),
  /** The place of the term's claim in the stream. */
  seq: z.int(),
  term: z.string(),
  url: z.string(),
  /** The ids of NATS's servers, by name, at a time when the stream had every entry. */
  serverIds: z.record(z.string(), z.string()),
});

export type TermRecord = z.infer<typeof TERM_RECORD>;

const padded = (value: number): string => String(value).padStart(16, '0');

/** Each term has its own key, and they sort by age. So a deposed leader's slow upload never hides a later record. */
const keyOf = ({ number, seq }: TermRecord): string =>
  `${TERMS_FOLDER}/${padded(number)}-${padded(seq)}.json`;

async function listKeys(objects: ObjectStore, signal: AbortSignal): Promise<string[]> {
  const keys: string[] = [];
  for await (const key of objects.list(TERMS_FOLDER, signal)) keys.push(key);
  return keys;
}

function decodeRecord(bytes: Buffer, place: string): TermRecord {
  try {
    return TERM_RECORD.parse(JSON.parse(String(bytes)));
  } catch {
    throw new TallyhouseError('damaged', `${place} is damaged, or is not Tallyhouse's.`);
  }
}

/** Undefined if no term has been recorded. */
export async function readLastTerm({ host, objects }: Member): Promise<TermRecord | undefined> {
  const patience = new AbortController();
  const cancelTimer = host.clock.after(READ_MS_MAX, () =>
    patience.abort(new TallyhouseError('unavailable', `${objects.url} does not say which node led last.`)),
  );
  try {
    for (;;) {
      const key = (await listKeys(objects, patience.signal)).at(-1);
      if (key === undefined) return undefined;
      const bytes = await readObject(objects, key, patience.signal);
      // If it is gone, a later one has replaced it.
      if (bytes !== undefined) return decodeRecord(bytes, `${objects.url}/${key}`);
    }
  } catch (error) {
    throw patience.signal.reason ?? error;
  } finally {
    cancelTimer();
  }
}

export async function recordTerm({ objects, signal }: Member, record: TermRecord): Promise<void> {
  const ownKey = keyOf(record);
  await objects.put(ownKey, Buffer.from(`${JSON.stringify(record)}\n`), signal);
  const earlierKeys = (await listKeys(objects, signal)).filter((key) => key < ownKey);
  await objects.remove(earlierKeys, signal);
}
