/** Finds the places where a query names one column of some of its tables. */

import type { Budget } from './budget.js';
import { firstSelectOf, hasName, type Outline, type Reference, type Scope, type Source } from './outline.js';
import type { Identifier, TableName } from './syntax.js';

export interface ColumnReference {
  readonly identifier: Identifier;
  /** The table's name before it, if there is one. */
  readonly qualifier: string | undefined;
  /** Whether it stands alone in a SELECT list, and so names a column of the result. */
  readonly isResult: boolean;
}

export function findColumnReferences(
  outline: Outline,
  tables: ReadonlySet<TableName>,
  name: string,
  budget: Budget,
): ColumnReference[] {
  budget.spend(outline.identifiers.length);

  /** Whether a source is one of the tables, or passes on the column of one with `*`. */
  function hasColumn({ table, query }: Source): boolean {
    if (query === undefined) return tables.has(table as TableName);
    const { select, sources } = outline.scopes.get(firstSelectOf(query)) as Scope;
    budget.spend(select.items.length * (1 + sources.length));
    return select.items.some(
      (item) =>
        item.kind === 'star' &&
        !item.except.includes(name) &&
        sources.some(
          (source) => (item.qualifier ?? source.qualifier) === source.qualifier && hasColumn(source),
        ),
    );
  }

  function resolve({ node, scope: own, inAliases }: Reference<Identifier>): ColumnReference[] {
    const isBare = node.parts.join('.') === name;
    if (!isBare && node.parts.slice(1).join('.') !== name) return [];
    const qualifier = isBare ? undefined : node.parts[0];
    for (let scope: Scope | undefined = own; scope !== undefined; scope = scope.parent) {
      if (isBare && scope.aliases.has(name) && (scope !== own || !hasName(inAliases, name))) return [];
      const sources = scope.sources.filter((source) => isBare || source.qualifier === qualifier);
      if (sources.some(hasColumn))
        return [{ identifier: node, qualifier, isResult: own.select.items.includes(node) }];
      if (sources.length > 0) return [];
    }
    return [];
  }

  return outline.identifiers.flatMap(resolve);
}
