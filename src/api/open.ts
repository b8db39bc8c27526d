import { type EngineAddress, parseEngineAddress } from '../base/engine/engine-address.js';
import { checkObject } from '../base/errors/checked-object.js';
import { knownOptions } from '../base/errors/known-options.js';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { resolveDirectory } from '../base/host/directory-path.js';
import type { Host, Logger } from '../base/host/host.js';
import { Instruments } from '../base/observe/instruments.js';
import { OWNER, SERVER_ADMIN } from '../db/access/actor.js';
import { RateLimiter } from '../db/access/rates.js';
import { Tokens } from '../db/access/tokens.js';
import { Admission } from '../db/ingest/admission.js';
import { EngineLanes } from '../db/query/engine-lanes.js';
import { QueryRunner } from '../db/query/query-runner.js';
import type { RemoteServer } from '../db/query/table-source.js';
import { AttachedSource } from '../features/attach/attached-source.js';
import { Attacher } from '../features/attach/attacher.js';
import { UpstreamServers } from '../features/attach/upstream/upstream-servers.js';
import { Balances } from '../features/billing/balances/balances.js';
import { BillingJob } from '../features/billing/job/billing-job.js';
import { requireOnlyAddsUsage } from '../features/billing/meters/untrusted-writes.js';
import { decideMode } from '../features/billing/stripe/modes.js';
import type { StripeAccount } from '../features/billing/stripe/stripe-client.js';
import { keepMonitorLimits } from '../features/monitoring/history-limits.js';
import { Monitor } from '../features/monitoring/monitor.js';
import { BudgetGuard } from '../features/retention/budget-guard.js';
import { Purger } from '../features/retention/purger.js';
import type { StorageOptions } from '../features/retention/storage-policy.js';
import { STORAGE_OPTIONS, setStoragePolicy } from '../features/retention/storage-policy.js';
import { Sweeper } from '../features/retention/sweeper.js';
import { Deliveries } from '../features/webhooks/deliveries.js';
import { parseBucketUrl } from '../storage/bucket/object-store.js';
import type { Replica } from '../storage/replica.js';
import type { Replication } from '../storage/replication.js';
import { resolveSettings, type Settings } from '../storage/settings.js';
import { SYSTEM_ID } from '../storage/state/audit.js';
import { readsNamespace } from '../storage/state/meter-scope.js';
import { storagePolicyOf } from '../storage/state/records.js';
import { Store } from '../storage/store.js';
import { applyStep } from './apply/apply-steps.js';
import { alertStep, meterStep } from './apply/configuration.js';
import { viewStep } from './apply/view-steps.js';
import { createEngines } from './engines.js';
import { createAlertWatch, createStripeChannel, listChannels } from './notifications.js';
import type { Services } from './services.js';
import { createSession, type Session } from './session.js';
import { requireAllowedChanges } from './team-bounds.js';
import { resolveWorld, WORLD_OPTIONS, type WorldOptions } from './world.js';

export interface OpenOptions extends WorldOptions, StorageOptions {
  /** Whether a directory without a store becomes one. True by default. */
  readonly create?: boolean;
  readonly settings?: Partial<Settings>;
  /** Starts the query engine beside the recovery, and not at the first query. */
  readonly warm?: boolean;
  /** Makes Stripe invoices of the statements. The key is never stored. */
  readonly stripe?: StripeAccount;
  /** Keeps the parts in `s3://bucket/prefix`, and moves those that are local there first. The store remembers it. */
  readonly parts?: string;
  /** The URL of a ClickHouse server that runs the queries of parts. They must be in a bucket. */
  readonly engine?: string;
  /** @internal */
  readonly replication?: Replication;
}

const SESSIONS_KEPT = 1000;

const OPEN_OPTIONS = {
  ...WORLD_OPTIONS,
  create: true,
  settings: true,
  warm: true,
  defaultRetention: true,
  diskBudget: true,
  stripe: true,
  parts: true,
  engine: true,
  replication: false,
};

/** An open store. The program that opened it may do everything. */
export interface Tallyhouse extends Session {
  /** The store as the holder of a token sees it. This, and each later call, fails unless the token works. */
  withToken(token: string): Session;
  /** @internal */
  asServerAdmin(): Session;
  /** @internal What a cluster's node follows and leads with. */
  readonly replica: Replica;
  /** @internal The policies in force, without the measuring of the disk that `storage` does. */
  storagePolicy(): StorageOptions;
  /** Resolves once the store can take a write and answer a query, and rejects if it cannot. */
  ready(): Promise<void>;
  /** Finishes the writes under way, stops everything else, and unlocks the directory. */
  close(): Promise<void>;
}

async function createRemote(address: EngineAddress, host: Host, settings: Settings): Promise<RemoteServer> {
  const { RemoteEngine } = await import('../base/engine/remote-engine.js');
  const {
    queriesAtOnce: sessions,
    queryMemoryBytesMax: memoryBytesMax,
    queryMsMax: statementMsMax,
  } = settings;
  return {
    engine: new RemoteEngine({ address, host, sessions, memoryBytesMax, statementMsMax }),
    cluster: address.cluster,
  };
}

/** An engine that could never answer stops the start. One that is only down does not, since writes do not need it. */
async function checkRemote({ engine }: RemoteServer, logger: Logger): Promise<void> {
  try {
    await engine.start();
  } catch (error) {
    if (hasType(error, 'unavailable')) return logger.warn({}, error.message);
    await engine.close();
    throw error;
  }
}

/** Opens the store in a directory, which no other process may have open, and recovers it. */
export async function open(directory: string, options: OpenOptions = {}): Promise<Tallyhouse> {
  const root = resolveDirectory(directory, 'open');
  const { logger, host, backends } = knownOptions(options, OPEN_OPTIONS);
  const world = resolveWorld({ logger, host, backends });
  const settings = resolveSettings(options.settings);
  const { defaultRetention, diskBudget } = options;
  const storage = checkObject(STORAGE_OPTIONS, { defaultRetention, diskBudget });
  const parts = options.parts === undefined ? undefined : parseBucketUrl(options.parts).url;
  const address = options.engine === undefined ? undefined : parseEngineAddress(options.engine);
  const remote = address && (await createRemote(address, world.host, settings));
  // A new leader has already checked the engine as a follower, and a failover must not wait for another check.
  if (remote !== undefined && options.replication?.role !== 'leader') await checkRemote(remote, world.logger);
  const instruments = new Instruments(world.host.clock);
  const engines = createEngines(world.backends, root, settings, instruments.stalls);
  const background = engines.background();
  const foreground = engines.quickQueries();
  const store = await Store.open({
    ...world,
    root,
    mayCreate: options.create ?? true,
    settings,
    instruments,
    engine: background,
    parts,
    replication: options.replication,
    // If it fails to start, the first query tries again and says why.
    onLocked: () => void (options.warm && foreground.start().catch(() => {})),
    onFailed: () => foreground.close(),
  });
  const sweeper = new Sweeper(store);
  const admission = new Admission(store, new BudgetGuard(store, sweeper), requireOnlyAddsUsage);
  const monitor = new Monitor(store);
  const lanes = new EngineLanes(foreground, engines.heavyQueries, world.host.clock);
  const upstreams = new UpstreamServers(world.host.clock, settings.attachedSilenceMsMax);
  const queries = new QueryRunner(
    store,
    lanes,
    monitor,
    (query) => new AttachedSource(store, upstreams, query),
    remote,
  );
  const attacher = new Attacher(store, upstreams);
  const tokens = new Tokens(store);
  const billing = new BillingJob(store, queries, engines.billing);
  const purger = new Purger(store, {
    rollUp: (names) => billing.startRollUp((meter) => [...names].some((name) => readsNamespace(meter, name))),
    clearScratch: () => queries.clearScratch(),
  });
  const stripe = options.stripe && createStripeChannel(store, queries, options.stripe);
  const balances = new Balances(store, queries, foreground);
  const alerts = createAlertWatch(store, queries, balances, stripe !== undefined);
  const deliveries = new Deliveries(store, () => listChannels(store, queries, stripe));
  const services: Services = {
    store,
    admission,
    queries,
    tokens,
    sweeper,
    purger,
    billing,
    callRates: new RateLimiter(world.host.clock),
    balances,
    alerts,
    deliveries,
    stripe,
    attacher,
    checkChanges: requireAllowedChanges,
    applyMeter: (actor, name, definition) => applyStep(services, actor, () => meterStep(name, definition)),
    applyAlert: (actor, name, definition) =>
      applyStep(services, actor, () => alertStep(actor, name, definition)),
    applyView: (actor, name, definition) =>
      applyStep(services, actor, () => viewStep(actor, name, definition)),
  };
  let closing: Promise<void> | undefined;

  const serverAdmin = createSession(services, () => SERVER_ADMIN);
  /** By the token's id. A server asks for one with every request, and it has a method for each operation. */
  const sessions = new Map<string, Session>();

  async function close(): Promise<void> {
    // The lock goes last, so that the next owner finds no engine at work in the directory.
    await Promise.all([balances.close(), queries.close(), admission.close(), tokens.close()]);
    await monitor.close();
    await Promise.all([
      store.stop(),
      ...[sweeper, purger, billing, alerts, deliveries, attacher].map((job) => job.close()),
    ]);
    await Promise.all([lanes.close(), background.close(), remote?.engine.close()]);
    await store.close();
  }

  try {
    if (remote !== undefined && store.parts.bucket === undefined)
      throw new TallyhouseError(
        'invalid-argument',
        'Another engine can only read parts that are in a bucket. Give --parts too.',
      );
    await setStoragePolicy(store, storage);
    await keepMonitorLimits(store, options.settings);
    if (!store.metastore.isFollower && stripe !== undefined)
      await store.metastore.administer(SYSTEM_ID, decideMode(stripe.mode));
    if (store.budget.isSet) await store.budget.measure();
  } catch (error) {
    await close();
    throw error;
  }
  return {
    ...createSession(services, () => OWNER),
    withToken(token: string): Session {
      const id = tokens.authenticate(token);
      const session = sessions.get(id) ?? createSession(services, () => tokens.actor(id));
      if (sessions.size >= SESSIONS_KEPT) sessions.clear();
      sessions.set(id, session);
      return session;
    },
    asServerAdmin: () => serverAdmin,
    replica: store.replica,
    storagePolicy: () => storagePolicyOf(store.metastore.applied),
    async ready(): Promise<void> {
      store.metastore.requireWritable();
      await foreground.start();
    },
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}
