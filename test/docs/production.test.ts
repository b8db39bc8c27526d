import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { textOf } from './pages.js';

test('each Prometheus alert has its own entry in the page on production', () => {
  const alerts = parse(textOf('deploy/prometheus-rules.yaml')).groups.flatMap(({ rules }) =>
    rules.map(({ alert }) => alert),
  );
  const entries = [...textOf('docs/production.md').matchAll(/^### (Tallyhouse\w+)\n\n[^#\n]/gm)];
  expect(alerts).toContain('TallyhouseDown');
  expect(entries.map(([, alert]) => alert).sort()).toEqual(alerts.sort());
});
