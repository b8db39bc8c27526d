import { type ReactNode, useMemo } from 'react';
import type { NamespaceStorage, StorageReport } from '../../../src/index.js';
import { LIVE_MS, useAnswer } from '../api/hooks.js';
import { bytes, count, percent } from '../ui/format.js';
import { Badge, Bar, Card, Figure, Page, Swatch } from '../ui/layout.js';
import { paletteColor } from '../ui/palette.js';
import { byName, useSearch } from '../ui/search.js';
import { Empty, Loaded, Problem } from '../ui/states.js';
import { type Column, numberColumn, Table } from '../ui/table.js';
import { NAME_COLUMN } from './namespaces/namespaces.js';

const USES: Readonly<Record<keyof StorageReport['use'], string>> = {
  parts: 'Parts',
  log: 'Log',
  marks: 'Dedup marks',
  state: 'State',
  scratch: 'Scratch',
  reserve: 'Reserve',
  other: 'Other',
};

function reallyKept({ expectedDays, isCutShort, isRefused, holds, heldFrom }: NamespaceStorage): ReactNode {
  if (isRefused) return <Badge tone="bad">writes are refused</Badge>;
  if (expectedDays === null) return 'everything';
  const days = expectedDays < 1 ? 'today' : count(Math.floor(expectedDays), 'day');
  const held = heldFrom === null ? '' : `, and all from ${heldFrom}`;
  return (
    <>
      {isCutShort ? <Badge tone="warn">{days}</Badge> : days}
      {held}
      {holds > Number(heldFrom !== null) && ', and the days on hold'}
    </>
  );
}

function columnsOf({ budgetBytes, namespaces }: StorageReport): Column<NamespaceStorage>[] {
  const most = namespaces.reduce((size, row) => Math.max(size, row.bytes, row.shareBytes ?? 0), 1);
  const barOf = (row: NamespaceStorage): ReactNode => (
    <Bar
      parts={[{ share: row.bytes / most, color: row.isOverShare ? 'var(--series-2)' : undefined }]}
      mark={row.shareBytes === null ? undefined : row.shareBytes / most}
    />
  );
  const share: Column<NamespaceStorage> = {
    title: 'Share',
    isNumber: true,
    sortBy: ({ shareBytes }) => shareBytes ?? 0,
    cell: ({ shareBytes, isOverShare }) => (
      <>
        {isOverShare && <Badge tone="warn">over its share</Badge>} {bytes(shareBytes ?? 0)}
      </>
    ),
  };
  return [
    NAME_COLUMN,
    numberColumn('Uses', (row) => row.bytes, bytes),
    {
      title: budgetBytes === null ? 'Against the largest' : 'Against its share',
      minWidth: '140px',
      cell: barOf,
    },
    ...(budgetBytes === null ? [] : [share]),
    numberColumn('Grows a day', (row) => row.bytesPerDay, bytes),
    { title: 'Oldest day', sortBy: ({ oldestDay }) => oldestDay ?? '', cell: ({ oldestDay }) => oldestDay },
    { title: 'Retention', cell: ({ retention }) => retention ?? <span className="note">not set</span> },
    {
      title: 'Will really keep',
      sortBy: ({ expectedDays }) => expectedDays ?? Number.POSITIVE_INFINITY,
      cell: reallyKept,
    },
  ];
}

function Report({ report }: { readonly report: StorageReport }): ReactNode {
  const { usedBytes, usedShare, budgetBytes, freeBytes, use, defaultRetention, pausedBecause } = report;
  const [largestFirst, columns] = useMemo(
    () => [report.namespaces.toSorted((a, b) => b.bytes - a.bytes), columnsOf(report)] as const,
    [report],
  );
  const [box, found] = useSearch('Search namespaces', largestFirst, byName);
  const uses = (Object.keys(USES) as (keyof typeof USES)[]).map((key, at) => ({
    label: USES[key],
    size: use[key],
    share: use[key] / (budgetBytes ?? usedBytes),
    color: paletteColor(at),
  }));
  return (
    <>
      <Problem
        error={
          pausedBecause === null
            ? undefined
            : `Sweeps are paused, because ${pausedBecause}. "tallyhouse sweep" resumes them.`
        }
      />
      <dl className="figures">
        <Figure
          label="Used"
          value={bytes(usedBytes)}
          note={usedShare === null ? 'by the data directory' : `${percent(usedShare)} of the budget`}
          tone={usedBytes > (budgetBytes ?? usedBytes) ? 'bad' : undefined}
        />
        <Figure
          label="Budget"
          value={budgetBytes === null ? 'None' : bytes(budgetBytes)}
          note={report.roomBytes === null ? 'see --disk-budget' : `${bytes(report.roomBytes)} to share`}
        />
        <Figure label="Free" value={bytes(freeBytes)} note="on the filesystem" />
        <Figure label="Growth" value={bytes(report.bytesPerDay)} note="a day, lately" />
        <Figure label="Default retention" value={defaultRetention ?? 'None'} />
      </dl>
      <Card title="What the disk holds">
        <Bar parts={uses} />
        <ul className="legend">
          {uses
            .filter(({ size }) => size > 0)
            .map(({ label, size, color }) => (
              <li key={label}>
                <Swatch color={color} />
                {label} <b>{bytes(size)}</b>
              </li>
            ))}
        </ul>
      </Card>
      <Card
        title="By namespace"
        note={
          budgetBytes === null
            ? 'Without a budget there are no shares, and only its retention limits a namespace.'
            : 'One that fits has a share of what it uses. The others share the rest by weight, and lose their oldest days.'
        }
        actions={box}
      >
        <Table label="Storage" rows={found} columns={columns} empty={<Empty title="No namespaces" />} />
      </Card>
    </>
  );
}

export function Storage(): ReactNode {
  return (
    <Page title="Storage">
      <Loaded of={useAnswer('GET /v1/storage', {}, 6 * LIVE_MS)} what="the storage report" height={420}>
        {(report) => <Report report={report} />}
      </Loaded>
    </Page>
  );
}
