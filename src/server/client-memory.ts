import type { Actor } from '../api/access.js';
import { hasRoom } from '../base/jobs/fair-queue.js';

const HELD_BYTES_MAX = 512 * 1024 * 1024;

/** The memory that one request body or one unread answer has taken. */
export interface Reservation {
  /** False, with nothing taken, if there is no room. */
  take(bytes: number): boolean;
  /**
   * Says that the body has arrived. Its memory will be released without the client's help, so it is no longer
   * evicted.
   */
  markArrived(): void;
  release(): void;
}

interface Holder {
  readonly tenant: string;
  readonly drop: () => void;
  bytes: number;
}

/**
 * Bounds the memory of bodies and of unread answers. A slow client could keep its share for minutes, so when there is no
 * room, a tenant that holds little takes it from the one that holds most.
 */
export class ClientMemory {
  readonly #byTenant = new Map<string, number>();
  /** The holders that still wait for their clients, oldest first. Only these may be evicted. */
  readonly #waiting = new Set<Holder>();
  #bytes = 0;

  /** Starts an empty reservation. `drop` is called if it is evicted to make room for another tenant. */
  open({ tenant, admin }: Pick<Actor, 'tenant' | 'admin'>, drop: () => void): Reservation {
    const holder = { tenant, drop, bytes: 0 };
    this.#waiting.add(holder);
    return {
      take: (bytes) => {
        while (!hasRoom(this.#heldBy(tenant), HELD_BYTES_MAX - this.#bytes - bytes, !admin))
          if (!this.#dropOneAbove(2 * (this.#heldBy(tenant) + bytes))) return false;
        this.#add(holder, bytes);
        return true;
      },
      markArrived: () => void this.#waiting.delete(holder),
      release: () => this.#release(holder),
    };
  }

  #heldBy(tenant: string): number {
    return this.#byTenant.get(tenant) ?? 0;
  }

  /**
   * Evicts the oldest reservation of the tenant that holds most, if it holds over `bytes`. Returns whether it did.
   */
  #dropOneAbove(bytes: number): boolean {
    let dropped: Holder | undefined;
    let most = bytes;
    for (const holder of this.#waiting) {
      if (holder.bytes === 0 || this.#heldBy(holder.tenant) <= most) continue;
      dropped = holder;
      most = this.#heldBy(holder.tenant);
    }
    if (dropped === undefined) return false;
    this.#release(dropped);
    dropped.drop();
    return true;
  }

  #release(holder: Holder): void {
    this.#waiting.delete(holder);
    this.#add(holder, -holder.bytes);
  }

  #add(holder: Holder, bytes: number): void {
    const held = this.#heldBy(holder.tenant) + bytes;
    holder.bytes += bytes;
    this.#bytes += bytes;
    if (held > 0) this.#byTenant.set(holder.tenant, held);
    else this.#byTenant.delete(holder.tenant);
  }
}
