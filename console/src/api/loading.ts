/** Loads what a page shows, and caches it by a key. A request ends when it is cancelled, or when nothing shows it. */

import { useEffect } from 'react';
import useSWR, { useSWRConfig } from 'swr';
import { perSignIn } from './credentials.js';
import { CANCELLED } from './request.js';

export interface Loading<Data> {
  readonly data: Data | undefined;
  readonly error: unknown;
  retry(): void;
  /** The server stops a query whose request is dropped. It does not start again until `retry`. */
  cancel(): void;
}

/** The time between refreshes in milliseconds, or 0 for none. */
export type Refresh<Data> = number | ((latest: Data | undefined) => number);

/** The requests for one key, which all components that show it share. */
interface Requests {
  viewers: number;
  controller: AbortController;
}

/** Starts the name of a preview, which must stay as it was shown, and so is never loaded again by itself. */
export const PREVIEW = 'preview';

const requestsByKey = perSignIn(() => new Map<string, Requests>());
const cancelledKeys = perSignIn(() => new Set<string>());

/** Why a request ended if its page was left. That is no failure, and it starts again when the page is next shown. */
const LEFT = new Error('The page was left.');

function requestsOf(key: string): Requests {
  const requests = requestsByKey().get(key) ?? { viewers: 0, controller: new AbortController() };
  requestsByKey().set(key, requests);
  return requests;
}

function view(key: string): () => void {
  const all = requestsByKey();
  const requests = requestsOf(key);
  requests.viewers++;
  return () => {
    requests.viewers--;
    // The next page may show the same key, and will have said so by then.
    queueMicrotask(() => {
      if (requests.viewers > 0) return;
      requests.controller.abort(LEFT);
      all.delete(key);
    });
  };
}

/** While `name` is null, it loads nothing. The name must hold all that `load` depends on, as JSON. */
export function useLoading<Data>(
  name: readonly unknown[] | null,
  load: (signal: AbortSignal) => Promise<Data>,
  refreshInterval: Refresh<Data> = 0,
): Loading<Data> {
  const key = name && JSON.stringify(name);
  useEffect(() => (key === null ? undefined : view(key)), [key]);
  const { data, error, isValidating, mutate } = useSWR<Data, unknown>(
    key,
    (own: string) =>
      cancelledKeys().has(own) ? Promise.reject(CANCELLED) : load(requestsOf(own).controller.signal),
    { refreshInterval },
  );
  return {
    data,
    // A new attempt gets the skeleton, with its Cancel, in place of the last one's error.
    error: error === LEFT || (isValidating && data === undefined) ? undefined : error,
    retry(): void {
      if (key !== null) cancelledKeys().delete(key);
      void mutate();
    },
    cancel(): void {
      if (key === null) return;
      const requests = requestsOf(key);
      cancelledKeys().add(key);
      requests.controller.abort(CANCELLED);
      requests.controller = new AbortController();
    },
  };
}

/** Loads again what is in view, and forgets the rest, so that no page comes back as it was before a change. */
export function useReload(): () => Promise<unknown> {
  const { mutate } = useSWRConfig();
  const isInView = (key: unknown): boolean => requestsByKey().has(String(key));
  const isPreview = (key: unknown): boolean => String(key).startsWith(`["${PREVIEW}"`);
  return () =>
    Promise.all([
      mutate((key) => isInView(key) && !isPreview(key)),
      mutate((key) => !isInView(key), undefined),
    ]);
}
