import { join } from 'node:path';
import type { Engine } from '../../base/engine/engine.js';
import { isDiskFull, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Host } from '../../base/host/host.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { forEachFewAtOnce, Semaphore } from '../../base/jobs/semaphore.js';
import { COLUMN_TYPES } from '../../base/model/column-types.js';
import { WAIT } from '../../base/observe/trace-sums.js';
import type { DroppedValues } from '../state/namespace.js';
import { chooseOwnSlots } from './fill.js';
import { measurePart } from './footer.js';
import { encodeBlockFile, freeBlockFile, type LoggedBlock } from './logged-block.js';
import { PARTS_DIRECTORY, type Part, type PartFile, SCRATCH_DIRECTORY, type Section } from './part.js';
import type { PartFiles, WriteContext } from './part-files.js';
import { type PartPlan, rawBytesOf } from './part-plan.js';
import { flushListSql, PartReads } from './part-reads.js';
import { describeNewPart, readBack } from './read-back.js';
import { blocksTableSql, FENCE, sectionsSql } from './scan-sql.js';
import { storedColumnsFor } from './stored-columns.js';
import { withoutDroppedSql } from './without-dropped.js';
import { byPartitionSql, isShared, outputsOf, PARTITION_SQL, sortIntoFilesSql } from './write-sql.js';

/** The engine keeps every file of a statement open, at a megabyte or two each. */
const STATEMENT_FILES_MAX = 64;
const STATEMENT_RAW_BYTES_MAX = 64 * 1024 * 1024;
/** Writes wait for a flush that is behind, so it may use more than one core. */
export const FLUSH_STATEMENTS_AT_ONCE = 2;
/** Leaves threads of Node's pool free for the log. */
const SYNCS_AT_ONCE = 2;
/** If a write fails with less than this free, the disk counts as full. */
const FULL_BYTES = 64 * 1024;

/** From here on, a part is written by a statement of its own, which spares the engine the sorting of rows into files. */
const ALONE_RAW_BYTES_MIN = 8 * 1024 * 1024;

/** A SELECT of `columns` for the rows of `plans`. It may keep files of its own in `folder`. */
type RowsSql<Input> = (
  plans: readonly PartPlan<Input>[],
  columns: string[],
  folder: string,
) => Promise<string>;

/** How a rewrite's rows differ from those of its inputs. */
export interface RowChanges {
  /** Only the rows that pass it are written. */
  readonly keepSql?: string;
  /** The stored columns that `keepSql` reads, if a part may lack them. */
  readonly reads?: readonly string[];
  /** Added to each row's `_counted_by`, which the plans must have. */
  readonly stamp?: number;
  /** Their values are left out. */
  readonly drops?: readonly DroppedValues[];
}

/** Where parts are written, and how. */
export interface PartPlace {
  readonly host: Host;
  readonly root: string;
  readonly files: PartFiles;
  readonly settings: { readonly zstdLevel: number };
}

/** Turns plans into parts that are verified, durable and in place, ready to be named by an edit. */
export class PartWriter {
  readonly #host: Host;
  readonly #engine: Engine;
  readonly #root: string;
  readonly #files: PartFiles;
  readonly #zstdLevel: number;
  readonly #syncs = new Semaphore(SYNCS_AT_ONCE);

  constructor({ host, root, files, settings }: PartPlace, engine: Engine) {
    this.#zstdLevel = settings.zstdLevel;
    this.#files = files;
    this.#host = host;
    this.#engine = engine;
    this.#root = root;
  }

  writeBlocks(plans: readonly PartPlan<LoggedBlock>[], order: WriteContext): Promise<Part[]> {
    const rowsSql: RowsSql<LoggedBlock> = async (batch, columns, folder) => {
      const slices = batch.flat();
      const types = COLUMN_TYPES.filter((type) => slices.some(({ fill }) => fill?.[type] !== undefined));
      const form = types.length > 0 ? 'tailed' : 'whole';
      const path = `${folder}/blocks`;
      const blocks: LoggedBlock[] = [];
      for (const { inputs } of slices) for (const block of inputs) blocks.push(block);
      const pieces = encodeBlockFile(blocks, form);
      await this.#host.disk.write(join(this.#root, path), pieces);
      freeBlockFile(pieces);
      return `SELECT ${flushListSql(columns)} FROM ${blocksTableSql([path], form, types)}`;
    };
    return this.#write(plans, order, rowsSql, FLUSH_STATEMENTS_AT_ONCE);
  }

  /** No two of the plans may hold the same (namespace, day). */
  rewriteSections(
    plans: readonly PartPlan<Section>[],
    order: WriteContext,
    { keepSql, reads = [], stamp, drops = [] }: RowChanges = {},
  ): Promise<Part[]> {
    return this.#write(plans, order, async (batch, columns) => {
      const sections = new Set(batch.flatMap((plan) => plan.flatMap((slice) => slice.inputs)));
      const inputs = new PartReads([...sections].flatMap(({ slices }) => slices));
      const list = inputs.rewriteSql(columns);
      const { table, condition } = sectionsSql([...sections], [...inputs.used, 'index1', ...reads]);
      const wanted = `${PARTITION_SQL} IN [${[...outputsOf(batch).keys()]}]`;
      const rows = `${table} WHERE ${condition ?? 1} AND ${wanted}`;
      const kept = keepSql === undefined ? rows : `(SELECT * FROM ${rows} ${FENCE}) WHERE ${keepSql}`;
      const plain = withoutDroppedSql(`SELECT ${list} FROM ${kept}`, columns, drops);
      const stamped = `arrayPushBack(_counted_by, toUInt64(${stamp})) AS _counted_by`;
      const select = stamp === undefined ? plain : `SELECT * REPLACE (${stamped}) FROM (${plain})`;
      // Only shared parts have a condition, and only their rows are not sorted already.
      return condition !== undefined && (batch.length > 1 || batch.some(isShared))
        ? byPartitionSql(select)
        : select;
    });
  }

  /** For rows from elsewhere. `selectOf` gives a SELECT of these stored columns, for at least the planned rows. */
  writeSelected(
    plans: readonly PartPlan<never>[],
    order: WriteContext,
    selectOf: (columns: readonly string[]) => string,
  ): Promise<Part[]> {
    return this.#write(
      plans,
      order,
      async (batch, columns) =>
        `SELECT * FROM (${selectOf(columns)}) WHERE ${PARTITION_SQL} IN [${[...outputsOf(batch).keys()]}]`,
    );
  }

  async #write<Input>(
    plans: readonly PartPlan<Input>[],
    order: WriteContext,
    rowsSql: RowsSql<Input>,
    statementsAtOnce = 1,
  ): Promise<Part[]> {
    const { disk } = this.#host;
    const keys: string[] = [];
    try {
      const batches = cutIntoBatches(plans.map((plan) => chooseOwnSlots(plan, isShared(plan))));
      const written: Part[][] = [];
      await forEachFewAtOnce([...batches.entries()], statementsAtOnce, async ([position, batch]) => {
        written[position] = await this.#writeBatch(batch, order, rowsSql, keys);
      });
      const parts = written.flat();
      await disk.syncDirectory(join(this.#root, PARTS_DIRECTORY));
      await this.#files.publish(
        parts.map(({ file }) => file),
        order,
      );
      return parts;
    } catch (error) {
      await this.#files.discard(keys);
      throw error;
    }
  }

  async #writeBatch<Input>(
    plans: readonly PartPlan<Input>[],
    order: WriteContext,
    rowsSql: RowsSql<Input>,
    keys: string[],
  ): Promise<Part[]> {
    const { disk, random, clock } = this.#host;
    const { job, instruments, signal } = order;
    const name = random.bytes(12).toString('hex');
    const folder = `${SCRATCH_DIRECTORY}/${name}`;
    const drafts = plans.map((_, output) => `${folder}/${output}.parquet`);
    try {
      await disk.makeDirectory(join(this.#root, folder));
      const columns = storedColumnsFor(plans[0] ?? []);
      const rows = await instruments.step(job, `${WAIT}disk`, () => rowsSql(plans, columns, folder));
      const sql = sortIntoFilesSql(rows, plans, columns, folder, this.#zstdLevel);
      await instruments.step(job, 'engine: write parts', (onCost) =>
        this.#engine.execute(sql, { signal, onCost }),
      );
      // On a full disk the engine leaves a short file and reports success, so only reading it proves it.
      const found = await instruments.step(job, 'engine: read back', (onCost) =>
        readBack(this.#engine, drafts, { signal, onCost }),
      );
      const parts: Part[] = [];
      const publish = async ([output, plan]: [number, PartPlan<Input>]): Promise<void> => {
        const draft = join(this.#root, drafts[output] as string);
        const file: PartFile = {
          key: `${PARTS_DIRECTORY}/${name}-${output}.parquet`,
          ...(await measurePart(disk, draft)),
          rawBytes: rawBytesOf(plan),
          isShared: isShared(plan),
          writtenAt: clock.now(),
        };
        const slices = found.filter(([fileName]) => fileName === `${output}.parquet`);
        parts[output] = { file, sections: describeNewPart(file, plan, slices) };
        await this.#syncs.run(() => disk.syncFile(draft));
        keys.push(file.key);
        await disk.rename(draft, join(this.#root, file.key));
      };
      await instruments.step(job, `${WAIT}fsync`, () =>
        forEachFewAtOnce([...plans.entries()], SYNCS_AT_ONCE, publish),
      );
      return parts;
    } catch (error) {
      // The engine tells of a full disk in many ways, or by a short file alone.
      const space = await disk.space(this.#root).catch(() => undefined);
      if (!isDiskFull(error) && (signal.aborted || (space?.freeBytes ?? FULL_BYTES) >= FULL_BYTES))
        throw error;
      throw new TallyhouseError(
        'disk-full',
        'The disk is too full to write parts. No row is lost.',
        {},
        error,
      );
    } finally {
      await disk.remove(join(this.#root, folder)).catch(() => {});
    }
  }
}

/** One statement gives all its files the same columns, so it takes only plans that need the same. */
function cutIntoBatches<Input>(plans: readonly PartPlan<Input>[]): PartPlan<Input>[][] {
  const isAlone = (plan: PartPlan<Input>): boolean =>
    isShared(plan) || rawBytesOf(plan) >= ALONE_RAW_BYTES_MIN;
  const small = plans.filter((plan) => !isAlone(plan));
  const together = [...groupBy(small, (plan) => storedColumnsFor(plan).join()).values()].flatMap((alike) =>
    cutIntoRuns(alike, rawBytesOf, STATEMENT_RAW_BYTES_MAX, STATEMENT_FILES_MAX),
  );
  return [...plans.filter(isAlone).map((plan) => [plan]), ...together];
}
