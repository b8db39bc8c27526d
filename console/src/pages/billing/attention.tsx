import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { AttentionItem } from '../../../../src/index.js';
import { LIVE_MS, useAnswer, useChange } from '../../api/hooks.js';
import { path, send } from '../../api/request.js';
import { Badge, Card, type Tone } from '../../ui/layout.js';
import { Empty, Loaded, Notice, Problem } from '../../ui/states.js';
import { CustomerLink, StatementLink } from './links.js';
import { RunJob } from './runs.js';
import { useList } from './use-list.js';

const KINDS: Readonly<Record<AttentionItem['kind'], readonly [label: string, tone: Tone]>> = {
  paused: ['paused', 'bad'],
  failed: ['failure', 'bad'],
  late: ['overdue', 'bad'],
  held: ['held statement', 'warn'],
  waiting: ['waiting period', 'warn'],
  skipped: ['skipped rows', 'warn'],
  lost: ['lost usage', 'warn'],
  undelivered: ['failed delivery', 'bad'],
  unbilled: ['unbilled usage', 'warn'],
};

const mentions = ({ name, customer, summary }: AttentionItem, search: string): boolean =>
  [name, customer, summary].join(' ').toLowerCase().includes(search.toLowerCase());

function Item({ item }: { readonly item: AttentionItem }): ReactNode {
  const { kind, summary, holdsUp, advice, customer, name, meter, statement } = item;
  const [label, tone] = KINDS[kind];
  return (
    <li>
      <Badge tone={tone}>{label}</Badge>
      <div className="lines">
        <b>{summary}</b>
        <span>{holdsUp}</span>
        <span className="note">{advice}</span>
        <span className="row">
          {customer !== null && <CustomerLink subject={customer} name={name} />}
          {statement !== null && <StatementLink number={statement}>Statement {statement}</StatementLink>}
          {meter !== null && <Link href={path`/billing?tab=meters&meter=${meter}`}>Meter {meter}</Link>}
        </span>
      </div>
    </li>
  );
}

export function Attention(): ReactNode {
  const found = useAnswer('GET /v1/billing/attention', {}, 6 * LIVE_MS);
  const { page, searchBox } = useList();
  const items = (found.data?.items ?? []).filter((item) => mentions(item, page.search));
  const sending = useChange();
  const actions = (
    <>
      {searchBox}
      {found.data?.items.some(({ kind }) => kind === 'undelivered') && (
        <button
          type="button"
          disabled={sending.isBusy}
          onClick={() => sending.run(() => send('POST /v1/admin/deliver', {}))}
        >
          Send now
        </button>
      )}
      <RunJob />
    </>
  );
  return (
    <Card
      title="Needs attention"
      note="Held statements and skipped rows are as of the job's last run"
      actions={actions}
    >
      <Problem title="Cannot send the statements" error={sending.error} />
      <Loaded of={found} what="the list" height={240}>
        {({ items: all, cutKinds }) => (
          <>
            {cutKinds.length > 0 && (
              <Notice>
                Only the first 100 of each kind are here. There are more of:{' '}
                {cutKinds.map((kind) => KINDS[kind][0]).join(', ')}.
              </Notice>
            )}
            {items.length === 0 ? (
              <Empty title={all.length === 0 ? 'Nothing needs attention' : 'Nothing here matches'} />
            ) : (
              <ul className="attention">
                {[...items.entries()].map(([at, item]) => (
                  <Item key={at} item={item} />
                ))}
              </ul>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
