import { type Command, Option } from 'commander';
import type { Logger, OpenOptions, Tallyhouse } from '../api/index.js';
import { RemoteServer } from '../api/remote/remote-server.js';
import { type Connection, remoteStore } from '../api/remote/remote-store.js';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';

export interface StoreFlags {
  readonly data?: string;
  readonly url?: string;
}

/** Prints the store's warnings and errors, such as what recovery had to cut from the log, or a job's failure. */
const TERMINAL_LOGGER: Logger = {
  info() {},
  warn: (_fields, message) => console.error(`warning: ${message}.`),
  error: (_fields, message) => console.error(`warning: ${message}.`),
};

/** Loaded on demand, since a command that asks a server needs none of it. */
export const loadLibrary = (): Promise<typeof import('../api/index.js')> => import('../api/index.js');

/** Turns the background jobs off, so that a command never writes, deletes, bills or sends anything unasked. */
const NO_JOBS = {
  monitorIntervalMs: Number.POSITIVE_INFINITY,
  sweepIntervalMs: Number.POSITIVE_INFINITY,
  purgeIntervalMs: Number.POSITIVE_INFINITY,
  billingIntervalMs: Number.POSITIVE_INFINITY,
};

export function withStoreFlags(command: Command): Command {
  return command
    .addOption(new Option('--data <dir>', 'open this data directory (or TALLYHOUSE_DATA)').conflicts('url'))
    .option('--url <url>', 'use a running server (or TALLYHOUSE_URL), with the token in TALLYHOUSE_TOKEN');
}

/**
 * Fills in `--url` or `--data` from the environment, if the command has neither. If both variables are set, the URL
 * is used, since a running server has its directory locked.
 */
export function applyStoreVariables(command: Command): void {
  const { TALLYHOUSE_URL: url, TALLYHOUSE_DATA: data } = process.env;
  const flags = command.opts<StoreFlags & { backup?: string }>();
  if (
    !command.options.some(({ long }) => long === '--url') ||
    (flags.url ?? flags.data ?? flags.backup) !== undefined
  )
    return;
  if (url || data) command.setOptionValue(url ? 'url' : 'data', url || data);
}

/** Opens a data directory. If another process has it locked, `advice` is added to the error. */
export async function openDirectory(
  directory: string,
  options: OpenOptions,
  advice = 'If that is a server, reach it with --url and TALLYHOUSE_TOKEN in place of --data.',
): Promise<Tallyhouse> {
  const { open } = await loadLibrary();
  try {
    return await open(directory, options);
  } catch (error) {
    if (!hasType(error, 'locked')) throw error;
    throw new TallyhouseError('locked', `${error.message} ${advice}`);
  }
}

/** Runs `work` on the store that the flags name, whether a directory or a server, and then closes the connection. */
export async function withConnection<T>(
  { data, url }: StoreFlags,
  mayCreate: boolean,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  let connection: Connection;
  if (url !== undefined) connection = remoteStore(new RemoteServer(url, process.env.TALLYHOUSE_TOKEN));
  else if (data !== undefined)
    connection = await openDirectory(data, {
      create: mayCreate,
      logger: TERMINAL_LOGGER,
      settings: NO_JOBS,
    });
  else throw new TallyhouseError('invalid-argument', 'Say where the store is, with --data DIR or --url URL.');
  try {
    return await work(connection);
  } finally {
    await connection.close();
  }
}
