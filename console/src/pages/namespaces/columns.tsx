import { type ReactNode, useState } from 'react';
import { COLUMN_TYPES } from '../../../../src/base/model/column-types.js';
import type { NamespaceInfo } from '../../../../src/index.js';
import { mayManage, useCaller, useChange } from '../../api/hooks.js';
import { call } from '../../api/request.js';
import { type ColumnInfo, useColumns } from '../../api/schema.js';
import { Form, Input, named, type ReadField, Select } from '../../ui/controls.js';
import { ConfirmButton, FormDialog } from '../../ui/dialog.js';
import { withLabels } from '../../ui/fields.js';
import { Card } from '../../ui/layout.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty, Loaded, Problem } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';

const COLUMN_ROUTE = '/v1/namespaces/{namespace}/columns/{column}';

interface ColumnPath {
  readonly namespace: string;
  readonly column: string;
}

function Rename({ path }: { readonly path: ColumnPath }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const title = `Rename the column ${path.column}`;
  return (
    <>
      <button type="button" className="link" aria-label={title} onClick={() => setOpen(true)}>
        Rename
      </button>
      {isOpen && (
        <FormDialog
          title={title}
          verb="Rename"
          labels={{ name: 'New name' }}
          change={(field) =>
            call(`PATCH ${COLUMN_ROUTE}`, { path, body: { name: field('name')?.trim() ?? '' } })
          }
          onClose={() => setOpen(false)}
        >
          <Input label="New name" name="name" required defaultValue={path.column} />
          <p className="note">
            Its values stay, and the meters, alerts and views that read it follow. Change your writers and
            your other queries too.
          </p>
        </FormDialog>
      )}
    </>
  );
}

function Drop({ path, info }: { readonly path: ColumnPath; readonly info: NamespaceInfo }): ReactNode {
  const misfits = `${path.column}__text`;
  return (
    <ConfirmButton
      verb="Drop"
      title={`Drop the column ${path.column}`}
      change={() => call(`DELETE ${COLUMN_ROUTE}`, { path })}
    >
      <p>
        This deletes its value from every row of {path.namespace}, for good.
        {Object.hasOwn(info.types, misfits) && ` The column ${misfits} goes with it.`} The rows stay.
      </p>
    </ConfirmButton>
  );
}

function detailsOf(info: NamespaceInfo, isManaged: boolean): Column<ColumnInfo>[] {
  const slots = new Map(Object.entries(info.columns));
  const hasType = (name: string): boolean => Object.hasOwn(info.types, name);
  const describeKind = ({ name }: ColumnInfo): string =>
    hasType(name) ? `${info.declared.includes(name) ? 'declared' : 'automatic'} ${info.types[name]}` : '';
  function actionsOn({ name }: ColumnInfo): ReactNode {
    const path = { namespace: info.name, column: name };
    const isNamed = hasType(name) || slots.has(name);
    // Every namespace keeps its standard columns, under any name.
    const isDroppable = hasType(name) || /^(blob|double)\d+$/.test(slots.get(name) ?? name);
    return (
      <div key={name} className="row">
        {isNamed && <Rename path={path} />}
        {isDroppable && <Drop path={path} info={info} />}
      </div>
    );
  }
  return [
    { title: 'Kind', cell: describeKind },
    { title: 'Slot', cell: ({ name }) => slots.get(name) },
    ...(isManaged ? [{ title: 'Actions', cell: actionsOn }] : []),
  ];
}

interface ColumnListProps {
  readonly columns: readonly ColumnInfo[];
  readonly details: readonly Column<ColumnInfo>[];
}

function ColumnList({ columns, details }: ColumnListProps): ReactNode {
  const [searchBox, found] = useSearch<ColumnInfo>('Find a column', columns, byName);
  return (
    <>
      <div className="row">{searchBox}</div>
      <Table
        label="Columns"
        maxHeight="70vh"
        rows={found}
        empty={<Empty title="No such column" />}
        columns={[
          { title: 'Name', cell: (column) => <Clipped text={column.name} isCode /> },
          { title: 'Type', cell: ({ type }) => type },
          ...details,
        ]}
      />
    </>
  );
}

function Declare({ namespace }: { readonly namespace: string }): ReactNode {
  const declaring = useChange();
  const [type, setType] = useState('text');
  async function declare(field: ReadField, form: HTMLFormElement): Promise<void> {
    const columns = { [field('name')?.trim() ?? '']: type };
    await call('PATCH /v1/namespaces/{namespace}', { path: { namespace }, body: { columns } });
    form.reset();
    setType('text');
  }
  return (
    <Card
      title="Declare a column"
      note="A declared column takes only its own type, and refuses a row with another."
    >
      <Form onSubmit={(field, form) => declaring.run(() => declare(field, form))}>
        <Input label="Name" name="name" required placeholder="order_id" />
        <Select label="Type" value={type} choices={named(COLUMN_TYPES)} onChange={setType} />
        <button type="submit" className="primary">
          Declare
        </button>
      </Form>
      <Problem title="The column was not declared" error={withLabels(declaring.error, { columns: 'Name' })} />
    </Card>
  );
}

/** A token for one `index1` is not given `info`. */
export function Columns({ name, info }: { readonly name: string; readonly info?: NamespaceInfo }): ReactNode {
  const isManaged = mayManage(useCaller(), name);
  return (
    <>
      <Card title="Columns" note="A missing value is NULL in a Nullable column, and empty or 0 in any other.">
        <Loaded of={useColumns(name)} what="the columns" height={320}>
          {(columns) => <ColumnList columns={columns} details={info ? detailsOf(info, isManaged) : []} />}
        </Loaded>
      </Card>
      {isManaged && <Declare namespace={name} />}
    </>
  );
}
