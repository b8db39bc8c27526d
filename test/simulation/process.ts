import { recordingLogger } from '../support/store.js';
import { simulatedBackends } from './backends.js';
import { systemError } from './disk.js';

const never = new Promise(() => {});
const inodes = new WeakMap();
let lastInode = 0;

function identityOf(node) {
  if (node === undefined) return undefined;
  if (!inodes.has(node)) inodes.set(node, String(++lastInode));
  return { machine: 'simulated', device: '1', inode: inodes.get(node) };
}

/**
 * One run of the program on the simulated disk. Each call takes a random time. After its death no call
 * returns and no timer fires.
 */
export class SimulatedProcess {
  /** The number of a call on the disk, from now on, in which it dies, or which fails. */
  diesIn = Number.POSITIVE_INFINITY;
  failsIn = Number.POSITIVE_INFINITY;
  /** With this, only syncs count towards those. */
  countsOnlySyncs = false;
  isAlive = true;
  hasFailed = false;
  #machine;
  #announceDeath;

  constructor(machine) {
    const { scheduler, random } = machine;
    this.#machine = machine;
    this.death = new Promise((resolve) => {
      this.#announceDeath = resolve;
    });
    const host = {
      disk: this.#disk(),
      clock: {
        now: () => scheduler.now,
        micros: () => 1000 * scheduler.now,
        cpuMicros: () => 0,
        every: () => () => {},
        after: (delayMs, action) => scheduler.after(Math.ceil(delayMs), () => this.isAlive && action()),
      },
      random: {
        bytes: (length) => Buffer.alloc(length, Buffer.from(random.times(16, 16, () => random.int(0, 255)))),
      },
    };
    this.world = { host, logger: recordingLogger(), backends: simulatedBackends(host, machine, this) };
  }

  die() {
    this.isAlive = false;
    this.#announceDeath();
  }

  /** Whether the line of the source that asks for a sync is the one that this run goes without. */
  skipsSync() {
    const { skippedSite } = this.#machine;
    return skippedSite !== undefined && new Error().stack.split('\n')[3].includes(`/${skippedSite}:`);
  }

  /** `halfway` does what a call that is cut short may have done. */
  async #call(effect, { halfway = () => {}, codes = ['EIO'], isSync = false } = {}) {
    const { scheduler, random } = this.#machine;
    await scheduler.sleep(random.pick([0, 1, 1, 2, 9]));
    if (!this.isAlive) return never;
    const counts = isSync || !this.countsOnlySyncs;
    if (counts && --this.diesIn === 0) {
      try {
        if (!isSync) halfway();
      } catch {}
      this.die();
      return never;
    }
    if (counts && --this.failsIn === 0) {
      this.hasFailed = true;
      halfway();
      throw systemError(random.pick(codes));
    }
    return effect();
  }

  /** One that is skipped takes the same turn, so the run is the same until the difference matters. */
  #sync(find, isSkipped) {
    const halfway = () => {
      const node = find();
      if (Buffer.isBuffer(node.visible)) node.settle(() => this.#machine.random.chance(0.3));
    };
    return this.#call(() => isSkipped || find().settle(() => true), { halfway, isSync: true });
  }

  #write(find, position, bytes) {
    const { disk, random } = this.#machine;
    const halfway = () => disk.write(find(), position, bytes.subarray(0, random.int(0, 1.3 * bytes.length)));
    return this.#call(() => disk.write(find(), position, bytes), { halfway, codes: ['EIO', 'ENOSPC'] });
  }

  #disk() {
    const { disk } = this.#machine;
    const creating = { codes: ['EIO', 'ENOSPC'] };
    const read = (path) => this.#call(() => Buffer.from(disk.get(path).visible));
    const emptied = (path) => {
      const file = disk.find(path) ?? disk.create(path);
      file.truncate(0);
      return file;
    };
    const handle = (file) => ({
      write: (pieces, position) => this.#write(() => file, position, Buffer.concat(pieces)),
      truncate: (length) => this.#call(() => file.truncate(length)),
      sync: () => this.#sync(() => file, this.skipsSync()),
      close: async () => {},
    });
    const sync = (path) => this.#sync(() => disk.get(path), this.skipsSync());
    return this.#traced({
      open: (path, mode) =>
        this.#call(() => handle(mode === 'create' ? disk.create(path) : disk.get(path)), creating),
      write: (path, bytes) => this.#write(() => emptied(path), 0, Buffer.concat([bytes].flat())),
      read,
      readRange: async (path, start, length) => (await read(path)).subarray(start, start + length),
      async *readChunks(path) {
        yield await read(path);
      },
      sizeOf: (path) => this.#call(() => disk.sizeOf(path)),
      isInPrivateTmp: async () => false,
      identify: async (path) => identityOf(disk.find(path)),
      sizeOfTree: (path) => this.#call(() => disk.sizeOfTree(path)),
      space: () => this.#call(() => disk.space),
      list: (path) => this.#call(() => disk.list(path)),
      makeDirectory: (path) => this.#call(() => disk.makeDirectory(path), creating),
      makePrivate: async () => {},
      rename: (from, to) => this.#call(() => disk.rename(from, to)),
      link: (from, to) => this.#call(() => void disk.link(disk.get(from), to), { codes: ['EIO', 'EXDEV'] }),
      remove: (path) => this.#call(() => disk.remove(path)),
      syncFile: sync,
      syncDirectory: sync,
      tryLock: () => this.#call(() => ({ release: async () => {} })),
    });
  }

  #traced(calls, path = '') {
    const { trace } = this.#machine;
    if (trace === undefined) return calls;
    const traced = Object.entries(calls).map(([name, call]) => [
      name,
      (...args) => {
        trace.push([name, path, ...args.filter((arg) => typeof arg === 'string')].filter(Boolean).join(' '));
        return name === 'open' ? call(...args).then((file) => this.#traced(file, args[0])) : call(...args);
      },
    ]);
    return Object.fromEntries(traced);
  }
}
