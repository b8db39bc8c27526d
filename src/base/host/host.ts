/**
 * The world outside the store. Everything that reads the time, draws a random number or touches the
 * data directory does so through a Host, so that a test can turn the clock or cut the power.
 */
export interface Host {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
}

export interface Clock {
  /** Milliseconds since 1970, UTC. */
  now(): number;
  /** Calls `action` once after a delay, unless the returned function is called first. */
  after(delayMs: number, action: () => void): () => void;
  /** The same again and again. It is for measuring, so it does not keep the process alive. */
  every(intervalMs: number, action: () => void): () => void;
  /** Microseconds since some fixed moment. It never goes back. */
  micros(): number;
  /** The processor time that this process has used, in all its threads. */
  cpuMicros(): number;
}

export interface Random {
  bytes(length: number): Buffer;
}

/** Nothing is durable until it is synced: a file's bytes by its own sync, its name by its directory's. */
export interface Disk {
  /** Opens a file for writing in place. `create` fails if the file exists, and makes one that only its owner can read. */
  open(path: string, mode: 'create' | 'existing'): Promise<WritableFile>;
  /** Creates or replaces a file that only its owner can read. */
  write(path: string, data: Uint8Array | readonly Uint8Array[]): Promise<void>;
  read(path: string): Promise<Buffer>;
  /** Fewer bytes if the file ends sooner. */
  readRange(path: string, start: number, length: number): Promise<Buffer>;
  /** A chunk lasts only until the next is asked for. */
  readChunks(path: string): AsyncIterable<Buffer>;
  /** Undefined if there is no such file. */
  sizeOf(path: string): Promise<number | undefined>;
  /** Undefined if there is nothing at the path. */
  identify(path: string): Promise<FileIdentity | undefined>;
  /** Of a file, or of all files under a directory. 0 if there is neither. */
  sizeOfTree(path: string): Promise<number>;
  /** Of the filesystem that holds the path. */
  space(path: string): Promise<Space>;
  /** Whether an existing path is in a systemd service's private /tmp or /var/tmp, which are deleted when it stops. */
  isInPrivateTmp(path: string): Promise<boolean>;
  /** The names in a directory. */
  list(path: string): Promise<string[]>;
  /** Creates a directory and its parents, for their owner alone, unless it is there. */
  makeDirectory(path: string): Promise<void>;
  /**
   * Leaves a file, or a directory with all in it, to its owner alone. It does not look into a directory that is private
   * already. It skips what is not there, what belongs to another user, and a filesystem without permissions.
   */
  makePrivate(path: string): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** Gives a file a second name. */
  link(from: string, to: string): Promise<void>;
  /** Removes a file or a whole directory, if it is there. */
  remove(path: string): Promise<void>;
  syncFile(path: string): Promise<void>;
  syncDirectory(path: string): Promise<void>;
  /** Takes a lock that the system drops when this process dies. Undefined if another holds it. */
  tryLock(path: string): Promise<Lock | undefined>;
}

/** A file or a directory keeps its inode when it is renamed, and a copy gets another. */
export interface FileIdentity {
  /** The host's name. */
  readonly machine: string;
  /** It may change when the filesystem is mounted again. */
  readonly device: string;
  readonly inode: string;
}

export interface Space {
  readonly freeBytes: number;
  readonly totalBytes: number;
}

export interface WritableFile {
  write(data: readonly Uint8Array[], position: number): Promise<void>;
  truncate(length: number): Promise<void>;
  sync(): Promise<void>;
  close(): Promise<void>;
}

export interface Lock {
  release(): Promise<void>;
}

/** Where the store reports what happens in the background. A pino logger fits. */
export interface Logger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
