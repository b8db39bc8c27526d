import { checkObject } from '../../../base/errors/checked-object.js';
import { knownOptions } from '../../../base/errors/known-options.js';
import { hasType, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { inSlices, slicedFilter, slicedMap } from '../../../base/jobs/slices.js';
import type { Actor } from '../../../db/access/actor.js';
import { type Context, operationsOn } from '../../../db/operation.js';
import type { QueryOptions, QueryRunner } from '../../../db/query/query-runner.js';
import { reasonOf, SystemReader } from '../../../db/query/system-reader.js';
import { type StoreWith, withSnapshot } from '../../../storage/interfaces.js';
import type { State } from '../../../storage/state/state.js';
import type { BillingJob } from '../job/billing-job.js';
import { now } from '../operation-context.js';
import type { Meter } from '../records.js';
import { findReadableSubjects } from './meter-access.js';
import { METER_DEFINITION, type MeterDefinition } from './meter-definition.js';
import { infoOfMeter, meterRemoval, requireMeter } from './meters.js';
import { METER_INFO, type MeterInfo, TOP_SUBJECTS, USAGE_RESULT } from './results.js';
import { findTopSubjects, TOP_REQUEST, type TopRequest } from './top-subjects.js';
import { measureUsage, USAGE_REQUEST, type UsageRequest } from './usage.js';
import { isFaultOfMeter } from './usage-sql.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore'>;
  readonly queries: QueryRunner;
  readonly billing: BillingJob;
  /** Sets one meter, with all the checks of `apply`. */
  readonly applyMeter: (actor: Actor, name: string, definition: MeterDefinition) => Promise<unknown>;
}

const operation = operationsOn<Services>();

function mayUse(state: State, actor: Actor, meter: Meter): boolean {
  const subjects = findReadableSubjects(state, actor, meter);
  return subjects === 'all' || subjects.length > 0;
}

function visibleMeter(state: State, actor: Actor, name: string): Meter {
  if (actor.admin) return requireMeter(state, name);
  const meter = state.meters.get(String(name));
  if (meter !== undefined && mayUse(state, actor, meter)) return meter;
  throw new TallyhouseError('not-found', `There is no meter ${shown(name)}.`);
}

/**
 * Hides from a tenant what would tell of others: the serial is a position in the shared log, and skipped rows may
 * be another subject's.
 */
function infoFor(state: State, actor: Actor, meter: Meter): MeterInfo {
  const info = infoOfMeter(state, meter);
  if (actor.admin) return info;
  const seesAll = findReadableSubjects(state, actor, meter) === 'all';
  return { ...info, serial: 0, skippedRows: seesAll ? info.skippedRows : 0 };
}

function keepToSubjects(request: UsageRequest, readable: 'all' | readonly string[]): UsageRequest {
  if (readable === 'all') return request;
  const other = request.subjects?.find((subject) => !readable.includes(subject));
  if (other === undefined) return { ...request, subjects: request.subjects ?? readable };
  const own = readable.length === 1 ? shown(readable[0]) : 'its own namespaces';
  throw new TallyhouseError('forbidden', `This token reads only the usage of ${own}.`);
}

/** Reads a meter that the caller may use. `read` must keep to the `readable` subjects. */
function readMeter<Found>(
  { store, queries, actor }: Context<Services>,
  name: string,
  options: Pick<QueryOptions, 'signal'> | undefined,
  read: (reader: SystemReader, state: State, meter: Meter, readable: 'all' | string[]) => Promise<Found>,
): Promise<Found> {
  const { signal } = knownOptions(options, { signal: true });
  // Reading `_rollups` needs an admin's rights. The query still queues under the caller's name, with the caller's limits.
  const reader = new SystemReader(queries, { ...actor, admin: true, index: undefined }, {}, signal);
  return withSnapshot(store.metastore, async (snapshot) => {
    const { state } = snapshot;
    const meter = visibleMeter(state, actor, name);
    const readable = findReadableSubjects(state, actor, meter);
    try {
      return await read(reader.at(snapshot), state, meter, readable);
    } catch (error) {
      if (!(readable === 'all' ? hasType(error, 'invalid-sql') : isFaultOfMeter(error))) throw error;
      // The engine may quote the row that it failed on, and that may be another subject's.
      const reason = readable === 'all' ? `: ${reasonOf(error)}` : '.';
      throw new TallyhouseError('conflict', `The meter ${shown(name)} fails${reason}`);
    }
  });
}

export const METER_OPERATIONS = {
  /** Creates or replaces a meter. */
  setMeter: operation({
    route: 'PUT /v1/meters/{name}',
    summary: 'Creates or replaces a meter.',
    body: METER_DEFINITION,
    answer: METER_INFO,
    async run({ store, applyMeter, actor }, name: string, definition: MeterDefinition) {
      await applyMeter(actor, name, definition);
      return infoOfMeter(store.metastore.applied, requireMeter(store.metastore.applied, name));
    },
  }),

  /** In order of name. A tenant's token gets those of the namespaces that it may read. */
  meters: operation({
    route: 'GET /v1/meters',
    summary: 'Lists the meters of the namespaces that the token may read.',
    access: 'tenant',
    answer: METER_INFO,
    listedAs: 'meters',
    async run({ store, actor }) {
      const state = store.metastore.applied;
      const { clock } = store.env.host;
      const usable = slicedFilter(state.meters.values(), (meter) => mayUse(state, actor, meter));
      const infos = slicedMap(await inSlices(clock, usable, actor), (meter) => infoFor(state, actor, meter));
      return inSlices(clock, infos, actor);
    },
  }),

  meter: operation({
    route: 'GET /v1/meters/{name}',
    summary: 'Gives a meter.',
    access: 'tenant',
    answer: METER_INFO,
    run: ({ store, actor }, name: string) =>
      infoFor(store.metastore.applied, actor, visibleMeter(store.metastore.applied, actor, name)),
  }),

  /** Up to the last acknowledged event. A token for one `index1` gets only its own. */
  usage: operation({
    route: 'POST /v1/meters/{name}/usage',
    operationId: 'getUsage',
    summary: "Gives a meter's usage, up to the last acknowledged event.",
    access: 'tenant',
    answeredBy: 'any',
    body: USAGE_REQUEST,
    takesSignal: true,
    answer: USAGE_RESULT,
    run(context, name: string, request: UsageRequest = {}, options?: Pick<QueryOptions, 'signal'>) {
      checkObject(USAGE_REQUEST, request);
      return readMeter(context, name, options, (reader, state, meter, readable) =>
        measureUsage(reader, state, meter, keepToSubjects(request, readable), now(context.store)),
      );
    },
  }),

  /** The subjects with the most usage. Only an admin gets their customers' names and periods, or finds them by name. */
  topSubjects: operation({
    route: 'POST /v1/meters/{name}/top',
    operationId: 'getTopSubjects',
    summary: "Lists the subjects with the most of a meter's usage.",
    access: 'tenant',
    answeredBy: 'any',
    body: TOP_REQUEST,
    takesSignal: true,
    answer: TOP_SUBJECTS,
    run(context, name: string, request: TopRequest = {}, options?: Pick<QueryOptions, 'signal'>) {
      checkObject(TOP_REQUEST, request);
      return readMeter(context, name, options, async (reader, state, meter, readable) => {
        const { admin } = context.actor;
        const subjects = readable === 'all' ? undefined : readable;
        const reading = { reader, state, nowMs: now(context.store) };
        return findTopSubjects(reading, meter, request, { subjects, knowsCustomers: admin });
      });
    },
  }),

  deleteMeter: operation({
    route: 'DELETE /v1/meters/{name}',
    summary: 'Deletes a meter that no plan or alert uses.',
    async run({ store, billing, actor }, name: string) {
      await billing.between(() => store.metastore.administer(actor.id, meterRemoval(name)));
    },
  }),
};
