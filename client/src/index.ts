export { type Client, createClient } from './client.js';
export type { DataPoint, Dataset } from './data-point.js';
export type { Drop } from './drops.js';
export { type ErrorDetails, type ErrorType, TallyhouseError } from './error.js';
export type { ClientOptions } from './options.js';
export type { ParameterValue } from './parameters.js';
export type { QueryOptions, QueryResult } from './query.js';
export type { Row } from './row.js';
export type { CloseOptions, FlushResult } from './write-buffer.js';
