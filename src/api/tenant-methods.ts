import { knownOptions } from '../base/errors/known-options.js';
import type { ErrorType } from '../base/errors/tallyhouse-error.js';
import { TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { shown } from '../base/errors/wording.js';
import { inOneStep, inSlices, type Sliced, slicedMap } from '../base/jobs/slices.js';
import type { Actor } from '../db/access/actor.js';
import type { WriteOptions } from '../db/ingest/admission.js';
import { collectResult } from '../db/query/collect-result.js';
import { Visible } from '../db/query/visible.js';
import type { RowSource } from '../formats/decode-batch.js';
import { infoOf, type NamespaceInfo } from '../storage/namespace-info.js';
import { totalUsage } from '../storage/usage.js';
import type { Snapshot } from '../storage/workshop.js';
import { withSnapshot } from '../storage/workshop.js';
import { note } from './note.js';
import type { Services } from './services.js';
import type { Stats, TenantMethods } from './session.js';

const WRITE_OPTIONS = {
  ...{ format: true, onError: true, columns: true, names: true, idempotencyKey: true, covers: true },
  ...{ givesBytes: false, insert: false },
};
const QUERY_OPTIONS = { params: true, signal: true };
const STREAM_OPTIONS = { ...QUERY_OPTIONS, format: true, compat: false, own: false };

/** Failures of the machine. What they say of files and of the disk is for operators. */
const FOR_TENANTS: Readonly<Partial<Record<ErrorType, string>>> = {
  damaged: 'The request needs stored data that is damaged. An operator can restore it.',
  'disk-full': 'The store has no room. Nothing was stored.',
  unavailable: 'The store is not available. A write may or may not be stored; try again under the same key.',
  internal: "The request failed inside the store; the server's log says why.",
};

export function forTenants(error: unknown): unknown {
  const type = error instanceof TallyhouseError ? error.type : 'internal';
  const message = FOR_TENANTS[type];
  return message === undefined ? error : new TallyhouseError(type, message, {}, error);
}

export function tenantMethods({ store, admission, queries }: Services, actorNow: () => Actor): TenantMethods {
  const { clock } = store.workshop.host;
  async function act<T>(work: (actor: Actor) => Promise<T>): Promise<T> {
    const actor = actorNow();
    try {
      return await work(actor);
    } catch (error) {
      throw actor.admin ? error : forTenants(error);
    }
  }

  /** For what counts a whole namespace's rows. */
  const counting = <T>(work: (visible: Visible, snapshot: Snapshot) => Sliced<T>): Promise<T> =>
    act(async (actor) => {
      if (actor.index !== undefined)
        throw new TallyhouseError(
          'forbidden',
          'A token for one index1 gets no counts of a whole namespace. Use SQL.',
        );
      return withSnapshot(store, (snapshot) =>
        inSlices(clock, work(new Visible(snapshot.state, actor), snapshot), actor),
      );
    });

  return {
    write: (first: RowSource, second?: RowSource | WriteOptions, third?: WriteOptions) =>
      act((actor) =>
        typeof first === 'string'
          ? admission.write(actor, first, second as RowSource, knownOptions(third, WRITE_OPTIONS))
          : admission.write(
              actor,
              undefined,
              first,
              knownOptions(second as WriteOptions | undefined, WRITE_OPTIONS),
            ),
      ),
    query: (sql, options) =>
      act(async (actor) =>
        collectResult(
          await queries.stream(actor, sql, { ...knownOptions(options, QUERY_OPTIONS), format: 'JSON' }),
          queries,
          actor.tenant,
        ),
      ),
    stream: (sql, options) =>
      act((actor) => queries.stream(actor, sql, knownOptions(options, STREAM_OPTIONS))),
    queries: () =>
      act(async (actor) =>
        inSlices(
          clock,
          slicedMap(queries.activeOf(actor), (query) => query.info()),
          actor,
        ),
      ),
    cancelQuery: (id) =>
      act(async (actor) => {
        const query = queries.activeOf(actor).find(({ trace }) => trace.id === id);
        if (query === undefined)
          throw new TallyhouseError('not-found', `No query ${shown(id)} is under way.`);
        query.cancel();
        if (query.actor.id !== actor.id)
          await note(store, actor.id, {
            action: 'query.cancel',
            target: id,
            details: { token: query.actor.id },
          });
      }),
    namespace: (name) =>
      counting((visible, snapshot) =>
        inOneStep(() => {
          const found = visible.find(String(name));
          return found && infoOf(snapshot, found, visible.actor.admin);
        }),
      ),
    namespaces: () => counting(listNamespaces),
    stats: () => counting(countAll),
  };
}

function* listNamespaces(visible: Visible, snapshot: Snapshot): Sliced<NamespaceInfo[]> {
  return yield* slicedMap(yield* visible.list(), (found) => infoOf(snapshot, found, visible.actor.admin));
}

function* countAll(visible: Visible, snapshot: Snapshot): Sliced<Stats> {
  const namespaces = yield* visible.list();
  const { partitions, rows, bytes } = yield* totalUsage(snapshot, namespaces);
  const parts = (yield* visible.partsStored()) ?? 0;
  return { namespaces: namespaces.length, partitions, parts, rows, bytes };
}
