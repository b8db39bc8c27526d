/** The token that this browser signs in with, and what is kept only for as long as that sign-in lasts. */

import { useSyncExternalStore } from 'react';

const KEY = 'tallyhouse.token';
const LINK = /^#token=(.+)$/;

export const storedToken = (): string | null => localStorage.getItem(KEY);

/** The key in `localStorage` for something that must be cleared when the token changes. */
export const keyWithToken = (name: string): string => `${KEY}.${name}`;

/** Tells one sign-in from the next, without giving the token away. Null while nobody is signed in. */
export function signInId(): string | null {
  if (storedToken() === null) return null;
  const key = keyWithToken('sign-in');
  if (localStorage.getItem(key) === null)
    localStorage.setItem(key, crypto.getRandomValues(new Uint32Array(2)).join('-'));
  return localStorage.getItem(key);
}

/** Makes a value in memory that starts afresh with each sign-in. */
export function perSignIn<Value>(make: () => Value): () => Value {
  let kept: { readonly id: string | null; readonly value: Value } | undefined;
  return () => {
    const id = signInId();
    if (kept === undefined || kept.id !== id) kept = { id, value: make() };
    return kept.value;
  };
}

/** Other tabs hear of a change to `localStorage` by themselves, but this one must be told. */
export const announceChange = (): void => void dispatchEvent(new Event('storage'));

/** Changing the token also clears what was stored under the old one, such as its query history. */
export function setToken(token: string | null): void {
  if (token === storedToken()) return;
  for (const key of Object.keys(localStorage)) if (key.startsWith(KEY)) localStorage.removeItem(key);
  if (token !== null) localStorage.setItem(KEY, token);
  announceChange();
}

/**
 * Takes the token out of an address that ends in `#token=…`, so that a copied link has no secret. Browsers never send
 * that part to a server.
 */
export function takeTokenFromLink(): string | null {
  const [, encoded] = LINK.exec(location.hash) ?? [];
  if (encoded === undefined) return null;
  const token = new URLSearchParams(`token=${encoded.replaceAll('+', '%2B')}`).get('token');
  history.replaceState(null, '', location.pathname + location.search);
  return token;
}

const refusal = perSignIn<{ error?: unknown }>(() => ({}));

/** A token may expire or be revoked at any time. Whichever request finds that out ends the sign-in. */
export function refuseToken(token: string | null, error: unknown): void {
  if (token !== storedToken()) return;
  refusal().error ??= error;
  announceChange();
}

function subscribe(onChange: () => void): () => void {
  addEventListener('storage', onChange);
  return () => removeEventListener('storage', onChange);
}

export const useSignInId = (): string | null => useSyncExternalStore(subscribe, signInId);

export const useRefusal = (): unknown => useSyncExternalStore(subscribe, () => refusal().error);
