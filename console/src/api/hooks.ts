import { createContext, useContext, useState } from 'react';
import useSWR, { type SWRResponse, useSWRConfig } from 'swr';
import { type Answer, call, type Parts, type Route, selectRows } from './request.js';

export type Caller = Answer<'GET /v1/whoami'>;

export const CallerContext = createContext<Caller | undefined>(undefined);
export const useCaller = (): Caller => useContext(CallerContext) as Caller;

export type Loading<Data> = Pick<SWRResponse<Data, unknown>, 'data' | 'error' | 'mutate'>;

/** How often a page that is in view asks again. */
export const LIVE_MS = 10_000;

/** The time between refreshes in milliseconds, or 0 for none. */
export type Refresh<Data> = number | ((latest: Data | undefined) => number);

/** Only a GET gets a string as its key. That is how `useChange` finds the answers to refresh. */
export function cacheKey<Name extends Route>(route: Name, parts: Parts<Name>): string | unknown[] {
  return route.startsWith('GET ') ? `${route} ${JSON.stringify(parts)}` : [route, parts];
}

/** Fetches a route's answer, and caches it. While `parts` is null, it sends nothing. */
export function useAnswer<Name extends Route>(
  route: Name,
  parts: Parts<Name> | null,
  refreshInterval: Refresh<Answer<Name>> = 0,
): Loading<Answer<Name>> {
  return useSWR(parts && cacheKey(route, parts), parts && (() => call(route, parts)), { refreshInterval });
}

/** Fetches a query's rows, and caches them. While `sql` is null, it sends nothing. */
export const useSql = <Row>(sql: string | null, refreshInterval: Refresh<Row[]> = 0): Loading<Row[]> =>
  useSWR(sql === null ? null : ['sql', sql], ([, text]) => selectRows<Row>(text), { refreshInterval });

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

/** An action that changes the store. Afterwards, every cached GET is fetched again. */
export function useChange(): Action {
  const action = useAction();
  const { mutate } = useSWRConfig();
  const refresh = (): Promise<unknown> => mutate((key) => typeof key === 'string');
  return { ...action, run: (work) => action.run(() => work().then(refresh)) };
}
