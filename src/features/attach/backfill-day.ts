/**
 * One step of a backfill. A day's parts are written aside, and then one log entry both adds them and moves the cut-over back,
 * so every query sees that day exactly once. Parts that a crash leaves without their entry are deleted as orphans.
 */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { dateOf, dayOf, timeText } from '../../base/model/time.js';
import { type Part, recordOfPart, rowsIn, type Section } from '../../storage/parts/part.js';
import { isCopyCurrent } from '../../storage/state/apply-attachments.js';
import { attachedOf } from '../../storage/state/attachments.js';
import type { BackfillEntry, CopiedNamespace } from '../../storage/state/entry.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { adoptNew } from './adoption.js';
import { planReads } from './attached-reads.js';
import { countNextDay, type DayCounts } from './census.js';
import { type BackfillContext, type BackfillStore, changedWhileCopied, copyRows } from './copy-rows.js';
import type { AttachedNamespace, Attachment } from './records.js';
import type { BackfilledDay } from './results.js';
import type { UpstreamRead } from './upstream/upstream-read.js';

/** A namespace is copied anew if its erasures, holds or retention change meanwhile. */
const ROUNDS_MAX = 5;
/** A large day is fetched in about so many reads, so that each piece has few namespaces, and makes few parts. */
const READS_PER_DAY = 32;
const READ_ROWS_MIN = 250_000;
/** A read keeps about one core busy, and waits for the upstream server between its steps. */
const READS_AT_ONCE = 2;

const addUp = (numbers: Iterable<number>): number => [...numbers].reduce((sum, each) => sum + each, 0);
const sectionOf = ({ sections }: Part): Section => sections[0] as Section;

/** A smaller day is shared out among the reads that run at once. A read takes whole namespaces, so it needs some slack. */
function rowsPerRead(rowsOfNamespaces: readonly number[]): number {
  const rows = addUp(rowsOfNamespaces);
  const share = rows / READS_AT_ONCE + rows / rowsOfNamespaces.length;
  return Math.max(Math.min(share, READ_ROWS_MIN), rows / READS_PER_DAY);
}

export class BackfillDay {
  readonly #store: BackfillStore;
  readonly #context: BackfillContext;
  readonly #tokenId: string;
  readonly #attachment: Attachment;
  readonly #copied = new Map<number, CopiedNamespace>();
  /** The parts written so far, each with the function that releases its room in the disk budget. */
  readonly #parts = new Map<Part, () => void>();

  constructor(context: BackfillContext, tokenId: string, attachment: Attachment) {
    this.#context = context;
    this.#store = context.store;
    this.#tokenId = tokenId;
    this.#attachment = attachment;
  }

  /** Moves the cut-over back by a day with rows. If there is none, it moves it to `firstMs`, and returns nothing. */
  async run(firstMs: number): Promise<BackfilledDay | undefined> {
    const query = this.#context.servers.queryAs(this.#context.caller);
    const counts = await countNextDay(query, this.#attachment, firstMs);
    if (counts === undefined) return void (await this.#commit(firstMs, [], 0));
    await adoptNew(this.#store.metastore, this.#tokenId, this.#attachment, counts.rowsByName.keys());
    try {
      for (let round = 0; round < ROUNDS_MAX; round++) {
        await this.#copyMissing(counts);
        const stale = [...this.#copied.values()].filter(
          (each) => !isCopyCurrent(this.#store.metastore.decided, each),
        );
        if (stale.length === 0) {
          const all = addUp(counts.rowsByName.values()) + counts.invalidRows;
          const rows = await this.#commit(counts.fromMs, counts.partitionRows, all);
          return { day: dateOf(dayOf(counts.fromMs)), rows, leftOutRows: all - rows };
        }
        for (const { namespaceId } of stale) this.#copied.delete(namespaceId);
        await this.#discard((part) => !this.#copied.has(sectionOf(part).namespaceId));
      }
      throw new TallyhouseError(
        'conflict',
        'Erasures or policies kept changing while a day was copied. Run the backfill again.',
      );
    } finally {
      await this.#discard(() => true);
    }
  }

  async #copyMissing(counts: DayCounts): Promise<void> {
    const { env, budget } = this.#store;
    // Deciding nothing waits until all pending entries are applied. One of them may have made a copy stale.
    const state = await this.#store.metastore.administer(this.#tokenId, () => undefined);
    this.#requireUnchanged(state);
    const missing = [...counts.rowsByName.keys()]
      .sort()
      .flatMap((name) => findNamespace(state, name) ?? [])
      .filter((namespace) => attachedOf(state, namespace) !== undefined && !this.#copied.has(namespace.id));
    const keep = (parts: readonly Part[]): void => {
      for (const part of parts) this.#parts.set(part, budget.reserve(part.file.bytes));
    };
    const rowsOf = ({ id }: AttachedNamespace): number => counts.rowsByName.get(id) ?? 0;
    const readRows = rowsPerRead([...counts.rowsByName.values()]);
    const reads = planReads(state, missing, [[counts.fromMs, counts.lastMs]], env.host.clock.now()) ?? [];
    const cut = (read: UpstreamRead): UpstreamRead[] =>
      cutIntoRuns(read.namespaces, rowsOf, readRows).map((namespaces) => ({ ...read, namespaces }));
    await forEachFewAtOnce(reads.flatMap(cut), READS_AT_ONCE, async (read) => {
      const rows = await copyRows({ ...this.#context, keep }, read);
      const counted = addUp(read.namespaces.map(rowsOf));
      if (rows !== counted) throw changedWhileCopied(read, `${rows} rows in place of ${counted}`);
    });
    for (const namespace of missing) this.#copied.set(namespace.id, describeCopy(state, namespace));
    this.#requireUnchanged(this.#store.metastore.decided);
  }

  #requireUnchanged({ attachments }: State): void {
    const { id, serial, cutoverMs } = this.#attachment;
    if (attachments.get(id)?.serial !== serial || attachments.get(id)?.cutoverMs !== cutoverMs)
      throw this.#changed();
  }

  #changed(): TallyhouseError {
    return new TallyhouseError(
      'conflict',
      `The attachment ${shown(this.#attachment.id)} changed during its backfill.`,
    );
  }

  async #commit(fromMs: number, settledRows: BackfillEntry['settledRows'], allRows: number): Promise<number> {
    const { env, metastore } = this.#store;
    const { id, serial, cutoverMs: toMs } = this.#attachment;
    const parts = [...this.#parts.keys()];
    const releases = [...this.#parts.values()];
    const rows = addUp(parts.map((part) => rowsIn(sectionOf(part))));
    const edit: BackfillEntry = {
      kind: 'backfill',
      time: env.host.clock.now(),
      attachment: id,
      serial,
      fromMs,
      toMs,
      rows,
      settledRows,
      copied: [...this.#copied.values()],
      parts: parts.map(recordOfPart),
    };
    const details = { from: timeText(fromMs), to: timeText(toMs), rows, leftOutRows: allRows - rows };
    this.#parts.clear();
    try {
      const acts = [{ action: 'backfill', target: id, details }];
      if (await metastore.commitEdit(edit, { tokenId: this.#tokenId, acts })) return rows;
      throw this.#changed();
    } finally {
      for (const release of releases) release();
    }
  }

  async #discard(shouldGo: (part: Part) => boolean): Promise<void> {
    for (const [part, release] of this.#parts) {
      if (!shouldGo(part)) continue;
      this.#parts.delete(part);
      await this.#store.parts.files.discard([part.file.key]);
      release();
    }
  }
}

function describeCopy(state: State, namespace: Namespace): CopiedNamespace {
  const erasures = attachedOf(state, namespace)?.erasures.length ?? 0;
  return { namespaceId: namespace.id, policyVersion: namespace.policyVersion ?? 0, erasures };
}
