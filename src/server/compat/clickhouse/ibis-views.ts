/**
 * To learn the columns of a query, ibis makes a view of it, describes that, and drops it. Such a view is only remembered here, in
 * memory and for one token, and describing it describes its query.
 */

import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';

const NAME = '"?(ibis_clickhouse_metadata_\\w{1,64})"?';
const CREATE = new RegExp(`^CREATE VIEW ${NAME} AS `);
const DESCRIBE = new RegExp(`^DESCRIBE ${NAME}(\\s+FORMAT \\w+)?$`);
const DROP = new RegExp(`^DROP VIEW (?:IF EXISTS )?${NAME}$`);

/** A view lives for milliseconds. If clients fail to drop theirs, the oldest go. */
const VIEWS_MAX = 256;
const QUERY_LENGTH_MAX = 65_536;

export class IbisViews {
  readonly #queries = new Map<string, string>();

  /** The statement to run in place of this one, or undefined if there is nothing left to do. Others come back as they are. */
  translate(tokenId: string, sql: string): string | undefined {
    const created = CREATE.exec(sql);
    if (created !== null) {
      this.#remember(`${tokenId} ${created[1]}`, sql.slice(created[0].length));
      return undefined;
    }
    const [, dropped] = DROP.exec(sql) ?? [];
    if (dropped !== undefined) {
      this.#queries.delete(`${tokenId} ${dropped}`);
      return undefined;
    }
    const [, described, format = ''] = DESCRIBE.exec(sql) ?? [];
    const query = described && this.#queries.get(`${tokenId} ${described}`);
    return query ? `DESCRIBE (${query}\n)${format}` : sql;
  }

  #remember(key: string, query: string): void {
    if (query.length > QUERY_LENGTH_MAX)
      throw new TallyhouseError('too-large', `The query of a view may have ${QUERY_LENGTH_MAX} characters.`);
    this.#queries.set(key, query);
    const [oldest] = this.#queries.keys();
    if (this.#queries.size > VIEWS_MAX) this.#queries.delete(oldest as string);
  }
}
