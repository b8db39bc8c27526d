/** Looks up ids in bulk: in the fresh marks, in each run's filter, and then in the runs that may have them. */

import { free } from '../../../base/host/memory.js';
import { inOneStep, type RunInSlices, type Sliced } from '../../../base/jobs/slices.js';
import { countIds, ID_WORDS, type RowIds } from '../../../base/model/id-hash.js';
import { KEY_WORDS } from '../../../base/model/word-table.js';
import type { ByteString } from '../ordered-store.js';
import {
  ARRIVAL_AT,
  expiryOfArrival,
  isIndexedKind,
  isTimedOwner,
  KIND_AT,
  MARK_WORDS,
  NOTE_AT,
  namespaceIdOfOwner,
  ownerOfKind,
  valueOfMark,
  writePlace,
} from './flat-mark.js';
import type { FreshMarks } from './fresh-marks.js';
import { countMarksIn } from './plan-merge.js';
import type { Run } from './run.js';
import { bitsOfPlaces } from './run-filter.js';
import { PROBE_WORDS } from './run-reader.js';
import type { RunSet } from './run-set.js';

/** Probing a dozen filters for so many takes about two milliseconds. */
const IDS_PER_ROUND = 16_384;
const FOUND_PER_STEP = 256;
/** So few probes are read from here, so that a small write never waits for the thread's turn. */
const LOCAL_PROBES_MAX = 8;

export interface IdQuery extends RowIds {
  readonly namespaceId: number;
  /** Whether it asks for the marks that count only within their `index1`, or for the others. */
  readonly isIndexed: boolean;
}

/** A mark of an id, which may have expired. */
export interface FoundId {
  readonly isTimed: boolean;
  readonly expiresAt: number;
  readonly value: ByteString;
}

/** Takes each mark, with the position of its id in the query. An id may have several. */
export type OnFoundId<Query> = (query: Query, position: number, mark: FoundId) => void;

/** Some of the ids: for each its place, its query's position, and its own in that query. */
interface Round {
  readonly places: Int32Array;
  readonly queryPositions: Int32Array;
  readonly idPositions: Int32Array;
}

/** The flat marks that a round has found in one run, or else in memory. */
interface Finds {
  readonly marks: Int32Array;
  readonly run?: Run;
}

export async function searchIds<Query extends IdQuery>(
  fresh: FreshMarks,
  set: RunSet,
  queries: readonly Query[],
  onFound: OnFoundId<Query>,
  runInSlices: RunInSlices,
): Promise<void> {
  for (const round of cutIntoRounds(queries)) {
    // The fresh marks and the runs are taken in one tick, since marks move from the one to the other.
    const { finding } = await runInSlices(
      inOneStep(() => ({ finding: set.read((runs) => findPlaces(fresh, set, runs, round.places)) })),
    );
    const found = await finding;
    if (found.length > 0) await runInSlices(report(found, round, queries, onFound));
    free([round.places, round.queryPositions, round.idPositions]);
  }
}

function* cutIntoRounds(queries: readonly IdQuery[]): Generator<Round> {
  let query = 0;
  let position = 0;
  for (let left = queries.reduce((sum, each) => sum + countIds(each), 0); left > 0; left -= IDS_PER_ROUND) {
    const size = Math.min(left, IDS_PER_ROUND);
    const places = new Int32Array(size * KEY_WORDS);
    const queryPositions = new Int32Array(size);
    const idPositions = new Int32Array(size);
    for (let at = 0; at < size; at++, position++) {
      for (; position === countIds(queries[query] as IdQuery); query++) position = 0;
      const { ids, namespaceId, isIndexed } = queries[query] as IdQuery;
      writePlace(ids, position * ID_WORDS, places, at * KEY_WORDS, namespaceId, isIndexed);
      queryPositions[at] = query;
      idPositions[at] = position;
    }
    yield { places, queryPositions, idPositions };
  }
}

async function findPlaces(
  fresh: FreshMarks,
  { tasks }: RunSet,
  runs: readonly Run[],
  places: Int32Array,
): Promise<Finds[]> {
  const found: Finds[] = [{ marks: fresh.find(places) }];
  const bits = bitsOfPlaces(places);
  const planned = runs
    .map((run) => ({ run, probes: run.planProbes(places, bits) }))
    .filter(({ probes }) => probes.length > 0);
  free([bits]);
  if (planned.length > 0) {
    const searches = planned.map(({ run, probes }) => ({ run: run.info, probes: new Int32Array(probes) }));
    const probeWords = searches.reduce((sum, { probes }) => sum + probes.length, 0);
    const size =
      probeWords <= LOCAL_PROBES_MAX * PROBE_WORDS ? 0 : countMarksIn(planned.map(({ run }) => run));
    for (const [at, marks] of (await tasks.do(size, 'find', searches)).entries())
      found.push({ marks, run: planned[at]?.run });
  }
  return found.filter(({ marks }) => marks.length > 0);
}

function* report<Query extends IdQuery>(
  found: readonly Finds[],
  { queryPositions, idPositions }: Round,
  queries: readonly Query[],
  onFound: OnFoundId<Query>,
): Sliced {
  for (const { marks, run } of found) {
    for (let at = 0; at < marks.length; at += MARK_WORDS) {
      if ((at / MARK_WORDS) % FOUND_PER_STEP === 0) yield;
      const probe = marks[at + NOTE_AT] as number;
      const query = queries[queryPositions[probe] as number] as Query;
      const kind = marks[at + KIND_AT] as number;
      const owner = ownerOfKind(kind);
      const isAskedFor =
        namespaceIdOfOwner(owner) === query.namespaceId && isIndexedKind(kind) === query.isIndexed;
      if (!isAskedFor || run?.isDropped(owner)) continue;
      onFound(query, idPositions[probe] as number, {
        isTimed: isTimedOwner(owner),
        expiresAt: expiryOfArrival(marks, at + ARRIVAL_AT),
        value: valueOfMark(marks, at),
      });
    }
  }
}
