import { setTimeout as sleep } from 'node:timers/promises';
import type { WriteResult } from '../base/contract/write-result.js';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { WriteOptions } from '../db/ingest/write-options.js';
import type { NamespaceInfo } from '../db/namespaces/results.js';

const BUSY_RETRIES_MAX = 300;
const UNAVAILABLE_RETRIES_MAX = 3;
const PAUSE_MS = 1000;

/** The store, in this process or behind a URL. */
export interface ImportTarget {
  namespace(name: string, options?: { readonly orDefaults?: boolean }): Promise<NamespaceInfo | undefined>;
  write(namespace: string, body: Uint8Array, options: WriteOptions): Promise<WriteResult>;
  write(body: Uint8Array, options: WriteOptions): Promise<WriteResult>;
}

export interface KeyedWrite extends Required<Pick<WriteOptions, 'idempotencyKey' | 'covers'>> {
  readonly names?: WriteOptions['names'];
  readonly columns?: WriteOptions['columns'];
}

/**
 * Its key makes a write safe to send again, even if its outcome is unknown. If the key was first used for
 * something else, nothing is stored and the answer is the length that it covered then.
 */
export async function writeOnce(
  target: ImportTarget,
  namespace: string | undefined,
  body: Uint8Array,
  options: KeyedWrite,
): Promise<WriteResult | { readonly covered: number }> {
  for (let retries = 0; ; retries++) {
    try {
      return await (namespace === undefined
        ? target.write(body, options)
        : target.write(namespace, body, options));
    } catch (error) {
      if (!(error instanceof TallyhouseError)) throw error;
      const { covered, retryAfterMs = PAUSE_MS } = error.details;
      if (covered !== undefined) return { covered };
      const isBusy = hasType(error, 'overloaded') || hasType(error, 'rate-limited');
      const retriesMax = isBusy
        ? BUSY_RETRIES_MAX
        : hasType(error, 'unavailable')
          ? UNAVAILABLE_RETRIES_MAX
          : 0;
      if (retries >= retriesMax) throw error;
      await sleep(retryAfterMs);
    }
  }
}
