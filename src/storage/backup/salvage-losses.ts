/** Which rows a salvage gives up, by `_seq`. A damaged file cannot say which rows it held, but the catalog has their range. */

import { groupBy } from '../../base/jobs/group-by.js';
import { readUint64 } from '../../base/model/row-block.js';
import { DEFAULT_DEDUP_WINDOW_MS, type LossMark } from '../dedup/entry-marks.js';
import { type PartReader, selectFromSections } from '../dedup/rebuild-marks.js';
import type { Section, Slice } from '../parts/part.js';
import { DAY_SQL } from '../parts/scan-sql.js';
import { namespacePartsOf, sectionsOf } from '../state/catalog.js';
import { serialOfWatermark } from '../state/deleted-namespaces.js';
import { findErasures } from '../state/erased-rows.js';
import { explicitDedupWindowMs } from '../state/namespace.js';
import type { State } from '../state/state.js';
import { watermarksOver } from '../state/watermarks.js';

const hasSeq = ({ seqMin, seqMax }: Slice, seq: number): boolean => seqMin <= seq && seq <= seqMax;

export class Losses {
  /** After the salvage. */
  readonly #state: State;
  readonly #lastErased = new Map<number, number>();
  readonly #reader: PartReader;
  readonly #slices = new Map<number, Slice[]>();
  readonly #entries: ReadonlySet<number>;
  readonly #survivors = new Map<number, Map<number, number[]>>();

  constructor(
    state: State,
    reader: PartReader,
    sections: readonly Section[],
    lostIndexes: readonly number[],
  ) {
    this.#state = state;
    this.#reader = reader;
    for (const [id, lost] of groupBy(sections, ({ namespaceId }) => namespaceId))
      this.#slices.set(
        id,
        lost.flatMap(({ slices }) => slices),
      );
    // The rows of an entry that was flushed are in a part.
    this.#entries = new Set(lostIndexes.filter((index) => index > state.flushedThrough));
  }

  /** Whether some row with this `_seq` may be lost. */
  mayInclude(namespaceId: number, seq: number): boolean {
    return (
      this.#isEntryLost(seq) || (this.#slices.get(namespaceId)?.some((slice) => hasSeq(slice, seq)) ?? false)
    );
  }

  /** The least `_seq` that may be lost. */
  firstSeq(namespaceId: number): number | undefined {
    const seqs = [...this.#entries, ...(this.#slices.get(namespaceId) ?? []).map(({ seqMin }) => seqMin)];
    return seqs.length === 0 ? undefined : seqs.reduce((least, seq) => Math.min(least, seq));
  }

  /** The loss mark for rows with this `_seq`: which meters had counted them, so that a resend is not billed again. */
  describeRows(namespaceId: number, seq: number, expiresAt: number): LossMark {
    const { namespaces, watermarks, appliedIndex } = this.#state;
    const namespace = namespaces.get(namespaceId);
    if (namespace === undefined) return { goneAt: appliedIndex, countedBy: [] };
    const countedBy = watermarksOver(watermarks, namespace.name)
      .filter(({ through }) => through >= seq)
      .map(serialOfWatermark);
    const arrivalMs = expiresAt - (explicitDedupWindowMs(namespace) ?? DEFAULT_DEDUP_WINDOW_MS);
    const mayBeErased = seq <= this.#erasedThrough(namespaceId);
    return { goneAt: appliedIndex, countedBy, firstCopy: mayBeErased ? { seq, arrivalMs } : undefined };
  }

  /** The last index whose rows an erasure may have taken. */
  #erasedThrough(namespaceId: number): number {
    const last =
      this.#lastErased.get(namespaceId) ??
      findErasures(this.#state, namespaceId).reduce((most, { through }) => Math.max(most, through), -1);
    this.#lastErased.set(namespaceId, last);
    return last;
  }

  /** What a request has lost in one of its namespaces, if anything. A deleted one has nothing to lose. */
  async describeRequest(namespaceId: number, seq: number, expiresAt: number): Promise<LossMark | undefined> {
    if (!this.#state.namespaces.has(namespaceId) || !this.mayInclude(namespaceId, seq)) return undefined;
    const loss = this.describeRows(namespaceId, seq, expiresAt);
    if (this.#isEntryLost(seq)) return { ...loss, isWhole: true };
    const daysLeft = (await this.#findSurvivors(namespaceId)).get(seq) ?? [];
    const slices = (this.#slices.get(namespaceId) ?? []).filter((slice) => hasSeq(slice, seq));
    const days = slices.map(({ day }) => day).filter((day) => !daysLeft.includes(day));
    return days.length === 0 ? undefined : { ...loss, days, isWhole: daysLeft.length === 0 };
  }

  #isEntryLost(seq: number): boolean {
    return this.#entries.has(seq) || seq > this.#state.appliedIndex;
  }

  /** By `_seq`, within the lost range: the days that still have rows. */
  async #findSurvivors(namespaceId: number): Promise<Map<number, number[]>> {
    const known = this.#survivors.get(namespaceId);
    if (known !== undefined) return known;
    const lost = this.#slices.get(namespaceId) ?? [];
    const first = lost.reduce((least, { seqMin }) => Math.min(least, seqMin), Number.POSITIVE_INFINITY);
    const last = lost.reduce((most, { seqMax }) => Math.max(most, seqMax), 0);
    const sections = [...sectionsOf(namespacePartsOf(this.#state.catalog, namespaceId))].filter(
      ({ slices }) => slices.some(({ seqMin, seqMax }) => seqMin <= last && seqMax >= first),
    );
    const survivors = new Map<number, number[]>();
    const answers = selectFromSections(
      this.#reader,
      sections,
      ['_seq', '_timestamp_ms'],
      `DISTINCT _seq, ${DAY_SQL}`,
      `_seq BETWEEN ${first} AND ${last}`,
    );
    for await (const records of answers) {
      for (let start = 0; start < records.length; start += 12) {
        const seq = readUint64(records, start);
        survivors.set(seq, [...(survivors.get(seq) ?? []), records.readUInt32LE(start + 8)]);
      }
    }
    this.#survivors.set(namespaceId, survivors);
    return survivors;
  }
}
