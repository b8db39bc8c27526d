import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { type Sliced, slicedFilter } from '../../../base/jobs/slices.js';
import type { StoreWith } from '../../../storage/interfaces.js';
import { SCRATCH_DIRECTORY } from '../../../storage/parts/part.js';
import { FairCache, type Weighed } from './fair-cache.js';
import { type Derived, dropOutdated } from './origin.js';
import type { Piece } from './pieces.js';
import type { Recipe } from './recipe.js';

const FILES_BYTES_MAX = 256 * 1024 * 1024;
const SHARE_OF_BUDGET = 1 / 100;
const SHAPES_BYTES_MAX = 8 * 1024 * 1024;
/** What each of these costs beside its contents. The weights also bound the number of files, and the memory that lists them. */
const SHAPE_BYTES = 512;
const FILE_BYTES = 16 * 1024;
const PIECE_BYTES = 2048;

export type StateStore = StoreWith<'env' | 'metastore' | 'budget'>;

/** What one tenant has for one shape of query. */
export interface Shape extends Weighed {
  readonly tenant: string;
  readonly key: string;
  readonly kept: Set<KeptStates>;
  bytes: number;
  /** How many runs in a row have had to read most of their rows. */
  misses: number;
  /** Set by its first fill. */
  recipe?: Recipe;
  /** Set if it cannot be split, or its states are not worth their size. */
  isUnfit?: boolean;
}

/** The states of some pieces, merged, in a file. Those of cut pieces are of their cores, and a second file has the edges' rows. */
export interface KeptStates extends Derived {
  readonly shape: Shape;
  readonly pieces: readonly Piece[];
  readonly statesPath: string;
  readonly edgePath: string | undefined;
  /** The cache, while it lists them, and each statement that reads them. The files go with the last. */
  holders: number;
}

/** Aggregate states, in scratch files. Nothing of them outlives the process. */
export class StateCache {
  readonly #store: StateStore;
  readonly #shapes: FairCache<Shape>;
  readonly #kept: FairCache<KeptStates>;
  readonly #removals = new Set<Promise<void>>();

  constructor(store: StateStore) {
    this.#store = store;
    this.#shapes = new FairCache(
      () => SHAPES_BYTES_MAX,
      (shape) => this.empty(shape),
    );
    this.#kept = new FairCache(
      () => Math.min(FILES_BYTES_MAX, SHARE_OF_BUDGET * store.budget.bytes),
      (kept) => {
        kept.shape.kept.delete(kept);
        this.release([kept]);
      },
    );
  }

  get isEmpty(): boolean {
    return this.#kept.isEmpty;
  }

  findShape(tenant: string, key: string): Shape | undefined {
    return this.#shapes.get(tenant, key);
  }

  addShape(tenant: string, key: string): void {
    if (this.findShape(tenant, key) !== undefined) return;
    this.#shapes.set(tenant, key, { tenant, key, kept: new Set(), bytes: SHAPE_BYTES, misses: 0 });
  }

  /** Call it before the shape has any states. */
  setRecipe(shape: Shape, recipe: Recipe): void {
    const { tenant, key } = shape;
    if (this.findShape(tenant, key) !== shape) return;
    this.#shapes.delete(tenant, key);
    shape.recipe = recipe;
    shape.bytes += JSON.stringify(recipe).length;
    this.#shapes.set(tenant, key, shape);
  }

  /** Chooses states for as many of the pieces as it can, the widest first, and none twice. */
  *choose(shape: Shape, pieces: readonly Piece[]): Sliced<{ chosen: KeptStates[]; missing: Piece[] }> {
    const wanted = new Set<string>();
    for (const { id } of pieces) {
      wanted.add(id);
      yield;
    }
    const covered = new Set<string>();
    const chosen: KeptStates[] = [];
    for (const kept of [...shape.kept].sort((a, b) => b.pieces.length - a.pieces.length)) {
      yield;
      if (!kept.pieces.every(({ id }) => wanted.has(id))) continue;
      // Those that wider ones hide count as used too, since they take over when a merge outdates those.
      this.#kept.get(shape.tenant, kept.statesPath);
      if (kept.pieces.some(({ id }) => covered.has(id))) continue;
      chosen.push(kept);
      for (const { id } of kept.pieces) covered.add(id);
    }
    return { chosen, missing: yield* slicedFilter(pieces, ({ id }) => !covered.has(id)) };
  }

  /** Keeps their files until `release`. False, with nothing held, if one has been dropped since it was chosen. */
  hold(all: readonly KeptStates[]): boolean {
    if (!all.every((kept) => kept.shape.kept.has(kept))) return false;
    for (const kept of all) kept.holders++;
    return true;
  }

  release(all: readonly KeptStates[]): void {
    for (const kept of all) if (--kept.holders === 0) this.#remove([kept.statesPath, kept.edgePath]);
  }

  /** Both are in the engine's Native format. The caller holds a snapshot that has the pieces. */
  async add(shape: Shape, pieces: readonly Piece[], states: Buffer, edge?: Buffer): Promise<void> {
    const { env, budget } = this.#store;
    const newPath = (): string =>
      `${SCRATCH_DIRECTORY}/${env.host.random.bytes(12).toString('hex')}.states.gz`;
    // Native has no checksum, and gzip has one that the engine checks. At level 0 it costs no more than that.
    const write = async (path: string, data: Buffer): Promise<void> =>
      env.host.disk.write(join(env.root, path), await promisify(gzip)(data, { level: 0 }));
    const bytes = FILE_BYTES + PIECE_BYTES * pieces.length + states.length + (edge?.length ?? 0);
    if (!budget.fits(bytes)) return;
    const statesPath = newPath();
    const edgePath = edge && newPath();
    const origin = { sections: pieces.map(({ section }) => section), headSeq: Number.POSITIVE_INFINITY };
    const kept = { shape, pieces, statesPath, edgePath, origin, bytes, holders: 1 };
    try {
      await write(statesPath, states);
      if (edge !== undefined) await write(edgePath as string, edge);
      if (this.findShape(shape.tenant, shape.key) !== shape) return;
      kept.holders++;
      shape.kept.add(kept);
      this.#kept.set(shape.tenant, statesPath, kept);
    } finally {
      this.release([kept]);
    }
  }

  empty(shape: Shape): void {
    for (const { statesPath } of shape.kept) this.#kept.delete(shape.tenant, statesPath);
  }

  *dropOutdated(): Sliced {
    // The disk budget may have been lowered.
    this.#kept.shrink();
    yield* dropOutdated(this.#kept, this.#store.metastore.applied);
  }

  clear(): void {
    for (const [tenant, key] of this.#kept.list()) this.#kept.delete(tenant, key);
  }

  /** Resolves once the files that nothing holds are gone. */
  async settle(): Promise<void> {
    await Promise.all(this.#removals);
  }

  /** What stays behind goes at the next start. */
  #remove(paths: readonly (string | undefined)[]): void {
    const { host, root } = this.#store.env;
    for (const path of paths.filter((each) => each !== undefined)) {
      const removal = host.disk.remove(join(root, path)).catch(() => {});
      this.#removals.add(removal);
      void removal.then(() => this.#removals.delete(removal));
    }
  }
}
