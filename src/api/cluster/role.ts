import type { Host, Logger } from '../../base/host/host.js';
import type { Backends } from '../../storage/backends.js';
import type { ObjectStore } from '../../storage/bucket/object-store.js';
import type { JetStream } from '../../storage/log/jet-stream.js';
import type { Replication } from '../../storage/replication.js';
import type { Tallyhouse } from '../open.js';

/** How long a request waits for a leader. */
export const VISIT_MS_MAX = 15_000;

/** What a node has, whatever its role. */
export interface Member {
  readonly host: Host;
  readonly logger: Logger;
  readonly backends: Backends;
  readonly root: string;
  /** Where the other nodes reach it. */
  readonly url: string;
  readonly stream: JetStream;
  readonly objects: ObjectStore;
  /** Aborted when the node closes. */
  readonly signal: AbortSignal;
  open(replication: Replication): Promise<Tallyhouse>;
}

export interface LeaderPlace {
  readonly url: string;
  /** Aborted once that node is known to lead no more. */
  readonly signal: AbortSignal;
}

/** A store that has everything that was acknowledged, on any node, before the visit began. */
export interface Visit {
  readonly store: Tallyhouse;
  /** Absent on the leader itself. */
  readonly leader?: LeaderPlace;
}

export interface Role {
  readonly name: 'leader' | 'follower';
  readonly store: Tallyhouse;
  /** As far as this node knows. */
  readonly leaderUrl: string | undefined;
  /** Undefined if no leader has confirmed that the store is up to date. */
  visit(signal: AbortSignal): Promise<Visit | undefined>;
}
