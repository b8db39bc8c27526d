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
  ScanEye,
  SquareTerminal,
  Sun,
} from 'lucide-react';
import { type ComponentType, lazy, type ReactNode, Suspense } from 'react';
import { Link, Redirect, useLocation } from 'wouter';
import { setToken } from './api/credentials.js';
import { type Caller, useCaller } from './api/hooks.js';
import logo from './logo.svg';
import { Billing } from './pages/billing/billing.js';
import { Latency } from './pages/latency/latency.js';
import { Namespaces } from './pages/namespaces/namespaces.js';
import { Overview } from './pages/overview/overview.js';
import { Profiles } from './pages/profiles/profiles.js';
import { Storage } from './pages/storage.js';
import { Views } from './pages/views/views.js';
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
  readonly isFor: (caller: Caller) => boolean;
}

const isAdmin = ({ admin }: Caller): boolean => admin;
const reads = ({ read }: Caller): boolean => read.length > 0;
/** A token with nothing but `billing` has only its bills. */
const hasRows = ({ read, write }: Caller): boolean => read.length + write.length > 0;
const hasBills = (caller: Caller): boolean => caller.billing || reads(caller);

const SECTIONS: readonly Section[] = [
  { path: '', label: 'Overview', Icon: LayoutDashboard, Content: Overview, isFor: hasRows },
  { path: 'query', label: 'Query', Icon: SquareTerminal, Content: Query, isFor: reads },
  { path: 'namespaces', label: 'Namespaces', Icon: Boxes, Content: Namespaces, isFor: reads },
  { path: 'views', label: 'Views', Icon: ScanEye, Content: Views, isFor: reads },
  { path: 'storage', label: 'Storage', Icon: HardDrive, Content: Storage, isFor: isAdmin },
  { path: 'billing', label: 'Billing', Icon: ReceiptText, Content: Billing, isFor: hasBills },
  { path: 'latency', label: 'Latency', Icon: Activity, Content: Latency, isFor: isAdmin },
  { path: 'profiles', label: 'Flame graphs', Icon: Flame, Content: Profiles, isFor: isAdmin },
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
  const caller = useCaller();
  const [location] = useLocation();
  const isDark = useIsDark();
  const { admin, read, write, index } = caller;
  const sections = SECTIONS.filter(({ isFor }) => isFor(caller));
  if (location === '/' && !hasRows(caller)) return <Redirect to="/billing" replace />;
  const current = sections.find(({ path }) => path === location.split('/')[1]);
  const Content = current?.Content ?? NotFound;
  const scope =
    [[...new Set([...read, ...write])].join(', '), index].filter(Boolean).join(' · ') || 'Billing';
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
