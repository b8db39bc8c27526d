import { createContext, useContext, useState } from 'react';
import useSWR, { type SWRResponse, useSWRConfig } from 'swr';
import { type Answer, call, type Parts, type Route, selectRows } from './request.js';

export type Caller = Answer<'GET /v1/whoami'>;

export const CallerContext = createContext<Caller | undefined>(undefined);
export const useCaller = (): Caller => useContext(CallerContext) as Caller;

export type Loading<Data> = Pick<SWRResponse<Data, unknown>, 'data' | 'error' | 'mutate'>;

/** How often a page that is in view asks again. */
export const LIVE_MS = 10_000;

/** In milliseconds, where 0 is never. */
export type Refresh<Data> = number | ((latest: Data | undefined) => number);

/** Only a GET's key is a string, and `useChange` goes by that. */
export function cacheKey<Own extends Route>(route: Own, parts: Parts<Own>): string | unknown[] {
  return route.startsWith('GET ') ? `${route} ${JSON.stringify(parts)}` : [route, parts];
}

/** With `null` for its parts, it asks for nothing. */
export function useAnswer<Own extends Route>(
  route: Own,
  parts: Parts<Own> | null,
  refreshInterval: Refresh<Answer<Own>> = 0,
): Loading<Answer<Own>> {
  return useSWR(parts && cacheKey(route, parts), parts && (() => call(route, parts)), { refreshInterval });
}

/** With `null` for its SQL, it asks for nothing. */
export const useSql = <Row>(sql: string | null, refreshInterval: Refresh<Row[]> = 0): Loading<Row[]> =>
  useSWR(sql === null ? null : ['sql', sql], ([, own]) => selectRows<Row>(own), { refreshInterval });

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

/** An action after which all that a GET has answered is read again. */
export function useChange(): Action {
  const action = useAction();
  const { mutate } = useSWRConfig();
  const refresh = (): Promise<unknown> => mutate((key) => typeof key === 'string');
  return { ...action, run: (work) => action.run(() => work().then(refresh)) };
}
