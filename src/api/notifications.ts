/** Connects the features that notify: what each kind of alert checks, and where alerts and statements are delivered. */

import { actorOfOwner } from '../db/access/teams.js';
import type { QueryRunner } from '../db/query/query-runner.js';
import { SYSTEM_ACTOR, SystemReader } from '../db/query/system-reader.js';
import { readAlertEvents } from '../features/alerts/alert-history.js';
import { AlertWatch } from '../features/alerts/alert-watch.js';
import type { AlertEvent } from '../features/alerts/results.js';
import { checkSql } from '../features/alerts/sql-check.js';
import { checkFraud } from '../features/billing/alerts/fraud-check.js';
import { checkBillingJob } from '../features/billing/alerts/job-checks.js';
import { SpendWatch } from '../features/billing/alerts/spend-check.js';
import type { Balances } from '../features/billing/balances/balances.js';
import { statementsClosedHere } from '../features/billing/statements/statement-feed.js';
import type { ClosedStatement } from '../features/billing/statements/statement-rows.js';
import { currentModeOf } from '../features/billing/stripe/records.js';
import { StripeChannel } from '../features/billing/stripe/stripe-channel.js';
import type { StripeAccount } from '../features/billing/stripe/stripe-client.js';
import type { Channel } from '../features/webhooks/deliveries.js';
import { findUndelivered } from '../features/webhooks/delivery-list.js';
import { type WebhookFeed, webhookChannels } from '../features/webhooks/webhook-channels.js';
import { type StoreWith, withSnapshot } from '../storage/interfaces.js';
import { runAs } from './operations.js';

export function createAlertWatch(
  store: StoreWith<'env' | 'metastore'>,
  queries: QueryRunner,
  balances: Balances,
  hasStripeKey: boolean,
): AlertWatch {
  const { env, metastore } = store;
  const { host, signal, instruments, settings } = env;
  const reader = new SystemReader(queries, SYSTEM_ACTOR, {}, signal);
  const spend = new SpendWatch(store, reader, balances, (alert, findings) => alerts.fire(alert, findings));
  const alerts: AlertWatch = new AlertWatch(store, {
    builtIn: () => ({
      ...checkBillingJob(metastore.applied, host.clock.now()),
      _undelivered: findUndelivered(metastore.applied, hasStripeKey),
      _stalled: instruments.stalls.stalls(settings.jobStallMs),
    }),
    of(alert) {
      const actor = alert.owner === undefined ? SYSTEM_ACTOR : actorOfOwner(metastore.applied, alert.owner);
      if (alert.kind === 'sql') return runAs(actor, () => checkSql(queries, actor, alert.sql, signal));
      if (alert.kind === 'spend') return spend.check(alert);
      return withSnapshot(metastore, (snapshot) =>
        checkFraud(reader.at(snapshot), snapshot.state, host.clock.now(), alert),
      );
    },
  });
  return alerts;
}

export function createStripeChannel(
  store: StoreWith<'env' | 'metastore'>,
  queries: QueryRunner,
  account: StripeAccount,
): StripeChannel {
  return new StripeChannel(store, new SystemReader(queries, SYSTEM_ACTOR, {}, store.env.signal), account);
}

/** The channels that may deliver now. While billing is paused, no statement goes out. */
export function listChannels(
  store: StoreWith<'env' | 'metastore'>,
  queries: QueryRunner,
  stripe: StripeChannel | undefined,
): Channel[] {
  const reader = new SystemReader(queries, SYSTEM_ACTOR, {}, store.env.signal);
  const statements: WebhookFeed<ClosedStatement> = {
    ...statementsClosedHere(reader),
    envelopeOf: ({ closedAt }) => ({ type: 'statement.closed', timestamp: closedAt }),
  };
  const alerts: WebhookFeed<AlertEvent> = {
    feed: 'alerts',
    atOnce: 1,
    read: (numbers) => readAlertEvents(reader, `number IN (${numbers}) ORDER BY number`),
    envelopeOf: ({ state, time }) => ({ type: `alert.${state}`, timestamp: time }),
  };
  const isBillingPaused = store.metastore.applied.schedules.get('billing')?.pausedBecause !== undefined;
  if (isBillingPaused) return webhookChannels(store, [alerts]);
  const channels = webhookChannels(store, [statements, alerts]);
  // The cursor may still be the other mode's while the store opens.
  const isConnected = stripe !== undefined && stripe.mode === currentModeOf(store.metastore.applied)?.id;
  return isConnected ? [...channels, stripe] : channels;
}
