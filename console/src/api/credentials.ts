/** The token that this browser signs in with. */

import { useSyncExternalStore } from 'react';

const KEY = 'tallyhouse.token';
const LINK = /^#token=(.+)$/;

export const storedToken = (): string | null => localStorage.getItem(KEY);

/** Changing the token also clears what was stored under the old one, such as its query history. */
export function setToken(token: string | null): void {
  if (token === storedToken()) return;
  for (const key of Object.keys(localStorage)) if (key.startsWith(KEY)) localStorage.removeItem(key);
  if (token !== null) localStorage.setItem(KEY, token);
  dispatchEvent(new Event('storage'));
}

/** The key in `localStorage` for something that must be cleared when the token changes. */
export const keyWithToken = (name: string): string => `${KEY}.${name}`;

/**
 * Signs in from a link that ends in `#token=…`, which browsers never send to a server. The token is taken out of
 * the address, so that a copied link has no secret.
 */
export function takeTokenFromLink(): void {
  const [, encoded] = LINK.exec(location.hash) ?? [];
  if (encoded === undefined) return;
  history.replaceState(null, '', location.pathname + location.search);
  setToken(new URLSearchParams(`token=${encoded.replaceAll('+', '%2B')}`).get('token'));
}

function subscribe(onChange: () => void): () => void {
  addEventListener('storage', onChange);
  return () => removeEventListener('storage', onChange);
}

export const useToken = (): string | null => useSyncExternalStore(subscribe, storedToken);
