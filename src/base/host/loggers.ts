import { inspect } from 'node:util';
import type { Logger } from './host.js';

export const silentLogger: Logger = { info() {}, warn() {}, error() {} };

/** A library should be quiet, but not about a flush that keeps failing. */
export const warningLogger: Logger = {
  ...silentLogger,
  error(fields: object, message: string): void {
    process.emitWarning(message, { type: 'TallyhouseWarning', detail: inspect(fields) });
  },
};
