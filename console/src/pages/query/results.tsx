import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useAction, useCaller } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import type { Result } from '../../api/results.js';
import { CopyButton, Segments } from '../../ui/controls.js';
import { count, duration } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Problem, Skeleton } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { EngineSteps } from './engine-steps.js';
import { isOverTime, ResultChart } from './result-chart.js';
import { downloadCsv } from './result-csv.js';
import { ResultTable } from './result-table.js';
import type { Running } from './use-result.js';

const VIEWS = { table: 'Table', chart: 'Chart' };
const ADMIN_VIEWS = { ...VIEWS, steps: 'Engine steps' };
const TEXT_LENGTH_MAX = 200_000;

function describeResult({ rows, text, isCut, elapsedMs, parts }: Result): string {
  const isShort = isCut || (text?.length ?? 0) > TEXT_LENGTH_MAX;
  const size =
    text === undefined
      ? count(rows.length, 'row')
      : count(Math.min(text.length, TEXT_LENGTH_MAX), 'character');
  const read = parts && `read ${count(parts.read)} of ${count(parts.stored, 'part')} stored`;
  return [isShort ? `The first ${size}` : size, duration(elapsedMs), read].filter(Boolean).join(' · ');
}

function Answer({ sql, result }: { readonly sql: string; readonly result: Result }): ReactNode {
  const [{ admin }, saving, [options, setOptions]] = [useCaller(), useAction(), useOptions({ view: '' })];
  const views = (admin ? ADMIN_VIEWS : VIEWS) as typeof ADMIN_VIEWS;
  const view =
    result.text === undefined ? oneOf(views, options.view, isOverTime(result) ? 'chart' : 'table') : 'text';
  const note = (
    <>
      <span role="status">{describeResult(result)}</span>
      {admin && (
        <>
          {' '}
          · <Link href={path`/profiles?query=${result.queryId}`}>its stages</Link>
        </>
      )}
    </>
  );
  const actions = (
    <>
      {view !== 'text' && (
        <>
          <Segments
            label="Show as"
            value={view}
            choices={views}
            onChange={(next) => setOptions({ view: next })}
          />
          <button
            type="button"
            disabled={saving.isBusy}
            onClick={() => saving.run(() => downloadCsv(sql, result))}
          >
            <Download aria-hidden />
            CSV
          </button>
        </>
      )}
      <CopyButton label="Copy link" text={location.href} />
    </>
  );
  return (
    <Card title="Result" note={note} actions={actions}>
      <Problem error={saving.error} />
      {view === 'text' && <pre>{result.text?.slice(0, TEXT_LENGTH_MAX)}</pre>}
      {view === 'table' && <ResultTable key={result.queryId} label="Result" result={result} />}
      {view === 'chart' && <ResultChart result={result} />}
      {view === 'steps' && <EngineSteps sql={sql} />}
    </Card>
  );
}

export function Results({
  running: { sql, result, error, isRunning },
}: {
  readonly running: Running;
}): ReactNode {
  const idle = isRunning ? <Skeleton height={240} /> : <Empty title="Run a query to see its result" />;
  return (
    <div aria-busy={isRunning}>
      <Problem error={error} />
      {sql === undefined ? idle : result && <Answer sql={sql} result={result} />}
    </div>
  );
}
