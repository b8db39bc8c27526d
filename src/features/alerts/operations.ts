import { z } from 'zod';
import { text, WHOLE_OPTION } from '../../base/contract/result-schemas.js';
import { slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import type { Actor } from '../../db/access/actor.js';
import { listOwned, managesAll, ownerFor } from '../../db/access/teams.js';
import { requireRecord } from '../../db/named-records.js';
import { type Context, operationsOn } from '../../db/operation.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { SystemReader } from '../../db/query/system-reader.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { alertHistory, type HistoryFilter, infoOfFiring } from './alert-history.js';
import { ALERT_DEFINITION, type AlertDefinition, decideAlertDeletion, infoOfAlert } from './alert-rules.js';
import type { AlertWatch } from './alert-watch.js';
import type { Alert } from './records.js';
import { ALERT_EVENT, FIRING_INFO, type FiringInfo } from './results.js';

interface Services {
  readonly store: StoreWith<'metastore'>;
  readonly queries: QueryRunner;
  readonly alerts: AlertWatch;
  /** Sets one alert, with all the checks of `apply`. */
  readonly applyAlert: (actor: Actor, name: string, definition: AlertDefinition) => Promise<unknown>;
}

const operation = operationsOn<Services>();

/** An alert is answered as it may be given, with its name. */
const ALERT_INFO = ALERT_DEFINITION.extend({ name: text, manage: z.array(text).optional() });

async function listFiring({ store, queries, actor }: Context<Services>): Promise<FiringInfo[]> {
  const own = slicedFilter(store.metastore.applied.firings.values(), ({ manage }) =>
    managesAll(actor, manage),
  );
  return queries.inSlices(slicedMap(await queries.inSlices(own, actor), infoOfFiring), actor);
}

function listAlerts({ store, queries, actor }: Context<Services>): Promise<Alert[]> {
  return queries.inSlices(listOwned(actor, store.metastore.applied.alerts), actor);
}

export const ALERT_OPERATIONS = {
  /** Creates or replaces an alert. */
  setAlert: operation({
    route: 'PUT /v1/alerts/{name}',
    summary: 'Creates or replaces an alert.',
    access: 'manager',
    body: ALERT_DEFINITION,
    answer: ALERT_INFO,
    async run({ store, applyAlert, actor }, name: string, definition: AlertDefinition) {
      await applyAlert(actor, name, definition);
      return infoOfAlert(requireRecord(store.metastore.applied.alerts, 'alert', name));
    },
  }),

  alerts: operation({
    route: 'GET /v1/alerts',
    summary: 'Lists the alerts.',
    access: 'manager',
    answer: ALERT_INFO,
    listedAs: 'alerts',
    run: async (context) => (await listAlerts(context)).map(infoOfAlert),
  }),

  /** Checks every alert now, and gives what is firing. */
  checkAlerts: operation({
    route: 'POST /v1/admin/check-alerts',
    summary: 'Checks every alert now, and lists what is firing.',
    answer: FIRING_INFO,
    listedAs: 'firing',
    async run(context) {
      await context.alerts.checkAll();
      return listFiring(context);
    },
  }),

  /** What has fired and not resolved. */
  firing: operation({
    route: 'GET /v1/firing',
    summary: 'Lists what has fired and not resolved.',
    access: 'manager',
    answer: FIRING_INFO,
    listedAs: 'firing',
    run: listFiring,
  }),

  /** Newest first. */
  alertHistory: operation({
    route: 'GET /v1/alert-history',
    summary: 'Lists what has fired and resolved, newest first.',
    access: 'manager',
    query: z.object({ alert: text.optional(), before: WHOLE_OPTION, limit: WHOLE_OPTION }),
    answer: ALERT_EVENT,
    listedAs: 'events',
    async run(context, filter: HistoryFilter = {}) {
      const { queries, actor } = context;
      if (actor.admin) return alertHistory(new SystemReader(queries, actor), filter);
      const owners = [{ owner: ownerFor(actor) }, ...(await listAlerts(context))];
      const teams = owners.map(({ owner }) => owner?.manage ?? []);
      return alertHistory(new SystemReader(queries, { ...actor, admin: true }), filter, teams);
    },
  }),

  deleteAlert: operation({
    route: 'DELETE /v1/alerts/{name}',
    summary: 'Deletes an alert.',
    access: 'manager',
    async run({ store, actor }, name: string) {
      await store.metastore.administer(actor.id, decideAlertDeletion(actor, name));
    },
  }),
};
