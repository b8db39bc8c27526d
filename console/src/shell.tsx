import {
  Activity,
  Boxes,
  Flame,
  HardDrive,
  LayoutDashboard,
  LogOut,
  type LucideIcon,
  Moon,
  ReceiptText,
  SquareTerminal,
  Sun,
} from 'lucide-react';
import { type ComponentType, lazy, type ReactNode, Suspense } from 'react';
import { Link, useLocation } from 'wouter';
import { setToken } from './api/credentials.js';
import { useCaller } from './api/hooks.js';
import logo from './logo.svg';
import { Billing } from './pages/billing/billing.js';
import { Latency } from './pages/latency/latency.js';
import { Namespaces } from './pages/namespaces/namespaces.js';
import { Overview } from './pages/overview/overview.js';
import { Profiles } from './pages/profiles/profiles.js';
import { Storage } from './pages/storage.js';
import { Page } from './ui/layout.js';
import { Boundary, Empty, Skeleton } from './ui/states.js';
import { switchTheme, useIsDark } from './ui/theme.js';

/** Loaded on demand, since the SQL editor is half of the console's code. */
const Query = lazy(async () => ({ default: (await import('./pages/query/query.js')).Query }));

interface Section {
  readonly path: string;
  readonly label: string;
  readonly Icon: LucideIcon;
  readonly Content: ComponentType;
  readonly isForAdmins?: boolean;
}

const SECTIONS: readonly Section[] = [
  { path: '', label: 'Overview', Icon: LayoutDashboard, Content: Overview },
  { path: 'query', label: 'Query', Icon: SquareTerminal, Content: Query },
  { path: 'namespaces', label: 'Namespaces', Icon: Boxes, Content: Namespaces },
  { path: 'storage', label: 'Storage', Icon: HardDrive, Content: Storage, isForAdmins: true },
  { path: 'billing', label: 'Billing', Icon: ReceiptText, Content: Billing },
  { path: 'latency', label: 'Latency', Icon: Activity, Content: Latency, isForAdmins: true },
  { path: 'profiles', label: 'Flame graphs', Icon: Flame, Content: Profiles, isForAdmins: true },
];

function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Empty title="This token has no such page">
        <Link href="/">Go to the overview</Link>
      </Empty>
    </Page>
  );
}

export function Shell(): ReactNode {
  const [{ admin, read, write, index }, [location], isDark] = [useCaller(), useLocation(), useIsDark()];
  const sections = SECTIONS.filter(({ isForAdmins }) => admin || !isForAdmins);
  const current = sections.find(({ path }) => path === location.split('/')[1]);
  const Content = current?.Content ?? NotFound;
  const scope = [...new Set([...read, ...write])].join(', ') + (index === null ? '' : ` · ${index}`);
  return (
    <div className="shell">
      <button type="button" className="skip" onClick={() => document.querySelector('main')?.focus()}>
        Skip to the content
      </button>
      <header className="side">
        <Link href="/" className="brand">
          <img src={logo} alt="" width={26} height={26} />
          Tallyhouse
        </Link>
        <nav aria-label="Pages">
          {sections.map(({ path, label, Icon }) => (
            <Link key={path} href={`/${path}`} aria-current={path === current?.path ? 'page' : undefined}>
              <Icon aria-hidden />
              {label}
            </Link>
          ))}
        </nav>
        <div className="caller">
          <span className="clipped note" title={scope}>
            {admin ? 'Admin' : scope}
          </span>
          <button
            type="button"
            className="quiet"
            aria-label={isDark ? 'Use the light theme' : 'Use the dark theme'}
            onClick={switchTheme}
          >
            {isDark ? <Sun aria-hidden /> : <Moon aria-hidden />}
          </button>
          <button
            type="button"
            className="quiet"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => setToken(null)}
          >
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main tabIndex={-1}>
        <Boundary key={location}>
          <Suspense fallback={<Skeleton height={320} />}>
            <Content />
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}
