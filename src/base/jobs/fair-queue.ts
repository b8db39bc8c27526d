import { TallyhouseError } from '../errors/tallyhouse-error.js';

/** A concurrency limit: at most `runningMax` turns with this key run at once. */
export type Cap = readonly [key: string, runningMax: number];

/** A request for a place in a FairQueue. */
export interface Ticket {
  readonly tenant: string;
  /** Whether there are other tenants to leave room for: see `hasRoom`. */
  readonly leavesRoom?: boolean;
  /** Each lane has its own `runningMax` places. */
  readonly lane?: string;
  readonly caps?: readonly Cap[];
  /** Ends the wait with its reason. */
  readonly signal?: AbortSignal;
}

/** A place in a FairQueue, from `enter` until `leave`. */
export interface Turn {
  /** Adds caps that were not known at the start. False, with nothing added, if one is reached. */
  claim(caps: readonly Cap[]): boolean;
  /** Gives up its place in the lane, and these caps. It still counts as one of its tenant's. */
  stepAside(caps: readonly Cap[]): void;
  leave(): void;
}

interface Waiter {
  readonly ticket: Ticket;
  readonly admit: () => void;
}

/**
 * Whether a tenant may take one more. With `leavesRoom` it must hold fewer than are free, so of 8 places the
 * first tenant gets 4, the next 2, and so on.
 */
export function hasRoom(taken: number, free: number, leavesRoom: boolean | undefined): boolean {
  return free > (leavesRoom ? taken : 0);
}

const laneKey = ({ lane = '' }: Ticket): string => `lane ${lane}`;
const tenantKey = ({ lane = '', tenant }: Ticket): string => `tenant ${lane} ${tenant}`;

/** Gives a free place to the tenant that runs the fewest, and among equals to each in turn. */
export class FairQueue {
  readonly #runningMax: number;
  readonly #waitingMax: number;
  /** The waiters by tenant. The tenant that was served last is at the end. */
  readonly #waiting = new Map<string, Set<Waiter>>();
  readonly #running = new Map<string, number>();
  /** The lanes that anyone has waited for. */
  readonly #lanes = new Set<string>();
  #waiters = 0;

  constructor(runningMax: number, waitingMax = Number.POSITIVE_INFINITY) {
    this.#runningMax = runningMax;
    this.#waitingMax = waitingMax;
  }

  async enter(ticket: Ticket): Promise<Turn> {
    const { tenant, signal } = ticket;
    signal?.throwIfAborted();
    // This overtakes nobody, since any waiter that could start has been started already.
    if (this.#mayStart(ticket)) return this.#start(ticket);
    const waiters = this.#waiting.get(tenant) ?? new Set();
    if (!hasRoom(waiters.size, this.#waitingMax - this.#waiters, ticket.leavesRoom))
      throw new TallyhouseError('overloaded', 'Too many requests are waiting already. Try again.');
    return new Promise((resolve, reject) => {
      const end = (): void => {
        signal?.removeEventListener('abort', giveUp);
        this.#waiters--;
        waiters.delete(waiter);
        if (waiters.size === 0) this.#waiting.delete(tenant);
      };
      const giveUp = (): void => {
        end();
        reject(signal?.reason);
      };
      const admit = (): void => {
        end();
        if (this.#waiting.delete(tenant)) this.#waiting.set(tenant, waiters);
        resolve(this.#start(ticket));
      };
      const waiter = { ticket, admit };
      this.#waiters++;
      this.#lanes.add(laneKey(ticket));
      this.#waiting.set(tenant, waiters.add(waiter));
      signal?.addEventListener('abort', giveUp, { once: true });
    });
  }

  async run<T>(ticket: Ticket, task: () => Promise<T>): Promise<T> {
    const turn = await this.enter(ticket);
    try {
      return await task();
    } finally {
      turn.leave();
    }
  }

  #count(key: string): number {
    return this.#running.get(key) ?? 0;
  }

  #mayStart(ticket: Ticket): boolean {
    const free = this.#runningMax - this.#count(laneKey(ticket));
    return (
      hasRoom(this.#count(tenantKey(ticket)), free, ticket.leavesRoom) &&
      this.#areBelowCaps(ticket.caps ?? [])
    );
  }

  #areBelowCaps(caps: readonly Cap[]): boolean {
    return caps.every(([key, runningMax]) => this.#count(key) < runningMax);
  }

  #start(ticket: Ticket): Turn {
    const held = new Set<string>();
    const acquire = (key: string): void => {
      held.add(key);
      this.#running.set(key, this.#count(key) + 1);
    };
    for (const key of [laneKey(ticket), tenantKey(ticket), ...(ticket.caps ?? []).map(([key]) => key)])
      acquire(key);
    const release = (keys: Iterable<string>): void => {
      for (const key of keys) {
        if (!held.delete(key)) continue;
        if (this.#count(key) > 1) this.#running.set(key, this.#count(key) - 1);
        else this.#running.delete(key);
      }
      for (let next = this.#pickNextWaiter(); next !== undefined; next = this.#pickNextWaiter()) next.admit();
    };
    return {
      claim: (caps) => {
        const added = caps.filter(([key]) => !held.has(key));
        if (!this.#areBelowCaps(added)) return false;
        for (const [key] of added) acquire(key);
        return true;
      },
      stepAside: (caps) => release([laneKey(ticket), ...caps.map(([key]) => key)]),
      leave: () => release(held),
    };
  }

  #pickNextWaiter(): Waiter | undefined {
    // Without this, each release would look at every waiter.
    if ([...this.#lanes].every((lane) => this.#count(lane) >= this.#runningMax)) return undefined;
    let best: Waiter | undefined;
    let fewest = Number.POSITIVE_INFINITY;
    for (const waiters of this.#waiting.values()) {
      for (const waiter of waiters) {
        if (!this.#mayStart(waiter.ticket)) continue;
        const running = this.#count(tenantKey(waiter.ticket));
        if (running === 0) return waiter;
        if (running < fewest) {
          best = waiter;
          fewest = running;
        }
        break;
      }
    }
    return best;
  }
}
