import { CircleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import type { Loading } from '../api/hooks.js';
import { messageOf } from '../api/request.js';

export function Problem({
  error,
  onRetry,
}: {
  readonly error: unknown;
  readonly onRetry?: () => void;
}): ReactNode {
  if (error === undefined) return null;
  return (
    <div className="problem" role="alert">
      <CircleAlert aria-hidden />
      <span>{messageOf(error)}</span>
      {onRetry && (
        <button type="button" onClick={onRetry}>
          Try again
        </button>
      )}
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

export function Skeleton({ height = 120 }: { readonly height?: number }): ReactNode {
  return <div className="skeleton" role="status" aria-label="Loading" style={{ height }} />;
}

interface LoadedProps<Data> {
  readonly of: Loading<Data>;
  readonly height?: number;
  readonly children: (data: Data) => ReactNode;
}

/** When a refresh fails, what was last read stays, under the error. */
export function Loaded<Data>({
  of: { data, error, mutate },
  height,
  children,
}: LoadedProps<Data>): ReactNode {
  return (
    <>
      <Problem error={error} onRetry={() => void mutate()} />
      {data !== undefined ? children(data) : error === undefined && <Skeleton height={height} />}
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
      <Problem error={error} onRetry={() => location.reload()} />
    );
  }
}
