import type { ImportTarget } from '../../api/target.js';
import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { type ColumnType, itemTypeOf } from '../../base/model/column-types.js';
import { timeText } from '../../base/model/time.js';
import type { OnProgress, Source } from '../../formats/reader.js';
import { BatchWriter } from './batch-writer.js';
import { groupBatches, type Stretch } from './batches.js';
import type { Converter, ImportContext } from './converter.js';
import type { MappedColumn } from './mapping.js';
import { writeNotes } from './notes.js';
import type { ImportOptions } from './options.js';
import { type Plan, planImport, progressReporter } from './plan.js';
import { type Rejected, Rejects } from './rejects.js';
import type { Value } from './row-writer.js';
import { badRowError } from './survey.js';
import { EncodedRows } from './threads/encoded-rows.js';
import { PieceThreads } from './threads/piece-threads.js';
import { readInPieces } from './threads/read-in-pieces.js';

const SAMPLE_ROWS = 5;
/** Two notes say the same if they differ only in the cells that they cite. */
const CITED_CELL = /"(?:[^"\\]|\\.)*"(?: in (?:line|row) \d+)?/g;

export interface ImportedColumn extends Pick<MappedColumn, 'column' | 'name' | 'type' | 'slot'> {
  /** What was assumed about it. */
  readonly note: string | undefined;
}

export interface ImportResult {
  /** In the files, good or bad. */
  readonly rows: number;
  readonly accepted: number;
  /** Good rows that an earlier import had stored, or whose id was known. */
  readonly duplicates: number;
  readonly rejected: number;
  readonly namespaces: readonly string[];
  readonly columns: readonly ImportedColumn[];
  readonly notes: readonly string[];
  /** Of a dry run: the first rows as they would be stored. */
  readonly sample?: readonly Readonly<Record<string, unknown>>[];
}

/** Reads the files once to check them, so that a bad row stores nothing, and again to store them. */
export async function importSources(
  sources: readonly Source[],
  target: ImportTarget | undefined,
  options: ImportOptions,
): Promise<ImportResult> {
  const rejects = options.rejects === undefined ? undefined : await Rejects.open(options.rejects);
  const threads = new PieceThreads();
  try {
    const plan = await planImport(sources, target, options, threads);
    const isDry = options.dryRun || target === undefined;
    if (isDry || rejects === undefined) await checkRows(plan, rejects, options, threads);
    const stored = isDry
      ? { accepted: 0, duplicates: 0, sample: convertSample(plan) }
      : await storeRows(plan, target, rejects, options, threads);
    await rejects?.dropEarlier();
    return { ...summarize(plan, options), rejected: rejects?.rows ?? 0, ...stored };
  } finally {
    await threads.close();
    await rejects?.close();
  }
}

async function checkRows(
  { files, context }: Plan,
  rejects: Rejects | undefined,
  options: ImportOptions,
  threads: PieceThreads,
): Promise<void> {
  for (const [at, { converter }] of files.entries()) {
    if (rejects === undefined && !converter.mayRefuseRows) continue;
    const onProgress = progressReporter(options, 'checking', at, files.length);
    for await (const rows of readStretches(converter, context, threads, onProgress)) {
      if (rows instanceof EncodedRows) continue;
      const rejected: Rejected[] = [];
      for (const row of rows) {
        const problem = converter.convert(row);
        if (problem === undefined) continue;
        if (rejects === undefined) throw badRowError(converter.source, row, problem);
        rejected.push([row, problem]);
      }
      await rejects?.add(converter.source, rejected);
    }
  }
}

async function storeRows(
  { files, context, write }: Plan,
  target: ImportTarget,
  rejects: Rejects | undefined,
  options: ImportOptions,
  threads: PieceThreads,
): Promise<Pick<ImportResult, 'accepted' | 'duplicates'>> {
  const writer = new BatchWriter(target, context, write, rejects);
  let writing: Promise<void> = Promise.resolve();
  try {
    for (const [at, { converter, survey }] of files.entries()) {
      const scope = [options.importId ?? '', survey.roles.namespace ?? -1];
      const onProgress = progressReporter(options, 'importing', at, files.length);
      const stretches = readStretches(converter, context, threads, onProgress);
      for await (const group of groupBatches(stretches, scope, converter.source.heading)) {
        await writing;
        writing = writer.store(converter, group).then(() => group.free());
        // A failure is thrown by the next `await writing`. Until then, it must not count as unhandled.
        writing.catch(() => {});
      }
    }
    await writing;
  } catch (error) {
    await writing.catch(() => {});
    if (writer.accepted === 0) throw error;
    const isOurs = error instanceof TallyhouseError;
    const stopped = `The import stopped after storing ${count(writer.accepted, 'row')}. Run again, it goes on from there.`;
    const message = `${messageOf(error)} ${stopped}`;
    if (isOurs) throw new TallyhouseError(error.type, message, error.details, error.cause);
    throw new TallyhouseError('internal', message, {}, error);
  }
  return { accepted: writer.accepted, duplicates: writer.duplicates };
}

async function* readStretches(
  converter: Converter,
  { times }: ImportContext,
  threads: PieceThreads,
  onProgress: OnProgress,
): AsyncGenerator<Stretch> {
  for await (const rows of readInPieces(converter.source, threads, () => converter.makeTask(), onProgress)) {
    if ('result' in rows) times.zone.hasMetRepeatedTime ||= rows.result.hasMetRepeatedTime;
    yield 'result' in rows ? new EncodedRows(rows) : rows;
  }
}

function summarize(
  plan: Plan,
  options: ImportOptions,
): Pick<ImportResult, 'rows' | 'namespaces' | 'columns' | 'notes'> {
  const notes = [...plan.columns].flatMap(([survey, mapped]) => writeNotes(survey, mapped, options));
  const { zone } = plan.context.times;
  if (zone.hasMetRepeatedTime) notes.push(zone.repeatedTimeNote);
  const rows = plan.files.reduce((sum, { survey }) => sum + survey.rows, 0);
  return { rows, namespaces: rows === 0 ? [] : plan.namespaces, columns: listColumns(plan), notes };
}

/** If files were read in different ways, a column gets the notes of each. */
function listColumns({ files, columns }: Plan): ImportedColumn[] {
  const all = files.flatMap(({ survey, notes }) =>
    (columns.get(survey) ?? []).map((mapped) => ({ mapped, notes: notes.get(mapped) ?? [] })),
  );
  const alike = groupBy(all, ({ mapped }) => JSON.stringify([mapped.column, mapped.key]));
  return Array.from(alike.values(), (inFiles) => {
    const [{ column, name, type, slot }] = inFiles.map(({ mapped }) => mapped) as [MappedColumn];
    const kinds = groupBy(
      inFiles.flatMap(({ notes }) => notes),
      (note) => note.replace(CITED_CELL, ''),
    );
    const note = Array.from(kinds.values(), ([first]) => first).join('; ');
    return { column, name, type, slot, note: note || undefined };
  });
}

function convertSample({ files, columns }: Plan): Record<string, unknown>[] {
  const rows = files.slice(0, SAMPLE_ROWS).flatMap(({ survey, converter }) =>
    survey.sample.flatMap((row) => {
      if (converter.convert(row) !== undefined) return [];
      const entries = (columns.get(survey) ?? []).map(({ name, key, type }) => {
        const at = converter.columns.findIndex((column) => column.name === key);
        return [name, key === 'namespace' ? converter.namespace : toJson(converter.values[at], type)];
      });
      return [Object.fromEntries(entries)];
    }),
  );
  return rows.slice(0, SAMPLE_ROWS);
}

function toJson(value: Value, type: ColumnType): unknown {
  if (typeof value === 'object') return value.map((item) => toJson(item, itemTypeOf(type)));
  if (value === undefined) return undefined;
  if (type === 'time') return timeText(value as number);
  return type === 'integer' ? String(value) : value;
}
