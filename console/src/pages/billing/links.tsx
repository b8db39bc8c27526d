import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { path } from '../../api/request.js';
import { Clipped } from '../../ui/table.js';

interface Named {
  readonly subject: string;
  readonly name: string | null;
}

/** A customer's name and its subject, since people know it by either. */
export function CustomerLink({ subject, name }: Named): ReactNode {
  return (
    <Link className="customer" href={path`/billing?customer=${subject}`}>
      <Clipped text={name ?? subject} />
      {name !== null && (
        <span className="note">
          {' '}
          <Clipped text={subject} />
        </span>
      )}
    </Link>
  );
}

export function StatementLink({
  number,
  children,
}: {
  readonly number: number;
  readonly children?: ReactNode;
}): ReactNode {
  return <Link href={path`/billing?statement=${number}`}>{children ?? number}</Link>;
}

export function PlanLink({ name }: { readonly name: string }): ReactNode {
  return (
    <Link href={path`/billing?tab=plans&plan=${name}`}>
      <Clipped text={name} />
    </Link>
  );
}
