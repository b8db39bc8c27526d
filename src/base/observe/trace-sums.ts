/** Past this many sums, new tokens and namespaces are added up under `OTHERS` until the next `drain`. */
const SUMS_MAX = 10_000;
const OTHERS = '…';

/** The prefix of a frame that only waits. Profiles and the doctor recognize such frames by it. */
export const WAIT = 'wait: ';

export interface TraceSum {
  /** Frames joined by `;`. The times of `write` include those of `write;decode`. */
  readonly stack: string;
  readonly token: string;
  readonly namespace: string;
  count: number;
  wallMicros: number;
  cpuMicros: number;
}

/**
 * Adds up where writes and jobs have spent their time since the last `drain`. There are too many to store a
 * row for each.
 */
export class TraceSums {
  #sums = new Map<string, TraceSum>();

  add(stack: string, wallMicros: number, cpuMicros = 0, token = '', namespace = ''): void {
    const key = `${stack} ${token} ${namespace}`;
    let sum = this.#sums.get(key);
    if (sum === undefined && this.#sums.size >= SUMS_MAX && token !== OTHERS) {
      this.add(stack, wallMicros, cpuMicros, OTHERS, OTHERS);
      return;
    }
    sum ??= { stack, token, namespace, count: 0, wallMicros: 0, cpuMicros: 0 };
    this.#sums.set(key, sum);
    sum.count++;
    sum.wallMicros += wallMicros;
    sum.cpuMicros += cpuMicros;
  }

  drain(): TraceSum[] {
    const sums = [...this.#sums.values()];
    this.#sums = new Map();
    return sums;
  }
}
