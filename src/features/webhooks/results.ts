import { z } from 'zod';
import {
  list,
  named,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../base/contract/result-schemas.js';
import { FEEDS, type Feed } from './records.js';

const FEED = named<Feed>(z.enum(FEEDS));

export const WEBHOOK_INFO = result({
  name: text,
  /** Without its password. */
  url: text,
  feeds: list(FEED),
  /** When it answered 410. It gets nothing until it is set again. */
  disabledAt: time.optional(),
});
export interface WebhookInfo extends Result<typeof WEBHOOK_INFO> {}

export const NEW_WEBHOOK = result({
  ...WEBHOOK_INFO.shape,
  secret: text,
});
export interface NewWebhook extends Result<typeof NEW_WEBHOOK> {}

export const DELIVERY_INFO = result({
  feed: FEED,
  /** `stripe`, or `webhook:` and a name. */
  target: text,
  /** Messages that it has not been offered yet. */
  waiting: whole,
  /** Those of them that wait for their customer to get an `externalId`. */
  unaddressed: whole,
  /** Further statements, from before the key or its mode, which wait for `approveInvoices` or `skipInvoices`. */
  backlog: whole,
  refused: list(nested({ number: whole, attempts: whole, error: text, nextAt: time })),
});
export interface DeliveryInfo extends Result<typeof DELIVERY_INFO> {}

export const PENDING_DELIVERY = result({
  target: text,
  /** Why it has refused the message. Null if it has not been offered it yet. */
  error: text.nullable(),
});
export interface PendingDelivery extends Result<typeof PENDING_DELIVERY> {}
