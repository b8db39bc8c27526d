/**
 * Copies a dataset's history, so that running again stores nothing twice.
 *
 * Two reads of one range may give different samples, so a write's idempotency key is the second at which it starts, and
 * does not depend on its rows. A write starts on a whole hour or where the last one ended. So if one run wrote 10:00 to
 * 10:20 and stopped, the next tries the key for 10:00, is told that it covers 20 minutes, and goes on from 10:20.
 */
import { createHash } from 'node:crypto';
import type { WriteResult } from '../../api/index.js';
import { type ImportTarget, writeOnce } from '../../api/target.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { requireNamespaceName } from '../../base/model/row.js';
import { timeText } from '../../base/model/time.js';
import { refusal } from '../../formats/files/refusal.js';
import { RowWriter } from '../import/row-writer.js';
import { type Dataset, PULLED_COLUMNS } from './dataset.js';
import { HOUR_SECONDS, hourOf, type Page } from './pager.js';
import { FullResolutionPager } from './resolution.js';

/** A write ends at the first whole second past this size. */
const WRITE_BYTES = 8 * 1024 * 1024;

/** A row takes a while to show in the service's answers, and one that shows after its second was pulled is missed. */
export const SETTLING_MS = 5 * 60_000;

export interface PullOptions {
  readonly namespace: string;
  readonly fromMs: number;
  /** Not included. */
  readonly toMs: number;
  readonly pageRows: number;
  readonly onProgress?: (share: number) => void;
}

export interface PullResult {
  readonly accepted: number;
  /** The sum of their `_sample_interval`. */
  readonly events: number;
  readonly notFinite: number;
  /** Whether some of the range was passed over, since an earlier run had stored it. */
  readonly resumed: boolean;
}

export function pullDataset(
  dataset: Dataset,
  target: ImportTarget,
  options: PullOptions,
): Promise<PullResult> {
  const { namespace, fromMs, toMs } = options;
  requireNamespaceName(namespace);
  if (fromMs % (HOUR_SECONDS * 1000) !== 0)
    throw refusal('--from must be a whole hour in UTC, so that runs which overlap store nothing twice.');
  if (toMs % 1000 !== 0) throw refusal('--to must be a whole second.');
  if (fromMs >= toMs) throw refusal('--from must be before --to.');
  // What is pulled counts as done, so rows that came later would never be asked for.
  if (toMs > Date.now()) throw refusal('--to must not be in the future.');
  return new Pull(dataset, target, options).run();
}

class Pull {
  readonly #dataset: Dataset;
  readonly #target: ImportTarget;
  readonly #options: PullOptions;
  readonly #result = { accepted: 0, events: 0, notFinite: 0, resumed: false };
  /** Where the next write starts, unless its rows are in a later hour. All rows before it are stored. */
  #cursor: number;

  constructor(dataset: Dataset, target: ImportTarget, options: PullOptions) {
    this.#dataset = dataset;
    this.#target = target;
    this.#options = options;
    this.#cursor = options.fromMs / 1000;
  }

  async run(): Promise<PullResult> {
    const pager = new FullResolutionPager(this.#dataset, this.#options.pageRows);
    const to = this.#options.toMs / 1000;
    let first: number | undefined;
    const unsettledMs = this.#options.toMs + SETTLING_MS - Date.now();
    if (unsettledMs > 0)
      await this.#dataset.api.wait('rows from just before --to may still be on their way', unsettledMs);
    try {
      for (let start = this.#cursor; ; ) {
        this.#cursor = Math.max(this.#cursor, hourOf(start));
        // Skips what earlier runs stored. An empty write stores nothing, but is told how many seconds its key
        // covers.
        while (this.#cursor < to && (await this.#write(new RowWriter(PULLED_COLUMNS), 0)) === undefined);
        start = Math.max(start, this.#cursor);
        if (start >= to) return this.#result;
        const page = await pager.pageFrom(start, to);
        await this.#store(page);
        start = page.end;
        first ??= page.rows[0]?.second;
        if (first !== undefined) this.#options.onProgress?.((start - first) / (to - first));
      }
    } catch (error) {
      if (!(error instanceof TallyhouseError)) throw error;
      const { accepted } = this.#result;
      const cause =
        error.type === 'invalid-row'
          ? `A row after ${timeText(this.#cursor * 1000)} cannot be stored: ${error.details.reason} --from starts later.`
          : error.message;
      const stopped =
        accepted === 0
          ? ''
          : ` The pull stopped after storing ${count(accepted, 'row')}. Run again, it goes on from there.`;
      throw new TallyhouseError(error.type, cause + stopped, {}, error.cause);
    }
  }

  async #store({ rows, end: pageEnd }: Page): Promise<void> {
    for (let at = 0; at < rows.length; ) {
      const { second } = rows[at] as Page['rows'][number];
      if (second < this.#cursor) {
        at++;
        continue;
      }
      this.#cursor = Math.max(this.#cursor, hourOf(second));
      let end = Math.min(pageEnd, hourOf(second) + HOUR_SECONDS);
      const writer = new RowWriter(PULLED_COLUMNS);
      let events = 0;
      let notFinite = 0;
      for (let row = rows[at]; row !== undefined && row.second < end; row = rows[at + writer.rows]) {
        writer.add(row.values);
        events += row.sampleInterval;
        notFinite += row.notFinite;
        if (writer.bytes >= WRITE_BYTES) end = row.second + 1;
      }
      const written = await this.#write(writer, end - this.#cursor);
      if (written === undefined) continue;
      this.#cursor = end;
      if (written.accepted === 0) this.#result.resumed = true;
      else {
        this.#result.accepted += written.accepted;
        this.#result.events += events;
        this.#result.notFinite += notFinite;
      }
    }
  }

  /**
   * Writes the rows of so many seconds from the cursor. If an earlier run wrote a different span from there, it
   * stores nothing, moves the cursor past that span, and returns undefined.
   */
  async #write(writer: RowWriter, seconds: number): Promise<WriteResult | undefined> {
    const { api, name } = this.#dataset;
    const origin = createHash('sha256').update(`${api.account} ${name}`).digest('base64url');
    const write = {
      idempotencyKey: `pull:${origin}:${this.#cursor}`,
      covers: { length: seconds, checksum: 0 },
    };
    const result = await writeOnce(this.#target, this.#options.namespace, writer.finish(), write);
    if (!('covered' in result)) return result;
    this.#cursor += Math.max(1, result.covered);
    this.#result.resumed = true;
    return undefined;
  }
}
