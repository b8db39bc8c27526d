/** The thread that owns the SQLite file, so that neither its work nor its syncs hold up the store. */

import { parentPort, workerData } from 'node:worker_threads';
import { crc32 } from 'node:zlib';
import Database from 'libsql';
import { codeOf, messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { systemHost } from '../../base/host/system-host.js';
import type { Page, RecordChange } from './checkpoint.js';
import { RECORD_KINDS } from './record-kinds.js';
import type { WorkerReply, WorkerRequest } from './sqlite-checkpoints.js';

const SCHEMA_VERSION = 1;
const CHECKSUM_MODULUS = 2 ** 32;
const PAGE_RECORDS = 1024;
const NEWLINE = 0x0a;
const COMMA = 0x2c;
const path: string = workerData;
let database: Database.Database | undefined;

function firstValue(db: Database.Database, sql: string): number {
  return (db.prepare(sql).raw().all() as [number][])[0]?.[0] ?? 0;
}

function inTransaction(db: Database.Database, work: () => void): void {
  db.exec('BEGIN IMMEDIATE');
  try {
    work();
    db.exec('COMMIT');
  } catch (error) {
    if (db.inTransaction) db.exec('ROLLBACK');
    throw error;
  }
}

function open(): Database.Database {
  const db = new Database(path);
  // EXTRA also syncs the directory when the journal goes, which is the moment of the commit.
  db.exec('PRAGMA synchronous = EXTRA');
  // A part's record has its least and greatest index1, which must not outlast an erasure in a free page.
  db.exec('PRAGMA secure_delete = ON');
  const version = firstValue(db, 'PRAGMA user_version');
  if (version > SCHEMA_VERSION) {
    const message = `${path} has version ${version}, and this Tallyhouse reads ${SCHEMA_VERSION}.`;
    throw new TallyhouseError('unsupported-format', `${message} Use a newer Tallyhouse.`);
  }
  if (version === 0) {
    inTransaction(db, () =>
      db.exec(`
        CREATE TABLE records (kind TEXT, key TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;
        CREATE TABLE checksum (total INTEGER NOT NULL);
        INSERT INTO checksum VALUES (0);
        PRAGMA user_version = ${SCHEMA_VERSION};`),
    );
  }
  return db;
}

// SQLite has no checksums, and a part that fell out of the catalog unnoticed would be collected as an orphan.
function load(db: Database.Database): Page[] {
  const next = db
    .prepare(
      'SELECT max(key), CAST(group_concat(json, char(10)) AS BLOB) FROM ' +
        `(SELECT key, json FROM records WHERE kind = ? AND key >= ? ORDER BY key LIMIT ${PAGE_RECORDS})`,
    )
    .raw();
  const pages: Page[] = [];
  let total = 0;
  // A record of an unknown kind is not read, so the checksum then fails.
  for (const kind of RECORD_KINDS) {
    const kindChecksum = crc32(kind);
    for (let from = ''; ; ) {
      const [lastKey, lines] = next.get(kind, from) as [string | null, Uint8Array];
      if (lastKey === null) break;
      const page = Buffer.allocUnsafeSlow(lines.byteLength);
      page.set(lines);
      for (let start = 0, end = 0; start < page.length; start = end + 1) {
        end = page.indexOf(NEWLINE, start);
        if (end < 0) end = page.length;
        else page[end] = COMMA;
        total = (total + crc32(page.subarray(start, end), kindChecksum)) % CHECKSUM_MODULUS;
      }
      pages.push([kind, page]);
      // Keys out of order are damage, which the checksum reports.
      if (!(lastKey >= from)) break;
      from = `${lastKey}\x01`;
    }
  }
  if (total !== firstValue(db, 'SELECT total FROM checksum')) {
    throw new TallyhouseError('damaged', `The checkpoint is damaged: ${path} fails its checksum.`);
  }
  return pages;
}

function commit(db: Database.Database, changes: readonly RecordChange[]): void {
  const find = db.prepare('SELECT json FROM records WHERE kind = ? AND key = ?').raw();
  const put = db.prepare('INSERT OR REPLACE INTO records VALUES (?, ?, ?)');
  const remove = db.prepare('DELETE FROM records WHERE kind = ? AND key = ?');
  inTransaction(db, () => {
    let total = firstValue(db, 'SELECT total FROM checksum');
    for (const [kind, key, json] of changes) {
      const old = (find.get(kind, key) as [string] | undefined)?.[0];
      if (old !== undefined) total += CHECKSUM_MODULUS - crc32(kind + old);
      total = (total + (json === null ? 0 : crc32(kind + json))) % CHECKSUM_MODULUS;
      if (json === null) remove.run(kind, key);
      else put.run(kind, key, json);
    }
    db.exec(`UPDATE checksum SET total = ${total}`);
  });
}

function answer(request: WorkerRequest): WorkerReply {
  try {
    if (request.kind === 'close') {
      database?.close();
      return { pages: [] };
    }
    database ??= open();
    if (request.kind === 'load') return { pages: load(database) };
    commit(database, request.changes);
    return { pages: [] };
  } catch (error) {
    if (error instanceof TallyhouseError) return { type: error.type, message: error.message };
    if (/CORRUPT|NOTADB/.test(codeOf(error) ?? '')) {
      return { type: 'damaged', message: `The checkpoint is damaged: ${path}: ${messageOf(error)}.` };
    }
    const type = codeOf(error) === 'SQLITE_FULL' ? 'disk-full' : 'unavailable';
    return { type, message: `The checkpoint failed: ${messageOf(error)}.` };
  }
}

// SQLite would let everyone read a file that it creates, and gives its journal the file's permissions.
// If the file is there already, or cannot be made, SQLite takes it from here.
await systemHost.disk.open(path, 'create').then(
  (file) => file.close(),
  () => {},
);

const staged: (readonly RecordChange[])[] = [];

parentPort?.on('message', (request: WorkerRequest) => {
  if ('changes' in request) staged.push(request.changes);
  if (request.kind === 'stage') return;
  const reply = answer(
    request.kind === 'commit' ? { ...request, changes: staged.splice(0).flat() } : request,
  );
  parentPort?.postMessage(
    reply,
    'pages' in reply ? reply.pages.map(([, { buffer }]) => buffer as ArrayBuffer) : [],
  );
});
