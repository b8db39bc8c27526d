import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { inSlices, slicedMap } from '../../base/jobs/slices.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { noteInAudit } from '../access/audit-note.js';
import { operationsOn } from '../operation.js';
import type { QueryRunner } from './query-runner.js';
import { QUERY_INFO } from './results.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore'>;
  readonly queries: QueryRunner;
}

const operation = operationsOn<Services>();

export const QUERY_OPERATIONS = {
  /** The queries that wait or run: for an admin all, and else the token's own. */
  queries: operation({
    route: 'GET /v1/queries',
    summary: "Lists the queries that wait or run: for an admin all, and else the token's own.",
    access: 'tenant',
    answeredBy: 'this',
    answer: QUERY_INFO,
    listedAs: 'queries',
    run({ store, queries, actor }) {
      const listing = slicedMap(queries.activeOf(actor), (query) => query.info());
      return inSlices(store.env.host.clock, listing, actor);
    },
  }),

  cancelQuery: operation({
    route: 'DELETE /v1/queries/{id}',
    summary: 'Cancels a query that waits or runs.',
    access: 'tenant',
    answeredBy: 'this',
    async run({ store, queries, actor }, id: string) {
      const query = queries.activeOf(actor).find(({ trace }) => trace.id === id);
      if (query === undefined) throw new TallyhouseError('not-found', `No query ${shown(id)} is under way.`);
      query.cancel();
      if (query.actor.id === actor.id) return;
      const details = { token: query.actor.id };
      await noteInAudit(store, actor.id, { action: 'query.cancel', target: id, details });
    },
  }),
};
