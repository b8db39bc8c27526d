import { type ImportTarget, writeOnce } from '../../api/target.js';
import { hasType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { free } from '../../base/host/memory.js';
import { placeOf, rowErrorIn } from '../../formats/files/refusal.js';
import type { Source, SourceLines, TableRow } from '../../formats/reader.js';
import type { BatchGroup, Stretch } from './batches.js';
import type { Converter, ImportContext } from './converter.js';
import { TooOldError } from './floors.js';
import type { WriteNames } from './new-names.js';
import type { Rejected, Rejects } from './rejects.js';
import { RowWriter } from './row-writer.js';
import { badRowError } from './survey.js';
import { EncodedRows } from './threads/encoded-rows.js';

/** Batches whose rows take more than this together, half of the largest body, are sent one at a time. */
const JOINED_BYTES_MAX = 32 * 1024 * 1024;
/** No write covers this, so a key that is in use answers with what it does cover. */
const PROBE = { length: 2 ** 32 - 1, checksum: 0 };

/** The rows of one write. */
interface Body {
  readonly writer: RowWriter;
  readonly sent: readonly Stretch[];
  readonly rejected: readonly Rejected[];
}

const asTableRows = ({ lines }: Source, rows: Stretch): readonly TableRow[] =>
  rows instanceof EncodedRows ? rows.toTableRows(lines as SourceLines) : rows;

/**
 * Stores batches so that each row is stored once. Writes go one at a time, since a write's key implies that all
 * earlier rows are stored.
 */
export class BatchWriter {
  accepted = 0;
  duplicates = 0;
  readonly #target: ImportTarget;
  readonly #context: ImportContext;
  readonly #names: WriteNames;
  readonly #rejects: Rejects | undefined;

  constructor(target: ImportTarget, context: ImportContext, names: WriteNames, rejects: Rejects | undefined) {
    this.#target = target;
    this.#context = context;
    this.#names = names;
    this.#rejects = rejects;
  }

  /** Where an earlier import began a write, this one sends the same rows. The other batches are joined. */
  async store(converter: Converter, group: BatchGroup): Promise<void> {
    const { batches } = group;
    const earlier =
      batches.length > 1
        ? await Promise.all(batches.map(({ start }) => this.#probe(group.keyFrom(start))))
        : [];
    let mayJoin = true;
    for (let start = 0; start < group.length; ) {
      const first = batches.findIndex(({ end }) => start < end);
      const isAtBatch = batches[first]?.start === start;
      const known = isAtBatch ? earlier[first] : undefined;
      let last = first;
      while (mayJoin && isAtBatch && last + 1 < batches.length && earlier[last + 1] === undefined) last++;
      if (known !== undefined) last = batches.findLastIndex((batch) => batch.start < start + known);
      const { end } = batches[last] as (typeof batches)[number];
      // Bad rows at the end are not marked as imported: a log's last line may be half written, and whole at the next
      // run.
      const bad = this.#findLastBadRows(converter, group.slice(start, end));
      const goodEnd = end - bad.length;
      const wanted = known === undefined ? goodEnd : Math.min(start + known, end);
      const stored = await this.#storeFrom(
        converter,
        group,
        start,
        wanted,
        known === undefined && last > first,
      );
      mayJoin &&= stored !== undefined;
      if (stored === goodEnd) await this.#rejects?.add(converter.source, bad);
      start = stored === goodEnd ? end : (stored ?? start);
    }
  }

  /** How many rows an earlier import stored under this key. An empty write stores nothing, not even its key. */
  async #probe(idempotencyKey: string): Promise<number | undefined> {
    const body = new RowWriter([]).finish();
    const result = await writeOnce(this.#target, this.#context.namespace, body, {
      idempotencyKey,
      covers: PROBE,
    });
    return 'covered' in result ? result.covered : undefined;
  }

  #findLastBadRows(converter: Converter, stretches: readonly Stretch[]): Rejected[] {
    const bad: Rejected[] = [];
    for (const rows of this.#rejects === undefined ? [] : stretches.toReversed()) {
      if (rows instanceof EncodedRows) break;
      for (const row of rows.toReversed()) {
        const problem = converter.convert(row);
        if (problem === undefined || problem instanceof TooOldError) return bad.reverse();
        bad.push([row, problem]);
      }
    }
    return bad.reverse();
  }

  /** Returns where the stored rows end, which may be before `end`. Undefined if batches that were joined are too large. */
  async #storeFrom(
    converter: Converter,
    group: BatchGroup,
    start: number,
    end: number,
    isJoined: boolean,
  ): Promise<number | undefined> {
    while (start < end) {
      const { writer, sent, rejected } = this.#encode(converter, group.slice(start, end));
      if (isJoined && writer.bytes > JOINED_BYTES_MAX) return undefined;
      // Rows that are merely too old stay out of the checksum. There are more of them each day, and a later run
      // must still match this one.
      const unreadable = rejected
        .filter(([, problem]) => !(problem instanceof TooOldError))
        .map(([{ row }]) => row);
      const key = { idempotencyKey: group.keyFrom(start), covers: group.coverage(start, end, unreadable) };
      const body = writer.finish();
      const result = await writeOnce(this.#target, this.#context.namespace, body, {
        ...key,
        ...this.#names,
      }).catch((error: unknown) => this.#raiseFloor(converter, sent, error));
      free([body]);
      if (result === undefined) continue;
      if ('covered' in result) {
        // An earlier import ended within these rows. Sending just those shows whether they are the same.
        if (result.covered > 0 && start + result.covered < end)
          return this.#storeFrom(converter, group, start, start + result.covered, false);
        throw divergenceError(converter.source, group.slice(start, start + 1)[0] as Stretch);
      }
      this.accepted += result.accepted;
      this.duplicates += writer.rows - result.accepted;
      await this.#rejects?.add(converter.source, rejected);
      break;
    }
    return end;
  }

  #encode(converter: Converter, stretches: readonly Stretch[]): Body {
    const { source } = converter;
    const hasOwnNamespace = this.#context.namespace === undefined;
    const writer = new RowWriter(converter.columns);
    const sent: Stretch[] = [];
    const rejected: Rejected[] = [];
    // A floor may have risen since a thread read the rows.
    const { mayBreakLimits } = converter;
    for (const rows of stretches) {
      if (rows instanceof EncodedRows && !mayBreakLimits) {
        writer.addWritten(rows.run.result, rows.run.from, rows.run.to);
        sent.push(rows);
        continue;
      }
      const good: TableRow[] = [];
      for (const row of asTableRows(source, rows)) {
        const problem = converter.convert(row);
        if (problem === undefined) {
          writer.add(converter.values, hasOwnNamespace ? converter.namespace : undefined);
          good.push(row);
        } else if (this.#rejects === undefined) throw badRowError(source, row, problem);
        else rejected.push([row, problem]);
      }
      sent.push(good);
    }
    return { writer, sent, rejected };
  }

  /** Learns from a refusal that a namespace takes no rows of a day. Any other error is thrown. */
  #raiseFloor(converter: Converter, sent: readonly Stretch[], error: unknown): undefined {
    const { source } = converter;
    const { row = 0, field, reason = '' } = hasType(error, 'invalid-row') ? error.details : {};
    // The store counts the rows of the write, and the user those of the file.
    let at = row - 1;
    for (const rows of at < 0 ? [] : sent) {
      if (at >= rows.length) {
        at -= rows.length;
        continue;
      }
      const refused = asTableRows(source, rows.slice(at, at + 1))[0] as TableRow;
      converter.convert(refused);
      if (this.#context.floors.takeRefusal(converter.namespace, reason)) return undefined;
      throw rowErrorIn(source.name, { row: refused.row, line: refused.line, field, reason });
    }
    throw error;
  }
}

function divergenceError(source: Source, first: Stretch): TallyhouseError {
  const place = placeOf(asTableRows(source, first)[0] as TableRow);
  return new TallyhouseError(
    'conflict',
    `${printable(source.name)} starts like a file that was imported before, but differs from it after ${place}, ` +
      'or has other bad rows there, so some rows might be stored twice or not at all. Import only the rows that are missing. ' +
      'Or store them all under an --import-id of your choice, with --id if the earlier import had that.',
  );
}
