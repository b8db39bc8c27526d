import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { coversAll } from '../../../../src/base/model/globs.js';
import type { ViewInfo } from '../../../../src/index.js';
import { type Caller, isManager, useAnswer, useCaller } from '../../api/hooks.js';
import { path, send } from '../../api/request.js';
import { sqlName } from '../../api/sql-text.js';
import { ConfirmButton } from '../../ui/dialog.js';
import { count } from '../../ui/format.js';
import { Card, Page } from '../../ui/layout.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';
import { ViewDialog } from './view-dialog.js';

const ROWS_SHOWN = 100;

const owns = ({ admin, manage }: Caller, view: ViewInfo): boolean =>
  admin || (view.manage !== undefined && coversAll(manage, view.manage));

/** A view with parameters cannot run until they have values, so its query is only put into the editor. */
function queryPathOf({ name, parameters }: ViewInfo): string {
  const given = Object.keys(parameters).map((parameter) => `${sqlName(parameter)} = ?`);
  const select = (table: string): string => `SELECT * FROM ${table} LIMIT ${ROWS_SHOWN}`;
  return given.length === 0
    ? path`/query?sql=${select(sqlName(name))}`
    : path`/query?draft=${select(`${sqlName(name)}(${given.join(', ')})`)}`;
}

const COLUMNS: readonly Column<ViewInfo>[] = [
  {
    title: 'View',
    sortBy: byName,
    cell: (view) => (
      <Link href={queryPathOf(view)}>
        <Clipped text={view.name} />
      </Link>
    ),
  },
  { title: 'Description', cell: ({ description }) => <Clipped text={description} /> },
  { title: 'SQL', cell: ({ sql }) => <Clipped text={sql} isCode /> },
];

function Actions({ view, onEdit }: { readonly view: ViewInfo; readonly onEdit: () => void }): ReactNode {
  const { name } = view;
  return (
    <div className="row">
      <button type="button" className="link" aria-label={`Change the view ${name}`} onClick={onEdit}>
        Change
      </button>
      <ConfirmButton
        verb="Delete"
        title={`Delete the view ${name}`}
        change={() => send('DELETE /v1/views/{name}', { path: { name } })}
      >
        <pre>{view.sql}</pre>
        <p>No row is deleted. The queries, views and alerts that read it will fail.</p>
      </ConfirmButton>
    </div>
  );
}

function List({ views }: { readonly views: readonly ViewInfo[] }): ReactNode {
  const caller = useCaller();
  const [box, found] = useSearch<ViewInfo>('Search views', views, byName);
  const [edited, setEdited] = useState<ViewInfo>();
  const actions: Column<ViewInfo> = {
    title: 'Actions',
    cell: (view) =>
      owns(caller, view) && <Actions key={view.name} view={view} onEdit={() => setEdited(view)} />,
  };
  if (views.length === 0)
    return (
      <Empty title="There are no views yet">
        {!isManager(caller) && 'An admin or a manager can make one.'}
      </Empty>
    );
  return (
    <Card title={count(views.length, 'view')} actions={box}>
      <Table
        label="Views"
        rows={found}
        columns={isManager(caller) ? [...COLUMNS, actions] : COLUMNS}
        maxHeight="max(320px, 100vh - 220px)"
        empty={<Empty title="No name has that in it" />}
      />
      {edited && <ViewDialog view={edited} onClose={() => setEdited(undefined)} />}
    </Card>
  );
}

export function Views(): ReactNode {
  const caller = useCaller();
  const [isMaking, setMaking] = useState(false);
  const make = (
    <button type="button" onClick={() => setMaking(true)}>
      <Plus aria-hidden />
      New view
    </button>
  );
  return (
    <Page
      title="Views"
      note="A view is a saved SELECT, which queries read like a namespace."
      actions={isManager(caller) && make}
    >
      <Loaded of={useAnswer('GET /v1/views', {})} what="the views" height={320}>
        {({ views }) => <List views={views} />}
      </Loaded>
      {isMaking && <ViewDialog onClose={() => setMaking(false)} />}
    </Page>
  );
}
