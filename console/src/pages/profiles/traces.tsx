import type { ReactNode } from 'react';
import type { Profile, ProfileRequest } from '../../../../src/index.js';
import { useLoading } from '../../api/hooks.js';
import { call } from '../../api/request.js';
import { OptionInput, Select } from '../../ui/controls.js';
import { COMPARISONS, PERIOD_SECONDS, PERIODS, shiftsOf } from '../../ui/periods.js';
import { Empty, Loaded } from '../../ui/states.js';
import { requireChoice, useOptions } from '../../ui/use-options.js';
import { ProfileView } from './profile-view.js';

const DEFAULTS = {
  period: '1h',
  from: '',
  to: '',
  compare: '',
  base: '',
  token: '',
  namespace: '',
  query: '',
};
type Options = typeof DEFAULTS;

const SPANS = { ...PERIODS, custom: 'From and to' };
const BASES = { '': 'Nothing', ...COMPARISONS, custom: 'A period from' };

function parseTime(text: string, what: string): number {
  const timeMs = Date.parse(`${text}Z`);
  if (Number.isNaN(timeMs)) throw new Error(`Give ${what}.`);
  return timeMs;
}

function buildRequest(
  kind: Profile['kind'],
  { period, from, to, compare, base, token, namespace, query }: Options,
): ProfileRequest {
  if (query) return { kind, queryId: query };
  const isCustom = period === 'custom';
  const toMs = isCustom ? parseTime(to, 'the end of the period') : Date.now();
  const fromMs = isCustom
    ? parseTime(from, 'the start of the period')
    : toMs - 1000 * PERIOD_SECONDS[requireChoice('period', PERIODS, period)];
  const baseMs =
    compare === 'custom'
      ? parseTime(base, 'the start of the period to compare with')
      : fromMs -
        1000 *
          shiftsOf((toMs - fromMs) / 1000)[requireChoice('comparison', COMPARISONS, compare || 'previous')];
  const text = (timeMs: number): string => new Date(timeMs).toISOString();
  return {
    kind,
    from: text(fromMs),
    to: isCustom ? text(toMs) : undefined,
    baseFrom: compare ? text(baseMs) : undefined,
    token: token || undefined,
    namespace: namespace || undefined,
  };
}

export function Traces({
  kind,
  title,
}: {
  readonly kind: Profile['kind'];
  readonly title: string;
}): ReactNode {
  const [options, setOptions] = useOptions(DEFAULTS);
  const profile = useLoading(['profile', kind, options], async (signal) =>
    call('POST /v1/profile', { body: buildRequest(kind, options) }, signal),
  );
  const input = (name: keyof Options, label: string, type = 'text'): ReactNode => (
    <OptionInput
      label={label}
      type={type}
      value={options[name]}
      onChange={(value) => setOptions({ [name]: value.trim() })}
    />
  );
  const periodFields = (
    <>
      <Select<string>
        label="Period"
        value={options.period}
        choices={SPANS}
        onChange={(period) => setOptions({ period })}
      />
      {options.period === 'custom' && (
        <>
          {input('from', 'From (UTC)', 'datetime-local')}
          {input('to', 'To (UTC)', 'datetime-local')}
        </>
      )}
      <Select<string>
        label="Compare with"
        value={options.compare}
        choices={BASES}
        onChange={(compare) => setOptions({ compare })}
      />
      {options.compare === 'custom' && input('base', 'Its start (UTC)', 'datetime-local')}
      {input('namespace', 'Namespace')}
      {input('token', 'Token id')}
    </>
  );
  return (
    <>
      <div className="card row">
        {/* One query's graph takes no notice of the other fields. */}
        {options.query === '' && periodFields}
        {input('query', 'One query id')}
        {options.query !== '' && (
          <button type="button" onClick={() => setOptions({ query: '' })}>
            Show all queries
          </button>
        )}
        <button type="button" onClick={profile.retry}>
          Refresh
        </button>
      </div>
      <Loaded of={profile} what="the flame graph" height={320}>
        {({ stacks }) =>
          stacks.length === 0 ? (
            <Empty title="No trace matches">Traces are kept for 15 days.</Empty>
          ) : (
            <ProfileView title={title} stacks={stacks} />
          )
        }
      </Loaded>
    </>
  );
}
