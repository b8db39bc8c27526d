import { History, Play } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { ADDRESS_LENGTH_MAX } from '../../address.js';
import { perSignIn } from '../../api/credentials.js';
import { useCaller } from '../../api/hooks.js';
import { TallyhouseError } from '../../api/request.js';
import { type ResultLimits, runSql } from '../../api/results.js';
import { sqlName } from '../../api/sql-text.js';
import { Dialog } from '../../ui/dialog.js';
import { dateTime } from '../../ui/format.js';
import { Empty, Notice, Problem } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';
import { useOptions } from '../../ui/use-options.js';
import { Editor } from './editor.js';
import { pastQueries, rememberQuery } from './history.js';
import { inferShape } from './result-shape.js';
import { Results } from './results.js';
import { type Answer, forgetCancelled, useResult } from './use-result.js';

const OWN_TABLES = [
  '_metrics',
  '_queries',
  '_traces',
  '_audit',
  '_rollups',
  '_statements',
  '_statement_lines',
  '_invoices',
  '_alerts',
];

const exampleOn = (table: string): string =>
  `SELECT toStartOfHour(timestamp) AS hour, count() AS events\nFROM ${sqlName(table)}\nWHERE timestamp > now() - INTERVAL 1 DAY\nGROUP BY hour\nORDER BY hour`;

function PastQueries({
  onChoose,
  onClose,
}: {
  readonly onChoose: (sql: string) => void;
  readonly onClose: () => void;
}): ReactNode {
  return (
    <Dialog title="History" onClose={onClose}>
      <Table
        label="History"
        rows={pastQueries()}
        empty={
          <Empty title="No queries yet">
            Those that you run are kept in this browser, until you sign out.
          </Empty>
        }
        columns={[
          { title: 'Ran at', cell: ({ ranAt }) => dateTime(ranAt) },
          {
            title: 'SQL',
            cell: ({ sql }) => (
              <button
                type="button"
                className="link"
                onClick={() => {
                  onChoose(sql);
                  onClose();
                }}
              >
                <Clipped text={sql} isCode />
              </button>
            ),
          },
        ]}
      />
    </Dialog>
  );
}

/** What was last typed, and the SQL that the address had then. It outlasts a visit to another page. */
const unsent = perSignIn<{ text?: string; given?: string }>(() => ({}));

/** The editor's text. It follows the SQL that the address gives, whenever that changes. */
function useText(given: string, otherwise: () => string): [string, (text: string) => void] {
  const kept = unsent();
  const [text, setText] = useState(() => kept.text ?? (given || otherwise()));
  useEffect(() => {
    if (given !== '' && given !== kept.given) setText(given);
    kept.given = given || kept.given;
  }, [given, kept]);
  useEffect(() => {
    kept.text = text;
  }, [text, kept]);
  return [text, setText];
}

/** The log of queries has `?` for each value. The server takes one for a misplaced operator. */
function explainMissingValue(error: unknown, sql: string): unknown {
  if (!(error instanceof TallyhouseError)) return error;
  const { type, details } = error;
  const { line = 0, column = 0 } = details;
  if ([...(sql.split('\n')[line - 1] ?? '')][column - 1] !== '?') return error;
  return new TallyhouseError(type, `Line ${line}, column ${column}: put a value in place of the "?".`, {
    details,
  });
}

async function askSql(sql: string, limits: ResultLimits, signal: AbortSignal): Promise<Answer> {
  const result = await runSql(sql, limits, signal).catch((error: unknown) => {
    throw explainMissingValue(error, sql);
  });
  return { sql, result, shape: inferShape(sql, result.columns) };
}

/** The SQL in the address is the one that runs. A `draft` there is only put into the editor. */
export function SqlPane({ tables }: { readonly tables: readonly string[] }): ReactNode {
  const { admin } = useCaller();
  const [{ sql, draft }, setOptions] = useOptions({ sql: '', draft: '' });
  const [text, setText] = useText(
    sql || draft,
    () => pastQueries()[0]?.sql ?? exampleOn(tables[0] ?? '_all'),
  );
  const [isHistoryOpen, setHistoryOpen] = useState(false);
  const [tooLong, setTooLong] = useState<string>();
  const running = useResult(sql.trim() && sql, (limits, signal) => askSql(sql, limits, signal));

  function run(next: string): void {
    if (next.trim() === '') return;
    setText(next);
    if (new URLSearchParams({ sql: next }).toString().length > ADDRESS_LENGTH_MAX) {
      setTooLong(next);
      return;
    }
    rememberQuery(next);
    forgetCancelled(next);
    if (next === sql) running.again();
    else setOptions({ sql: next, draft: '' }, { replace: false });
  }

  return (
    <>
      <section className="card" aria-label="Editor">
        {draft.includes('?') && text.includes('?') && (
          <Notice>This query lacks its values. Put one in place of each "?", then run it.</Notice>
        )}
        {draft.endsWith('…') && text.endsWith('…') && (
          <Notice>
            The store has kept only the start of this query. Write the rest in place of the "…".
          </Notice>
        )}
        <Editor
          sql={text}
          error={sql === text ? running.error : undefined}
          tables={[...tables, '_all', ...(admin ? OWN_TABLES : [])]}
          onChange={setText}
          onRun={run}
        />
        {tooLong === text && (
          <Problem error='This query is too long for a browser. Run it with "tallyhouse query".' />
        )}
        <div className="row">
          <button type="button" className="primary" onClick={() => run(text)}>
            <Play aria-hidden />
            Run
          </button>
          <button type="button" onClick={() => setHistoryOpen(true)}>
            <History aria-hidden />
            History
          </button>
          <span className="note hint">Ctrl or ⌘ + Enter runs. Tab takes a suggestion.</span>
        </div>
      </section>
      <Results running={running} idle={<Empty title="Run a query to see its result" />} />
      {isHistoryOpen && <PastQueries onChoose={run} onClose={() => setHistoryOpen(false)} />}
    </>
  );
}
