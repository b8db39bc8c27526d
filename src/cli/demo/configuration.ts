import type { Configuration } from '../../api/index.js';
import { demoBilling } from './billing.js';
import { COLUMNS } from './traffic.js';

export const demoConfiguration = (nowMs: number): Configuration => ({
  namespaces: {
    storefront: { columns: COLUMNS, retention: '90d' },
    payments_api: { columns: COLUMNS, retention: '7y', minRetention: '1y', weight: 2 },
    image_cdn: { columns: COLUMNS, retention: '30d' },
    docs_site: { columns: COLUMNS },
  },
  views: {
    server_errors: {
      sql: 'SELECT timestamp, customer, path FROM storefront WHERE status >= 500',
      description: 'Requests to the shop that failed',
    },
  },
  ...demoBilling(nowMs),
  alerts: {
    'server-errors': {
      kind: 'sql',
      sql: 'SELECT path AS key, count() AS errors FROM payments_api WHERE status >= 500 AND timestamp > now() - INTERVAL 2 DAY GROUP BY key HAVING errors >= 5',
    },
  },
});
