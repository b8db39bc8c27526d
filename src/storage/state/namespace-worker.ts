/** The other end of a NamespaceThread. */

import { parentPort } from 'node:worker_threads';
import { lowerThreadPriority } from '../../base/host/priority.js';
import type { DraftMap } from './sorted-map.js';
import { EMPTY_STATE, type State } from './state.js';

/** The maps of the state that a thread has a copy of. */
export const COPIED_MAPS = ['namespaces', 'namespaceIds', 'namespaceDefaults'] as const;
export type CopiedMap = (typeof COPIED_MAPS)[number];

/** Without a value, the key has gone. */
export type Change = readonly [key: string | number, value: unknown];

export type ToWorker<Request> =
  { readonly map: CopiedMap; readonly changes: readonly Change[] } | { readonly request: Request };

function applyChanges(map: DraftMap<string | number, unknown>, changes: readonly Change[]): void {
  for (const [key, value] of changes) {
    if (value === undefined) map.delete(key);
    else map.set(key, value);
  }
}

/** `answer` must post one message for each request. The state that it gets has the copied maps, and nothing else. */
export function answerRequests<Request>(answer: (request: Request, state: State) => unknown): void {
  let state = EMPTY_STATE;
  lowerThreadPriority();
  parentPort?.on('message', (message: ToWorker<Request>) => {
    if ('request' in message) return void answer(message.request, state);
    // A new map for each change, since caches tell by a map whether it has changed.
    const map = state[message.map].clone() as DraftMap<string | number, unknown>;
    applyChanges(map, message.changes);
    state = { ...state, [message.map]: map };
  });
}
