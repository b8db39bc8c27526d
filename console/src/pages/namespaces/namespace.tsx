import type { ReactNode } from 'react';
import useSWR from 'swr';
import { Link } from 'wouter';
import type { NamespaceInfo } from '../../../../src/index.js';
import { LIVE_MS, useAnswer, useCaller } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { type Result, runSql, SHOWN_LIMITS } from '../../api/results.js';
import { useColumns } from '../../api/schema.js';
import { sqlName } from '../../api/sql-text.js';
import { Segments } from '../../ui/controls.js';
import { bytes, count } from '../../ui/format.js';
import { Card, Figure, Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { ResultTable } from '../query/result-table.js';
import { Holds } from './holds.js';
import { Retention } from './retention.js';
import { Tokens } from './tokens.js';

const RECENT_ROWS = 50;
const TABS = { rows: 'Recent rows', columns: 'Columns' };
const ADMIN_TABS = { ...TABS, retention: 'Retention', holds: 'Holds', tokens: 'Tokens' };

/** It looks further back only as far as it must, since a query costs what it reads. */
async function recentRows(name: string): Promise<Result> {
  const since = (where: string): Promise<Result> =>
    runSql(
      `SELECT * EXCEPT (namespace) FROM ${sqlName(name)} ${where} ORDER BY _timestamp_ms DESC LIMIT ${RECENT_ROWS}`,
      SHOWN_LIMITS,
    );
  for (const span of ['1 HOUR', '2 DAY', '60 DAY']) {
    const result = await since(`WHERE timestamp > now() - INTERVAL ${span}`);
    if (result.rows.length === RECENT_ROWS) return result;
  }
  return since('');
}

function RecentRows({ name }: { readonly name: string }): ReactNode {
  return (
    <Card title="Recent rows" note={`The newest ${RECENT_ROWS}`}>
      <Loaded of={useSWR(['recent', name], () => recentRows(name))} height={320}>
        {(result) => <ResultTable label="Recent rows" result={result} />}
      </Loaded>
    </Card>
  );
}

function Columns({
  name,
  slots,
}: {
  readonly name: string;
  readonly slots?: NamespaceInfo['columns'];
}): ReactNode {
  const slotOf = ({ name: column }: { readonly name: string }): string | undefined =>
    slots && Object.hasOwn(slots, column) ? slots[column] : '';
  return (
    <Card title="Columns" note="A name stands for one of the 20 text and 20 number slots, or for index1.">
      <Loaded of={useColumns(name)} height={320}>
        {(columns) => (
          <Table
            label="Columns"
            maxHeight="none"
            rows={columns}
            columns={[
              { title: 'Name', cell: (column) => <Clipped text={column.name} isCode /> },
              { title: 'Type', cell: ({ type }) => type },
              ...(slots ? [{ title: 'Slot', cell: slotOf }] : []),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Namespace({ name }: { readonly name: string }): ReactNode {
  const [{ admin, index }, [options, setOptions]] = [useCaller(), useOptions({ tab: 'rows' })];
  const loading = useAnswer(
    'GET /v1/namespaces/{namespace}',
    index === null ? { path: { namespace: name } } : null,
    LIVE_MS,
  );
  const tabs = (admin ? ADMIN_TABS : TABS) as typeof ADMIN_TABS;
  const tab = oneOf(tabs, options.tab, 'rows');
  const contentOf = (info?: NamespaceInfo): ReactNode => (
    <>
      {info && (
        <dl className="figures">
          <Figure label="Rows" value={count(info.rows)} note={`on ${count(info.partitions, 'day')}`} />
          <Figure label="Size" value={bytes(info.bytes)} note={`in ${count(info.parts, 'part')}`} />
          <Figure
            label="Retention"
            value={info.effectiveRetention ?? 'Not set'}
            note={info.minRetention && `at least ${info.minRetention}`}
          />
          <Figure
            label="Dedup window"
            value={info.dedupWindow}
            note="longer with a meter, unless an admin set it"
          />
        </dl>
      )}
      <Segments label="Section" value={tab} choices={tabs} onChange={(next) => setOptions({ tab: next })} />
      {tab === 'rows' && <RecentRows name={name} />}
      {tab === 'columns' && <Columns name={name} slots={info?.columns} />}
      {tab === 'retention' && info && <Retention info={info} />}
      {tab === 'holds' && info && <Holds info={info} />}
      {tab === 'tokens' && <Tokens name={name} />}
    </>
  );
  return (
    <Page
      title={name}
      note={<Link href="/namespaces">All namespaces</Link>}
      actions={
        <Link className="button" href={path`/query?mode=explore&table=${name}`}>
          Explore
        </Link>
      }
    >
      {index === null ? (
        <Loaded of={loading} height={320}>
          {contentOf}
        </Loaded>
      ) : (
        contentOf()
      )}
    </Page>
  );
}
