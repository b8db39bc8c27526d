import type { ReactNode } from 'react';
import { Segments } from '../../ui/controls.js';
import { Page } from '../../ui/layout.js';
import { PERIOD_SECONDS, PERIODS } from '../../ui/periods.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { PartsScatter } from './parts-scatter.js';
import { Recorders } from './recorders.js';
import { SlowQueries } from './slow-queries.js';

const TABS = { recorders: 'Recorders', parts: 'Against parts', slow: 'Slow queries' };

export function Latency(): ReactNode {
  const [options, setOptions] = useOptions({ tab: 'recorders', period: '6h' });
  const tab = oneOf(TABS, options.tab, 'recorders');
  const period = oneOf(PERIODS, options.period, '6h');
  const actions = (
    <>
      {tab !== 'parts' && (
        <Segments
          label="Period"
          value={period}
          choices={PERIODS}
          onChange={(next) => setOptions({ period: next })}
        />
      )}
      <Segments label="Section" value={tab} choices={TABS} onChange={(next) => setOptions({ tab: next })} />
    </>
  );
  return (
    <Page title="Latency" actions={actions}>
      {tab === 'recorders' && <Recorders seconds={PERIOD_SECONDS[period]} />}
      {tab === 'parts' && <PartsScatter />}
      {tab === 'slow' && <SlowQueries seconds={PERIOD_SECONDS[period]} />}
    </Page>
  );
}
