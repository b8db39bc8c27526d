import { knownOptions } from '../base/errors/known-options.js';
import type { Host, Logger } from '../base/host/host.js';
import { warningLogger } from '../base/host/loggers.js';
import { systemHost } from '../base/host/system-host.js';
import { type Backends, systemBackends, type World } from '../storage/backends.js';

export interface WorldOptions {
  /** By default, only failures of background work are reported, as process warnings. */
  readonly logger?: Logger;
  /** @internal Tests replace the disk, the clock and randomness. */
  readonly host?: Host;
  /** @internal */
  readonly backends?: Backends;
}

export const WORLD_OPTIONS = { logger: true, host: false, backends: false };

export function resolveWorld(options: WorldOptions): World {
  const { host = systemHost, logger = warningLogger, backends } = knownOptions(options, WORLD_OPTIONS);
  return { host, logger, backends: backends ?? systemBackends(host, logger) };
}
