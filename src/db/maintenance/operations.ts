import { isAbsolute, resolve } from 'node:path';
import { z } from 'zod';
import { knownOptions } from '../../base/errors/known-options.js';
import { resolveDirectory } from '../../base/host/directory-path.js';
import { type BackupOptions, backUp } from '../../storage/backup/backup.js';
import { repairParts } from '../../storage/backup/repair.js';
import { verifyStore } from '../../storage/backup/verify.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { BACKUP_RESULT, MARKS_STATS, REPAIR_RESULT, VERIFICATION } from '../../storage/results.js';
import { gatherStats } from '../namespaces/operations.js';
import { STATS } from '../namespaces/results.js';
import { operationsOn } from '../operation.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore' | 'parts' | 'marks' | 'log' | 'maintenance'>;
}

const operation = operationsOn<Services>();

const SERVER_PATH = z.string('expected a path on the server').refine(isAbsolute, 'expected an absolute path');

function checkBackup(directory: string, options?: BackupOptions): { to: string; known: BackupOptions } {
  return {
    to: resolveDirectory(directory, 'backup'),
    known: knownOptions(options, { link: true, copy: true }),
  };
}

export const MAINTENANCE_OPERATIONS = {
  /** Moves every acknowledged row from memory into parts. Durability never depends on it. */
  flush: operation({
    route: 'POST /v1/admin/flush',
    summary: 'Moves all acknowledged rows from memory into parts. They are durable and visible without it.',
    answer: STATS,
    run: ({ store }) => store.maintenance.flush(),
    audit: { action: 'flush', onlyWithToken: true },
    serve: ({ context }, flush) => flush().then(() => gatherStats(context)),
  }),

  /** Flushes, then merges until no part is shared between namespaces and none are of similar size. */
  compact: operation({
    route: 'POST /v1/admin/compact',
    summary: 'Flushes, then merges until none of those rows shares a file with another namespace.',
    answer: STATS,
    run: ({ store }) => store.maintenance.compact(),
    audit: { action: 'compact', onlyWithToken: true },
    serve: ({ context }, compact) => compact().then(() => gatherStats(context)),
  }),

  /** Reads everything, and checks the log, the state, the parts and the marks against each other. */
  verify: operation({
    route: 'POST /v1/admin/verify',
    summary: 'Checks the whole store.',
    answer: VERIFICATION,
    run: ({ store }) =>
      store.maintenance.inTurn('admin', () => verifyStore(store, () => store.maintenance.loadCheckpoint())),
    audit: { action: 'verify', onlyWithToken: true },
  }),

  /** Backs up all that was acknowledged before the call, into an empty directory or over an earlier backup. */
  backup: operation({
    route: 'POST /v1/admin/backup',
    summary: "Backs up to a directory on the store's machine.",
    body: z.strictObject({ to: SERVER_PATH, link: z.boolean().optional(), copy: z.boolean().optional() }),
    answer: BACKUP_RESULT,
    run({ store }, directory: string, options?: BackupOptions) {
      const { to, known } = checkBackup(directory, options);
      return store.maintenance.inTurn('admin', () => backUp(store, to, known));
    },
    audit: { action: 'backup', target: (directory, options) => checkBackup(directory, options).to },
    serve: ({ body: { to, ...options } }, backup) => backup(to, options),
    send: (request, directory, options) => request({ body: { to: resolve(directory), ...options } }),
  }),

  /** Checks every part, and replaces the damaged ones from a backup. */
  repair: operation({
    route: 'POST /v1/admin/repair',
    summary: 'Replaces damaged parts from a backup.',
    body: z.strictObject({ from: SERVER_PATH }),
    answer: REPAIR_RESULT,
    run({ store }, backupDirectory: string) {
      const from = resolveDirectory(backupDirectory, 'repair');
      return store.maintenance.inTurn('merge', () => repairParts(store, from));
    },
    audit: { action: 'repair', target: (directory) => resolveDirectory(directory, 'repair') },
    serve: ({ body }, repair) => repair(body.from),
    send: (request, directory) => request({ body: { from: resolve(directory) } }),
  }),

  /** Of the marks by which ids are deduplicated. */
  marksStats: operation({
    route: 'GET /v1/admin/marks',
    summary: 'Gives the size of the dedup marks.',
    answeredBy: 'this',
    answer: MARKS_STATS,
    run: ({ store }) => store.marks.stats(),
  }),
};
