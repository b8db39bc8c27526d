import { createContext, useContext, useEffect, useRef, useState } from 'react';
import { SQL_ROUTE } from '../../../src/api/stream-routes.js';
import { matchesAny } from '../../../src/base/model/globs.js';
import { type Loading, type Refresh, useLoading, useReload } from './loading.js';
import {
  type Answer,
  CANCELLED,
  call,
  isCancelled,
  type Parts,
  type Query,
  type Route,
  selectRows,
} from './request.js';

export { type Loading, type Refresh, useLoading };

export type Caller = Answer<'GET /v1/whoami'>;

export const CallerContext = createContext<Caller | undefined>(undefined);
export const useCaller = (): Caller => useContext(CallerContext) as Caller;

/** Whether the caller may change that namespace's retention, columns and tokens. */
export const mayManage = ({ admin, manage }: Caller, namespace: string): boolean =>
  admin || matchesAny(manage, namespace);

export const isManager = ({ admin, manage }: Caller): boolean => admin || manage.length > 0;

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
  /** The signal aborts at `cancel`, and when the page is left. A change to the store should not take it. */
  run(work: (signal: AbortSignal) => Promise<unknown>): void;
  cancel(): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Pick<Action, 'isBusy' | 'error'>>({ isBusy: false, error: undefined });
  const controller = useRef<AbortController>(null);
  useEffect(() => () => controller.current?.abort(CANCELLED), []);
  function run(work: (signal: AbortSignal) => Promise<unknown>): void {
    if (state.isBusy) return;
    controller.current = new AbortController();
    setState({ isBusy: true, error: undefined });
    work(controller.current.signal).then(
      () => setState({ isBusy: false, error: undefined }),
      (error: unknown) => setState({ isBusy: false, error: isCancelled(error) ? undefined : error }),
    );
  }
  return { ...state, run, cancel: () => controller.current?.abort(CANCELLED) };
}

/** An action that changes the store. Afterwards, whether or not it worked, what is in view is fetched again. */
export function useChange(): Action {
  const action = useAction();
  const reload = useReload();
  return { ...action, run: (work) => action.run((signal) => work(signal).finally(reload)) };
}
