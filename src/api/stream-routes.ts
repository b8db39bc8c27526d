/** The routes outside the table of operations, whose bodies or answers are streams of rows. */

export const WRITE_ROUTE = 'POST /v1/events';
export const NAMESPACE_WRITE_ROUTE = 'POST /v1/namespaces/{namespace}/events';
export const SQL_ROUTE = 'POST /v1/sql';

/** The start of the URL's options that give a query's parameters. */
export const PARAMETER_PREFIX = 'param_';
