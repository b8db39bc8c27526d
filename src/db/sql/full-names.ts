/** Names of three parts, as in `default.web.path`. They lose their database, so all that follows the parser knows two parts only. */

import { namespaceOfTable } from './databases.js';
import { type Identifier, INFORMATION_SCHEMA, qualifierOf, type TableExpression } from './syntax.js';

/** A name is read before the FROM that gives it a meaning, so it waits here, and is changed in place. */
export class FullNames {
  readonly #waiting: { parts: Identifier['parts'] }[] = [];

  /** Call it at the start of a SELECT, and give the result to `resolve`. */
  get mark(): number {
    return this.#waiting.length;
  }

  note(name: Identifier): Identifier {
    if (name.parts.length > 2) this.#waiting.push(name);
    return name;
  }

  /** Those of the names since `mark` that are of none of these tables wait on, for the SELECT around. */
  resolve(mark: number, tables: readonly TableExpression[]): void {
    if (this.#waiting.length === mark) return;
    const qualifiers = new Map(tables.map((table) => [fullNameOf(table), qualifierOf(table)]));
    for (const name of this.#waiting.splice(mark)) {
      const [database, table = '', ...column] = name.parts;
      const qualifier = qualifiers.get(findFullName(database, table));
      if (qualifier === undefined) this.#waiting.push(name);
      else name.parts = [qualifier, ...column];
    }
  }
}

/** The `fullNameOf` of the table that is written `database.table`. */
export function findFullName(database: string, table: string): string {
  if (database.toLowerCase() === INFORMATION_SCHEMA)
    return `system.${INFORMATION_SCHEMA}.${table.toLowerCase()}`;
  return database === 'system' ? `system.${table}` : `default.${namespaceOfTable(database, table)}`;
}

export const fullNameOf = (table: TableExpression): string =>
  table.kind === 'table' ? `${table.database ?? 'default'}.${table.name}` : `default.${table.view}`;
