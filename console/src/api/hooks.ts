import { createContext, useContext, useState } from 'react';
import { SQL_ROUTE } from '../../../src/api/stream-routes.js';
import { type Loading, type Refresh, useLoading, useReload } from './loading.js';
import { type Answer, call, type Parts, type Query, type Route, selectRows } from './request.js';

export { type Loading, type Refresh, useLoading };

export type Caller = Answer<'GET /v1/whoami'>;

export const CallerContext = createContext<Caller | undefined>(undefined);
export const useCaller = (): Caller => useContext(CallerContext) as Caller;

/** How often a page that is in view asks again. */
export const LIVE_MS = 10_000;

/** Fetches a route's answer, and caches it. While `parts` is null, it sends nothing. */
export function useAnswer<Name extends Route>(
  route: Name,
  parts: Parts<Name> | null,
  refreshInterval: Refresh<Answer<Name>> = 0,
): Loading<Answer<Name>> {
  const load = (signal: AbortSignal): Promise<Answer<Name>> => call(route, parts as Parts<Name>, signal);
  return useLoading(parts && [route, parts], load, refreshInterval);
}

/** Fetches a query's rows, and caches them. While `query` is null, it sends nothing. */
export function useSql<Row>(query: Query | null, refreshInterval: Refresh<Row[]> = 0): Loading<Row[]> {
  const load = (signal: AbortSignal): Promise<Row[]> => selectRows(query as Query, signal);
  return useLoading(query === null ? null : [SQL_ROUTE, query], load, refreshInterval);
}

export interface Action {
  readonly isBusy: boolean;
  readonly error: unknown;
  run(work: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false, error: undefined });
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true, error: undefined });
    work().then(
      () => setState({ isBusy: false, error: undefined }),
      (error: unknown) => setState({ isBusy: false, error }),
    );
  }
  return { ...state, run };
}

/** An action that changes the store. Afterwards, whether or not it worked, what is in view is fetched again. */
export function useChange(): Action {
  const action = useAction();
  const reload = useReload();
  return { ...action, run: (work) => action.run(() => work().finally(reload)) };
}
