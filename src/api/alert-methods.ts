import type { Actor } from '../db/access/actor.js';
import { requireRecord } from '../db/access/named-records.js';
import { OwnReader } from '../db/query/own-reader.js';
import type { AlertEvent, FiringInfo, HistoryFilter } from '../features/alerts/alert-history.js';
import { alertHistory, infoOfFiring } from '../features/alerts/alert-history.js';
import type { AlertDefinition, AlertInfo } from '../features/alerts/alert-rules.js';
import { alertRemoval, infoOfAlert } from '../features/alerts/alert-rules.js';
import type { DeliveryInfo } from '../features/webhooks/deliveries.js';
import { deliveriesOf, retryRemoval } from '../features/webhooks/deliveries.js';
import type { WebhookDefinition, WebhookInfo } from '../features/webhooks/webhooks.js';
import { infoOfWebhook, webhookDecision, webhookRemoval } from '../features/webhooks/webhooks.js';
import type { Decide } from '../storage/decision.js';
import { adminActs } from './admin-acts.js';
import { applySteps } from './apply-steps.js';
import { alertStep } from './configuration.js';
import type { Services } from './services.js';

/** With a tenant's token, each fails with `forbidden`. */
export interface AlertMethods {
  /** Creates or replaces an alert. */
  setAlert(name: string, definition: AlertDefinition): Promise<AlertInfo>;
  alerts(): Promise<AlertInfo[]>;
  deleteAlert(name: string): Promise<void>;
  /** What has fired and not resolved. */
  firing(): Promise<FiringInfo[]>;
  /** Checks every alert now, and gives the same. */
  checkAlerts(): Promise<FiringInfo[]>;
  /** Newest first. */
  alertHistory(filter?: HistoryFilter): Promise<AlertEvent[]>;
  /** Creates or replaces a webhook. Only this shows its secret. */
  setWebhook(name: string, definition: WebhookDefinition): Promise<WebhookInfo & { readonly secret: string }>;
  webhooks(): Promise<WebhookInfo[]>;
  deleteWebhook(name: string): Promise<void>;
  /** What each webhook, and Stripe, has not taken yet. */
  deliveries(): Promise<DeliveryInfo[]>;
  /** Sends all of that now, and gives what is left. */
  deliver(): Promise<DeliveryInfo[]>;
  /** Gives up a message that a target refuses. */
  discardDelivery(feed: string, target: string, number: number): Promise<void>;
}

export function alertMethods(services: Services, actorNow: () => Actor): AlertMethods {
  const { store, queries, alerts, deliveries } = services;
  const { act } = adminActs(store, actorNow);
  const remove = (decide: Decide): Promise<void> =>
    act(async ({ id }) => void (await store.administer(id, decide)));
  const firing = (): FiringInfo[] => [...store.applied.firings.values()].map(infoOfFiring);
  return {
    setAlert: (name, definition) =>
      act(async (actor) => {
        await applySteps(services, actor, () => [alertStep(name, definition)], {});
        return infoOfAlert(requireRecord(store.applied.alerts, 'alert', name));
      }),
    alerts: () => act(() => [...store.applied.alerts.values()].map(infoOfAlert)),
    deleteAlert: (name) => remove(alertRemoval(name)),
    firing: () => act(firing),
    checkAlerts: () => act(() => alerts.checkAll().then(firing)),
    alertHistory: (filter = {}) => act((actor) => alertHistory(new OwnReader(queries, actor), filter)),
    setWebhook: (name, definition) =>
      act(async ({ id }) => {
        const { webhooks } = await store.administer(
          id,
          webhookDecision(name, definition, store.workshop.host.random),
        );
        const webhook = requireRecord(webhooks, 'webhook', name);
        return { ...infoOfWebhook(webhook), secret: webhook.secret };
      }),
    webhooks: () => act(() => [...store.applied.webhooks.values()].map(infoOfWebhook)),
    deleteWebhook: (name) => remove(webhookRemoval(name)),
    deliveries: () => act(() => deliveriesOf(store.applied)),
    deliver: () => act(() => deliveries.sendAll().then(() => deliveriesOf(store.applied))),
    discardDelivery: (feed, target, number) => remove(retryRemoval(feed, target, number)),
  };
}
