/** Past this, what is new is added up under one name until the next sample. */
const SUMS_MAX = 10_000;
const OTHERS = '…';

/** A frame in which nothing is computed. Profiles and the doctor know one by this start. */
export const WAIT = 'wait: ';

export interface TraceSum {
  /** Frames with `;` between. Its times include those of the stacks that go on from it. */
  readonly stack: string;
  readonly token: string;
  readonly namespace: string;
  count: number;
  wallMicros: number;
  cpuMicros: number;
}

/** Where the time of writes and jobs has gone since the last sample. They are too many for a row each. */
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
