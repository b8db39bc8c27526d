import { requireRecord } from '../../db/named-records.js';
import { operationsOn } from '../../db/operation.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { type Deliveries, decideDiscard } from './deliveries.js';
import { listDeliveries } from './delivery-list.js';
import { DELIVERY_INFO, NEW_WEBHOOK, type NewWebhook, WEBHOOK_INFO } from './results.js';
import {
  decideWebhook,
  decideWebhookDeletion,
  infoOfWebhook,
  targetOfWebhook,
  WEBHOOK_DEFINITION,
  type WebhookDefinition,
} from './webhooks.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore'>;
  readonly deliveries: Deliveries;
}

const operation = operationsOn<Services>();

export const WEBHOOK_OPERATIONS = {
  /** Creates or replaces a webhook. Only this shows its secret. */
  setWebhook: operation({
    route: 'PUT /v1/webhooks/{name}',
    summary: 'Creates or replaces a webhook. Its secret is shown only here.',
    body: WEBHOOK_DEFINITION,
    answer: NEW_WEBHOOK,
    async run(
      { store, deliveries, actor },
      name: string,
      definition: WebhookDefinition,
    ): Promise<NewWebhook> {
      const decide = decideWebhook(name, definition, store.env.host.random);
      const { webhooks } = await store.metastore.administer(actor.id, decide);
      deliveries.resume(targetOfWebhook(name));
      const webhook = requireRecord(webhooks, 'webhook', name);
      return { ...infoOfWebhook(webhook), secret: webhook.secret };
    },
  }),

  webhooks: operation({
    route: 'GET /v1/webhooks',
    summary: 'Lists the webhooks.',
    answer: WEBHOOK_INFO,
    listedAs: 'webhooks',
    run: ({ store }) => [...store.metastore.applied.webhooks.values()].map(infoOfWebhook),
  }),

  /** What each webhook, and Stripe, has not taken yet. */
  deliveries: operation({
    route: 'GET /v1/deliveries',
    summary: 'Lists what each webhook, and Stripe, has not taken yet.',
    answer: DELIVERY_INFO,
    listedAs: 'deliveries',
    run: ({ store }) => listDeliveries(store.metastore.applied),
  }),

  /** Sends now all that has not been taken, and gives what is left. */
  deliver: operation({
    route: 'POST /v1/admin/deliver',
    summary: 'Sends every undelivered message now, and lists what is left.',
    answer: DELIVERY_INFO,
    listedAs: 'deliveries',
    async run({ store, deliveries }) {
      await deliveries.sendAll();
      return listDeliveries(store.metastore.applied);
    },
  }),

  /** Gives up a message that a target refuses. */
  discardDelivery: operation({
    route: 'DELETE /v1/deliveries/{feed}/{target}/{number}',
    summary: 'Gives up a message that a target refuses.',
    async run({ store, actor }, feed: string, target: string, number: number) {
      await store.metastore.administer(actor.id, decideDiscard(feed, target, number));
    },
  }),

  deleteWebhook: operation({
    route: 'DELETE /v1/webhooks/{name}',
    summary: 'Deletes a webhook, with what it has not taken.',
    async run({ store, actor }, name: string) {
      await store.metastore.administer(actor.id, decideWebhookDeletion(name));
    },
  }),
};
