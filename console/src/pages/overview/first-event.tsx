import type { ReactNode } from 'react';
import { NAMESPACE_WRITE_ROUTE } from '../../../../src/api/stream-routes.js';
import { buildUrl, splitRoute } from '../../../../src/base/contract/route.js';
import { useCaller } from '../../api/hooks.js';
import { CopyButton } from '../../ui/controls.js';
import { Card } from '../../ui/layout.js';
import { Empty } from '../../ui/states.js';

function Example({ title, note, code }: Readonly<Record<'title' | 'note' | 'code', string>>): ReactNode {
  return (
    <Card title={title} note={note} actions={<CopyButton text={code} />}>
      <pre>{code}</pre>
    </Card>
  );
}

export function FirstEvent(): ReactNode {
  const {
    admin,
    write: [glob],
    index,
  } = useCaller();
  if (glob === undefined)
    return (
      <Empty title="Nothing has been written yet">
        This token only reads. Rows will show here once they arrive.
      </Empty>
    );
  const namespace = glob.replaceAll('*', 'api').replaceAll('?', '1');
  // Naming columns changes a whole namespace, which a token for one index1 may not do.
  const columns = index === null ? 'auto' : undefined;
  const row = columns
    ? '{"index1": "acme", "path": "/v1/search", "bytes": 5120}'
    : '{"blob1": "/v1/search", "double1": 5120}';
  const url = location.origin + buildUrl(splitRoute(NAMESPACE_WRITE_ROUTE).path, { namespace }, { columns });
  return (
    <>
      <Example
        title="Send your first event"
        note="Put your token in TALLYHOUSE_TOKEN. The first write makes the namespace, and this page goes on by itself."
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
