import { type ReactNode, useState } from 'react';
import { matchesAny } from '../../../../src/base/model/globs.js';
import type { TokenInfo } from '../../../../src/index.js';
import { useAnswer, useChange } from '../../api/hooks.js';
import { call, send } from '../../api/request.js';
import { CopyButton, Form, Input, Select } from '../../ui/controls.js';
import { ConfirmButton, Dialog } from '../../ui/dialog.js';
import { dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Loaded, Problem } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';

const ACCESS = { read: 'Read', write: 'Write', both: 'Read and write' };

const COLUMNS: readonly Column<TokenInfo>[] = [
  { title: 'Name', cell: ({ name }) => <Clipped text={name} /> },
  { title: 'Id', cell: ({ id }) => <Clipped text={id} isCode /> },
  { title: 'Reads', cell: ({ admin, read }) => <Clipped text={admin ? 'everything' : read.join(', ')} /> },
  { title: 'Writes', cell: ({ admin, write }) => <Clipped text={admin ? 'everything' : write.join(', ')} /> },
  { title: 'Only index1', cell: ({ index }) => <Clipped text={index ?? ''} /> },
  { title: 'Expires', cell: ({ expiresAt }) => (expiresAt === null ? 'never' : dateTime(expiresAt)) },
  {
    title: 'Status',
    cell: ({ id, name, suspended }) =>
      suspended ? (
        <>
          Suspended{' '}
          <ConfirmButton
            key={id}
            verb="Resume"
            title={`Resume the token ${name || id}`}
            change={() => send('POST /v1/admin/resume-tokens', { body: { id } })}
          >
            <p>The store has been restored or salvaged. Make sure that this token had not been revoked.</p>
          </ConfirmButton>
        </>
      ) : (
        'In force'
      ),
  },
  {
    title: 'Action',
    cell: ({ id, name }) => (
      <ConfirmButton
        key={id}
        verb="Revoke"
        title={`Revoke the token ${name || id}`}
        change={() => send('DELETE /v1/tokens/{id}', { path: { id } })}
      >
        <p>It stops working at once, in every namespace that it reaches.</p>
      </ConfirmButton>
    ),
  },
];

export function Tokens({ name }: { readonly name: string }): ReactNode {
  const list = useAnswer('GET /v1/tokens', {});
  const making = useChange();
  const [access, setAccess] = useState<keyof typeof ACCESS>('read');
  const [secret, setSecret] = useState<string>();
  async function make(field: (name: string) => string | undefined, form: HTMLFormElement): Promise<void> {
    const scope = { read: access === 'write' ? [] : [name], write: access === 'read' ? [] : [name] };
    const request = {
      ...scope,
      name: field('name'),
      index: field('index'),
      expiresIn: field('expiresIn')?.trim(),
    };
    setSecret((await call('POST /v1/tokens', { body: request })).token);
    form.reset();
  }
  return (
    <Card title="Tokens" note="Those that reach this namespace">
      <Loaded of={list}>
        {({ tokens }) => (
          <Table
            label="Tokens"
            columns={COLUMNS}
            rows={tokens.filter(({ admin, read, write }) => admin || matchesAny([...read, ...write], name))}
            empty={<Empty title="Only the server's own token does" />}
          />
        )}
      </Loaded>
      <Form onSubmit={(field, form) => making.run(() => make(field, form))}>
        <Input label="Name" name="name" placeholder="dashboard" />
        <Select label="May" value={access} choices={ACCESS} onChange={setAccess} />
        <Input label="Only index1" name="index" placeholder="every row" />
        <Input label="Expires in" name="expiresIn" placeholder="never, or such as 30d" />
        <button type="submit" className="primary">
          Make a token
        </button>
      </Form>
      <Problem error={making.error} />
      {secret && (
        <Dialog title="The new token" onClose={() => setSecret(undefined)}>
          <p>Copy it now. Only its hash is stored, so it cannot be shown again.</p>
          <pre>{secret}</pre>
          <div className="row end">
            <CopyButton text={secret} />
          </div>
        </Dialog>
      )}
    </Card>
  );
}
