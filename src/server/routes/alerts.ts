import { z } from 'zod';
import { ALERT_DEFINITION } from '../../features/alerts/alert-rules.js';
import { WEBHOOK_DEFINITION } from '../../features/webhooks/webhooks.js';
import { ALERT_EVENT, ALERT_INFO, DELIVERY_INFO, FIRING_INFO, WEBHOOK_INFO } from '../billing-answers.js';
import type { Route } from '../route.js';
import { forAdmins, numberOf, route, WHOLE_OPTION } from '../route.js';

export const ALERT_ROUTES: readonly Route[] = forAdmins([
  route({
    method: 'PUT',
    path: '/v1/alerts/{name}',
    name: 'setAlert',
    summary: 'Creates or replaces an alert.',
    json: ALERT_DEFINITION,
    answer: ALERT_INFO,
    handle: ({ session, at, json }) => session.setAlert(at('name'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/alerts',
    name: 'listAlerts',
    summary: 'Lists the alerts.',
    answer: z.object({ alerts: z.array(ALERT_INFO) }),
    handle: async ({ session }) => ({ alerts: await session.alerts() }),
  }),
  route({
    method: 'POST',
    path: '/v1/admin/check-alerts',
    name: 'checkAlerts',
    summary: 'Checks every alert now, and lists what is firing.',
    answer: z.object({ firing: z.array(FIRING_INFO) }),
    handle: async ({ session }) => ({ firing: await session.checkAlerts() }),
  }),
  route({
    method: 'GET',
    path: '/v1/firing',
    name: 'listFiring',
    summary: 'Lists what has fired and not resolved.',
    answer: z.object({ firing: z.array(FIRING_INFO) }),
    handle: async ({ session }) => ({ firing: await session.firing() }),
  }),
  route({
    method: 'GET',
    path: '/v1/alert-history',
    name: 'listAlertHistory',
    summary: 'Lists what has fired and resolved, newest first.',
    options: z.object({ alert: z.string().optional(), before: WHOLE_OPTION, limit: WHOLE_OPTION }),
    answer: z.object({ events: z.array(ALERT_EVENT) }),
    handle: async ({ session, options }) => ({
      events: await session.alertHistory({
        alert: options.alert,
        before: numberOf(options.before),
        limit: numberOf(options.limit),
      }),
    }),
  }),
  route({
    method: 'DELETE',
    path: '/v1/alerts/{name}',
    name: 'deleteAlert',
    summary: 'Deletes an alert.',
    handle: ({ session, at }) => session.deleteAlert(at('name')),
  }),
  route({
    method: 'PUT',
    path: '/v1/webhooks/{name}',
    name: 'setWebhook',
    summary: 'Creates or replaces a webhook. Its secret is shown only here.',
    json: WEBHOOK_DEFINITION,
    answer: WEBHOOK_INFO.extend({ secret: z.string() }),
    handle: ({ session, at, json }) => session.setWebhook(at('name'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/webhooks',
    name: 'listWebhooks',
    summary: 'Lists the webhooks.',
    answer: z.object({ webhooks: z.array(WEBHOOK_INFO) }),
    handle: async ({ session }) => ({ webhooks: await session.webhooks() }),
  }),
  route({
    method: 'GET',
    path: '/v1/deliveries',
    name: 'listDeliveries',
    summary: 'Lists what each webhook, and Stripe, has not taken yet.',
    answer: z.object({ deliveries: z.array(DELIVERY_INFO) }),
    handle: async ({ session }) => ({ deliveries: await session.deliveries() }),
  }),
  route({
    method: 'POST',
    path: '/v1/admin/deliver',
    name: 'deliver',
    summary: 'Sends all of that now, and lists what is left.',
    answer: z.object({ deliveries: z.array(DELIVERY_INFO) }),
    handle: async ({ session }) => ({ deliveries: await session.deliver() }),
  }),
  route({
    method: 'DELETE',
    path: '/v1/deliveries/{feed}/{target}/{number}',
    name: 'discardDelivery',
    summary: 'Gives up a message that a target refuses.',
    handle: ({ session, at }) => session.discardDelivery(at('feed'), at('target'), Number(at('number'))),
  }),
  route({
    method: 'DELETE',
    path: '/v1/webhooks/{name}',
    name: 'deleteWebhook',
    summary: 'Deletes a webhook, with what it has not taken.',
    handle: ({ session, at }) => session.deleteWebhook(at('name')),
  }),
]);
