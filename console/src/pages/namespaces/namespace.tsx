import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { NamespaceInfo } from '../../../../src/index.js';
import { LIVE_MS, mayManage, useAnswer, useCaller, useLoading } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { type Result, runSql, SHOWN_LIMITS } from '../../api/results.js';
import { sqlName } from '../../api/sql-text.js';
import { Segments } from '../../ui/controls.js';
import { bytes, count } from '../../ui/format.js';
import { Card, Figure, Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { ResultTable } from '../query/result-table.js';
import { Columns } from './columns.js';
import { Holds } from './holds.js';
import { Settings } from './settings.js';
import { Tokens } from './tokens.js';

const RECENT_ROWS = 50;
const TABS = { rows: 'Recent rows', columns: 'Columns' };
const MANAGER_TABS = { ...TABS, retention: 'Settings', tokens: 'Tokens' };
const ADMIN_TABS = { ...MANAGER_TABS, holds: 'Holds' };

/** It looks further back only as far as it must, since a query costs what it reads. */
async function recentRows(name: string, signal: AbortSignal): Promise<Result> {
  const since = (where: string): Promise<Result> =>
    runSql(
      `SELECT * EXCEPT (namespace) FROM ${sqlName(name)} ${where} ORDER BY _timestamp_ms DESC LIMIT ${RECENT_ROWS}`,
      SHOWN_LIMITS,
      signal,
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
      <Loaded
        of={useLoading(['recent', name], (signal) => recentRows(name, signal))}
        what="the rows"
        height={320}
      >
        {(result) => <ResultTable label="Recent rows" result={result} hasEveryColumn />}
      </Loaded>
    </Card>
  );
}

export function Namespace({ name }: { readonly name: string }): ReactNode {
  const caller = useCaller();
  const { admin, index } = caller;
  const [options, setOptions] = useOptions({ tab: 'rows' });
  const loading = useAnswer(
    'GET /v1/namespaces/{namespace}',
    index === null ? { path: { namespace: name } } : null,
    LIVE_MS,
  );
  const tabs = (admin ? ADMIN_TABS : mayManage(caller, name) ? MANAGER_TABS : TABS) as typeof ADMIN_TABS;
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
      {tab === 'columns' && <Columns name={name} info={info} />}
      {tab === 'retention' && info && <Settings info={info} />}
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
        <Loaded of={loading} what="this namespace" height={320}>
          {contentOf}
        </Loaded>
      ) : (
        contentOf()
      )}
    </Page>
  );
}
