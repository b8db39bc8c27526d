/** All that an import decides before it stores a row. */

import type { ImportTarget } from '../../api/target.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { requireNamespaceName } from '../../base/model/row.js';
import { EMPTY_SCHEMA, findTypedColumn, type Schema } from '../../base/model/schema.js';
import { rowErrorIn } from '../../formats/files/refusal.js';
import type { OnProgress, Source } from '../../formats/reader.js';
import { TimeReader } from '../../formats/values/time-reader.js';
import { chooseDayOrder } from '../../formats/values/time-survey.js';
import { ColumnReader } from './column-reader.js';
import { Converter, type ImportContext } from './converter.js';
import { Floors } from './floors.js';
import { rebuildSchema } from './known-columns.js';
import { type MappedColumn, type Mapping, mapColumns } from './mapping.js';
import type { ImportOptions } from './options.js';
import { type Survey, surveyFile } from './survey.js';
import type { PieceThreads } from './threads/piece-threads.js';

const REQUESTS_AT_ONCE = 32;
const NO_MAPPING: Mapping = { columns: new Map(), write: {}, schema: EMPTY_SCHEMA };

export interface PlannedFile {
  readonly survey: Survey;
  readonly converter: Converter;
  /** What was assumed about each of its columns. */
  readonly notes: ReadonlyMap<MappedColumn, readonly string[]>;
}

export interface Plan extends Mapping {
  readonly context: ImportContext;
  readonly namespaces: readonly string[];
  /** The files that have rows. */
  readonly files: readonly PlannedFile[];
}

export const progressReporter =
  ({ onProgress }: ImportOptions, phase: 'checking' | 'importing', file: number, files: number): OnProgress =>
  (share) =>
    onProgress?.(phase, (file + share) / files);

/** Without a target, every namespace is taken to be new. */
export async function planImport(
  sources: readonly Source[],
  target: ImportTarget | undefined,
  options: ImportOptions,
  threads: PieceThreads,
): Promise<Plan> {
  const { namespace } = options;
  const nowMs = Date.now();
  const context = { namespace, nowMs, times: new TimeReader(options, nowMs), floors: new Floors() };
  const schemas = new Map<string, Schema>();
  if (namespace !== undefined) requireNamespaceName(namespace);
  // A wrong address or token should show before the files are read.
  const schema = namespace === undefined ? EMPTY_SCHEMA : await fetchSchema(target, namespace, context);
  // As in a write, a declared column of text takes an object whole.
  const wholeNames = [...schema.columns.keys()].filter((name) => {
    const column = findTypedColumn(schema, name);
    return column?.isDeclared && column.type === 'text';
  });
  const names = new Set(namespace === undefined ? [] : [namespace]);
  const surveys: Survey[] = [];
  for (const [at, source] of sources.entries()) {
    for (const name of wholeNames) source.keepWhole?.(name);
    const survey = await surveyFile(
      source,
      { options, times: context.times, schema, namespaces: names, threads },
      progressReporter(options, 'checking', at, sources.length),
    );
    if (survey.rows > 0) surveys.push(survey);
  }
  const namespaces = [...names];
  await forEachFewAtOnce(
    namespaces,
    REQUESTS_AT_ONCE,
    async (name) => void schemas.set(name, await fetchSchema(target, name, context)),
  );

  const readable = surveys.filter(({ sample }) => sample.length > 0);
  const hasRows = readable.length > 0 && schemas.size > 0;
  const mapping = hasRows ? mapColumns(readable, options, schemas) : NO_MAPPING;
  const alike = groupBy([...mapping.columns.values()].flat(), ({ key }) => key);
  const timeSurveys = surveys.flatMap(({ time }) => time?.orders ?? []);

  function planFile(survey: Survey): PlannedFile {
    const columns = mapping.columns.get(survey) ?? [];
    const readers = columns
      .filter(({ key }) => key !== 'timestamp' && key !== 'namespace')
      .map((column) => new ColumnReader(column, alike.get(column.key) ?? [], options, context.times));
    const notes = new Map(readers.map((reader) => [reader.mapped, reader.notes]));
    const { order = 'dmy', note, doubt } = survey.time ? chooseDayOrder(survey.time.orders, timeSurveys) : {};
    if (doubt !== undefined) throw rowErrorIn(survey.source.name, { ...doubt, field: survey.time?.field });
    const timeColumn = columns.find(({ key }) => key === 'timestamp');
    if (timeColumn !== undefined && note !== undefined) notes.set(timeColumn, [note]);
    return { survey, notes, converter: new Converter(survey, readers, order, mapping.schema, context) };
  }

  return { ...mapping, context, namespaces, files: surveys.map(planFile) };
}

/**
 * A new namespace has its defaults. If the token may not read the namespace, it is taken to be empty. The store still refuses names that do not fit it.
 */
async function fetchSchema(
  target: ImportTarget | undefined,
  name: string,
  { floors, nowMs }: ImportContext,
): Promise<Schema> {
  const info = await target?.namespace(name, { orDefaults: true }).catch((error: unknown) => {
    if (!hasType(error, 'forbidden')) throw error;
  });
  if (!info) return EMPTY_SCHEMA;
  floors.takeRetention(info, nowMs);
  const schema = rebuildSchema(info);
  return schema.columns.size + info.usedSlots.length === 0 ? EMPTY_SCHEMA : schema;
}
