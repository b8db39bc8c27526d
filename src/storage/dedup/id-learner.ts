/**
 * A namespace without a meter forgets its ids after 32 days, and in format 1 every namespace did. So once one has a
 * meter, the ids of its older rows are read back from those rows. Each node of a cluster does that for itself.
 */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { pause } from '../../base/host/pause.js';
import { Job } from '../../base/jobs/job.js';
import { inSlices } from '../../base/jobs/slices.js';
import type { NamespaceRows } from '../../base/model/batch.js';
import { hashIdsIn } from '../../base/model/block-ids.js';
import type { RowBlock } from '../../base/model/row-block.js';
import { hasSlot } from '../../base/model/slot-set.js';
import { DAY_MS } from '../../base/model/time.js';
import { type StoreWith, withSnapshot } from '../interfaces.js';
import type { LoggedBlock } from '../parts/logged-block.js';
import type { Section } from '../parts/part.js';
import { wasMeteredAt } from '../state/deleted-namespaces.js';
import type { Entry } from '../state/entry.js';
import { namespacesOfMeter } from '../state/meter-scope.js';
import { explicitDedupWindowMs, type Namespace } from '../state/namespace.js';
import { findNamespace } from '../state/state.js';
import { buildIdMarks, DEFAULT_DEDUP_WINDOW_MS } from './entry-marks.js';
import { isMetered, type StoreView } from './mark-lifetime.js';
import { placeOfStoredIds, readMarksFromParts, sectionsWithIds } from './rebuild-marks.js';
import type { NewIds } from './runs/fresh-marks.js';

/** The rows of one namespace whose ids may be forgotten. */
interface OldRows {
  readonly sections: readonly Section[];
  readonly blocks: readonly LoggedBlock[];
}

export class IdLearner {
  readonly #store: StoreWith<'env' | 'metastore' | 'parts' | 'marks'>;
  readonly #job: Job;
  /** The meters made up to this index have all the ids that can be read. */
  #doneThrough: number;

  constructor(store: StoreWith<'env' | 'metastore' | 'parts' | 'marks'>) {
    this.#store = store;
    this.#doneThrough = store.marks.durable.learntThrough ?? 0;
    this.#job = new Job('reading of stored ids', store.env, () => this.#learn());
  }

  /** Does what is left to do. If that fails, it is tried again in the background. */
  async start(): Promise<void> {
    await this.#job.run().catch(() => this.#job.schedule(0));
  }

  noteEntry(entry: Entry): void {
    const hasMeters = entry.kind === 'records' && entry.put?.meters !== undefined;
    if (hasMeters || (entry.kind === 'damage' && entry.sound.length > 0)) this.#job.schedule(0);
  }

  /** Waits until the marks can tell whether these rows are new. Rows with recent times of their own never wait. */
  async waitFor(written: readonly NamespaceRows[], arrivalMs: number): Promise<void> {
    const { host, settings } = this.#store.env;
    const name = await this.#firstUnknown(written, arrivalMs);
    if (name === undefined) return;
    const waiting = new AbortController();
    const done = this.#job.inTurn(() => (this.#isPending(name) ? this.#learn() : Promise.resolve()));
    const patience = pause(host.clock, settings.writeWaitMsMax, waiting.signal);
    await Promise.race([done, patience]).finally(() => waiting.abort());
    if (!this.#isPending(name)) return;
    const message = `The ids of the old rows of ${shown(name)} are still being read for its new meter.`;
    throw new TallyhouseError('overloaded', `${message} Nothing was stored; try again.`);
  }

  close(): Promise<void> {
    return this.#job.close();
  }

  async #firstUnknown(written: readonly NamespaceRows[], arrivalMs: number): Promise<string | undefined> {
    const mayBeOld = ({ slots, timeMin, timeMax }: RowBlock): boolean =>
      hasSlot(slots, 'event_id') &&
      (this.#mayHaveExpired(timeMin) || (timeMin <= arrivalMs && arrivalMs <= timeMax));
    const pending = written.filter(
      ({ namespace, blocks }) => this.#isPending(namespace) && blocks.some(mayBeOld),
    );
    if (pending.length === 0) return undefined;
    return withSnapshot(this.#store.metastore, (snapshot) => {
      const hasOldRows = ({ namespace: name }: NamespaceRows): boolean => {
        const { sections, blocks } = this.#findOldRows(snapshot, findNamespace(snapshot.state, name));
        return sections.length + blocks.length > 0;
      };
      return pending.find(hasOldRows)?.namespace;
    });
  }

  #isPending(name: string): boolean {
    const state = this.#store.metastore.applied;
    return isMetered(state, name) && !wasMeteredAt(state, name, this.#doneThrough);
  }

  /** A row arrives at most a day before its own time. */
  #mayHaveExpired(rowTimeMs: number): boolean {
    const { host } = this.#store.env;
    const { marks } = this.#store;
    return rowTimeMs - DAY_MS + DEFAULT_DEDUP_WINDOW_MS <= Math.max(host.clock.now(), marks.clock.now());
  }

  #findOldRows({ state, head }: StoreView, namespace: Namespace | undefined): OldRows {
    if (namespace === undefined || explicitDedupWindowMs(namespace) !== undefined)
      return { sections: [], blocks: [] };
    const { upgradedAt = 0 } = this.#store.marks.durable;
    const isOldSection = ({ timeMin, slices }: Section): boolean =>
      this.#mayHaveExpired(timeMin) || slices.some(({ seqMin }) => seqMin <= upgradedAt);
    const isOldBlock = ({ slots, receivedAt, seq }: LoggedBlock): boolean =>
      hasSlot(slots, 'event_id') && (this.#mayHaveExpired(receivedAt) || seq <= upgradedAt);
    return {
      sections: sectionsWithIds(state, namespace.id).filter(isOldSection),
      blocks: head.blocksOf(namespace.id).filter(isOldBlock),
    };
  }

  #learn(): Promise<void> {
    const store = this.#store;
    return withSnapshot(store.metastore, async (snapshot) => {
      const { state } = snapshot;
      const { learntThrough = 0 } = store.marks.durable;
      const names = new Set<string>();
      const newMeters = [...state.meters.values()].filter(({ serial }) => serial > learntThrough);
      for (const { name } of newMeters.flatMap((meter) => namespacesOfMeter(state, meter)))
        if (!wasMeteredAt(state, name, learntThrough)) names.add(name);
      if (newMeters.length === 0) return;
      const damaged: Section[] = [];
      await store.marks.addMissing(this.#readMarks(snapshot, names, damaged));
      this.#doneThrough = state.appliedIndex;
      // The ids in a damaged part are read once it is repaired.
      if (damaged.length === 0) store.marks.noteLearnt(state.appliedIndex);
    });
  }

  async *#readMarks(
    view: StoreView,
    names: ReadonlySet<string>,
    damaged: Section[],
  ): AsyncGenerator<NewIds[]> {
    const store = this.#store;
    const { files } = store.parts;
    const { logger, signal } = store.env;
    for (const name of names) {
      const namespace = findNamespace(view.state, name);
      if (namespace === undefined) continue;
      const { sections, blocks } = this.#findOldRows(view, namespace);
      if (sections.length > 0)
        logger.info({ namespace: name }, 'Reading the ids of stored rows, for a meter');
      const sound: Section[] = [];
      for (const section of sections) {
        ((await files.isIntact(section.file, 'whole', signal)) ? sound : damaged).push(section);
        this.#job.noteProgress();
      }
      for await (const marks of readMarksFromParts(store.parts, namespace, sound)) {
        signal.throwIfAborted();
        this.#job.noteProgress();
        yield marks;
      }
      for (const block of blocks)
        yield [
          buildIdMarks({
            ...placeOfStoredIds(namespace),
            ids: await inSlices(store.env.host.clock, hashIdsIn(block)),
            seq: block.seq,
            setAt: block.receivedAt,
          }),
        ];
    }
  }
}
