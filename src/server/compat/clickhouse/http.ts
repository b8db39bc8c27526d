/** ClickHouse's HTTP interface: a statement in the URL, in the body, or begun in one and ended in the other. */

import { subtle } from 'node:crypto';
import { Duplex, pipeline, type Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { addTableColumns } from '../../../api/columns/table-columns.js';
import type { CompatOptions } from '../../../api/dialect.js';
import type { WriteOptions } from '../../../api/index.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { free } from '../../../base/host/memory.js';
import { BODY_BYTES_MAX } from '../../../base/model/batch.js';
import { requireSqlSize } from '../../../db/sql/limits.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import { refusal } from '../../../formats/files/refusal.js';
import {
  type Answer,
  isFromShipper,
  PLAIN_TEXT,
  type Request,
  textOfBytes,
  unwrapRows,
} from '../../request.js';
import { packBlocks, unpackBlocks } from './compressed-blocks.js';
import { type Definition, readDefinition } from './definition-statement.js';
import type { IbisViews } from './ibis-views.js';
import { type InsertStatement, readInsert } from './insert-statement.js';
import { inRevision } from './native-revision.js';
import { readQuerySettings, readTimeZone } from './query-settings.js';
import { ClickHouseSettings } from './settings.js';
import { checkDatabase } from './table-name.js';

const QUERY_ID = /^[ -~]{1,256}$/;
const KILL_QUERY =
  /^\s*KILL\s+QUERY\s+WHERE\s+(?:initial_)?query_id\s*=\s*'([^'\\]*)'(?:\s*A?SYNC)?(?:\s*FORMAT\s+\w+)?[\s;]*$/i;
const USE_DATABASE = /^\s*USE\s+([`"]?)(\w+)\1[\s;]*$/i;
const DONE: Answer = { headers: PLAIN_TEXT, body: '' };
const SERVER_HEADERS = { 'x-clickhouse-timezone': 'UTC', 'x-clickhouse-server-display-name': 'tallyhouse' };

/** The token is the password, wherever ClickHouse takes one. */
export function findPassword({ header, options }: Pick<Request, 'header' | 'options'>): string | undefined {
  const basic = /^Basic +(\S+)/i.exec(header('authorization') ?? '')?.[1];
  const password =
    basic &&
    Buffer.from(basic, 'base64')
      .toString()
      .replace(/^[^:]*:/, '');
  return header('x-clickhouse-key') || password || options.get('password') || undefined;
}

export async function answerClickHouse(request: Request, ibisViews: IbisViews): Promise<Answer> {
  if (request.header('content-type')?.startsWith('multipart/'))
    throw refusal(
      'Forms and external data are not supported. Send the SQL as the body, with any rows in values(…).',
    );
  const settings = new ClickHouseSettings(request.options, request.header('x-clickhouse-database'));
  const clientId = settings.text('query_id') ?? request.header('x-clickhouse-query-id');
  if (clientId !== undefined && !QUERY_ID.test(clientId))
    throw refusal('A query_id has up to 256 printable ASCII characters.');

  const inUrl = settings.text('query');
  const blocks = {
    name: "in ClickHouse's compression",
    unpack: (bytes: Buffer) => unpackBlocks(bytes, request.inSlices),
  };
  const inner = settings.isOn('decompress') ? blocks : undefined;
  const body = request.method === 'POST' ? await request.body(BODY_BYTES_MAX, inner) : Buffer.alloc(0);
  const insert = readInsert(inUrl === undefined ? body : Buffer.from(inUrl), settings);
  let answer: Answer;
  if (insert !== undefined) {
    request.requireLeader();
    const parts = [insert.data, ...(inUrl === undefined ? [] : [unwrapRows(body)])].filter(
      (part) => part.length > 0,
    );
    answer = await answerInsert(request, settings, {
      ...insert,
      data: parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts),
    });
    free([body]);
  } else {
    requireSqlSize(body.length);
    const written = [inUrl ?? '', textOfBytes(body)].filter((part) => part !== '').join('\n');
    const sql = ibisViews.translate(request.session.actor().id, written);
    answer = sql === undefined ? DONE : await answerStatement(request, settings, sql, clientId);
  }
  const headers = {
    ...SERVER_HEADERS,
    ...answer.headers,
    ...(clientId && { 'x-clickhouse-query-id': clientId }),
  };
  return { ...answer, headers };
}

/** For any but an INSERT. */
function answerStatement(
  request: Request,
  settings: ClickHouseSettings,
  sql: string,
  clientId: string | undefined,
): Answer | Promise<Answer> {
  const used = USE_DATABASE.exec(sql)?.[2];
  if (used !== undefined) return answerUse(used, settings);
  const killed = KILL_QUERY.exec(sql)?.[1];
  if (killed !== undefined) return answerKill(request, killed);
  const definition = readDefinition(sql, settings);
  if (definition !== undefined) return answerDefinition(request, settings, definition);
  return answerQuery(request, settings, sql, clientId);
}

/** As in ClickHouse, an INSERT is known by its token, or else by its data. */
async function chooseIdempotencyKey(
  settings: ClickHouseSettings,
  { format, columns, data }: InsertStatement,
  inHeader: string | undefined,
): Promise<string | undefined> {
  const deduplicates = settings.deduplicates();
  if (deduplicates === false) return inHeader;
  const given = settings.text('insert_deduplication_token') ?? inHeader;
  if (given !== undefined || deduplicates === undefined) return given;
  // This hashes on another thread.
  const hashBytes = async (bytes: Buffer): Promise<string> =>
    Buffer.from(await subtle.digest('SHA-256', bytes)).toString('base64url');
  return `insert:${await hashBytes(Buffer.from(JSON.stringify([format, columns])))}:${await hashBytes(data)}`;
}

async function answerInsert(
  { session, method, header }: Request,
  settings: ClickHouseSettings,
  insert: InsertStatement,
): Promise<Answer> {
  const { namespace, format, columns, data } = insert;
  if (method !== 'POST') throw refusal('GET only reads. Send an INSERT with POST.');
  settings.requireInsertable();
  if (readTimeZone(settings) !== undefined)
    throw refusal('An INSERT reads times in UTC. Send it without session_timezone.');
  const options = {
    insert: { format, columns, skipsUnknownKeys: settings.isOn('input_format_skip_unknown_fields') },
    format: format.startsWith('Arrow') ? 'arrow' : 'json',
    idempotencyKey: await chooseIdempotencyKey(settings, insert, header('idempotency-key')),
    onError: settings.text('on_error'),
    // A shipper cannot add our option.
    columns: settings.text('columns') ?? (session.actor().index === undefined ? 'auto' : 'known'),
    isFromShipper: isFromShipper(header),
    givesBytes: true,
  } as WriteOptions;
  const written = await (namespace === undefined
    ? session.write(data, options)
    : session.write(namespace, data, options));
  const { accepted, duplicates, skipped = 0, skippedValues } = written;
  const summary = {
    read_rows: accepted + duplicates + skipped,
    read_bytes: data.length,
    written_rows: accepted,
    written_bytes: data.length,
    duplicate_rows: duplicates,
    skipped_rows: skipped,
    skipped_values: skippedValues,
  };
  const text = JSON.stringify(summary, (_, value) => (typeof value === 'number' ? String(value) : value));
  return { headers: { ...PLAIN_TEXT, 'x-clickhouse-summary': text }, body: '' };
}

async function answerDefinition(
  request: Request,
  settings: ClickHouseSettings,
  definition: Definition,
): Promise<Answer> {
  if (request.method !== 'POST') throw refusal('GET only reads. Send CREATE and ALTER with POST.');
  if (settings.isOn('readonly'))
    throw new TallyhouseError('forbidden', 'CREATE and ALTER cannot run with the setting readonly.');
  if (definition.kind !== 'database') {
    request.requireLeader();
    await addTableColumns(request.session.context(), definition);
  }
  return DONE;
}

/** There are no sessions, so later statements would go to the database that they did before. */
function answerUse(database: string, settings: ClickHouseSettings): Answer {
  if (checkDatabase(database) === settings.database) return DONE;
  throw refusal(
    `USE cannot change the database. Connect with database=${database}, or write ${database}.TABLE.`,
  );
}

async function answerKill({ session }: Request, killed: string): Promise<Answer> {
  const found = (await session.queries()).filter(({ id, clientId }) => killed === id || killed === clientId);
  await Promise.all(found.map(({ id }) => session.cancelQuery(id)));
  return DONE;
}

async function answerQuery(
  { session, signal, header, inSlices }: Request,
  settings: ClickHouseSettings,
  written: string,
  clientId: string | undefined,
): Promise<Answer> {
  const sql = await inSlices(settings.takeFrom(written)).catch((error: unknown) => {
    throw error instanceof SqlError ? error.locate(written) : error;
  });
  const compat: CompatOptions = {
    dialect: 'clickhouse',
    clientId,
    settings: readQuerySettings(settings),
    rowsMax: settings.limit('limit'),
    limits: {
      queryMsMax: settings.limit('max_execution_time', 1000),
      queryMemoryBytesMax: settings.limit('max_memory_usage'),
      resultBytesMax: settings.limit('max_result_bytes'),
    },
  };
  const revision = settings.limit('client_protocol_version');
  const format = header('x-clickhouse-format') ?? settings.text('default_format') ?? 'TabSeparated';
  const result = await session.stream(sql, { format, params: settings.params, signal, compat });
  const headers = {
    'content-type': result.contentType,
    'x-clickhouse-format': result.format,
    'x-clickhouse-query-id': result.queryId,
    'x-clickhouse-timezone': compat.settings?.timeZone ?? 'UTC',
  };
  // `stream` resolves once there are bytes, so none means an empty result. Clients recognise that by a
  // Content-Length of 0.
  if (result.body.readableLength === 0 && !result.body.destroyed) return { headers, body: '' };
  let { body } = result;
  if (result.format === 'Native' && revision !== undefined)
    body = through(
      body,
      Duplex.from((source) => inRevision(source, revision)),
    );
  if (settings.isOn('compress'))
    body = through(
      body,
      Duplex.from((source) => packBlocks(source, inSlices)),
    );
  if (!settings.isOn('enable_http_compression') || !/\bgzip\b/.test(header('accept-encoding') ?? ''))
    return { headers, body };
  return {
    headers: { ...headers, 'content-encoding': 'gzip' },
    body: through(body, createGzip({ level: 1 })),
  };
}

/** If either fails or is destroyed, so is the other. */
function through(source: Readable, step: Duplex): Readable {
  return pipeline(source, step, () => {});
}
