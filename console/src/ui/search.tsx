import { type ReactNode, useDeferredValue, useMemo, useState } from 'react';

/** A search box, and the rows whose name contains its text. */
export function useSearch<Row>(
  label: string,
  rows: readonly Row[],
  nameOf: (row: Row) => string,
): [ReactNode, readonly Row[]] {
  const [typed, setTyped] = useState('');
  const wanted = useDeferredValue(typed).trim().toLowerCase();
  const found = useMemo(
    () => rows.filter((row) => nameOf(row).toLowerCase().includes(wanted)),
    [rows, nameOf, wanted],
  );
  const box = (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={typed}
      onChange={({ target }) => setTyped(target.value)}
    />
  );
  return [box, found];
}

export const byName = ({ name }: { readonly name: string }): string => name;
