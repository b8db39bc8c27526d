/** Where statements and alerts go. */

import { hash } from 'node:crypto';
import type { OwnReader } from '../../db/query/own-reader.js';
import { recording } from '../../storage/decision.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { billingGapOf } from '../../storage/state/gaps.js';
import { lastOf } from '../../storage/state/records.js';
import type { Store } from '../../storage/store.js';
import { alertEventsWhere } from '../alerts/alert-history.js';
import type { AlertEvent } from '../alerts/results.js';
import type { Channel, Message } from '../webhooks/deliveries.js';
import type { Retry } from '../webhooks/records.js';
import { sendWebhook } from '../webhooks/webhook-request.js';
import { cursorIdOf, targetOfWebhook } from '../webhooks/webhooks.js';
import { statementsWhere } from './statements/closed-statements.js';
import type { Statement } from './statements/statement.js';
import { CLOSED_HERE } from './statements/statement-rows.js';
import type { StripeAccount } from './stripe/stripe.js';
import { handToStripe } from './stripe/stripe.js';

const STRIPE = 'stripe';
const STATEMENTS_AT_ONCE = 8;

type Closed = Statement & Message;

/** Stripe gets the statements that are closed from the first start with a key on. */
export async function startStripeCursor(store: Store): Promise<void> {
  const id = cursorIdOf('statements', STRIPE);
  if (store.applied.counters.has(id)) return;
  await store.administer(SYSTEM_ID, (state) => {
    const counters = [{ id, last: lastOf(state, 'statements') }];
    // Statements that billing is still to be given were closed before this start, too.
    const gap = billingGapOf(state);
    const gaps = gap === undefined ? [] : [{ ...gap, laterCursor: id }];
    return recording({ put: { counters, gaps } }, { action: 'stripe.connect' });
  });
}

export function channelsOf(store: Store, reader: OwnReader, stripe: StripeAccount | undefined): Channel[] {
  const { host, storeId, signal } = store.workshop;
  const { webhooks, schedules } = store.applied;
  const statements = (condition: string): Omit<Channel<Closed>, 'target' | 'send'> => ({
    feed: 'statements',
    atOnce: STATEMENTS_AT_ONCE,
    read: (numbers) =>
      statementsWhere(reader, `number IN (${numbers}) AND ${condition}`, numbers.length) as Promise<Closed[]>,
    async findNext(after) {
      const [next] = await statementsWhere(reader, `number > ${after} AND ${condition}`, 1);
      return next?.number ?? undefined;
    },
  });
  const alerts = {
    feed: 'alerts',
    atOnce: 1,
    read: (numbers: readonly number[]) => alertEventsWhere(reader, `number IN (${numbers}) ORDER BY number`),
  } as const;

  const channels = [...webhooks.values()].flatMap((webhook): Channel[] => {
    const target = targetOfWebhook(webhook.id);
    const post = (type: string, timestamp: string | null, data: Message): Promise<void> => {
      const body = JSON.stringify({ type, timestamp, data });
      // A restored store may use an alert's number again, for a message that the receiver must not take for a repeat.
      const id = `msg_${hash('sha256', storeId + body).slice(0, 32)}`;
      return sendWebhook(webhook, { id, body, nowMs: host.clock.now() }, signal);
    };
    const both: [Channel<Closed>, Channel<AlertEvent>] = [
      {
        ...statements(CLOSED_HERE),
        target,
        send: (statement) => post('statement.closed', statement.closedAt, statement),
      },
      { ...alerts, target, send: (event) => post(`alert.${event.state}`, event.time, event) },
    ];
    return both.filter(({ feed }) => webhook.feeds.includes(feed));
  });
  if (stripe !== undefined) {
    const send = async (statement: Closed, earlier: Retry | undefined): Promise<void> => {
      // A wrong id is mended on the customer, since a statement never changes.
      const externalId =
        (earlier?.isPermanent && store.applied.customers.get(statement.customer)?.externalId) ||
        statement.externalId;
      if (externalId !== null) await handToStripe(stripe, storeId, { ...statement, externalId }, signal);
    };
    // Stripe makes one invoice however often it is asked, so it finishes any that a lost store had begun.
    channels.push({ ...statements('true'), target: STRIPE, send });
  }
  const isPaused = schedules.get('billing')?.pausedBecause !== undefined;
  return channels.filter(({ feed }) => !isPaused || feed !== 'statements');
}
