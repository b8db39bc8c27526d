import { type ReactNode, useMemo } from 'react';
import { Link } from 'wouter';
import { useTables } from '../../api/schema.js';
import { Segments } from '../../ui/controls.js';
import { Page } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { Explorer } from './explorer.js';
import { SqlPane } from './sql-pane.js';

const MODES = { sql: 'SQL', explore: 'Explorer' };

export function Query(): ReactNode {
  const [[options, setOptions], tables] = [useOptions({ mode: 'sql' }), useTables()];
  const mode = oneOf(MODES, options.mode, 'sql');
  const names = useMemo(() => tables.data?.map(({ name }) => name) ?? [], [tables.data]);
  return (
    <Page
      title="Query"
      actions={
        <Segments
          label="Ask with"
          value={mode}
          choices={MODES}
          onChange={(next) => setOptions({ mode: next })}
        />
      }
    >
      <Loaded of={tables} what="the list of tables" height={240}>
        {() => {
          if (mode === 'sql') return <SqlPane tables={names} />;
          return names.length > 0 ? (
            <Explorer tables={names} />
          ) : (
            <Empty title="There is nothing to explore yet">
              <Link href="/">Send the first event</Link>
            </Empty>
          );
        }}
      </Loaded>
    </Page>
  );
}
