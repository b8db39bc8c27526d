import { setImmediate as nextTurn } from 'node:timers/promises';
import { NOW } from '../support/store.js';

/** Simulated time. Nothing else decides the order of events, so a seed always gives the same run. */
export class Scheduler {
  now = NOW;
  #events = [];

  after(delayMs, action) {
    const event = { at: this.now + delayMs, action };
    const later = this.#events.findIndex(({ at }) => at > event.at);
    this.#events.splice(later < 0 ? this.#events.length : later, 0, event);
    return () => {
      this.#events = this.#events.filter((other) => other !== event);
    };
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Runs events until the promise settles. */
  async drive(promise) {
    let isSettled = false;
    const outcome = promise.finally(() => {
      isSettled = true;
    });
    outcome.catch(() => {});
    const deadline = this.now + 3_600_000;
    for (let idleTurns = 0; ; ) {
      await nextTurn();
      if (isSettled) return outcome;
      const event = this.#events.shift();
      idleTurns = event ? 0 : idleTurns + 1;
      if (idleTurns > 100 || this.now > deadline) throw new Error('The simulation is stuck');
      this.now = event?.at ?? this.now;
      event?.action();
    }
  }
}
