/** The hash by itself, for programs that need one: text in and out, checked, and reclaimed in the background. */
import { resolve } from 'node:path';
import { knownOptions } from '../../base/errors/known-options.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import type { Host, Logger } from '../../base/host/host.js';
import { warningLogger } from '../../base/host/loggers.js';
import { systemHost } from '../../base/host/system-host.js';
import { Job } from '../../base/jobs/job.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import type { MarksStats } from '../results.js';
import type { ByteString } from './ordered-store.js';
import { RocksStore } from './rocks-store.js';
import { TtlHash } from './ttl-hash.js';

export const RECLAIM_INTERVAL_MS = 60_000;
const BYTES_MAX = { key: 255, field: 4096, value: 1024 * 1024 };
const FIELDS_PER_CALL_MAX = 100_000;
const CALLS_WAITING_MAX = 100_000;
const TTL_MS_MAX = 100 * 366 * 86_400_000;

export interface MarksOptions {
  readonly logger?: Logger;
  /** @internal Tests turn the clock. */
  readonly host?: Host;
}

export interface Mark {
  readonly field: string;
  readonly value: string;
  /** In milliseconds since 1970. */
  readonly expiresAt: number;
}

/** A hash with a TTL for each field. Calls take effect in the order in which they are made. */
export interface Marks {
  /** Sets all of the fields or none. A field that is there gets the new value and the new TTL. */
  set(
    key: string,
    fields: Readonly<Record<string, string>> | ReadonlyMap<string, string>,
    ttlMs: number,
  ): Promise<void>;
  /** The value of each field, or undefined if it is absent or has expired. */
  get(key: string, fields: readonly string[]): Promise<(string | undefined)[]>;
  /** The live fields, in no set order. One that is set meanwhile may be missed, or come twice. */
  scan(key: string): AsyncIterable<Mark>;
  drop(key: string): Promise<void>;
  /** Gives back the space of expired and dropped fields now. It also happens each minute. */
  reclaim(): Promise<void>;
  /** Makes all changes so far survive a power cut. They survive a killed process without it. */
  flush(): Promise<void>;
  stats(): Promise<MarksStats>;
  close(): Promise<void>;
}

function encode(what: keyof typeof BYTES_MAX, text: unknown): ByteString {
  if (typeof text === 'string' && text.isWellFormed()) {
    const bytes = Buffer.byteLength(text);
    if (bytes <= BYTES_MAX[what]) return bytes === text.length ? text : Buffer.from(text).toString('latin1');
  }
  const message = `A ${what} is well-formed text of up to ${count(BYTES_MAX[what], 'byte')}, not ${shown(text)}.`;
  throw new TallyhouseError('invalid-argument', message);
}

const decode = (bytes: ByteString): string => Buffer.from(bytes, 'latin1').toString();

function encodeFields(fields: readonly string[]): ByteString[] {
  if (!Array.isArray(fields))
    throw new TallyhouseError('invalid-argument', `Expected fields, not ${shown(fields)}.`);
  if (fields.length <= FIELDS_PER_CALL_MAX) return fields.map((field) => encode('field', field));
  throw new TallyhouseError('too-large', `One call may have at most ${count(FIELDS_PER_CALL_MAX, 'field')}.`);
}

/** Opens, or creates, a hash in a directory of its own, which no other process may have open. */
export async function openMarks(directory: string, options: MarksOptions = {}): Promise<Marks> {
  if (typeof directory !== 'string' || directory === '') {
    throw new TallyhouseError('invalid-argument', 'openMarks() takes the path of a directory.');
  }
  const { host: { disk, clock } = systemHost, logger = warningLogger } = knownOptions(options, {
    logger: true,
    host: false,
  });
  const openHash = async (): Promise<TtlHash> =>
    TtlHash.open(await RocksStore.open(disk, resolve(directory), true));
  const turn = new Semaphore(1, CALLS_WAITING_MAX);
  let hash: TtlHash | undefined = await openHash();
  let isClosed = false;

  /** RocksDB refuses all writes after one has failed, until it is opened again. */
  const use = <T>(work: (open: TtlHash) => Promise<T>): Promise<T> =>
    turn.run(async () => {
      if (isClosed) throw new TallyhouseError('unavailable', 'The marks are closed.');
      hash ??= await openHash();
      try {
        return await work(hash);
      } catch (error) {
        await hash.store.close().catch(() => {});
        hash = undefined;
        throw error;
      }
    });
  const reclaiming = new Job('reclaiming of marks', { host: { clock }, logger }, async () => {
    await (await use((open) => open.expire(clock.now()).then(() => open))).compact();
    return RECLAIM_INTERVAL_MS;
  });
  reclaiming.schedule(RECLAIM_INTERVAL_MS);

  return {
    async set(key, given, ttlMs): Promise<void> {
      if (!Number.isInteger(ttlMs) || ttlMs < 1 || ttlMs > TTL_MS_MAX) {
        const message = `A TTL is a whole number of milliseconds, from 1 to 100 years, not ${shown(ttlMs)}.`;
        throw new TallyhouseError('invalid-argument', message);
      }
      if (typeof given !== 'object' || given === null || Array.isArray(given)) {
        throw new TallyhouseError('invalid-argument', `set() takes an object or a Map, not ${shown(given)}.`);
      }
      const pairs: [string, string][] = given instanceof Map ? [...given] : Object.entries(given);
      const fields = encodeFields(pairs.map(([field]) => field));
      const group = {
        key: encode('key', key),
        fields,
        values: pairs.map(([, value]) => encode('value', value)),
      };
      if (fields.length > 0) await use((open) => open.set({ ...group, ttlMs, setAt: clock.now() }));
    },
    async get(key, fields): Promise<(string | undefined)[]> {
      const group = { key: encode('key', key), fields: encodeFields(fields) };
      const [values = []] = await use((open) => open.get([group], clock.now()));
      return values.map((value) => value && decode(value));
    },
    async *scan(key): AsyncGenerator<Mark> {
      const bytes = encode('key', key);
      for await (const { field, value, expiresAt } of await use(async (open) =>
        open.scan(bytes, clock.now()),
      )) {
        yield { field: decode(field), value: decode(value), expiresAt };
      }
    },
    async drop(key): Promise<void> {
      const bytes = encode('key', key);
      await use((open) => open.drop(bytes));
    },
    reclaim: () => reclaiming.run(),
    flush: () => use((open) => open.store.flush()),
    stats: () => use((open) => open.store.stats()),
    async close(): Promise<void> {
      await reclaiming.close();
      await turn.run(async () => {
        isClosed = true;
        await hash?.store.close();
        hash = undefined;
      });
    },
  };
}
