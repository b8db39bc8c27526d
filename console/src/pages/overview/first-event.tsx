import type { ReactNode } from 'react';
import { NAMESPACE_WRITE_ROUTE } from '../../../../src/api/stream-routes.js';
import { buildUrl, splitRoute } from '../../../../src/base/contract/route.js';
import { matchesAny } from '../../../../src/base/model/globs.js';
import { useCaller } from '../../api/hooks.js';
import { CopyButton } from '../../ui/controls.js';
import { Card } from '../../ui/layout.js';
import { Empty, Notice } from '../../ui/states.js';

function Example({ title, note, code }: Readonly<Record<'title' | 'note' | 'code', string>>): ReactNode {
  return (
    <Card title={title} note={note} actions={<CopyButton text={code} />}>
      <pre>{code}</pre>
    </Card>
  );
}

const exampleNameFor = (glob: string): string => glob.replaceAll('*', 'api').replaceAll('?', '1');

export function FirstEvent(): ReactNode {
  const { admin, read, write, index } = useCaller();
  const canRead = (glob: string): boolean => matchesAny(read, exampleNameFor(glob));
  const glob = write.find(canRead) ?? write[0];
  if (glob === undefined)
    return (
      <Empty title="Nothing has been written yet">
        This token only reads. Rows will show here once they arrive.
      </Empty>
    );
  const namespace = exampleNameFor(glob);
  // Naming columns changes a whole namespace, which a token for one index1 may not do.
  const columns = index === null ? 'auto' : undefined;
  const row = columns
    ? '{"index1": "acme", "path": "/v1/search", "bytes": 5120}'
    : '{"blob1": "/v1/search", "double1": 5120}';
  const url = location.origin + buildUrl(splitRoute(NAMESPACE_WRITE_ROUTE).path, { namespace }, { columns });
  return (
    <>
      {!canRead(glob) && (
        <Notice>
          This token may write to {write.join(', ')}, but not read there, so its rows will not show on these
          pages. To see them, sign in with a token that reads.
        </Notice>
      )}
      <Example
        title={canRead(glob) ? 'Send your first event' : 'Send an event'}
        note={`Put your token in TALLYHOUSE_TOKEN. The first write makes the namespace, and ${canRead(glob) ? 'this page goes on by itself' : 'the answer counts the rows that were stored'}.`}
        code={`curl '${url}' \\\n  -H "Authorization: Bearer $TALLYHOUSE_TOKEN" \\\n  -d '${row}'`}
      />
      {admin && (
        <Example
          title="Or import a file"
          note="CSV, NDJSON, Parquet and access logs. The file's columns keep their names."
          code={`tallyhouse import events.csv --namespace ${namespace} --url ${location.origin}`}
        />
      )}
    </>
  );
}
