import { useEffect, useEffectEvent, useState } from 'react';
import { perSignIn } from '../../api/credentials.js';
import { CANCELLED } from '../../api/request.js';
import { type Result, type ResultLimits, SHOWN_LIMITS } from '../../api/results.js';
import type { Shape } from './result-shape.js';

/** Leaving a query that has run for this long counts as cancelling it. */
const LONG_MS = 3000;

export interface Answer {
  readonly sql: string;
  readonly result: Result;
  readonly shape: Shape;
  /** What the reader must know to read it rightly. */
  readonly notes?: readonly string[];
}

export type Ask = (limits: ResultLimits, signal: AbortSignal) => Promise<Answer>;

interface Outcome {
  readonly key?: string;
  readonly turn?: number;
  readonly answer?: Answer;
  readonly error?: unknown;
}

export interface Running {
  readonly isRunning: boolean;
  /** It stays in view while the next question runs, so it may be of an earlier one. */
  readonly answer?: Answer;
  readonly error?: unknown;
  /** Asks the question that is on the screen now. */
  readonly ask: Ask;
  again(): void;
  cancel(): void;
}

/** Back or a link leads to these again, but they run only when they are asked for. */
const cancelledKeys = perSignIn(() => new Set<string>());

export const forgetCancelled = (key: string): void => void cancelledKeys().delete(key);

/**
 * Asks whenever the key changes, unless it is empty. The key names the question. The server stops a query whose request
 * is dropped.
 */
export function useResult(key: string, ask: Ask): Running {
  const [turn, setTurn] = useState(0);
  const [outcome, setOutcome] = useState<Outcome>({});
  const start = useEffectEvent((signal: AbortSignal) =>
    cancelledKeys().has(key) ? Promise.reject(CANCELLED) : ask(SHOWN_LIMITS, signal),
  );
  useEffect(() => {
    if (key === '') return setOutcome({});
    const controller = new AbortController();
    const cancelled = cancelledKeys();
    const startMs = performance.now();
    let hasEnded = false;
    const end = (ended: Outcome): void => {
      hasEnded = true;
      if (!controller.signal.aborted) setOutcome({ key, turn, ...ended });
    };
    start(controller.signal).then(
      (answer) => end({ answer }),
      (error: unknown) => end({ error }),
    );
    return () => {
      if (!hasEnded && performance.now() - startMs > LONG_MS) cancelled.add(key);
      controller.abort();
    };
  }, [key, turn]);
  const isRunning = key !== '' && (outcome.key !== key || outcome.turn !== turn);
  return {
    isRunning,
    answer: key === '' ? undefined : outcome.answer,
    error: isRunning ? undefined : outcome.error,
    ask,
    again(): void {
      // A run that is under way is left as it is.
      if (isRunning) return;
      forgetCancelled(key);
      setTurn(turn + 1);
    },
    cancel(): void {
      cancelledKeys().add(key);
      setTurn(turn + 1);
    },
  };
}
