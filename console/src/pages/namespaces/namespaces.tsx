import type { ReactNode } from 'react';
import { Link, useRoute } from 'wouter';
import type { NamespaceInfo } from '../../../../src/index.js';
import { isManager, useAnswer, useCaller } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { useNamespaceNames } from '../../api/schema.js';
import { bytes, count } from '../../ui/format.js';
import { Badge, Card, Page } from '../../ui/layout.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, type Column, numberColumn, Table } from '../../ui/table.js';
import { Namespace } from './namespace.js';
import { NewNamespace } from './new-namespace.js';

interface Named {
  readonly name: string;
}

export const NAME_COLUMN: Column<Named> = {
  title: 'Namespace',
  minWidth: '22ch',
  sortBy: byName,
  cell: ({ name }) => (
    <Link href={path`/namespaces/${name}`}>
      <Clipped text={name} />
    </Link>
  ),
};

const COLUMNS: readonly Column<NamespaceInfo>[] = [
  NAME_COLUMN,
  numberColumn('Rows', (each) => each.rows, count),
  numberColumn('Size', (each) => each.bytes, bytes),
  numberColumn('Parts', (each) => each.parts, count),
  {
    title: 'Retention',
    cell: ({ effectiveRetention, holds = [] }) => (
      <>
        {effectiveRetention ?? <span className="note">not set</span>}{' '}
        {holds.length > 0 && <Badge tone="warn">{count(holds.length, 'hold')}</Badge>}
      </>
    ),
  },
  { title: 'Created', sortBy: ({ createdAt }) => createdAt, cell: ({ createdAt }) => createdAt.slice(0, 10) },
];

function List<Row extends Named>({
  rows,
  columns,
}: {
  readonly rows: readonly Row[];
  readonly columns: readonly Column<Row>[];
}): ReactNode {
  const [box, found] = useSearch('Search namespaces', rows, byName);
  if (rows.length === 0)
    return (
      <Empty title="There are no namespaces yet">
        The first write makes one. <Link href="/">See how</Link>
      </Empty>
    );
  return (
    <Card
      title={`${found.length < rows.length ? `${count(found.length)} of ` : ''}${count(rows.length, 'namespace')}`}
      actions={box}
    >
      <Table<Row>
        label="Namespaces"
        rows={found}
        columns={columns}
        maxHeight="max(320px, 100vh - 200px)"
        empty={<Empty title="No name has that in it" />}
      />
    </Card>
  );
}

function Counted(): ReactNode {
  const list = useAnswer('GET /v1/namespaces', {});
  return (
    <Loaded of={list} what="the namespaces" height={320}>
      {({ namespaces }) => <List rows={namespaces} columns={COLUMNS} />}
    </Loaded>
  );
}

/** The server gives no counts to a token that is limited to one index1. */
function NamesOnly(): ReactNode {
  return (
    <Loaded of={useNamespaceNames()} what="the namespaces" height={320}>
      {(tables) => <List rows={tables} columns={[NAME_COLUMN]} />}
    </Loaded>
  );
}

export function Namespaces(): ReactNode {
  const [, chosen] = useRoute<{ name: string }>('/namespaces/:name');
  const caller = useCaller();
  if (chosen !== null) return <Namespace key={chosen.name} name={chosen.name} />;
  return (
    <Page title="Namespaces" actions={isManager(caller) && <NewNamespace />}>
      {caller.index === null ? <Counted /> : <NamesOnly />}
    </Page>
  );
}
