import type { Engine } from '../../base/engine/engine.js';
import type { Output } from '../../base/engine/output.js';
import type { Cost } from '../../base/engine/protocol.js';
import type { ErrorType } from '../../base/errors/tallyhouse-error.js';
import type { Host } from '../../base/host/host.js';
import type { Instruments } from '../../base/observe/instruments.js';
import { Trace } from '../../base/observe/trace.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { QUERIES_COLUMNS, RowOf } from '../../storage/state/system-namespaces.js';
import { normalizeSql } from '../sql/normalize.js';

const NAMESPACES_LISTED_MAX = 16;

export type QueryRow = RowOf<typeof QUERIES_COLUMNS>;

/** Where the rows of `_queries` go. */
export interface QueryLog {
  readonly isOn: boolean;
  add(row: QueryRow): void;
  /** Resolves once the rows so far are stored, or given up. */
  settle(): Promise<void>;
}

/** `disk` is the writing of head rows for the engine, `client` the wait for a slow reader, `attached` that for an upstream server, and `bucket` that for parts. */
type Step = 'parse' | 'queue' | 'plan' | 'disk' | 'engine' | 'client' | 'attached' | 'bucket';

/** What `_queries` records of one table that a query reads. */
interface TracedScan {
  readonly namespaces: readonly Namespace[];
  readonly head: { countRows(): number };
}

/** What a query takes from earlier ones, and how many of its parts it need not read for that. */
export interface Reused {
  readonly what: 'answer' | 'states';
  readonly parts: number;
}

/** What one query did, and where its time went. */
export class QueryTrace {
  readonly id: string;
  readonly steps: Trace<Step>;
  partsRead = 0;
  partsStored = 0;
  reused: Reused | undefined;
  readonly startedAt: number;
  #scans: readonly TracedScan[] = [];
  #resultBytes = 0;
  #cost = { micros: 0, cpuMicros: 0 };

  constructor({ clock, random }: Host) {
    this.steps = new Trace(clock, 'parse');
    this.id = random.bytes(8).toString('hex');
    this.startedAt = clock.now();
  }

  get resultBytes(): number {
    return this.#resultBytes;
  }

  noteScans(scans: readonly TracedScan[], partsRead: number): void {
    this.#scans = scans;
    this.partsRead = partsRead;
  }

  /** Wraps an engine, so that the time and cost of its statements count toward this query. */
  around(engine: Pick<Engine, 'select'>): Pick<Engine, 'select'> {
    const onCost = ({ micros, cpuMicros }: Cost): void => {
      this.#cost = { micros: this.#cost.micros + micros, cpuMicros: this.#cost.cpuMicros + cpuMicros };
    };
    return {
      select: (sql, format, output, options) =>
        this.steps.during('engine', () => engine.select(sql, format, output, { ...options, onCost })),
    };
  }

  counting(output: Output): Output {
    return (piece) => {
      this.#resultBytes += piece.length;
      const room = output(piece);
      return room && this.steps.during('client', () => room);
    };
  }

  /** Records the stages that the query reached. */
  finish({ stages }: Instruments): void {
    const { steps } = this;
    steps.enter('parse');
    stages.query.record(steps.totalMicros);
    for (const stage of ['parse', 'queue', 'plan', 'engine'] as const) {
      if (steps.wallMicros(stage) > 0) stages[stage].record(steps.wallMicros(stage));
    }
  }

  row(sql: string, token: string, outcome: ErrorType | 'ok'): QueryRow {
    const ms = (micros: number): number => Math.round(micros) / 1000;
    const wall = (step: Step): number => this.steps.wallMicros(step);
    // The engine's own clock also runs while it waits for the client.
    const engineMicros = Math.min(wall('engine'), Math.max(0, this.#cost.micros - wall('client')));
    const names = [
      ...new Set(this.#scans.flatMap(({ namespaces }) => namespaces.slice(0, NAMESPACES_LISTED_MAX + 1))),
    ].map(({ name }) => name);
    return {
      timestamp: this.startedAt,
      query_id: this.id,
      token,
      namespaces: [
        ...names.slice(0, NAMESPACES_LISTED_MAX),
        ...(names.length > NAMESPACES_LISTED_MAX ? ['…'] : []),
      ].join(),
      sql: normalizeSql(sql),
      outcome,
      reused: this.reused?.what ?? '',
      duration_ms: ms(this.steps.totalMicros),
      parts_read: this.partsRead,
      parts_stored: this.partsStored,
      parts_reused: this.reused?.parts ?? 0,
      head_rows: this.#scans.reduce((sum, scan) => sum + scan.head.countRows(), 0),
      result_bytes: this.#resultBytes,
      parse_ms: ms(wall('parse')),
      parse_cpu_ms: ms(this.steps.cpuMicros('parse')),
      plan_ms: ms(wall('plan')),
      plan_cpu_ms: ms(this.steps.cpuMicros('plan')),
      engine_ms: ms(engineMicros),
      engine_cpu_ms: ms(this.#cost.cpuMicros),
      queue_wait_ms: ms(wall('queue')),
      disk_wait_ms: ms(wall('disk')),
      engine_wait_ms: ms(wall('engine') - engineMicros),
      client_wait_ms: ms(wall('client')),
      attached_wait_ms: ms(wall('attached')),
      bucket_wait_ms: ms(wall('bucket')),
    };
  }
}
