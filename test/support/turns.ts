import { hostAt, NOW } from './store.js';

/** A host on which each look at the clock takes this long, so that sliced work pauses after a known number of steps. */
export function tickingHost(tickMicros = 10) {
  const host = hostAt(NOW);
  let micros = 0;
  host.clock.micros = () => {
    micros += tickMicros;
    host.looks++;
    return micros;
  };
  host.looks = 0;
  return host;
}

/** Runs `work`, and gives its result, the steps that it took on that host, and the most of them in one turn of the event loop. */
export async function stepsOf(host, work) {
  const first = host.looks;
  let last = first;
  let mostInATurn = 0;
  let isDone = false;
  const look = () => {
    mostInATurn = Math.max(mostInATurn, host.looks - last);
    last = host.looks;
    if (!isDone) setImmediate(look);
  };
  setImmediate(look);
  const result = await work().finally(() => {
    isDone = true;
  });
  look();
  return { result, steps: host.looks - first, mostInATurn };
}
