import type { Log } from './log/log.js';

/** The store of the node that admits, appends and runs the jobs. */
export interface Leading {
  readonly role: 'leader';
  readonly term: string;
  /** Where the other nodes reach this one. */
  readonly url: string;
  /** The log whose entries reach the other nodes first, and then `local`. */
  replicating(local: Log): Log;
  /** Fails unless no other node had taken the lead at the time of the call. */
  confirm(): Promise<void>;
  /** The latest backup in the bucket names no part that was replaced up to this index. */
  backedUpIndex(): number;
  /** Neither the stream nor that backup has an entry up to this index. */
  forgottenThrough(): number;
}

/** The store of a node that only applies the leader's entries, and answers queries. */
export interface Following {
  readonly role: 'follower';
  /** Has the leader log an entry with nothing but rows of system tables. */
  relay(entry: Buffer): Promise<void>;
}

export type Replication = Leading | Following;
