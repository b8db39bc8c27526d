import { CircleAlert, Square, TriangleAlert } from 'lucide-react';
import { Component, type ReactNode, useEffect, useState } from 'react';
import type { Loading } from '../api/hooks.js';
import { isCancelled, messageOf, TallyhouseError } from '../api/request.js';

/** What to do next, for the kinds of failure whose message does not say so itself. */
const NEXT_STEPS: Readonly<Record<string, string>> = {
  network: 'Check that the server is running, and that this browser can reach it.',
  'unexpected-response': 'Check the proxy in front of the server.',
  forbidden: 'Ask an admin, or sign in with another token.',
  internal: "An admin can find the cause in the server's log.",
  'query-timeout': 'Ask for a shorter period, or for fewer groups.',
  'query-memory': 'Ask for a shorter period, or for fewer groups.',
};

/** A wait longer than this gets a button to end it. */
const CANCEL_AFTER_MS = 1000;

interface ProblemProps {
  /** What failed, or what the failure holds up. */
  readonly title?: string;
  readonly error: unknown;
  readonly onRetry?: () => void;
}

export function Problem({ title, error, onRetry }: ProblemProps): ReactNode {
  if (error === undefined) return null;
  const nextStep = error instanceof TallyhouseError && NEXT_STEPS[error.type];
  return (
    <div className="problem" role="alert">
      <CircleAlert aria-hidden />
      <div>
        {title && <strong>{title}</strong>}
        <span>{messageOf(error)}</span>
        {nextStep && <span className="note">{nextStep}</span>}
      </div>
      {onRetry && (
        <button type="button" onClick={onRetry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** Something that is no failure, but that the reader must not miss. */
export function Notice({ children }: { readonly children: ReactNode }): ReactNode {
  return (
    <div className="problem notice" role="note">
      <TriangleAlert aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Empty({
  title,
  children,
}: {
  readonly title: string;
  readonly children?: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p className="note">{children}</p>}
    </div>
  );
}

export function CancelButton({ onClick }: { readonly onClick: () => void }): ReactNode {
  return (
    <button type="button" onClick={onClick}>
      <Square aria-hidden />
      Cancel
    </button>
  );
}

interface SkeletonProps {
  readonly height?: number;
  readonly onCancel?: () => void;
}

export function Skeleton({ height = 120, onCancel }: SkeletonProps): ReactNode {
  const [isLong, setLong] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLong(true), CANCEL_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);
  return (
    <div className="skeleton" role="status" aria-label="Loading" style={{ height }}>
      {isLong && onCancel && <CancelButton onClick={onCancel} />}
    </div>
  );
}

interface LoadedProps<Data> {
  readonly of: Loading<Data>;
  /** What an error calls it, such as "the drafts". */
  readonly what?: string;
  readonly height?: number;
  readonly children: (data: Data) => ReactNode;
}

/** When a refresh fails, what was last read stays, under the error. */
export function Loaded<Data>({ of, what, height, children }: LoadedProps<Data>): ReactNode {
  const { data, error, retry, cancel } = of;
  const title =
    data === undefined ? `Cannot load ${what}` : `Cannot refresh ${what}, so this may be out of date`;
  return (
    <>
      <Problem title={isCancelled(error) ? undefined : what && title} error={error} onRetry={retry} />
      {data !== undefined
        ? children(data)
        : error === undefined && <Skeleton height={height} onCancel={cancel} />}
    </>
  );
}

/**
 * Keeps the rest of the console working if a page throws, or cannot load because an upgrade has replaced its files.
 */
export class Boundary extends Component<{ readonly children: ReactNode }, { readonly error?: unknown }> {
  override state: { readonly error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error === undefined ? (
      this.props.children
    ) : (
      <Problem title="Cannot show this page" error={error} onRetry={() => location.reload()} />
    );
  }
}
