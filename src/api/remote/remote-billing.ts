import type { AlertMethods } from '../alert-methods.js';
import type { BillingMethods } from '../billing-methods.js';
import type { MeterMethods } from '../meter-methods.js';
import { type RemoteServer, url } from './remote-server.js';

export type RemoteBilling = Pick<MeterMethods, 'meters' | 'deleteMeter' | 'usage'> &
  Omit<BillingMethods, 'setPlan' | 'plan' | 'configureBilling'> &
  Omit<AlertMethods, 'setAlert'>;

function searchOf(options: object = {}): string {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given)}`;
}

export function remoteBilling(server: RemoteServer): RemoteBilling {
  return {
    meters: () => server.list('/v1/meters'),
    deleteMeter: (name) => server.json('DELETE', url`/v1/meters/${name}`),
    usage: (name, request) => server.json('POST', url`/v1/meters/${name}/usage`, request),
    plans: () => server.list('/v1/plans'),
    deletePlan: (name) => server.json('DELETE', url`/v1/plans/${name}`),
    setCustomer: (subject, definition) => server.json('PUT', url`/v1/customers/${subject}`, definition),
    customer: (subject) => server.json('GET', url`/v1/customers/${subject}`),
    customers: (page) => server.list(`/v1/customers${searchOf(page)}`),
    deleteCustomer: (subject) => server.json('DELETE', url`/v1/customers/${subject}`),
    billing: () => server.json('GET', '/v1/billing'),
    runBilling: () => server.json('POST', '/v1/billing/run'),
    closePeriods: (request) => server.json('POST', '/v1/billing/close', request),
    resumeBilling: (request) => server.json('POST', '/v1/billing/resume', request),
    draft: (subject) => server.json('GET', url`/v1/customers/${subject}/draft`),
    drafts: (page) => server.list(`/v1/drafts${searchOf(page)}`),
    statement: (number) => server.json('GET', url`/v1/statements/${number}`),
    statements: (filter) => server.list(`/v1/statements${searchOf(filter)}`),
    apply: (configuration, options) =>
      server.json('POST', url`/v1/apply?dry_run=${String(options?.dryRun ?? false)}`, configuration),
    alerts: () => server.list('/v1/alerts'),
    deleteAlert: (name) => server.json('DELETE', url`/v1/alerts/${name}`),
    firing: () => server.list('/v1/firing'),
    checkAlerts: () => server.list('/v1/admin/check-alerts', 'POST'),
    alertHistory: (filter) => server.list(`/v1/alert-history${searchOf(filter)}`),
    setWebhook: (name, definition) => server.json('PUT', url`/v1/webhooks/${name}`, definition),
    webhooks: () => server.list('/v1/webhooks'),
    deleteWebhook: (name) => server.json('DELETE', url`/v1/webhooks/${name}`),
    deliveries: () => server.list('/v1/deliveries'),
    deliver: () => server.list('/v1/admin/deliver', 'POST'),
    discardDelivery: (feed, target, number) =>
      server.json('DELETE', url`/v1/deliveries/${feed}/${target}/${number}`),
  };
}
