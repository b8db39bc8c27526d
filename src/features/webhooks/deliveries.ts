/**
 * Offers each numbered message of a feed to each of its targets, in order and at least once. The state has a cursor
 * for each target, and a record for each message that it has refused. Delivered messages take no room there.
 */

import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { backoffMs } from '../../base/jobs/backoff.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { Job } from '../../base/jobs/job.js';
import { timeText } from '../../base/model/time.js';
import { requireRecord } from '../../db/named-records.js';
import { type Decide, recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { counterValue } from '../../storage/state/records.js';
import { valuesUnder } from '../../storage/state/sorted-map.js';
import type { State } from '../../storage/state/state.js';
import { FEEDS, type Feed, type Retry } from './records.js';
import type { DeliveryInfo } from './results.js';
import { cursorIdOf } from './webhooks.js';

const PAGE_LENGTH = 200;
/** A target that has refused this many messages gets no new ones until it accepts some of those. */
const RETRIES_MAX = 1000;
const RETRY_MS_MIN = 5000;
const RETRY_MS_MAX = 6 * 3_600_000;

export interface Message {
  readonly number: number;
}

/** One feed to one target. */
export interface Channel<Kind extends Message = Message> {
  readonly feed: Feed;
  readonly target: string;
  readonly atOnce: number;
  /** The messages with these numbers, in order. */
  read(numbers: readonly number[]): Promise<Kind[]>;
  /** For a feed whose numbers may have gaps: the number of the next message, if there is one. */
  findNext?(after: number): Promise<number | undefined>;
  /** Throws if the target refuses. The error's message is stored and shown to admins, so it must hold no secret. */
  send(message: Kind, earlier: Retry | undefined): Promise<unknown>;
}

export function listDeliveries(state: State): DeliveryInfo[] {
  return FEEDS.flatMap((feed) =>
    [...valuesUnder(state.counters, `${feed} `)].map(({ id, last }) => ({
      feed,
      target: id.slice(feed.length + 1),
      waiting: counterValue(state, feed) - last,
      refused: [...valuesUnder(state.retries, `${id} `)]
        .sort((a, b) => a.number - b.number)
        .map(({ number, attempts, error, nextAt }) => ({
          number,
          attempts,
          error,
          nextAt: timeText(nextAt),
        })),
    })),
  );
}

export function decideDiscard(feed: string, target: string, number: number): Decide {
  return ({ retries }) => {
    const { id } = requireRecord(retries, 'refused delivery', `${feed} ${target} ${number}`);
    return recording({ remove: { retries: [id] } }, { action: 'delivery.discard', target: id });
  };
}

export class Deliveries {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #channels: () => readonly Channel[];
  readonly #timer: Job;
  /** The rounds under way, by cursor id. Each channel has its own, so a slow target holds up no other. */
  readonly #rounds = new Map<string, Promise<void>>();

  constructor(store: StoreWith<'env' | 'metastore'>, channels: () => readonly Channel[]) {
    const { logger, settings, signal } = store.env;
    this.#store = store;
    this.#channels = channels;
    this.#timer = new Job('delivery', store.env, async () => {
      for (const channel of channels())
        if (!this.#rounds.has(idOf(channel)))
          this.#start(channel, false).catch(
            (err: unknown) =>
              signal.aborted ||
              logger.error({ err, target: channel.target }, 'A delivery failed and will be retried'),
          );
      return settings.billingIntervalMs;
    });
    this.#timer.schedule(settings.billingIntervalMs);
  }

  /** Sends what is waiting, and tries all that was refused again. */
  async sendAll(): Promise<void> {
    await Promise.all(this.#channels().map((channel) => this.#start(channel, true)));
  }

  async close(): Promise<void> {
    await this.#timer.close();
    await Promise.allSettled(this.#rounds.values());
  }

  #start(channel: Channel, isForced: boolean): Promise<void> {
    const id = idOf(channel);
    const round = Promise.allSettled([this.#rounds.get(id)])
      .then(() => this.#round(channel, isForced))
      .finally(() => this.#rounds.get(id) === round && this.#rounds.delete(id));
    this.#rounds.set(id, round);
    return round;
  }

  async #round(channel: Channel, isForced: boolean): Promise<void> {
    const store = this.#store;
    const retries = (): Retry[] => [...valuesUnder(store.metastore.applied.retries, `${idOf(channel)} `)];
    const nowMs = store.env.host.clock.now();
    const due = retries()
      .filter(({ nextAt }) => isForced || nextAt <= nowMs)
      .map(({ number }) => number)
      .sort((a, b) => a - b);
    if (due.length > 0) await this.#offer(channel, due);
    for (let isUp = true; isUp && retries().length < RETRIES_MAX; ) {
      const offered = store.metastore.applied.counters.get(idOf(channel))?.last ?? Number.POSITIVE_INFINITY;
      const length = Math.min(PAGE_LENGTH, counterValue(store.metastore.applied, channel.feed) - offered);
      isUp =
        length > 0 &&
        (await this.#offer(
          channel,
          Array.from({ length }, (_, at) => offered + at + 1),
        ));
    }
  }

  /**
   * Sends these messages, and records the cursor and the refusals. Returns false if it stopped early because the
   * target seems down.
   */
  async #offer(channel: Channel, numbers: readonly number[]): Promise<boolean> {
    const { host, logger, signal } = this.#store.env;
    const { feed, target } = channel;
    const id = idOf(channel);
    const taken: string[] = [];
    const refused: Retry[] = [];
    let isUp = true;
    let last = numbers.at(-1) as number;
    const messages = await channel.read(numbers);
    if (
      messages.length === 0 &&
      channel.findNext !== undefined &&
      last > counterValue(this.#store.metastore.applied, id)
    ) {
      const newest = counterValue(this.#store.metastore.applied, feed);
      last = Math.min(((await channel.findNext(last)) ?? Number.POSITIVE_INFINITY) - 1, newest);
    }
    for (const wave of cutIntoRuns(messages, () => 1, channel.atOnce)) {
      const failures = await Promise.all(
        wave.map(async (message) => {
          const { number } = message;
          const earlier = this.#store.metastore.applied.retries.get(`${id} ${number}`);
          try {
            await channel.send(message, earlier);
            if (earlier !== undefined) taken.push(earlier.id);
            return undefined;
          } catch (error) {
            const attempts = (earlier?.attempts ?? 0) + 1;
            const isPermanent = (error as { isPermanent?: boolean }).isPermanent === true;
            const nextAt =
              host.clock.now() +
              (isPermanent ? RETRY_MS_MAX : backoffMs(attempts, RETRY_MS_MIN, RETRY_MS_MAX));
            const retry = {
              id: `${id} ${number}`,
              feed,
              target,
              number,
              attempts,
              nextAt,
              error: messageOf(error),
              isPermanent,
            };
            refused.push(retry);
            return retry;
          }
        }),
      );
      signal.throwIfAborted();
      isUp = !failures.every((failure) => failure?.isPermanent === false);
      if (isUp) continue;
      last = (wave.at(-1) as Message).number;
      break;
    }
    if (refused.length > 0)
      logger.warn(
        { feed, target, refused: refused.length, error: refused[0]?.error },
        'A target has refused messages; they will be sent again',
      );
    await this.#store.metastore.administer(SYSTEM_ID, (state) => {
      // Its webhook may have been removed meanwhile.
      if (!state.counters.has(id)) return undefined;
      return recording({
        put: { counters: [{ id, last: Math.max(counterValue(state, id), last) }], retries: refused },
        remove: { retries: taken },
      });
    });
    return isUp;
  }
}

const idOf = ({ feed, target }: Channel): string => cursorIdOf(feed, target);
