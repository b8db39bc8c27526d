import { readFile, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import {
  adminTokenPath,
  checkedToken,
  retireStoredAdminToken,
  storedAdminToken,
} from '../../api/admin-token.js';
import type { Logger, OpenOptions, Settings, Tallyhouse } from '../../api/index.js';
import { parseBucketUrl, parseStreamAddress } from '../../api/open-options.js';
import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { systemHost } from '../../base/host/system-host.js';
import { refusal } from '../../formats/files/refusal.js';
import type { Server, ServerOptions } from '../../server/server.js';
import { openDirectory } from '../connection.js';
import { prepareDemo, startDemo } from '../demo/demo.js';
import { DEMO_QUERY } from '../demo/traffic.js';
import { parsePolicy } from '../flags.js';

export const DEMO_DIRECTORY = 'tallyhouse-demo';
const START_AFTER_STOP_MS_MAX = 10_000;
const ALREADY_SERVED = 'Stop that one first, or reach it with --url, or serve another directory with --data.';

export interface ServeFlags {
  readonly data?: string;
  readonly port: number;
  readonly host: string;
  readonly urlFile?: string;
  readonly demo?: boolean;
  readonly defaultRetention?: string;
  readonly diskBudget?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly corsOrigin?: readonly string[];
  readonly parts?: string;
  readonly cacheSize?: number;
  readonly keepLocal?: number;
  readonly log?: string;
  readonly advertise?: string;
  readonly reseed?: boolean;
  readonly engine?: string;
  readonly set?: Partial<Settings>;
}

/** What `serve` has worked out from its flags and the environment. */
interface ServeContext {
  readonly flags: ServeFlags;
  readonly root: string;
  readonly logger: Logger;
  readonly givenToken: string | undefined;
  readonly openOptions: OpenOptions;
  readonly listening: Omit<ServerOptions, 'adminToken'>;
  readonly stopped: Promise<string>;
}

export async function serve(flags: ServeFlags): Promise<void> {
  // This process is our own, so even the files that RocksDB makes can be private from their first moment.
  process.umask(0o077);
  const given = flags.data ?? (flags.demo ? DEMO_DIRECTORY : undefined);
  if (given === undefined) throw refusal('Say where to keep the data, with --data DIR.');
  if (flags.log !== undefined && flags.demo) throw refusal('The demo runs on one machine. Leave out --log.');
  if (flags.log === undefined && (flags.advertise !== undefined || flags.reseed))
    throw refusal('--advertise and --reseed are for a node of a cluster. Give --log too.');
  const {
    TALLYHOUSE_ADMIN_TOKEN: token,
    TALLYHOUSE_STRIPE_KEY: key,
    TALLYHOUSE_STRIPE_URL: url,
  } = process.env;
  const { host, port, corsOrigin: corsOrigins, parts, engine } = flags;
  const defaultRetention = parsePolicy(flags.defaultRetention);
  const diskBudget = parsePolicy(flags.diskBudget);
  const tls = await readTls(flags);
  const stopped = stopSignal();
  // Loaded here, so that the other commands start without it.
  const { pino } = await import('pino');
  const logger = pino({ base: undefined, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
  const settings = { cacheBytesMax: flags.cacheSize, localDays: flags.keepLocal, ...flags.set };
  const stripe = key ? { key, url: url || undefined } : undefined;
  const context = {
    flags,
    root: resolve(given),
    logger,
    stopped,
    givenToken: token ? checkedToken(token, 'TALLYHOUSE_ADMIN_TOKEN') : undefined,
    openOptions: { logger, settings, warm: true, stripe, defaultRetention, diskBudget, parts, engine },
    listening: { host, port, logger, tls, corsOrigins },
  };
  await (flags.log === undefined ? serveAlone(context) : serveAsNode(context, flags.log));
}

async function serveAlone(context: ServeContext): Promise<void> {
  const { flags, root, logger, givenToken } = context;
  if (flags.demo) await prepareDemo(root, logger);
  const [store, { startServer }] = await Promise.all([
    interruptible(context, openDirectory(root, context.openOptions, ALREADY_SERVED)),
    import('../../server/server.js'),
  ]);
  let stopDemo: (() => void) | undefined;
  try {
    await store.ready();
    await reportStoredSettings(context, store);
    if (givenToken !== undefined) await retireStoredAdminToken(systemHost, root, givenToken);
    const adminToken = givenToken ?? (await storedAdminToken(systemHost, root));
    stopDemo = flags.demo ? await startDemo(store, logger) : undefined;
    const server = await startServer(store, { ...context.listening, adminToken });
    try {
      await announce(context, server, adminToken);
      logger.info({ signal: await context.stopped }, 'Shutting down');
    } finally {
      await server.close();
    }
  } finally {
    stopDemo?.();
    await store.close();
  }
}

/**
 * The server listens before the node starts, since the others must be told its address. Requests wait until it has
 * caught up.
 */
async function serveAsNode(context: ServeContext, logUrl: string): Promise<void> {
  const { flags, root, logger, givenToken: adminToken } = context;
  const log = parseStreamAddress(logUrl);
  if (flags.parts === undefined)
    throw refusal('The nodes of a cluster share their parts. Give --parts s3://bucket/prefix too.');
  if (adminToken === undefined)
    throw refusal('Give every node of a cluster the same TALLYHOUSE_ADMIN_TOKEN.');
  if (flags.advertise === undefined && ['0.0.0.0', '::'].includes(flags.host))
    throw refusal('Say where the other nodes reach this one, with --advertise http://HOST:PORT.');
  const [{ ClusterNode }, { startServer }] = await Promise.all([
    import('../../api/cluster/cluster-node.js'),
    import('../../server/server.js'),
  ]);
  const creds = process.env.NATS_CREDS ? await readCreds(process.env.NATS_CREDS) : undefined;
  const parts = parseBucketUrl(flags.parts).url;
  const node = new ClusterNode(root, {
    ...context.openOptions,
    logger,
    parts,
    log,
    creds,
    reseed: flags.reseed,
  });
  const server = await startServer(node, { ...context.listening, adminToken });
  try {
    const started = interruptible(context, node.start(flags.advertise ?? server.url)).then(() => true);
    if ((await Promise.race([started, context.stopped])) === true)
      await announce(context, server, adminToken);
    logger.info({ signal: await context.stopped }, 'Shutting down');
  } finally {
    await server.close();
    await node.close();
  }
}

/**
 * Exits if the start is still under way some seconds after a stop signal. Copying to or from a bucket can take
 * hours, is safe to cut short, and goes on at the next start.
 */
function interruptible<T>({ stopped, logger }: ServeContext, starting: Promise<T>): Promise<T> {
  let isOver = false;
  void stopped
    .then(() => sleep(START_AFTER_STOP_MS_MAX, undefined, { ref: false }))
    .then(() => {
      if (isOver) return;
      logger.warn({}, 'Stopped before the start was done');
      process.exit(1);
    });
  return starting.finally(() => {
    isOver = true;
  });
}

/** Logs the settings that an earlier start stored, since this start's flags and variables do not show them. */
async function reportStoredSettings({ logger, openOptions }: ServeContext, store: Tallyhouse): Promise<void> {
  const { defaultRetention, diskBudget } = store.storagePolicy();
  if (defaultRetention !== undefined || diskBudget !== undefined)
    logger.info({ defaultRetention, diskBudget }, 'These storage policies are in force');
  const hadStripe = (await store.deliveries()).some(({ target }) => target === 'stripe');
  if (hadStripe && openOptions.stripe === undefined)
    logger.warn({}, 'TALLYHOUSE_STRIPE_KEY is not set, so statements wait until a start that has it');
}

/** Tells programs and people where the server is. */
async function announce(context: ServeContext, server: Server, adminToken: string): Promise<void> {
  const { urlFile } = context.flags;
  if (urlFile !== undefined) {
    await writeFile(urlFile, `${server.url}\n`).catch((error: unknown) => {
      throw refusal(`--url-file must name a file that can be written: ${messageOf(error)}.`);
    });
  }
  greet(context, server, adminToken);
}

function greet(
  { flags, root, logger, givenToken, listening }: ServeContext,
  server: Server,
  adminToken: string,
): void {
  if (!server.isOnLoopback && listening.tls === undefined)
    logger.warn(
      { host: flags.host },
      'Listening beyond loopback without TLS, so tokens and rows travel in the clear. Use --tls-cert and --tls-key, or a proxy',
    );
  const place = givenToken === undefined ? adminTokenPath(root) : 'TALLYHOUSE_ADMIN_TOKEN';
  const access =
    flags.demo && givenToken === undefined
      ? `#token=${encodeURIComponent(adminToken)}\n  token    ${adminToken}`
      : `\n  token    in ${place}`;
  console.log(
    `Tallyhouse is listening on ${server.url}\n  data     ${root}\n  console  ${server.url}/console/${access}`,
  );
  if (!flags.demo) return;
  const token = givenToken === undefined ? adminToken : `$${place}`;
  console.log(
    `\nTry:\n\n  curl ${server.url}/v1/sql -H "Authorization: Bearer ${token}" -d "${DEMO_QUERY}"\n`,
  );
}

/** Resolves at the first SIGTERM or SIGINT. npm passes a Ctrl-C on, so a second one must do no harm. */
function stopSignal(): Promise<string> {
  return new Promise((resolveSignal) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, resolveSignal);
  });
}

async function readTls({ tlsCert, tlsKey }: ServeFlags): Promise<{ cert: Buffer; key: Buffer } | undefined> {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw refusal('TLS needs both --tls-cert and --tls-key.');
  try {
    const tls = { cert: await readFile(tlsCert), key: await readFile(tlsKey) };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw refusal(`${tlsCert} and ${tlsKey} must be a certificate and its key, in PEM: ${messageOf(error)}.`);
  }
}

function readCreds(path: string): Promise<Buffer> {
  return readFile(path).catch((error: unknown) => {
    throw refusal(`NATS_CREDS must name a file of credentials: ${messageOf(error)}.`);
  });
}
