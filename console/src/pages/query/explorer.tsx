import { Plus, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { path } from '../../api/request.js';
import { type ColumnInfo, useColumns } from '../../api/schema.js';
import { Form, Input, named, Select } from '../../ui/controls.js';
import { Card } from '../../ui/layout.js';
import { Problem } from '../../ui/states.js';
import { useOptions } from '../../ui/use-options.js';
import {
  buildSql,
  chooseMeasured,
  DEFAULT_QUESTION,
  type Filter,
  filtersText,
  MEASURES,
  parseFilters,
  SPANS,
  STEPS,
  TESTS,
} from './question.js';
import { Results } from './results.js';
import { useResult } from './use-result.js';

interface FilterProps {
  readonly filter: Filter;
  readonly columns: readonly ColumnInfo[];
  readonly onChange: (filter?: Filter) => void;
}

/** The value takes effect on Enter or when the field loses the focus, not at each key. */
function FilterRow({ filter: [column, test, value], columns, onChange }: FilterProps): ReactNode {
  return (
    <Form onSubmit={(field) => onChange([column, test, field('value') ?? ''])}>
      <Select
        label="Where"
        value={column}
        choices={named(columns.map(({ name }) => name))}
        onChange={(next) => onChange([next, test, value])}
      />
      <Select<string>
        label="Test"
        value={test}
        choices={TESTS}
        onChange={(next) => onChange([column, next, value])}
      />
      <Input
        key={value}
        label="Value"
        name="value"
        defaultValue={value}
        onBlur={({ target }) => onChange([column, test, target.value])}
      />
      <button
        type="button"
        className="quiet"
        aria-label={`Remove the filter on ${column}`}
        onClick={() => onChange()}
      >
        <X aria-hidden />
      </button>
    </Form>
  );
}

export function Explorer({ tables }: { readonly tables: readonly string[] }): ReactNode {
  const [given, change] = useOptions(DEFAULT_QUESTION);
  const question = { ...given, table: given.table || (tables[0] as string) };
  const described = useColumns(question.table);
  const columns = described.data?.filter(({ name }) => !['namespace', 'timestamp'].includes(name)) ?? [];
  const sql = described.data === undefined ? '' : buildSql(question, columns);
  const running = useResult(sql);
  const filters = parseFilters(question);
  const measured = chooseMeasured(question, columns);
  const setFilters = (next: readonly Filter[]): void => change({ filters: filtersText(next) });
  return (
    <>
      <Card title="Explore" actions={<Link href={path`/query?sql=${sql}`}>Open as SQL</Link>}>
        <div className="row">
          <Select
            label="Namespace"
            value={question.table}
            choices={named(tables)}
            onChange={(table) => change({ table, of: '', by: '', filters: '' })}
          />
          <Select<string>
            label="Measure"
            value={question.measure}
            choices={MEASURES}
            onChange={(measure) => change({ measure })}
          />
          {question.measure !== 'count' && (
            <Select
              label="Of"
              value={measured.name ?? ''}
              choices={named(measured.among)}
              onChange={(of) => change({ of })}
            />
          )}
          <Select<string>
            label="Split by"
            value={question.by}
            choices={{ '': 'Nothing', ...named(columns.map(({ name }) => name)) }}
            onChange={(by) => change({ by })}
          />
          <Select<string>
            label="Period"
            value={question.span}
            choices={SPANS}
            onChange={(span) => change({ span })}
          />
          <Select<string>
            label="Step"
            value={question.step}
            choices={STEPS}
            onChange={(step) => change({ step })}
          />
          <button type="button" onClick={() => setFilters([...filters, [columns[0]?.name ?? '', '=', '']])}>
            <Plus aria-hidden />
            Filter
          </button>
        </div>
        {[...filters.entries()].map(([at, filter]) => (
          <FilterRow
            key={at}
            filter={filter}
            columns={columns}
            onChange={(next) => setFilters(filters.toSpliced(at, 1, ...(next ? [next] : [])))}
          />
        ))}
        <Problem error={described.error} />
      </Card>
      <Results running={running} />
    </>
  );
}
