/** Tells admins what has not been delivered, and what to do about it. */

import { count } from '../../base/errors/wording.js';
import { timeText } from '../../base/model/time.js';
import { counterValue } from '../../storage/state/records.js';
import { valuesUnder } from '../../storage/state/sorted-map.js';
import type { State } from '../../storage/state/state.js';
import { FEEDS, type Feed, type Retry } from './records.js';
import type { DeliveryInfo, PendingDelivery } from './results.js';
import { backlogIdOf, retriesOf, targetOfWebhook, unaddressedIdOf } from './webhooks.js';

/** A message that has failed more often has been failing for ten minutes. Less is usual while a receiver restarts. */
const QUIET_ATTEMPTS_MAX = 7;

interface Queue extends Omit<DeliveryInfo, 'refused'> {
  readonly refused: readonly Retry[];
}

function listQueues(state: State, feeds: readonly Feed[] = FEEDS): Queue[] {
  return feeds.flatMap((feed) =>
    [...valuesUnder(state.counters, `${feed} `)].map(({ id, last }) => {
      const unaddressed = counterValue(state, unaddressedIdOf(id));
      return {
        feed,
        target: id.slice(feed.length + 1),
        waiting: counterValue(state, feed) - last + unaddressed,
        unaddressed,
        backlog: counterValue(state, backlogIdOf(id)),
        refused: retriesOf(state, id),
      };
    }),
  );
}

export function listDeliveries(state: State): DeliveryInfo[] {
  return listQueues(state).map((queue) => ({
    ...queue,
    refused: queue.refused
      .toSorted((a, b) => a.number - b.number)
      .map(({ number, attempts, error, nextAt }) => ({ number, attempts, error, nextAt: timeText(nextAt) })),
  }));
}

/** The targets that have yet to take one message. Stripe's own status tells of those that it sets aside. */
export function listPending(state: State, feed: Feed, number: number): PendingDelivery[] {
  return [...valuesUnder(state.counters, `${feed} `)].flatMap(({ id, last }) => {
    const error = state.retries.get(`${id} ${number}`)?.error ?? null;
    return error === null && number <= last ? [] : [{ target: id.slice(feed.length + 1), error }];
  });
}

/** A message counts once for each target that lacks it. */
export function countUndelivered(state: State, feed: Feed): number {
  return listQueues(state, [feed]).reduce(
    (sum, { waiting, backlog, refused }) => sum + waiting + backlog + refused.length,
    0,
  );
}

export interface Undelivered {
  readonly key: string;
  readonly cause: 'refused' | 'unaddressed' | 'backlog' | 'keyless' | 'disabled';
  readonly summary: string;
  readonly advice: string;
}

/** What will not be delivered until somebody acts, or has been failing for long. */
export function findUndelivered(state: State, hasStripeKey: boolean): Undelivered[] {
  const found: Undelivered[] = [];
  for (const { feed, target, waiting, unaddressed, backlog, refused } of listQueues(state)) {
    const add = (cause: Undelivered['cause'], messages: number, why: string, advice: string): void => {
      const summary = `${target} lacks ${count(messages, feed.slice(0, -1))}: ${why}`;
      if (messages > 0) found.push({ key: `${feed} ${target} ${cause}`, cause, summary, advice });
    };
    const stuck = refused.filter(({ isPermanent, attempts }) => isPermanent || attempts > QUIET_ATTEMPTS_MAX);
    add(
      'refused',
      stuck.length,
      `it refuses. ${stuck[0]?.error}`,
      '"tallyhouse delivery list" has each error. Mend the cause, then run "tallyhouse delivery send".',
    );
    add(
      'unaddressed',
      unaddressed,
      'the customer has no externalId.',
      '"tallyhouse invoice list --status waiting" names them. Give each customer an externalId, or the collection "none".',
    );
    add(
      'backlog',
      backlog,
      'those from before its key wait for an admin.',
      'Check "tallyhouse invoice list --status backlog", then run "tallyhouse invoice approve" or "tallyhouse invoice skip".',
    );
    if (target === 'stripe' && !hasStripeKey)
      add(
        'keyless',
        waiting - unaddressed,
        'there is no key for it.',
        'Start the server with TALLYHOUSE_STRIPE_KEY.',
      );
  }
  for (const { id, disabledAt } of state.webhooks.values()) {
    if (disabledAt === undefined) continue;
    found.push({
      key: `${targetOfWebhook(id)} disabled`,
      cause: 'disabled',
      summary: `The webhook ${id} answered 410, and is disabled.`,
      advice: 'Set it again to send it what it has missed, or delete it.',
    });
  }
  return found;
}
