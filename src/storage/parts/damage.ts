import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { FILES_AT_ONCE } from '../../base/host/copy-files.js';
import { forEachFewAtOnce } from '../../base/jobs/semaphore.js';
import { dateOf } from '../../base/model/time.js';
import { TRANSFERS_AT_ONCE } from '../bucket/bucket-parts.js';
import type { StoreWith } from '../interfaces.js';
import { nameOfNamespace, type State } from '../state/state.js';
import type { PartFile, Section } from './part.js';
import type { CheckDepth } from './part-files.js';

/** Checks files of a pinned state against their checksums, records what is new, and returns the damaged keys. */
export async function checkParts(
  store: StoreWith<'env' | 'metastore' | 'parts'>,
  state: State,
  files: Iterable<PartFile>,
  depth: CheckDepth,
): Promise<Set<string>> {
  const { host, logger, signal } = store.env;
  const { bucket } = store.parts;
  const damaged = new Set<string>();
  const sound = new Set<string>();
  await forEachFewAtOnce(
    [...new Set(files)],
    bucket === undefined ? FILES_AT_ONCE : TRANSFERS_AT_ONCE,
    async (file) => {
      signal.throwIfAborted();
      ((await store.parts.files.isIntact(file, depth, signal)) ? sound : damaged).add(file.key);
    },
  );
  const news = {
    damaged: [...damaged].filter((key) => !state.damagedParts.has(key)),
    sound: [...sound].filter((key) => state.damagedParts.has(key)),
  };
  for (const part of news.damaged) {
    logger.error({ part }, 'A part is missing or fails its checksum. Restore it with "tallyhouse repair"');
  }
  if (news.damaged.length + news.sound.length > 0) {
    await store.metastore.commitEdit({ kind: 'damage', time: host.clock.now(), ...news });
  }
  return damaged;
}

/** Names a section's namespace and days, for a message. */
export function describeSection(state: State, { namespaceId, slices }: Section): string {
  const days = [...new Set([slices[0], slices.at(-1)].map((slice) => dateOf(slice?.day ?? 0)))];
  return `${shown(nameOfNamespace(state, namespaceId))} on ${days.join(' to ')}`;
}

/** Fails if any of the sections is in a damaged part, since an answer without its rows would be wrong. */
export function requireSound(
  state: State,
  sections: readonly Section[],
  damaged: { has(key: string): boolean },
): void {
  const section = sections.find(({ file }) => damaged.has(file.key));
  if (section === undefined) return;
  throw new TallyhouseError(
    'damaged',
    `The query needs rows of ${describeSection(state, section)}, which are in a damaged part. ` +
      'An operator can restore it from a backup with "tallyhouse repair".',
  );
}
