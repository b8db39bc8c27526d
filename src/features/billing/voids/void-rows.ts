/**
 * A void takes rows back. It writes their parts anew without them, and rollups that cancel what the meters have counted
 * of them. One entry commits both, so a crash leaves all of it or none, and no later query has anything to filter. A dry
 * run writes the same, prices the state that it would lead to, and discards it.
 */

import { EngineError } from '../../../base/engine/engine-error.js';
import { quoteName } from '../../../base/engine/quote.js';
import { invalidField } from '../../../base/errors/checked-object.js';
import { hasType, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../../base/errors/wording.js';
import { DAY_MS, dateOf } from '../../../base/model/time.js';
import type { Actor } from '../../../db/access/actor.js';
import { reasonOf, type SystemReader } from '../../../db/query/system-reader.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import type { CompactedStore } from '../../../storage/compaction/rewriter.js';
import { DEFAULT_DEDUP_WINDOW_MS } from '../../../storage/dedup/entry-marks.js';
import { ID_HASHES_SQL, selectFromSections } from '../../../storage/dedup/rebuild-marks.js';
import { type Snapshot, type StoreWith, withSnapshot } from '../../../storage/interfaces.js';
import { type PartRecord, partOfRecord, rowsIn } from '../../../storage/parts/part.js';
import { applyEntry } from '../../../storage/state/apply.js';
import { replaceSections } from '../../../storage/state/apply-parts.js';
import { idOfSection } from '../../../storage/state/catalog.js';
import { findMeters } from '../../../storage/state/counting-meters.js';
import type { ReleasedIds, VoidEntry } from '../../../storage/state/entry.js';
import { explicitDedupWindowMs, type Namespace } from '../../../storage/state/namespace.js';
import type { State } from '../../../storage/state/state.js';
import { stampOfVoid } from '../../../storage/state/voided-rows.js';
import { requireTenantNamespace } from '../../retention/index.js';
import type { BillingJob } from '../job/billing-job.js';
import type { JobEngine } from '../job/job-engine.js';
import { namesOfPricedMeters, watermarkOf } from '../meters/meters.js';
import { findRestoredAccounts } from '../statements/restored-periods.js';
import { type StampedRows, USE_ONE_OFF, writeCorrections } from './corrections.js';
import type { VoidResult } from './results.js';
import {
  changedMeanwhile,
  chooseRows,
  findMatches,
  type Match,
  type RowChoice,
  type SplitParts,
  splitSections,
} from './split-rows.js';
import { priceVoid } from './void-cost.js';
import { actOfVoid, describeVoid } from './void-list.js';
import { checkVoidRequest, type VoidRequest } from './void-request.js';

/** The void's entry lists the ids that it releases, at 32 bytes each. */
const RESENDABLE_ROWS_MAX = 1_000_000;
const GONE = `Rows that have expired or were erased cannot be voided. ${USE_ONE_OFF} Nothing was voided.`;

export interface VoidServices {
  readonly store: CompactedStore & StoreWith<'maintenance' | 'marks'>;
  readonly billing: BillingJob;
}

const sectionsIn = (parts: readonly PartRecord[]) => parts.flatMap((part) => partOfRecord(part).sections);
const countRows = (parts: readonly PartRecord[]): number =>
  sectionsIn(parts).reduce((sum, section) => sum + rowsIn(section), 0);

function spanOf(parts: readonly PartRecord[]): VoidEntry['span'] {
  const sections = parts.flatMap((part) => part.sections);
  return {
    fromMs: sections.reduce((first, { timeMin }) => Math.min(first, timeMin), Number.POSITIVE_INFINITY),
    toMs: sections.reduce((last, { timeMax }) => Math.max(last, timeMax + 1), 0),
  };
}

/** Refuses a condition that names a time on a day which has expired, since the void would miss those rows. */
function requireUnexpired({ namespace: { name, floorDay = 0 }, bounds }: RowChoice): void {
  const floorMs = floorDay * DAY_MS;
  if (!bounds.time.flat().some((timeMs) => timeMs > 0 && timeMs < floorMs)) return;
  throw new TallyhouseError(
    'conflict',
    `The rows of ${shown(name)} before ${dateOf(floorDay)} have expired. ${GONE}`,
  );
}

/** One void, from its snapshot to its entry. */
class Voiding {
  readonly #store: VoidServices['store'];
  readonly #engine: JobEngine;
  readonly #snapshot: Snapshot;
  readonly #namespace: Namespace;
  readonly #request: VoidRequest;
  readonly #split: SplitParts = { kept: [], held: [], removed: [] };
  readonly #corrections: PartRecord[] = [];
  /** Once the entry is on its way, the store owns the parts that it lists. */
  #isHandedOver = false;

  constructor(
    store: VoidServices['store'],
    engine: JobEngine,
    snapshot: Snapshot,
    name: string,
    request: VoidRequest,
  ) {
    this.#store = store;
    this.#engine = engine;
    this.#snapshot = snapshot;
    this.#namespace = requireTenantNamespace(snapshot.state, name);
    this.#request = request;
  }

  async run(actor: Actor, dryRun: boolean): Promise<VoidResult> {
    const { state } = this.#snapshot;
    const { kept, held, removed } = this.#split;
    const { choice, matches } = await this.#findRows().catch((error: unknown) => this.#explain(error));
    const stamp = stampOfVoid(state.appliedIndex);
    await splitSections(this.#store, state, choice, matches, stamp, this.#split);
    const parts = [...held, ...removed];
    await this.#requireCaughtUp(parts);
    const replaced = matches.map(({ section }) => idOfSection(section));
    const stamped = replaceSections(state, replaced, [...kept, ...parts]) as State;
    const voided = { namespace: this.#namespace, snapshot: this.#snapshotOf(stamped), stamp, parts };
    const entry = await this.#buildEntry(voided, replaced);
    const change = await this.#price(voided, entry);
    const fields = describeVoid(this.#namespace.name, this.#request, countRows(parts), countRows(held));
    if (dryRun) return { id: null, dryRun, ...fields, change };
    // Voids take turns, so no two begin at the same index.
    const id = String(state.appliedIndex);
    this.#isHandedOver = true;
    const audit = { tokenId: actor.id, acts: [actOfVoid(id, fields)] };
    if (!(await this.#store.metastore.commitEdit(entry, audit))) throw changedMeanwhile(this.#namespace);
    return { id, dryRun, ...fields, change };
  }

  discardUnlisted(): Promise<void> {
    const { kept, held, removed } = this.#split;
    const unlisted = this.#isHandedOver ? removed : [...removed, ...kept, ...held, ...this.#corrections];
    return this.#store.parts.files.discard(unlisted.map(({ key }) => key));
  }

  #snapshotOf(state: State): Snapshot {
    return { state, head: this.#snapshot.head, release() {} };
  }

  async #findRows(): Promise<{ choice: RowChoice; matches: Match[] }> {
    const { eventIds, allowResend } = this.#request;
    const { name } = this.#namespace;
    const choice = chooseRows(this.#snapshot.state, this.#namespace, this.#request);
    requireUnexpired(choice);
    const found = await findMatches(this.#store, this.#snapshot, choice, eventIds !== undefined);
    const missing = eventIds?.filter((id) => !found.eventIds.has(id)) ?? [];
    if (missing.length > 0) {
      const more = missing.length > 1 ? `, nor with ${count(missing.length - 1)} more of the ids` : '';
      const message = `${shown(name)} has no row with the id ${shown(missing[0])} that is not voided already${more}.`;
      throw new TallyhouseError('conflict', `${message} ${GONE}`, { field: 'eventIds' });
    }
    if (found.matches.length === 0)
      throw new TallyhouseError(
        'conflict',
        `No row of ${shown(name)} matches that is not voided already. ${GONE}`,
        { field: 'where' },
      );
    const rows = found.matches
      .flatMap(({ rowsByDay }) => [...rowsByDay.values()])
      .reduce((sum, each) => sum + each);
    if (allowResend && rows > RESENDABLE_ROWS_MAX)
      throw new TallyhouseError(
        'too-large',
        `One void may allow a resend of ${count(RESENDABLE_ROWS_MAX, 'row')}, and ${count(rows)} match. Void them in several.`,
      );
    return { choice, matches: found.matches };
  }

  /** A restored period is never billed less than its statements say, so the void would credit nothing. */
  async #requireCaughtUp(parts: readonly PartRecord[]): Promise<void> {
    const { state } = this.#snapshot;
    const priced = namesOfPricedMeters(state);
    if (!findMeters(state, this.#namespace.name).some(({ id }) => priced.has(id))) return;
    const { fromMs: startMs, toMs: endMs } = spanOf(parts);
    const span = { startMs, endMs };
    if ((await this.#engine.reader.inSlices(findRestoredAccounts(state, span))).length === 0) return;
    throw new TallyhouseError(
      'conflict',
      'The time of these rows was billed before a restore or a salvage, which may have lost some of its events. ' +
        'Once they are sent again, run "tallyhouse billing resume --caught-up". If they cannot be, add a one-off line. ' +
        'Nothing was voided.',
    );
  }

  /** The engine's own message quotes SQL and files that the user never saw. A query of the same rows words it well. */
  async #explain(error: unknown): Promise<never> {
    const { where = "event_id != ''" } = this.#request;
    if (error instanceof SqlError) throw invalidField('where', reasonOf(error));
    if (!(error instanceof EngineError)) throw error;
    const reader: SystemReader = this.#engine.reader.at(this.#snapshot);
    const sql = `SELECT count() FROM ${quoteName(this.#namespace.name)} AS _rows WHERE (${where}\n)`;
    await reader.rows(sql, { _rows: { seqAfter: 0 } }).catch((failure: unknown) => {
      throw hasType(failure, 'invalid-sql') ? invalidField('where', reasonOf(failure)) : failure;
    });
    throw error;
  }

  async #buildEntry(voided: StampedRows, replaced: VoidEntry['removed']): Promise<VoidEntry> {
    const { state } = this.#snapshot;
    const { kept, held } = this.#split;
    const meters: VoidEntry['meters'][number][] = [];
    for (const meter of findMeters(state, this.#namespace.name)) {
      const { id, namespace, serial } = meter;
      const isCorrected = await writeCorrections(this.#store, this.#engine, voided, meter, this.#corrections);
      meters.push({ id, namespace, serial, through: watermarkOf(state, meter).through, isCorrected });
    }
    return {
      kind: 'void',
      time: this.#store.env.host.clock.now(),
      namespaceId: this.#namespace.id,
      policyVersion: this.#namespace.policyVersion ?? 0,
      begunAt: state.appliedIndex,
      meters,
      keepsRows: held.length > 0,
      releasedIds: this.#request.allowResend ? await this.#readIds(voided.parts) : undefined,
      span: spanOf(voided.parts),
      removed: replaced,
      parts: [...kept, ...held, ...this.#corrections],
    };
  }

  async #readIds(parts: readonly PartRecord[]): Promise<ReleasedIds | undefined> {
    const columns = ['event_id', 'index1'];
    const pieces: Buffer[] = [];
    for await (const piece of selectFromSections(
      this.#store.parts,
      sectionsIn(parts),
      columns,
      ID_HASHES_SQL,
      "event_id != ''",
    ))
      pieces.push(piece);
    const hashes = Buffer.concat(pieces).toString('base64');
    const ttlMs = Math.max(DEFAULT_DEDUP_WINDOW_MS, explicitDedupWindowMs(this.#namespace) ?? 0);
    return hashes === '' ? undefined : { hashes, through: this.#snapshot.state.flushedThrough, ttlMs };
  }

  /** Null if a meter fails. Its bad rows may be the very ones to void, so that must not stop the void. */
  async #price(voided: StampedRows, entry: VoidEntry): Promise<VoidResult['change']> {
    const after = this.#snapshotOf(applyEntry(this.#snapshot.state, entry));
    try {
      return await priceVoid(this.#engine.reader, voided, this.#snapshot, after, entry.time);
    } catch (error) {
      if (hasType(error, 'invalid-sql') || hasType(error, 'conflict')) return null;
      throw error;
    }
  }
}

/** Voids the matching rows among those acknowledged before the call. Once it resolves, no query and no meter sees them. */
export async function voidRows(
  { store, billing }: VoidServices,
  actor: Actor,
  name: string,
  request: VoidRequest,
  dryRun: boolean,
): Promise<VoidResult> {
  checkVoidRequest(request);
  requireTenantNamespace(store.metastore.applied, name);
  store.metastore.requireWritable();
  await store.maintenance.flush();
  // In these two turns no rollup commits, no period closes, and no merge or purge replaces a part.
  const result = await billing.betweenWithEngine((engine) =>
    store.maintenance.inTurn('merge', () =>
      withSnapshot(store.metastore, (snapshot) => {
        const voiding = new Voiding(store, engine, snapshot, name, request);
        return voiding.run(actor, dryRun).finally(() => voiding.discardUnlisted());
      }),
    ),
  );
  // The very next write must find the ids released.
  if (request.allowResend) await store.marks.catchUp();
  return result;
}
