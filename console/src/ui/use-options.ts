import { useLocation } from 'wouter';
import { useLocationProperty } from 'wouter/use-browser-location';
import { currentOptions } from '../address.js';

/** What a page shows is in its address, so that a link shows the same. An option at its default is left out. */
export function useOptions<Name extends string>(
  defaults: Readonly<Record<Name, string>>,
): [
  Record<Name, string>,
  (changes: Partial<Record<Name, string>>, how?: { readonly replace: boolean }) => void,
] {
  // The router's own parameters are decoded twice, which would change a percent sign in SQL.
  const params = new URLSearchParams(useLocationProperty(currentOptions));
  const [, navigate] = useLocation();
  const entries = Object.entries<string>(defaults).map(([name, value]) => [name, params.get(name) ?? value]);
  const change = (changes: Partial<Record<Name, string>>, how = { replace: true }): void => {
    const next = new URLSearchParams(currentOptions());
    for (const [name, value] of Object.entries(changes) as [Name, string][])
      if (value === defaults[name]) next.delete(name);
      else next.set(name, value);
    navigate(`~${location.pathname}${next.size > 0 ? '?' : ''}${next}`, how);
  };
  return [Object.fromEntries(entries), change];
}

/** Returns the value if it is one of the keys, and otherwise the default, since an address may hold anything. */
export function oneOf<Key extends string>(
  choices: Readonly<Record<Key, unknown>>,
  given: string,
  otherwise: NoInfer<Key>,
): Key {
  return Object.hasOwn(choices, given) ? (given as Key) : otherwise;
}

/** The same for an option whose default would answer another question than the address asks. */
export function requireChoice<Key extends string>(
  what: string,
  choices: Record<Key, string>,
  given: string,
): Key {
  if (Object.hasOwn(choices, given)) return given as Key;
  throw new Error(`There is no ${what} "${given}". Choose another.`);
}
