import type { ReactNode } from 'react';
import { useCaller } from '../../api/hooks.js';
import { count } from '../../ui/format.js';
import { SearchBox } from '../../ui/search.js';
import { Pager } from '../../ui/table.js';
import { useOptions } from '../../ui/use-options.js';

const PAGE_LENGTH = 100;

/** A tab's one list fills the window, and leaves room for its pager. */
export const LIST_HEIGHT = 'max(320px, 100vh - 330px)';

interface List {
  /** For the request. */
  readonly page: { readonly search: string; readonly offset: number; readonly limit: number };
  readonly searchBox: ReactNode;
  /** Says which of the matches are shown, and leads to the others. */
  pager(matches: number, noun: string): ReactNode;
}

/** A list that the server searches and gives a page at a time. Both are in the address, so a reload or Back keeps the place. */
export function useList(): List {
  // Only an admin is told customers' names.
  const { admin } = useCaller();
  const [options, setOptions] = useOptions({ search: '', page: '1' });
  const number = /^[1-9]\d{0,8}$/.test(options.page) ? Number(options.page) : 1;
  const offset = (number - 1) * PAGE_LENGTH;
  const turnTo = (next: number) => () => setOptions({ page: String(next) }, { replace: false });
  return {
    page: { search: options.search, offset, limit: PAGE_LENGTH },
    searchBox: (
      <SearchBox
        label={admin ? 'Search by name or subject' : 'Search by subject'}
        value={options.search}
        onChange={(search) => setOptions({ search, page: '1' })}
      />
    ),
    pager(matches, noun) {
      const end = Math.min(matches, offset + PAGE_LENGTH);
      const range = matches > PAGE_LENGTH && end > offset ? `${count(offset + 1)} to ${count(end)} of ` : '';
      return (
        matches > 0 && (
          <div className="heading">
            <span className="note">{range + count(matches, noun)}</span>
            <Pager
              onPrevious={number > 1 && turnTo(number - 1)}
              onNext={end < matches && turnTo(number + 1)}
            />
          </div>
        )
      );
    },
  };
}
