import { useSyncExternalStore } from 'react';
import { announceChange } from '../api/credentials.js';

const KEY = 'tallyhouse.theme';
const system = matchMedia('(prefers-color-scheme: dark)');

const isDark = (): boolean => (localStorage.getItem(KEY) ?? (system.matches ? 'dark' : 'light')) === 'dark';

function subscribe(onChange: () => void): () => void {
  system.addEventListener('change', onChange);
  addEventListener('storage', onChange);
  return () => {
    system.removeEventListener('change', onChange);
    removeEventListener('storage', onChange);
  };
}

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute('data-theme', isDark() ? 'dark' : 'light');
  apply();
  subscribe(apply);
}

/** A choice that agrees with the system's is not kept, so that the page goes on following the system. */
export function switchTheme(): void {
  if (isDark() !== system.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, isDark() ? 'light' : 'dark');
  announceChange();
}

export const useIsDark = (): boolean => useSyncExternalStore(subscribe, isDark);
