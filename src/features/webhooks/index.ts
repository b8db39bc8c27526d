/** What other features may use of webhooks. */

export type { Channel, Message } from './deliveries.js';
export type { Retry } from './records.js';
export { cursorIdOf } from './webhooks.js';
