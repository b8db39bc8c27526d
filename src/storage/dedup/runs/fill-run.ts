/** The two ways in which a run gets its marks: from memory, and from other runs. */

import { copyWords } from '../../../base/model/id-hash.js';
import { KEY_WORDS } from '../../../base/model/word-table.js';
import { ARRIVAL_AT, KIND_AT, MARK_WORDS, NOTE_AT, ownerOfKind, TAGS_AT } from './flat-mark.js';
import { INLINE, RecordWalk, viewOf } from './run-format.js';
import type { RunReader } from './run-reader.js';
import type { RunWriter } from './run-writer.js';

/** Three passes of a radix sort cover a word. */
const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;

/** Where the marks with this note start, in the order of their places' first words. */
export function sortMarks(marks: Int32Array, note: number): Int32Array {
  // Pairs of a first word and a start, so that no pass has to look at the marks.
  let pairs = new Int32Array((2 * marks.length) / MARK_WORDS);
  let sorted = new Int32Array(pairs.length);
  let end = 0;
  for (let at = 0; at < marks.length; at += MARK_WORDS) {
    if (marks[at + NOTE_AT] !== note) continue;
    pairs[end++] = marks[at] as number;
    pairs[end++] = at;
  }
  for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
    sortByDigit(pairs, sorted, end, shift);
    [pairs, sorted] = [sorted, pairs];
  }
  for (let at = 0; at < end; at += 2) sorted[at / 2] = pairs[at + 1] as number;
  return sorted.subarray(0, end / 2);
}

function sortByDigit(pairs: Int32Array, sorted: Int32Array, end: number, shift: number): void {
  const starts = new Int32Array(DIGIT_MASK + 2);
  for (let at = 0; at < end; at += 2) {
    const next = (((pairs[at] as number) >>> shift) & DIGIT_MASK) + 1;
    starts[next] = (starts[next] as number) + 2;
  }
  for (let digit = 1; digit < starts.length; digit++)
    starts[digit] = (starts[digit] as number) + (starts[digit - 1] as number);
  for (let at = 0; at < end; at += 2) {
    const digit = ((pairs[at] as number) >>> shift) & DIGIT_MASK;
    const to = starts[digit] as number;
    sorted[to] = pairs[at] as number;
    sorted[to + 1] = pairs[at + 1] as number;
    starts[digit] = to + 2;
  }
}

export async function fillFromMemory(writer: RunWriter, marks: Int32Array, order: Int32Array): Promise<void> {
  let added = 0;
  const addSome = (): void => {
    while (added < order.length && !writer.isFull) {
      const at = order[added++] as number;
      const tags = writer.numberValue(marks, at + TAGS_AT);
      writer.add(marks, at, writer.numberValue(marks, at + ARRIVAL_AT), tags);
    }
  };
  for (addSome(); writer.isFull; addSome()) await writer.drain();
}

/** One run that is being merged. */
export class MergeInput {
  readonly walk: RecordWalk = new RecordWalk();
  readonly #pieces: AsyncGenerator<Buffer>;
  readonly #values: Int32Array;
  /** By the number of each value here, its number in the new run plus one. Values that no mark needs are left behind. */
  readonly #newNumbers: Int32Array;
  readonly #dropped: ReadonlySet<number>;

  constructor(reader: RunReader, values: Int32Array, droppedOwners: readonly number[]) {
    this.#pieces = reader.readPages(0, reader.run.recordPages);
    this.#values = values;
    this.#newNumbers = new Int32Array(reader.run.values);
    this.#dropped = new Set(droppedOwners);
  }

  /** Goes to the first record of the next pages. False if there are none. */
  async readOn(): Promise<boolean> {
    const { done, value: pages } = await this.#pieces.next();
    if (done) return false;
    this.walk.start(viewOf(pages), 0, pages.length);
    return this.walk.next();
  }

  copyRecordTo(writer: RunWriter): void {
    const { mark, arrival, tags } = this.walk;
    if (this.#dropped.size > 0 && this.#dropped.has(ownerOfKind(mark[KIND_AT] as number))) return;
    const newTags = this.#carryValue(tags, TAGS_AT, writer);
    writer.add(mark, 0, this.#carryValue(arrival, ARRIVAL_AT, writer), newTags);
  }

  /** Returns the value's number in the new run. If that is `INLINE`, the walk's mark has the value at `at`. */
  #carryValue(number: number, at: number, writer: RunWriter): number {
    const { mark } = this.walk;
    if (number === INLINE) return writer.numberValue(mark, at);
    if (this.#newNumbers[number] === 0) {
      copyWords(this.#values, number * KEY_WORDS, mark, at, KEY_WORDS);
      this.#newNumbers[number] = writer.numberValue(mark, at) + 1;
    }
    return (this.#newNumbers[number] as number) - 1;
  }
}

export async function fillFromRuns(writer: RunWriter, inputs: readonly MergeInput[]): Promise<void> {
  const open: MergeInput[] = [];
  for (const input of inputs) if (await input.readOn()) open.push(input);
  while (open.length > 0) {
    const spent = mergeSome(writer, open);
    if (writer.isFull) await writer.drain();
    if (spent !== undefined && !(await spent.readOn())) open.splice(open.indexOf(spent), 1);
  }
}

/** Merges until the writer is full, or until an input has to read on. It returns that input. */
function mergeSome(writer: RunWriter, open: readonly MergeInput[]): MergeInput | undefined {
  const heads = Uint32Array.from(open, ({ walk }) => walk.mark[0] as number);
  while (!writer.isFull) {
    let least = 0;
    for (let at = 1; at < heads.length; at++)
      if ((heads[at] as number) < (heads[least] as number)) least = at;
    const input = open[least] as MergeInput;
    input.copyRecordTo(writer);
    if (!input.walk.next()) return input;
    heads[least] = input.walk.mark[0] as number;
  }
  return undefined;
}
