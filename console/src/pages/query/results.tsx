import { Download } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { Link } from 'wouter';
import { useAction, useCaller } from '../../api/hooks.js';
import { isCancelled, path } from '../../api/request.js';
import type { Result } from '../../api/results.js';
import { CopyButton, Segments } from '../../ui/controls.js';
import { count, duration } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { CancelButton, Notice, Problem, Skeleton } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { EngineSteps } from './engine-steps.js';
import { ResultChart } from './result-chart.js';
import { downloadCsv } from './result-csv.js';
import { isOverTime } from './result-plot.js';
import { ResultTable } from './result-table.js';
import { markTotals } from './result-totals.js';
import type { Answer, Running } from './use-result.js';

const VIEWS = { table: 'Table', chart: 'Chart' };
const ADMIN_VIEWS = { ...VIEWS, steps: 'Engine steps' };
const TEXT_LENGTH_MAX = 200_000;

const describeSize = ({ rows, text }: Result): string =>
  text === undefined ? count(rows.length, 'row') : count(Math.min(text.length, TEXT_LENGTH_MAX), 'character');

function describeResult(result: Result): string {
  const { elapsedMs, parts } = result;
  const read = parts && `read ${count(parts.read)} of ${count(parts.stored, 'part')} stored`;
  return [describeSize(result), duration(elapsedMs), read].filter(Boolean).join(' · ');
}

function CutNotice({ result }: { readonly result: Result }): ReactNode {
  const { text, isCut } = result;
  if (!isCut && (text?.length ?? 0) <= TEXT_LENGTH_MAX) return null;
  const remedy =
    text === undefined
      ? 'The table and the chart lack the rest. Ask for fewer rows, or save them all with CSV.'
      : 'For all of it, use "tallyhouse query".';
  return (
    <Notice>
      This result is cut after its first {describeSize(result)}. {remedy}
    </Notice>
  );
}

function AnswerCard({ answer, running }: { readonly answer: Answer; readonly running: Running }): ReactNode {
  const { sql, result, shape, notes = [] } = answer;
  const { admin } = useCaller();
  const saving = useAction();
  const [options, setOptions] = useOptions({ view: '' });
  const totals = useMemo(() => markTotals(result, shape), [result, shape]);
  const views = (admin ? ADMIN_VIEWS : VIEWS) as typeof ADMIN_VIEWS;
  const isChart = isOverTime(result, shape) && (result.rows.length > 1 || shape.period !== undefined);
  const view = result.text === undefined ? oneOf(views, options.view, isChart ? 'chart' : 'table') : 'text';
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
  function cancel(): void {
    saving.cancel();
    if (running.isRunning) running.cancel();
  }
  const actions = (
    <>
      {(running.isRunning || saving.isBusy) && <CancelButton onClick={cancel} />}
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
            onClick={() => saving.run((signal) => downloadCsv(running, signal))}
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
      <Problem title="Cannot save the CSV file" error={saving.error} />
      <CutNotice result={result} />
      {view === 'text' && <pre>{result.text?.slice(0, TEXT_LENGTH_MAX)}</pre>}
      {view === 'table' && (
        <ResultTable key={result.queryId} label="Result" result={result} totals={totals} />
      )}
      {view === 'chart' && <ResultChart result={result} shape={shape} />}
      {view === 'steps' && !running.isRunning && <EngineSteps sql={sql} />}
      {notes.length > 0 && <p className="note">{notes.join(' ')}</p>}
    </Card>
  );
}

/** `idle` stands in for a result while no question has been asked. */
export function Results({
  running,
  idle,
}: {
  readonly running: Running;
  readonly idle?: ReactNode;
}): ReactNode {
  const { answer, error, isRunning } = running;
  if (error !== undefined)
    return <Problem error={error} onRetry={isCancelled(error) ? running.again : undefined} />;
  const waiting = isRunning ? <Skeleton height={240} onCancel={running.cancel} /> : idle;
  return (
    <div aria-busy={isRunning}>{answer ? <AnswerCard answer={answer} running={running} /> : waiting}</div>
  );
}
