/**
 * Cuts a file into batches that depend on its rows alone, and names each by all the rows before it. So the
 * same file, under any name, gives the same keys, and so does the start of a file that has grown since.
 *
 * A write costs the store something for each namespace in it, so one write may cover a *group* of batches. It has
 * the key of its first row, and the checksum of the file up to its last.
 */
import { createHash } from 'node:crypto';
import type { KeyedWrite } from '../../api/target.js';
import type { TableRow } from '../../formats/reader.js';
import { EncodedRows } from './threads/encoded-rows.js';

// Never change these four limits or the keys: a file that was imported before would be stored again, or refused.
const BATCH_ROWS = 8192;
const BATCH_LENGTH = 2 * 1024 * 1024;
/** So a write has fewer rows than it may have pairs of a namespace and a day. */
const BATCHES_PER_GROUP = 12;
const GROUP_LENGTH = 12 * 1024 * 1024;

/** Rows next to each other. */
export type Stretch = readonly TableRow[] | EncodedRows;

interface Batch {
  /** Its rows, as positions in its group. */
  readonly start: number;
  readonly end: number;
  /** The digests of the file up to each of those. */
  readonly before: Buffer;
  readonly digest: Buffer;
}

const textOf = (rows: Stretch): string | Buffer =>
  rows instanceof EncodedRows ? rows.text : rows.map(({ text }) => text).join('\n');
const textsOf = (stretches: readonly Stretch[]): (string | Buffer)[] =>
  stretches.flatMap((rows, at) => (at === 0 ? [textOf(rows)] : ['\n', textOf(rows)]));
const sha256 = (parts: readonly (string | Buffer)[]): Buffer =>
  parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest();

export class BatchGroup {
  readonly batches: Batch[] = [];
  /** In rows. */
  length = 0;
  textLength = 0;
  readonly #stretches: Stretch[] = [];

  add(stretches: readonly Stretch[], textLength: number, before: Buffer): Batch {
    const start = this.length;
    for (const rows of stretches) {
      this.#stretches.push(rows);
      this.length += rows.length;
    }
    this.textLength += textLength;
    const batch = { start, end: this.length, before, digest: sha256([before, ...textsOf(stretches)]) };
    this.batches.push(batch);
    return batch;
  }

  slice(start: number, end: number): Stretch[] {
    const sliced: Stretch[] = [];
    let at = 0;
    for (const rows of this.#stretches) {
      const from = Math.max(0, start - at);
      const to = Math.min(rows.length, end - at);
      if (from < to) sliced.push(rows.slice(from, to));
      at += rows.length;
    }
    return sliced;
  }

  /** Call it once the group is stored. Its last piece may go on in the next group, and is kept. */
  free(): void {
    const encoded = this.#stretches.filter((rows) => rows instanceof EncodedRows);
    const last = encoded.at(-1)?.run.piece;
    for (const rows of encoded) if (rows.run.piece !== last) rows.free();
  }

  /**
   * The idempotency key for the rows from `start` on. It depends only on the rows before them, so that the store
   * notices if these rows have changed since an earlier import.
   */
  keyFrom(start: number): string {
    const batch = this.batches.find(({ end }) => start < end) as Batch;
    const texts = textsOf(this.slice(batch.start, start));
    return `import:${sha256([batch.before, `${start - batch.start}\n`, ...texts]).toString('base64url')}`;
  }

  /**
   * The length and checksum that the store keeps with a key. The checksum includes which rows were `unreadable`:
   * with other flags they might be good, and must not then pass as stored.
   */
  coverage(start: number, end: number, unreadable: readonly number[]): KeyedWrite['covers'] {
    const last = this.batches.find((batch) => end <= batch.end) as Batch;
    const digest =
      end === last.end ? last.digest : sha256([last.before, ...textsOf(this.slice(last.start, end))]);
    return { length: end - start, checksum: sha256([digest, unreadable.join()]).readUInt32LE() };
  }
}

/**
 * `scope` goes into every key. It holds the options that make this a different import, such as `--import-id`.
 * `heading` is that of the file.
 */
export async function* groupBatches(
  file: AsyncIterable<Stretch>,
  scope: readonly unknown[],
  heading: string,
): AsyncGenerator<BatchGroup> {
  let before: Buffer | undefined;
  let group = new BatchGroup();
  let stretches: Stretch[] = [];
  let rows = 0;
  let length = 0;

  function cut(): void {
    // The first row tells one file from another.
    const first = (stretches[0] as Stretch).slice(0, 1);
    const firstText = first instanceof EncodedRows ? first.text.toString() : first[0]?.text;
    before ??= sha256([JSON.stringify([scope, heading, firstText])]);
    before = group.add(stretches, length, before).digest;
    stretches = [];
    rows = 0;
    length = 0;
  }

  for await (const some of file) {
    let start = 0;
    for (let end = 1; end <= some.length; end++) {
      length += some instanceof EncodedRows ? some.textLengthAt(end - 1) : (some[end - 1]?.text?.length ?? 0);
      if (++rows < BATCH_ROWS && length < BATCH_LENGTH) continue;
      stretches.push(some.slice(start, end));
      start = end;
      cut();
      if (group.batches.length < BATCHES_PER_GROUP && group.textLength < GROUP_LENGTH) continue;
      yield group;
      group = new BatchGroup();
    }
    if (start < some.length) stretches.push(some.slice(start, some.length));
  }
  if (rows > 0) cut();
  if (group.length > 0) yield group;
}
