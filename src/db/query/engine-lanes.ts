/**
 * Where a query runs. Tenants share one engine process for quick queries, and no answer starts to leave it before it
 * is whole, so its death loses nothing. All else runs in a process that its tenant has to itself meanwhile, and that
 * gives way to the shared one. So a flood slows others little, and a kill fails nobody else.
 */

import type { Engine, RunOptions } from '../../base/engine/engine.js';
import { EngineLost } from '../../base/engine/engine-error.js';
import type { Cost } from '../../base/engine/protocol.js';
import type { Output } from '../../base/engine/statement.js';
import { PIECE_BYTES } from '../../base/engine/statement.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import type { Ticket } from '../../base/jobs/fair-queue.js';

const QUICK_MS_MAX = 250;
/** Past the first, a query is tried in the shared lane only to spare its tenant the start of a process. */
const LIGHT_ROWS_MAX = 250_000;
const QUICK_ROWS_MAX = 4_000_000;
/**
 * A tenant's load is its processor time in the engine and on planning threads, forgotten at this pace. Waiting is not counted, or a victim
 * of a flood would turn heavy. One client that asks without a pause stays light.
 */
const LOAD_MEMORY_MS = 2000;
const HEAVY_LOAD_MS = 1.2 * LOAD_MEMORY_MS;
/** While such a query runs, and for some seconds after, its tenant's next ones are not tried in the shared lane. */
const SLOW_MS = 1000;
const IDLE_MS_MAX = 60_000;

export type Lane = 'shared' | 'own';

/** The query must start again, in its tenant's own lane. None of its answer has left. */
export class TooHeavy extends Error {}

type Statement = Parameters<Engine['select']>;

interface OwnEngine {
  readonly engine: Engine;
  /** The last that it served. */
  tenant: string;
  /** In order of start. */
  readonly statements: Set<{ readonly startMs: number }>;
  cancelRetirement: () => void;
}

export class EngineLanes {
  readonly #shared: Engine;
  readonly #newEngine: () => Engine;
  readonly #clock: Clock;
  readonly #own = new Set<OwnEngine>();
  readonly #retiring = new Set<Promise<void>>();
  /** The tenant that was active last is at the end. */
  readonly #loads = new Map<string, { readonly ms: number; readonly atMs: number }>();
  /** The tenants that have a large query in the shared lane. */
  readonly #large = new Set<string>();

  constructor(shared: Engine, newEngine: () => Engine, clock: Clock) {
    this.#shared = shared;
    this.#newEngine = newEngine;
    this.#clock = clock;
  }

  laneOf({ tenant, leavesRoom }: Ticket): Lane {
    const [oldest] = [...this.#own].find((own) => own.tenant === tenant)?.statements ?? [];
    const isHeavy =
      this.#loadOf(tenant) > HEAVY_LOAD_MS ||
      (oldest !== undefined && this.#nowMs - oldest.startMs > SLOW_MS);
    return leavesRoom && isHeavy ? 'own' : 'shared';
  }

  /** Throws TooHeavy, or lets a query of so many rows stay in its lane until the result is called. */
  admit({ tenant, leavesRoom, lane }: Ticket, rows: number): () => void {
    if (!leavesRoom || lane !== 'shared' || rows <= LIGHT_ROWS_MAX) return () => {};
    const hasProcess = [...this.#own].some((own) => own.tenant === tenant || own.statements.size === 0);
    if (rows > QUICK_ROWS_MAX || hasProcess || this.#large.has(tenant)) throw new TooHeavy();
    this.#large.add(tenant);
    return () => void this.#large.delete(tenant);
  }

  /** In the shared lane its statements may fail with TooHeavy. */
  engineFor({ tenant, leavesRoom }: Ticket, lane: Lane): Pick<Engine, 'select'> {
    if (!leavesRoom) return this.#shared;
    return {
      select: async (sql, format, output, given = {}) => {
        if (lane === 'shared') await this.#shared.start();
        const start = this.#nowMs;
        let cpuMs: number | undefined;
        const onCost = (cost: Cost): void => {
          cpuMs = cost.cpuMicros / 1000;
          given.onCost?.(cost);
        };
        const statement: Statement = [sql, format, output, { ...given, onCost }];
        try {
          await (lane === 'shared'
            ? this.#selectQuickly(...statement)
            : this.#selectAlone(tenant, statement));
        } finally {
          // A statement that died with its process reports no cost.
          this.addLoad(tenant, cpuMs ?? this.#nowMs - start);
        }
      },
    };
  }

  async close(): Promise<void> {
    for (const own of this.#own) this.#retire(own);
    await Promise.all([this.#shared.close(), ...this.#retiring]);
  }

  async #selectQuickly(sql: string, format: string, output: Output, options: RunOptions = {}): Promise<void> {
    const { signal } = options;
    const attempt = new AbortController();
    const stop = (): void => attempt.abort(signal?.aborted ? signal.reason : new TooHeavy());
    const cancelTimer = this.#clock.after(QUICK_MS_MAX, stop);
    signal?.addEventListener('abort', stop);
    let whole: Buffer | undefined;
    try {
      signal?.throwIfAborted();
      const hold: Output = (piece) => {
        if (whole !== undefined || piece.length > PIECE_BYTES / 2) stop();
        whole = piece;
        return undefined;
      };
      await this.#shared.select(sql, format, hold, { ...options, signal: attempt.signal });
    } catch (error) {
      throw error instanceof TallyhouseError && error.cause instanceof EngineLost ? new TooHeavy() : error;
    } finally {
      cancelTimer();
      signal?.removeEventListener('abort', stop);
    }
    if (whole !== undefined) void output(whole);
  }

  async #selectAlone(tenant: string, statement: Statement): Promise<void> {
    const all = [...this.#own];
    const own = all.find((each) => each.tenant === tenant) ??
      all.find((each) => each.statements.size === 0) ?? {
        engine: this.#newEngine(),
        tenant,
        statements: new Set(),
        cancelRetirement() {},
      };
    this.#own.add(own);
    own.cancelRetirement();
    own.tenant = tenant;
    const running = { startMs: this.#nowMs };
    own.statements.add(running);
    try {
      await own.engine.select(...statement);
    } finally {
      own.statements.delete(running);
      if (own.statements.size === 0 && this.#own.has(own))
        own.cancelRetirement = this.#clock.after(IDLE_MS_MAX, () => this.#retire(own));
    }
  }

  #retire(own: OwnEngine): void {
    own.cancelRetirement();
    this.#own.delete(own);
    const closing = own.engine.close().finally(() => this.#retiring.delete(closing));
    this.#retiring.add(closing);
  }

  get #nowMs(): number {
    return this.#clock.micros() / 1000;
  }

  #loadOf(tenant: string): number {
    const { ms = 0, atMs = 0 } = this.#loads.get(tenant) ?? {};
    return ms && ms * Math.exp((atMs - this.#nowMs) / LOAD_MEMORY_MS);
  }

  /** Counts processor time that was spent for the tenant. */
  addLoad(tenant: string, spentMs: number): void {
    const ms = Math.max(this.#loadOf(tenant) + spentMs, spentMs > SLOW_MS ? 4 * HEAVY_LOAD_MS : 0);
    this.#loads.delete(tenant);
    for (const other of this.#loads.keys()) {
      if (this.#loadOf(other) >= 1) break;
      this.#loads.delete(other);
    }
    this.#loads.set(tenant, { ms, atMs: this.#nowMs });
  }
}
