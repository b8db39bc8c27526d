import { useEffect, useState } from 'react';
import { type Result, runSql, SHOWN_LIMITS } from '../../api/results.js';

export interface Running {
  readonly isRunning: boolean;
  /** The SQL that gave the result or the error. Those stay in view while the next query runs. */
  readonly sql?: string;
  readonly result?: Result;
  readonly error?: unknown;
  again(): void;
  cancel(): void;
}

/** Runs the SQL whenever it changes. The server stops a query whose request is dropped. */
export function useResult(sql: string): Running {
  const [turn, setTurn] = useState(0);
  const [stop, setStop] = useState<AbortController>();
  const [outcome, setOutcome] = useState<Pick<Running, 'sql' | 'result' | 'error'>>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new turn runs the same SQL again.
  useEffect(() => {
    const controller = sql.trim() === '' ? undefined : new AbortController();
    setStop(controller);
    if (controller === undefined) return setOutcome({});
    const end = (ended: Pick<Running, 'result' | 'error'>): void => {
      if (controller.signal.aborted) return;
      setOutcome({ sql, ...ended });
      setStop(undefined);
    };
    runSql(sql, SHOWN_LIMITS, controller.signal).then(
      (result) => end({ result }),
      (error: unknown) => end({ error }),
    );
    return () => controller.abort();
  }, [sql, turn]);
  return {
    ...outcome,
    isRunning: stop !== undefined,
    again: () => setTurn(turn + 1),
    cancel(): void {
      stop?.abort();
      setStop(undefined);
      setOutcome({ sql, error: new Error('The query was cancelled.') });
    },
  };
}
