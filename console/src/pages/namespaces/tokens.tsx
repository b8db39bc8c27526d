import { type ReactNode, useState } from 'react';
import { matchesAny } from '../../../../src/base/model/globs.js';
import { FOREVER } from '../../../../src/base/model/retention.js';
import type { TokenInfo } from '../../../../src/index.js';
import { useAnswer, useCaller, useChange } from '../../api/hooks.js';
import { call, send } from '../../api/request.js';
import { CopyButton, Form, Input, type ReadField, Select } from '../../ui/controls.js';
import { ConfirmButton, Dialog } from '../../ui/dialog.js';
import { readDuration, withLabels } from '../../ui/fields.js';
import { dateTime } from '../../ui/format.js';
import { Badge, Card } from '../../ui/layout.js';
import { Empty, Loaded, Problem } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';

const ACCESS = { read: 'Read', write: 'Write', both: 'Read and write', manage: 'Manage' };
const LABELS = { name: 'Name', index: 'Only index1', expiresIn: 'Expires in' };

/** Such as "read web-*; write web-1". */
function describeRights({ admin, read, write, manage, billing }: TokenInfo): string {
  if (admin) return 'everything';
  const rights = Object.entries({ manage, read, write }).filter(([, patterns]) => patterns.length > 0);
  const texts = rights.map(([right, patterns]) => `${right} ${patterns.join(', ')}`);
  return [...texts, ...(billing ? ['read bills'] : [])].join('; ');
}

function Status({ token: { id, name, suspended, expired } }: { readonly token: TokenInfo }): ReactNode {
  if (expired) return <Badge tone="bad">Expired</Badge>;
  if (!suspended) return 'In force';
  return (
    <>
      <Badge tone="warn">Suspended</Badge>{' '}
      <ConfirmButton
        verb="Resume"
        title={`Resume the token ${name || id}`}
        change={() => send('POST /v1/admin/resume-tokens', { body: { id } })}
      >
        <p>The store has been restored or salvaged. Make sure that this token had not been revoked.</p>
      </ConfirmButton>
    </>
  );
}

const COLUMNS: readonly Column<TokenInfo>[] = [
  { title: 'Name', cell: ({ name }) => <Clipped text={name} /> },
  { title: 'Id', cell: ({ id }) => <Clipped text={id} isCode /> },
  { title: 'May', cell: (token) => <Clipped text={describeRights(token)} /> },
  { title: 'Only index1', cell: ({ index }) => <Clipped text={index ?? ''} /> },
  { title: 'Expires', cell: ({ expiresAt }) => (expiresAt === null ? 'never' : dateTime(expiresAt)) },
  { title: 'Status', cell: (token) => <Status key={token.id} token={token} /> },
  {
    title: 'Action',
    cell: ({ id, name, manage }) => (
      <ConfirmButton
        key={id}
        verb="Revoke"
        title={`Revoke the token ${name || id}`}
        change={() => send('DELETE /v1/tokens/{id}', { path: { id } })}
      >
        <p>It stops working at once, in every namespace that it reaches.</p>
        {manage.length > 0 && <p>So do all the tokens that it has made.</p>}
      </ConfirmButton>
    ),
  },
];

export function Tokens({ name }: { readonly name: string }): ReactNode {
  const list = useAnswer('GET /v1/tokens', {});
  const { admin } = useCaller();
  const making = useChange();
  const [access, setAccess] = useState<keyof typeof ACCESS>('read');
  const [secret, setSecret] = useState<string>();
  async function make(field: ReadField, form: HTMLFormElement): Promise<void> {
    const rights = {
      read: { read: [name] },
      write: { write: [name] },
      both: { read: [name], write: [name] },
      manage: { manage: [name] },
    };
    const expiresIn = readDuration(field('expiresIn'));
    const request = {
      ...rights[access],
      name: field('name')?.trim(),
      // Mere spaces become empty text, which is refused. Leaving it out would give the token every row.
      index: field('index')?.trim(),
      expiresIn: expiresIn === FOREVER ? undefined : expiresIn,
    };
    setSecret((await call('POST /v1/tokens', { body: request })).token);
    form.reset();
  }
  return (
    <Card
      title="Tokens"
      note={
        admin
          ? 'Those that reach this namespace'
          : 'Those that come from your token, and reach this namespace'
      }
    >
      <Loaded of={list} what="the tokens">
        {({ tokens }) => (
          <Table
            label="Tokens"
            columns={COLUMNS}
            rows={tokens.filter((token) => token.admin || matchesAny([...token.read, ...token.write], name))}
            empty={<Empty title={admin ? "Only the server's own token does" : 'There are none'} />}
          />
        )}
      </Loaded>
      <Form onSubmit={(field, form) => making.run(() => make(field, form))}>
        <Input label="Name" name="name" placeholder="dashboard" />
        <Select label="May" value={access} choices={ACCESS} onChange={setAccess} />
        {access !== 'manage' && <Input label="Only index1" name="index" placeholder="every row" />}
        <Input label="Expires in" name="expiresIn" placeholder="never, or such as 30d" />
        <button type="submit" className="primary">
          Make a token
        </button>
      </Form>
      <Problem title="No token was made" error={withLabels(making.error, LABELS)} />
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
