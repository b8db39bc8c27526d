import { type ReactNode, useDeferredValue, useEffect, useEffectEvent, useMemo, useState } from 'react';

const PAUSE_MS = 200;

interface SearchProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (text: string) => void;
}

function SearchInput({ label, value, onChange }: SearchProps): ReactNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}

/** For a search that the server does. It reports the text, trimmed, once the typing pauses. */
export function SearchBox({ label, value, onChange }: SearchProps): ReactNode {
  const [typed, setTyped] = useState(value);
  const report = useEffectEvent((text: string) => text !== value && onChange(text));
  // The value also changes by Back, or by a link.
  useEffect(() => setTyped((text) => (text.trim() === value ? text : value)), [value]);
  useEffect(() => {
    const timer = setTimeout(() => report(typed.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return <SearchInput label={label} value={typed} onChange={setTyped} />;
}

/** A search box, the rows whose name contains its text, and that text. */
export function useSearch<Row>(
  label: string,
  rows: readonly Row[],
  nameOf: (row: Row) => string,
): [box: ReactNode, found: readonly Row[], wanted: string] {
  const [typed, setTyped] = useState('');
  const wanted = useDeferredValue(typed).trim().toLowerCase();
  const found = useMemo(
    () => rows.filter((row) => nameOf(row).toLowerCase().includes(wanted)),
    [rows, nameOf, wanted],
  );
  const box = <SearchInput label={label} value={typed} onChange={setTyped} />;
  return [box, found, wanted];
}

export const byName = ({ name }: { readonly name: string }): string => name;
