/**
 * One step of a backfill: a day's parts are written aside, and one entry adds them and moves the cut-over back. Before it,
 * no query sees them, and after a crash they are orphans.
 */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { dateOf, dayOf, timeText } from '../../base/model/time.js';
import { readsWithin } from '../../db/query/attached-reads.js';
import type { Part, Section } from '../../storage/parts/part.js';
import { recordOfPart, rowsIn } from '../../storage/parts/part.js';
import { isCopyCurrent } from '../../storage/state/apply-attachments.js';
import type { AttachedNamespace, Attachment } from '../../storage/state/attachments.js';
import { attachedOf } from '../../storage/state/attachments.js';
import type { BackfillEntry, Copied } from '../../storage/state/entry.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { State } from '../../storage/state/state.js';
import { findNamespace } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import { adoptNew } from './adoption.js';
import type { Census } from './census.js';
import { nextCensus } from './census.js';
import { changedWhileCopied, copyRows } from './copy-rows.js';
import type { BackfilledDay } from './results.js';
import type { OldRead } from './upstream/old-read.js';
import type { Caller, OldServers } from './upstream/old-servers.js';

/** A namespace is copied anew if its erasures, holds or retention change meanwhile. */
const ROUNDS_MAX = 5;
/** A large day is fetched in about so many reads, so that each piece has few namespaces, and makes few parts. */
const READS_PER_DAY = 32;
const READ_ROWS_MIN = 250_000;

const sumOf = (numbers: Iterable<number>): number => [...numbers].reduce((sum, each) => sum + each, 0);
const sectionOf = ({ sections }: Part): Section => sections[0] as Section;

export class BackfillDay {
  readonly #store: Store;
  readonly #servers: OldServers;
  readonly #caller: Caller;
  readonly #tokenId: string;
  readonly #attachment: Attachment;
  readonly #copied = new Map<number, Copied>();
  /** With what ends each one's claim on the disk budget. */
  readonly #parts = new Map<Part, () => void>();

  constructor(store: Store, servers: OldServers, caller: Caller, tokenId: string, attachment: Attachment) {
    this.#store = store;
    this.#servers = servers;
    this.#caller = caller;
    this.#tokenId = tokenId;
    this.#attachment = attachment;
  }

  /** Moves the cut-over back by a day with rows. If there is none, it moves it to `firstMs`, and returns nothing. */
  async run(firstMs: number): Promise<BackfilledDay | undefined> {
    const ask = this.#servers.asking(this.#caller);
    const census = await nextCensus(ask, this.#attachment, firstMs);
    if (census === undefined) return void (await this.#commit(firstMs, [], 0));
    await adoptNew(this.#store, this.#tokenId, this.#attachment, census.rowsByName.keys());
    try {
      for (let round = 0; round < ROUNDS_MAX; round++) {
        await this.#copyMissing(census);
        const stale = [...this.#copied.values()].filter((each) => !isCopyCurrent(this.#store.decided, each));
        if (stale.length === 0) {
          const all = sumOf(census.rowsByName.values()) + census.invalidRows;
          const rows = await this.#commit(census.fromMs, census.partitionRows, all);
          return { day: dateOf(dayOf(census.fromMs)), rows, leftOutRows: all - rows };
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

  async #copyMissing(census: Census): Promise<void> {
    const { workshop } = this.#store;
    // It waits for the entries on their way, which may be the ones that made a copy stale.
    const state = await this.#store.administer(this.#tokenId, () => undefined);
    this.#requireUnchanged(state);
    const missing = [...census.rowsByName.keys()]
      .sort()
      .flatMap((name) => findNamespace(state, name) ?? [])
      .filter((namespace) => attachedOf(state, namespace) !== undefined && !this.#copied.has(namespace.id));
    const keep = (parts: readonly Part[]): void => {
      for (const part of parts) this.#parts.set(part, workshop.budget.reserve(part.file.bytes));
    };
    const rowsOf = ({ id }: AttachedNamespace): number => census.rowsByName.get(id) ?? 0;
    const readRows = Math.max(READ_ROWS_MIN, sumOf(census.rowsByName.values()) / READS_PER_DAY);
    const reads =
      readsWithin(state, missing, [[census.fromMs, census.lastMs]], workshop.host.clock.now()) ?? [];
    const cut = (read: OldRead): OldRead[] =>
      cutIntoRuns(read.namespaces, rowsOf, readRows).map((namespaces) => ({ ...read, namespaces }));
    for (const read of reads.flatMap(cut)) {
      const rows = await copyRows({ workshop, servers: this.#servers, caller: this.#caller, keep }, read);
      const counted = sumOf(read.namespaces.map(rowsOf));
      if (rows !== counted) throw changedWhileCopied(read, `${rows} rows in place of ${counted}`);
    }
    for (const namespace of missing) this.#copied.set(namespace.id, copiedOf(state, namespace));
    this.#requireUnchanged(this.#store.decided);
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
    const { host, commitEdit } = this.#store.workshop;
    const { id, serial, cutoverMs: toMs } = this.#attachment;
    const [parts, releases] = [[...this.#parts.keys()], [...this.#parts.values()]];
    const rows = sumOf(parts.map((part) => rowsIn(sectionOf(part))));
    const edit: BackfillEntry = {
      ...{
        kind: 'backfill',
        time: host.clock.now(),
        attachment: id,
        serial,
        fromMs,
        toMs,
        rows,
        settledRows,
      },
      copied: [...this.#copied.values()],
      parts: parts.map(recordOfPart),
    };
    const details = { from: timeText(fromMs), to: timeText(toMs), rows, leftOutRows: allRows - rows };
    this.#parts.clear();
    try {
      if (
        await commitEdit(edit, {
          tokenId: this.#tokenId,
          acts: [{ action: 'backfill', target: id, details }],
        })
      )
        return rows;
      throw this.#changed();
    } finally {
      for (const release of releases) release();
    }
  }

  async #discard(goes: (part: Part) => boolean): Promise<void> {
    for (const [part, release] of this.#parts) {
      if (!goes(part)) continue;
      this.#parts.delete(part);
      await this.#store.workshop.files.discard([part.file.key]);
      release();
    }
  }
}

function copiedOf(state: State, namespace: Namespace): Copied {
  const erasures = attachedOf(state, namespace)?.erasures.length ?? 0;
  return { namespaceId: namespace.id, policyVersion: namespace.policyVersion ?? 0, erasures };
}
