import type { StatementSettings } from '../sql/parse.js';

/** Those of ClickHouse's settings that a query may bring. Whoever takes them from a client must check them. */
export interface QuerySettings extends StatementSettings {
  /** For the statement that gives the result. */
  readonly engine?: Readonly<Record<string, string | number>>;
}

/** What each statement that is run for the query needs, so that all read a time alike. */
export function zoneSettings(timeZone: string | undefined): Record<string, string | number> {
  // The engine knows a cached condition by its text, which means other rows in another zone.
  return timeZone === undefined ? {} : { session_timezone: timeZone, use_query_condition_cache: 0 };
}
