import type { StatementSettings } from '../sql/parse.js';

export type EngineSettings = Readonly<Record<string, string | number>>;

/** Those of ClickHouse's settings that a query may bring. Whoever takes them from a client must check them. */
export interface QuerySettings extends StatementSettings {
  /** These can change a value. Even those of formats do, as in `toJSONString(timestamp)`. */
  readonly engine?: EngineSettings;
  /** Only for the statement that gives the result. */
  readonly resultLimits?: EngineSettings;
}

/** What each statement that is run for the query needs, so that all compute a value alike. */
export function valueSettings({ engine, timeZone }: QuerySettings): EngineSettings {
  // The engine knows a cached condition by its text, which means other rows in another zone.
  const zone = timeZone !== undefined && { session_timezone: timeZone, use_query_condition_cache: 0 };
  return { ...engine, ...zone };
}
