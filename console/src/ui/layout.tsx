import { type ReactNode, useEffect } from 'react';

interface Titled {
  readonly title: string;
  readonly note?: ReactNode;
  readonly actions?: ReactNode;
  readonly children?: ReactNode;
}

export function Page({ title, note, actions, children }: Titled): ReactNode {
  useEffect(() => {
    document.title = `${title} · Tallyhouse`;
  }, [title]);
  return (
    <>
      <header className="heading">
        <div>
          <h1>{title}</h1>
          {note && <p className="note">{note}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({ title, note, actions, children }: Titled): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <div className="heading">
        <div>
          <h2>{title}</h2>
          {note && <p className="note">{note}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

export type Tone = 'good' | 'warn' | 'bad';

interface FigureProps {
  readonly label: string;
  /** Undefined while it is loading. */
  readonly value: string | undefined;
  readonly note?: ReactNode;
  readonly tone?: Tone;
}

export function Figure({ label, value, note, tone }: FigureProps): ReactNode {
  return (
    <div className="figure">
      <dt>{label}</dt>
      <dd className={`value ${tone ?? ''}`}>{value ?? '…'}</dd>
      <dd className="note">{note}</dd>
    </div>
  );
}

export function Badge({ tone, children }: { readonly tone?: Tone; readonly children: ReactNode }): ReactNode {
  return <span className={`badge ${tone ?? ''}`}>{children}</span>;
}

interface BarProps {
  /** Shares of the whole width, from the left. */
  readonly parts: readonly { readonly share: number; readonly color?: string; readonly label?: string }[];
  readonly mark?: number;
}

/** Only a picture: the figures that it shows must also stand beside it. */
export function Bar({ parts, mark }: BarProps): ReactNode {
  const width = (share: number): string => `${100 * Math.max(0, Math.min(share || 0, 1))}%`;
  return (
    <span className="bar" aria-hidden>
      {parts.map(({ share, color, label }) => (
        <span key={label ?? ''} title={label} style={{ width: width(share), background: color }} />
      ))}
      {mark !== undefined && <i style={{ left: width(mark) }} />}
    </span>
  );
}

export function Swatch({
  color,
  isDashed,
}: {
  readonly color: string;
  readonly isDashed?: boolean;
}): ReactNode {
  return <span className={isDashed ? 'swatch dashed' : 'swatch'} style={{ color }} />;
}
