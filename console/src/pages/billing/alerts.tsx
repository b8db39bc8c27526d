import type { ReactNode } from 'react';
import type { AlertInfo, FiringInfo } from '../../../../src/index.js';
import { LIVE_MS, useAnswer, useSql } from '../../api/hooks.js';
import { count, dateTime } from '../../ui/format.js';
import { Badge, Card } from '../../ui/layout.js';
import { useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { type Column, Table } from '../../ui/table.js';

const SHOWN_MAX = 200;
const HISTORY_SQL = `SELECT toUInt32(timestamp) AS time, alert, state, summary FROM _alerts ORDER BY number DESC LIMIT ${SHOWN_MAX}`;

type Event = Readonly<{ time: number } & Record<'alert' | 'state' | 'summary', string>>;

/** One cell has it all and wraps, so that a phone shows it whole. */
const entryColumn = <Row,>(
  title: string,
  headOf: (row: Row) => ReactNode,
  textOf: (row: Row) => ReactNode,
): Column<Row> => ({
  title,
  wraps: true,
  cell: (row) => (
    <div className="lines">
      <span className="note">{headOf(row)}</span> <span>{textOf(row)}</span>
    </div>
  ),
});

const OPEN = entryColumn<FiringInfo>(
  'What each has found',
  ({ alert, firedAt }) => `${alert}, since ${dateTime(firedAt)}`,
  ({ summary }) => summary,
);
const RULE = entryColumn<AlertInfo>(
  'What each fires for',
  ({ name, every }) => `${name}, checked every ${every}`,
  (alert) => (alert.kind === 'sql' ? <code>{alert.sql}</code> : describeRule(alert)),
);
const EVENT = entryColumn<Event>(
  'What has happened',
  ({ alert, time, state }) => (
    <>
      <Badge tone={state === 'firing' ? 'warn' : 'good'}>{state}</Badge> {alert}, at {dateTime(1000 * time)}
    </>
  ),
  ({ summary }) => summary,
);

function describeRule(alert: Exclude<AlertInfo, { kind: 'sql' }>): string {
  if (alert.kind === 'fraud') return `unusual usage of ${alert.meter}`;
  if (alert.creditLeft !== undefined) return `credit is down to ${alert.creditLeft}`;
  return `a period's spend reaches ${alert.threshold ?? `${alert.percentOfLimit}% of the limit`}`;
}

const searchedText = ({ alert, summary }: FiringInfo): string => `${alert} ${summary}`;

/** Billing's alerts name a subject as their key, at its end, or at the start of their summary. */
const isAbout = ({ key, summary }: FiringInfo, subject: string): boolean =>
  key === subject || key.endsWith(`/${subject}`) || summary.startsWith(`${subject} has `);

function describeFound(alerts: number, customersSearched: number, customersNamed: number): string {
  if (alerts > SHOWN_MAX) return `The first ${SHOWN_MAX} of ${count(alerts)}. Search for the others`;
  if (customersNamed > customersSearched)
    return `Some may be missing: of ${count(customersNamed)} customers with such a name, the first ${customersSearched} were searched`;
  return 'Times are in UTC';
}

/** A spend alert may fire for every customer. */
function OpenAlerts({ firing }: { readonly firing: readonly FiringInfo[] }): ReactNode {
  const [box, byText, search] = useSearch('Search open alerts', firing, searchedText);
  const named = useAnswer('GET /v1/billing/customers', search ? { query: { search } } : null);
  const customers = (search && named.data?.customers) || [];
  const matched = new Set(byText);
  const found = firing.filter(
    (each) => matched.has(each) || customers.some(({ subject }) => isAbout(each, subject)),
  );
  return (
    <Card
      title="Open alerts"
      note={describeFound(found.length, customers.length, (search && named.data?.matches) || 0)}
      actions={firing.length > 0 && box}
    >
      <Table
        label="Open alerts"
        rows={found.slice(0, SHOWN_MAX)}
        columns={[OPEN]}
        empty={<Empty title={firing.length > 0 ? 'No open alert matches' : 'No alert is open'} />}
      />
    </Card>
  );
}

export function Alerts(): ReactNode {
  return (
    <>
      <Loaded of={useAnswer('GET /v1/firing', {}, LIVE_MS)} what="the open alerts">
        {({ firing }) => <OpenAlerts firing={firing} />}
      </Loaded>
      <Card title="Rules" note="Beside the built-in ones for the billing job">
        <Loaded of={useAnswer('GET /v1/alerts', {})} what="the rules">
          {({ alerts }) => (
            <Table
              label="Rules"
              rows={alerts}
              columns={[RULE]}
              empty={
                <Empty title="There are no rules">
                  Add checks of SQL, spend and fraud with <code>tallyhouse apply</code>.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
      <Card title="History" note={`The last ${SHOWN_MAX}`}>
        <Loaded of={useSql<Event>(HISTORY_SQL, LIVE_MS)} what="the history">
          {(events) => (
            <Table
              label="History"
              rows={events}
              columns={[EVENT]}
              empty={<Empty title="Nothing has fired" />}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
