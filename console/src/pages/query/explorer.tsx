import { Plus, X } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { Link } from 'wouter';
import { path } from '../../api/request.js';
import { type ColumnInfo, useColumns } from '../../api/schema.js';
import { named, OptionInput, Select } from '../../ui/controls.js';
import { Card } from '../../ui/layout.js';
import { byName } from '../../ui/search.js';
import { Loaded, Problem } from '../../ui/states.js';
import { useOptions } from '../../ui/use-options.js';
import { askQuestion } from './ask-question.js';
import {
  DEFAULT_OPTIONS,
  type Filter,
  filtersText,
  findTime,
  GROUPS,
  listChoosable,
  listMeasurable,
  MEASURES,
  parseFilters,
  type Question,
  type QuestionOptions,
  readQuestion,
  SPANS,
  STEPS,
  TESTS,
} from './question.js';
import { buildSql } from './question-sql.js';
import { Results } from './results.js';
import { useResult } from './use-result.js';

interface FilterProps {
  readonly filter: Filter;
  readonly names: readonly string[];
  readonly onChange: (filter?: Filter) => void;
}

function FilterRow({ filter: [column, test, value], names, onChange }: FilterProps): ReactNode {
  return (
    <div className="row">
      <Select
        label="Where"
        value={column}
        choices={named(names)}
        onChange={(next) => onChange([next, test, value])}
      />
      <Select<string>
        label="Test"
        value={test}
        choices={TESTS}
        onChange={(next) => onChange([column, next, value])}
      />
      <OptionInput
        label="Value"
        placeholder="anything"
        value={value}
        onChange={(next) => onChange([column, test, next])}
      />
      <button
        type="button"
        className="quiet"
        aria-label={`Remove the filter on ${column}`}
        onClick={() => onChange()}
      >
        <X aria-hidden />
      </button>
    </div>
  );
}

interface FormProps {
  readonly options: QuestionOptions;
  readonly tables: readonly string[];
  readonly columns: readonly ColumnInfo[];
  readonly change: (changes: Partial<QuestionOptions>) => void;
}

function QuestionForm({ options, tables, columns, change }: FormProps): ReactNode {
  const tableChoices = useMemo(() => named(tables), [tables]);
  const names = listChoosable(columns).map(byName);
  const measurable = (measure: string): string[] => listMeasurable(measure, columns).map(byName);
  const filters = parseFilters(options.filters);
  const setFilters = (next: readonly Filter[]): void => change({ filters: filtersText(next) });
  const hasTime = findTime(columns) !== undefined;
  const select = (label: string, name: keyof QuestionOptions, choices: Record<string, string>): ReactNode => (
    <Select
      label={label}
      value={options[name]}
      choices={choices}
      onChange={(next) => change({ [name]: next })}
    />
  );
  return (
    <>
      <div className="row">
        <Select
          label="Namespace or view"
          value={options.table}
          choices={tableChoices}
          onChange={(table) => change({ table, of: '', by: '', filters: '' })}
        />
        <Select<string>
          label="Measure"
          value={options.measure}
          choices={MEASURES}
          onChange={(measure) =>
            change({ measure, of: measurable(measure).includes(options.of) ? options.of : '' })
          }
        />
        {options.measure !== 'count' && (
          <Select
            label="Of"
            value={options.of || (measurable(options.measure)[0] ?? '')}
            choices={named(measurable(options.measure))}
            onChange={(of) => change({ of })}
          />
        )}
        {select('Split by', 'by', { '': 'Nothing', ...named(names) })}
        {hasTime && options.by !== '' && options.step !== 'none' && select('Groups', 'groups', GROUPS)}
        {hasTime && select('Period', 'span', SPANS)}
        {hasTime && select('Step', 'step', STEPS)}
        <button type="button" onClick={() => setFilters([...filters, [names[0] ?? '', '=', '']])}>
          <Plus aria-hidden />
          Filter
        </button>
      </div>
      {[...filters.entries()].map(([at, filter]) => (
        <FilterRow
          key={at}
          filter={filter}
          names={names}
          onChange={(next) => setFilters(filters.toSpliced(at, 1, ...(next ? [next] : [])))}
        />
      ))}
    </>
  );
}

function tryQuestion(
  options: QuestionOptions,
  columns?: ColumnInfo[],
): { question?: Question; mistake?: unknown } {
  try {
    return { question: columns && readQuestion(options, columns) };
  } catch (mistake) {
    return { mistake };
  }
}

export function Explorer({ tables }: { readonly tables: readonly string[] }): ReactNode {
  const [given, change] = useOptions(DEFAULT_OPTIONS);
  const options = { ...given, table: given.table || (tables[0] as string) };
  const isThere = tables.includes(options.table);
  const described = useColumns(isThere ? options.table : undefined);
  const { question, mistake } = tryQuestion(options, described.data);
  const sql = question === undefined ? '' : buildSql(question);
  const running = useResult(sql && `explore ${sql}`, (limits, signal) =>
    askQuestion(question as Question, limits, signal),
  );
  // The answer's own SQL has the step that was chosen for it.
  const shownSql = (running.isRunning ? undefined : running.answer?.sql) ?? sql;
  return (
    <>
      <Card title="Explore" actions={sql && <Link href={path`/query?sql=${shownSql}`}>Open as SQL</Link>}>
        <QuestionForm options={options} tables={tables} columns={described.data ?? []} change={change} />
      </Card>
      {isThere ? (
        <Loaded of={described} what={`the columns of ${options.table}`} height={240}>
          {() => (mistake === undefined ? <Results running={running} /> : <Problem error={mistake} />)}
        </Loaded>
      ) : (
        <Problem
          error={`There is no namespace or view "${options.table}" that this token may read. Choose another.`}
        />
      )}
    </>
  );
}
