import type { ReactNode } from 'react';
import { LIVE_MS, useAnswer, useCaller } from '../../api/hooks.js';
import { useNamespaceNames } from '../../api/schema.js';
import { Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { FirstEvent } from './first-event.js';
import { Health } from './health.js';
import { StoreActivity, StoreFigures } from './store-activity.js';
import { TenantOverview } from './tenant-overview.js';

const WAITING_MS = 2000;

function AdminOverview(): ReactNode {
  const stats = useAnswer('GET /v1/stats', {}, (latest) => (latest?.rows === 0 ? WAITING_MS : LIVE_MS));
  return (
    <Loaded of={stats} what="the store's counts" height={420}>
      {(counts) =>
        counts.rows === 0 ? (
          <FirstEvent />
        ) : (
          <>
            <StoreFigures stats={counts} />
            <StoreActivity />
            <Health />
          </>
        )
      }
    </Loaded>
  );
}

function OwnOverview(): ReactNode {
  const tables = useNamespaceNames((latest) => (latest?.length === 0 ? WAITING_MS : 0));
  return (
    <Loaded of={tables} what="the list of namespaces" height={420}>
      {({ length }) => (length === 0 ? <FirstEvent /> : <TenantOverview />)}
    </Loaded>
  );
}

export function Overview(): ReactNode {
  const { admin, read } = useCaller();
  // A token that only writes would never see its rows arrive, so there is nothing to wait for.
  const own = read.length === 0 ? <FirstEvent /> : <OwnOverview />;
  return (
    <Page title="Overview" note="Times are in UTC.">
      {admin ? <AdminOverview /> : own}
    </Page>
  );
}
