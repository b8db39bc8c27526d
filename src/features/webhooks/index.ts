/** What other features may use of webhooks. */

export type { Channel, Deliveries, Message } from './deliveries.js';
export { countUndelivered, findUndelivered, listDeliveries, listPending } from './delivery-list.js';
export type { Retry } from './records.js';
export { Refusal } from './refusal.js';
export { PENDING_DELIVERY, type PendingDelivery } from './results.js';
export { backlogIdOf, cursorIdOf, retriesOf, unaddressedIdOf } from './webhooks.js';
