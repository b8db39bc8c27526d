/**
 * Calls `listener` for each of the signals that aborts, and at once for one that has already. Returns a function that
 * stops listening. Use it in place of `AbortSignal.any`, which on Node 20 leaves a trace of each call in a long-lived signal.
 */
export function onAbort(signals: readonly (AbortSignal | undefined)[], listener: () => void): () => void {
  for (const signal of signals) {
    if (signal?.aborted) listener();
    else signal?.addEventListener('abort', listener);
  }
  return () => {
    for (const signal of signals) signal?.removeEventListener('abort', listener);
  };
}
