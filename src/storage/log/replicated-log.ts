import { messageOf } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import type { Log } from './log.js';
import type { Term } from './term.js';

const DISK_MS_MAX = 30_000;

/** A leader's log. The stream decides what is in it; the local copy follows, for recovery and for backups. */
export class ReplicatedLog implements Log {
  readonly #term: Term;
  readonly #local: Log;
  readonly #clock: Clock;

  constructor(term: Term, local: Log, clock: Clock) {
    this.#clock = clock;
    this.#term = term;
    this.#local = local;
  }

  get failure(): Error | undefined {
    return this.#term.failure;
  }

  get firstIndex(): number {
    return this.#local.firstIndex;
  }

  async append(firstIndex: number, entries: readonly Buffer[]): Promise<void> {
    await this.#term.append(firstIndex, entries);
    // A leader whose disk hangs would go on sending beats, and no other node would take over. So it resigns.
    const cancel = this.#clock.after(DISK_MS_MAX, () => this.#term.end('its disk does not answer'));
    try {
      await this.#local.append(firstIndex, entries);
    } catch (error) {
      throw this.#term.end(`its disk failed (${messageOf(error)})`);
    } finally {
      cancel();
    }
  }

  read(firstIndex: number, lastIndex: number): AsyncIterable<readonly [number, Buffer]> {
    return this.#local.read(firstIndex, lastIndex);
  }

  trim(index: number): Promise<void> {
    return this.#local.trim(index);
  }

  close(): Promise<void> {
    return this.#local.close();
  }
}
