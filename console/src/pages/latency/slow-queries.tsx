import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { LIVE_MS, useSql } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { Segments } from '../../ui/controls.js';
import { Dialog } from '../../ui/dialog.js';
import { count, dateTime, duration } from '../../ui/format.js';
import { Badge, Bar, Card, Swatch } from '../../ui/layout.js';
import { PALETTE_SIZE, paletteColor } from '../../ui/palette.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, numberColumn, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';

const QUERIES_SHOWN = 50;
/** Queries of the store's own tables, or of none, are hidden by default, since the console itself makes many. */
const SOURCES = { tenants: 'Of namespaces', all: 'All' };
/** A query that failed early has no namespaces on record. */
const OF_NAMESPACES = "NOT startsWith(namespaces, '_') AND (namespaces != '' OR outcome != 'ok')";

const STAGES = {
  engine_ms: 'Engine',
  queue_wait_ms: 'Waiting for a turn',
  plan_ms: 'Plan',
  disk_wait_ms: 'Waiting for the disk',
  parse_ms: 'Parse',
  engine_wait_ms: 'Waiting for the engine',
  client_wait_ms: 'Waiting for the client',
  attached_wait_ms: 'Waiting for an attached table',
  bucket_wait_ms: 'Waiting for the bucket',
};
const LEGEND = (Object.keys(STAGES) as (keyof typeof STAGES)[]).map((column, at) => ({
  column,
  label: STAGES[column],
  color: at < PALETTE_SIZE ? paletteColor(at) : 'var(--muted)',
}));

const REUSED: Readonly<Record<string, string>> = {
  answer: 'It reused the answer of an earlier run.',
  states: 'It reused what earlier runs had added up.',
};

type SlowQuery = Readonly<
  Record<'query_id' | 'token' | 'sql' | 'outcome' | 'reused', string> &
    Record<keyof typeof STAGES | 'time' | 'duration_ms' | 'parts_read' | 'parts_stored', number>
>;

const stagesOf = (query: SlowQuery): ((typeof LEGEND)[number] & Record<'ms' | 'share', number>)[] =>
  LEGEND.map((stage) => ({
    ...stage,
    ms: query[stage.column],
    share: query[stage.column] / query.duration_ms,
  }));

function QueryDialog({
  query,
  onClose,
}: {
  readonly query: SlowQuery;
  readonly onClose: () => void;
}): ReactNode {
  return (
    <Dialog title={`A query of ${duration(query.duration_ms)}`} onClose={onClose}>
      <p className="note">
        At {dateTime(1000 * query.time)}, by {query.token || 'the library'}. It read {count(query.parts_read)}{' '}
        of {count(query.parts_stored, 'part')}. {REUSED[query.reused]} Its values are not kept.
      </p>
      <pre>{query.sql}</pre>
      <Table
        label="Stages"
        rows={stagesOf(query)}
        columns={[
          { title: 'Stage', cell: ({ label }) => label },
          { title: 'Time', isNumber: true, cell: ({ ms }) => duration(ms) },
          { title: 'Share', minWidth: '240px', cell: (stage) => <Bar parts={[stage]} /> },
        ]}
      />
      <div className="row end">
        <Link className="button" href={path`/query?draft=${query.sql}&view=steps`}>
          Analyze in the editor
        </Link>
        <Link className="button" href={path`/profiles?query=${query.query_id}`}>
          Flame graph
        </Link>
      </div>
    </Dialog>
  );
}

export function SlowQueries({ seconds }: { readonly seconds: number }): ReactNode {
  const [opened, setOpened] = useState<SlowQuery>();
  const [{ of }, setOptions] = useOptions({ of: 'tenants' });
  const source = oneOf(SOURCES, of, 'tenants');
  const queries = useSql<SlowQuery>(
    `SELECT toUInt32(timestamp) AS time, query_id, token, sql, outcome, reused, duration_ms, parts_read, parts_stored, ${Object.keys(STAGES).join(', ')} ` +
      `FROM _queries WHERE timestamp > now() - ${seconds} ${source === 'all' ? '' : `AND ${OF_NAMESPACES}`} ORDER BY duration_ms DESC LIMIT ${QUERIES_SHOWN}`,
    LIVE_MS,
  );
  return (
    <Card
      title="Slow queries"
      note={`The ${QUERIES_SHOWN} slowest of this period`}
      actions={
        <Segments
          label="Queries"
          value={source}
          choices={SOURCES}
          onChange={(next) => setOptions({ of: next })}
        />
      }
    >
      <ul className="legend">
        {LEGEND.map(({ label, color }) => (
          <li key={label}>
            <Swatch color={color} />
            {label}
          </li>
        ))}
      </ul>
      <Loaded of={queries} what="the slow queries" height={320}>
        {(rows) => (
          <Table<SlowQuery>
            label="Slow queries"
            rows={rows}
            maxHeight="max(320px, 100vh - 260px)"
            empty={<Empty title="No query has run in this period" />}
            columns={[
              numberColumn('Took', (query) => query.duration_ms, duration),
              { title: 'Stages', minWidth: '160px', cell: (query) => <Bar parts={stagesOf(query)} /> },
              {
                title: 'SQL',
                cell: (query) => (
                  <>
                    {query.outcome !== 'ok' && (
                      <>
                        <Badge tone="bad">{query.outcome}</Badge>{' '}
                      </>
                    )}
                    <button type="button" className="link" onClick={() => setOpened(query)}>
                      <Clipped text={query.sql || '(empty)'} isCode />
                    </button>
                  </>
                ),
              },
              numberColumn('Parts read', (query) => query.parts_read, count),
              { title: 'At', sortBy: ({ time }) => time, cell: ({ time }) => dateTime(1000 * time).slice(5) },
            ]}
          />
        )}
      </Loaded>
      {opened && <QueryDialog query={opened} onClose={() => setOpened(undefined)} />}
    </Card>
  );
}
