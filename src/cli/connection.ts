import { type Command, Option } from 'commander';
import { type Logger, type OpenOptions, open, type Tallyhouse } from '../api/index.js';
import { RemoteServer } from '../api/remote/remote-server.js';
import type { Connection } from '../api/remote/remote-store.js';
import { remoteStore } from '../api/remote/remote-store.js';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';

export interface PlaceOptions {
  readonly data?: string;
  readonly url?: string;
}

/** A command says what recovery had to cut, and what failed behind its back. */
const TERMINAL_LOGGER: Logger = {
  info() {},
  warn: (_fields, message) => console.error(`warning: ${message}.`),
  error: (_fields, message) => console.error(`warning: ${message}.`),
};

/** A command that only reads should not write, and none should delete, bill or send what it was not asked to. */
const NO_JOBS = {
  monitorIntervalMs: Number.POSITIVE_INFINITY,
  sweepIntervalMs: Number.POSITIVE_INFINITY,
  purgeIntervalMs: Number.POSITIVE_INFINITY,
  billingIntervalMs: Number.POSITIVE_INFINITY,
};

export function withPlaceOptions(command: Command): Command {
  return command
    .addOption(new Option('--data <dir>', 'open this data directory (or TALLYHOUSE_DATA)').conflicts('url'))
    .option('--url <url>', 'use a running server (or TALLYHOUSE_URL), with the token in TALLYHOUSE_TOKEN');
}

/** A flag overrules both variables. The URL wins, since a server that is running holds its directory. */
export function placeFromVariables(command: Command): void {
  const { TALLYHOUSE_URL: url, TALLYHOUSE_DATA: data } = process.env;
  const flags = command.opts<PlaceOptions & { backup?: string }>();
  if (
    !command.options.some(({ long }) => long === '--url') ||
    (flags.url ?? flags.data ?? flags.backup) !== undefined
  )
    return;
  if (url || data) command.setOptionValue(url ? 'url' : 'data', url || data);
}

/** `advice` is for when another process has it. */
export async function openDirectory(
  directory: string,
  options: OpenOptions,
  advice = 'If that is a server, reach it with --url and TALLYHOUSE_TOKEN in place of --data.',
): Promise<Tallyhouse> {
  try {
    return await open(directory, options);
  } catch (error) {
    if (!hasType(error, 'locked')) throw error;
    throw new TallyhouseError('locked', `${error.message} ${advice}`);
  }
}

export async function withConnection<T>(
  { data, url }: PlaceOptions,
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
