/** The other end of a NamespaceThread. */

import { parentPort } from 'node:worker_threads';
import { lowerThreadPriority } from '../../base/host/priority.js';
import type { Namespace } from './namespace.js';
import { type DraftMap, emptyMap } from './sorted-map.js';
import { EMPTY_STATE, type State } from './state.js';

/** Without a value, the key has gone. */
export type Change<Key, Value> = readonly [key: Key, value: Value | undefined];

export type ToWorker<Request> =
  | { readonly namespaces: readonly Change<number, Namespace>[] }
  | { readonly namespaceIds: readonly Change<string, number>[] }
  | { readonly request: Request };

function applyChanges<Key, Value>(map: DraftMap<Key, Value>, changes: readonly Change<Key, Value>[]): void {
  for (const [key, value] of changes) {
    if (value === undefined) map.delete(key);
    else map.set(key, value);
  }
}

/** `answer` must post one message for each request. The state that it gets has the namespaces, and nothing else. */
export function answerRequests<Request>(answer: (request: Request, state: State) => unknown): void {
  const namespaces = emptyMap<number, Namespace>();
  const namespaceIds = emptyMap<string, number>();
  const state = { ...EMPTY_STATE, namespaces, namespaceIds };
  lowerThreadPriority();
  parentPort?.on('message', (message: ToWorker<Request>) => {
    if ('namespaces' in message) applyChanges(namespaces, message.namespaces);
    else if ('namespaceIds' in message) applyChanges(namespaceIds, message.namespaceIds);
    else answer(message.request, state);
  });
}
