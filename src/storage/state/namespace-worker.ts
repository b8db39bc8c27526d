/** The other end of a NamespaceThread. */

import { parentPort } from 'node:worker_threads';
import { lowerThreadPriority } from '../../base/host/priority.js';
import type { Namespace } from './namespace.js';
import type { SortedMap } from './sorted-map.js';
import { EMPTY_STATE, type State } from './state.js';

/** Without a value, the key has gone. */
export type Change<Key, Value> = readonly [key: Key, value: Value | undefined];

export type ToWorker<Request> =
  | { readonly namespaces: readonly Change<number, Namespace>[] }
  | { readonly namespaceIds: readonly Change<string, number>[] }
  | { readonly request: Request };

function withChanges<Key, Value>(
  map: SortedMap<Key, Value>,
  changes: readonly Change<Key, Value>[],
): SortedMap<Key, Value> {
  const draft = map.clone();
  for (const [key, value] of changes) {
    if (value === undefined) draft.delete(key);
    else draft.set(key, value);
  }
  return draft;
}

/** `answer` must post one message for each request. The state that it gets has the namespaces, and nothing else. */
export function answerRequests<Request>(answer: (request: Request, state: State) => unknown): void {
  let state = EMPTY_STATE;
  lowerThreadPriority();
  parentPort?.on('message', (message: ToWorker<Request>) => {
    if ('namespaces' in message)
      state = { ...state, namespaces: withChanges(state.namespaces, message.namespaces) };
    else if ('namespaceIds' in message)
      state = { ...state, namespaceIds: withChanges(state.namespaceIds, message.namespaceIds) };
    else answer(message.request, state);
  });
}
