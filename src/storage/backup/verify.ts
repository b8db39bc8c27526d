/** Checks the log, the state, the parts and the marks against each other, while the store goes on. */

import { hasType } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { inSlices, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import { ANY_NAMESPACE_ID, namespaceIdOfKey, slicedDeriveMarks } from '../dedup/entry-marks.js';
import { countMarks } from '../dedup/mark-store.js';
import { withSnapshot } from '../interfaces.js';
import { checkParts, describeSection } from '../parts/damage.js';
import type { Part } from '../parts/part.js';
import { withPinnedFiles } from '../parts/part-files.js';
import { holdsItsSections, readBack } from '../parts/read-back.js';
import { fileName } from '../parts/scan-sql.js';
import { replayEntry } from '../replay-entry.js';
import type { Verification, VerifyProblem } from '../results.js';
import { tenantParts } from '../state/catalog.js';
import { type Checkpoint, listRecords, logNeededAfter, type RecordChange } from '../state/checkpoint.js';
import type { Entry } from '../state/entry.js';
import { slicedDecodeEntry } from '../state/entry-codec.js';
import type { State } from '../state/state.js';
import { totalRows } from '../usage.js';
import type { BackupSource } from './backup.js';

const PARTS_PER_STATEMENT = 256;
const STATEMENT_RAW_BYTES_MAX = 256 * 1024 * 1024;
const SECTIONS_NAMED_MAX = 3;

export async function verifyStore(
  store: BackupSource,
  loadCheckpoint: () => Promise<Checkpoint>,
): Promise<Verification> {
  const problems: VerifyProblem[] = [];
  const check = <T>(kind: VerifyProblem['kind'], work: Promise<T>): Promise<T | undefined> =>
    work.catch((error: unknown) => {
      if (!hasType(error, 'damaged')) throw error;
      problems.push({ kind, message: error.message });
      return undefined;
    });
  const releaseLog = store.log.pin();
  try {
    const checkpoint = await check('state', loadCheckpoint());
    return await withSnapshot(store.metastore, async (snapshot) => {
      const { state } = snapshot;
      const hasMarks = await check(
        'marks',
        store.marks.check(store.env.signal).then(() => true),
      );
      const found = checkpoint && (await check('log', verifyReplay(store, checkpoint, state, hasMarks)));
      releaseLog();
      return {
        index: state.appliedIndex,
        parts: tenantParts(state.catalog),
        rows: totalRows(snapshot),
        problems: [...problems, ...(found ?? []), ...(await verifyParts(store, state))],
      };
    });
  } finally {
    releaseLog();
  }
}

/** The checkpoint and the log on disk must add up to the state in memory, and the log's ids must be marked. */
async function verifyReplay(
  store: BackupSource,
  checkpoint: Checkpoint,
  state: State,
  hasMarks = false,
): Promise<VerifyProblem[]> {
  const problems: VerifyProblem[] = [];
  const { clock } = store.env.host;
  let replayed = checkpoint.state;
  let unmarked = 0;
  // Format 1 kept its marks under other keys.
  const { upgradedAt = 0 } = store.marks.durable;
  for await (const [index, bytes] of store.log.read(logNeededAfter(checkpoint) + 1, state.appliedIndex)) {
    store.env.signal.throwIfAborted();
    const isFolded = index <= replayed.appliedIndex;
    const { entry, stateAfter } = isFolded
      ? { entry: await inSlices(clock, slicedDecodeEntry(bytes)), stateAfter: replayed }
      : await inSlices(clock, replayEntry(replayed, bytes));
    replayed = stateAfter;
    if (hasMarks && index > upgradedAt) unmarked += await countUnmarked(store, state, entry, index);
  }
  if (unmarked > 0)
    problems.push({ kind: 'marks', message: `The marks lack ${count(unmarked, 'id')} of the log.` });

  const comparing = findDifference(
    listRecords({ ...checkpoint, state }, store.env.storeId),
    listRecords({ ...checkpoint, state: replayed }, store.env.storeId),
  );
  const differing = await inSlices(clock, comparing);
  if (differing !== undefined) {
    problems.push({
      kind: 'state',
      message: `The checkpoint and the log do not add up to the state: see ${differing}.`,
    });
  }
  return problems;
}

/** The kind and key of the first record that differs. */
function* findDifference(
  expected: Generator<RecordChange>,
  found: Generator<RecordChange>,
): Sliced<string | undefined> {
  for (const [kind, key, json] of found) {
    if (expected.next().value?.[2] !== json) return `${kind} ${key}`.trim();
    yield;
  }
  return expected.next().value?.slice(0, 2).join(' ');
}

async function countUnmarked(
  { env, marks }: BackupSource,
  state: State,
  entry: Entry,
  index: number,
): Promise<number> {
  const all = await inSlices(env.host.clock, slicedDeriveMarks(entry, index));
  const nowMs = marks.clock.now();
  const groups = all.filter((group) => {
    const id = 'ids' in group ? group.namespaceId : namespaceIdOfKey(group.key);
    return id === ANY_NAMESPACE_ID || state.namespaces.has(id);
  });
  const missing = await marks.findMissing(groups, nowMs);
  const laterMs = marks.clock.now();
  return missing.reduce(
    (sum, group) => sum + (group.setAt + group.ttlMs > laterMs ? countMarks(group) : 0),
    0,
  );
}

async function verifyParts(store: BackupSource, state: State): Promise<VerifyProblem[]> {
  const problems: VerifyProblem[] = [];
  const report = ({ file, sections }: Part, what: string): void => {
    const named = sections.slice(0, SECTIONS_NAMED_MAX).map((section) => describeSection(state, section));
    const more = sections.length > named.length ? `, and of ${sections.length - named.length} more` : '';
    problems.push({
      kind: 'part',
      file: file.key,
      message: `${file.key} ${what}. It has rows of ${named.join(', ')}${more}.`,
    });
  };
  const { engine } = store.parts;
  const { signal } = store.env;
  const all = [...state.catalog.parts.values()];
  for (const parts of cutIntoRuns(
    all,
    ({ file }) => file.rawBytes,
    STATEMENT_RAW_BYTES_MAX,
    PARTS_PER_STATEMENT,
  )) {
    const files = parts.map((part) => part.file);
    const damaged = await checkParts(store, state, files, 'whole');
    const sound = files.filter(({ key }) => !damaged.has(key));
    const found = await withPinnedFiles(store.parts.files, sound, async (pin) => {
      for (const key of await pin.fetch(signal)) damaged.add(key);
      const keys = sound.map(({ key }) => key).filter((key) => !damaged.has(key));
      return keys.length > 0 ? readBack(engine, keys, { signal }) : [];
    });
    const foundByFile = groupBy(found, ([name]) => name);
    const comparing = slicedMap(parts, (part) => {
      if (damaged.has(part.file.key)) report(part, 'is missing or fails its checksum');
      else if (!holdsItsSections(part, foundByFile.get(fileName(part.file.key)) ?? []))
        report(part, 'does not hold the rows that the catalog lists');
    });
    await inSlices(store.env.host.clock, comparing);
  }
  return problems;
}
