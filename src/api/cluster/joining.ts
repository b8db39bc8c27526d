/** How a data directory becomes a node's: from the cluster's latest backup, or by bringing its own store along. */

import { dirname, join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { makeDirectoryDurably } from '../../base/host/durable-files.js';
import {
  type BucketLink,
  LINK_FILE,
  type Marker,
  offerMarker,
  readLink,
  readMarker,
  replaceMarker,
  requireOwnPrefix,
  resolveBucketUrl,
  writeLink,
} from '../../storage/bucket/bucket-link.js';
import {
  CHECKPOINT_FILE,
  CHECKPOINT_JOURNAL_FILE,
  IDENTITY_FILE,
  isEmptyBut,
  lockDirectory,
  requirePlainPath,
  STORE_ENTRY_NAMES,
  writeIdentity,
} from '../../storage/disk/directory.js';
import { NO_TERM } from '../../storage/log/stream-frame.js';
import type { Following } from '../../storage/replication.js';
import { fetchBackup, findLatestBackup, listBackups, saveBackup } from './bucket-backups.js';
import type { Member } from './role.js';
import { LED_TERM_FILE } from './succession.js';

const STAGING_DIRECTORY = 'joining';
const AT_REST: Following = {
  role: 'follower',
  relay: () => Promise.reject(new Error('There is no leader yet')),
};

const ownerOf = ({ id, claim }: Marker): string => `Tallyhouse ${id} ${claim}`;
const refusal = (message: string): TallyhouseError => new TallyhouseError('invalid-argument', message);

/** Makes the directory, the bucket and the stream one cluster's. It is safe to run again after a crash, and on many nodes at once. */
export async function joinCluster(member: Member): Promise<void> {
  const { host, root, stream, objects } = member;
  // The stream is made after the marker, so it is read before it.
  const owner = await stream.owner();
  const link = await readLink(host.disk, root);
  resolveBucketUrl(root, link, objects.url);
  const hasStore = (await host.disk.sizeOf(join(root, IDENTITY_FILE))) !== undefined;
  // A node restarts even while the bucket is down.
  if (hasStore && link?.stream === stream.name && owner === ownerOf(link)) return;
  const found = await readMarker(objects, member.signal);
  if (owner !== undefined && owner !== (found && ownerOf(found)))
    throw refusal(
      `The stream ${stream.name} belongs to another store than ${objects.url}. Name another, as in nats://host/name.`,
    );
  if (found?.stream !== undefined && found.stream !== stream.name)
    throw refusal(
      `${objects.url} belongs to the cluster whose stream is ${found.stream}, not ${stream.name}.`,
    );
  if (link?.isMoved) requireOwnPrefix(objects, found, { ...link, stream: found?.stream });
  if (hasStore && found?.stream === undefined) await bringStore(member);
  else if (hasStore && link?.stream === undefined)
    throw refusal(
      `${objects.url} is another cluster's, or has one already. To join it, start with an empty data directory.`,
    );
  else if (!hasStore) await startFromBackup(member);
  if (owner === undefined) await stream.create(ownerOf((await readLink(host.disk, root)) as BucketLink));
}

/** Makes a lone store a cluster. The marker, which lets other nodes join, is written after the backup that they start from. */
async function bringStore(member: Member): Promise<void> {
  const { host, logger, root, stream, objects } = member;
  const store = await member.open(AT_REST);
  try {
    const link = { ...((await readLink(host.disk, root)) as BucketLink), stream: stream.name };
    await writeLink(host.disk, root, link);
    const { index } = await saveBackup(store.replica, objects, NO_TERM);
    await replaceMarker(objects, link);
    logger.info({ index }, 'This store is now a cluster, which other nodes can join');
  } finally {
    await store.close();
  }
}

/** Replaces all that the directory holds. Until its last step, the directory is no store. */
export async function startFromBackup(member: Member): Promise<void> {
  const { host, root, stream, objects } = member;
  const { disk, random } = host;
  requirePlainPath(root);
  await makeDirectoryDurably(disk, root);
  const isOurs = (await readLink(disk, root))?.stream !== undefined;
  if (!isOurs && !(await isEmptyBut(disk, root, [`${LINK_FILE}.draft`, 'admin-token'])))
    throw refusal(`${root} is not empty, and holds no store. A new node needs an empty directory.`);
  const lock = await lockDirectory(disk, root);
  try {
    const id = random.bytes(16).toString('hex');
    const claim = random.bytes(16).toString('hex');
    const marker = await offerMarker(objects, { id, claim, stream: stream.name });
    if (marker.stream !== stream.name)
      throw refusal(
        `${objects.url} holds a store that is not in this cluster. Serve that store's own directory with --log first.`,
      );
    await writeLink(disk, root, { ...marker, url: objects.url, isMoved: true });
    await disk.remove(join(root, IDENTITY_FILE));
    await disk.syncDirectory(root);
    for (const name of [...STORE_ENTRY_NAMES, CHECKPOINT_JOURNAL_FILE, LED_TERM_FILE])
      await disk.remove(join(root, name));
    await restoreLatest(member);
    await writeIdentity(disk, root, marker.id);
  } finally {
    await lock.release();
  }
}

/** A cluster without a backup is new, and its stream has every entry. */
async function restoreLatest({
  host: { disk },
  backends,
  logger,
  root,
  objects,
  signal,
}: Member): Promise<void> {
  const latest = findLatestBackup(await listBackups(objects, signal));
  if (latest === undefined) return;
  logger.info({ index: latest.index }, 'Starting from the backup in the bucket');
  const staged = join(root, STAGING_DIRECTORY);
  const { manifest, records } = await fetchBackup(disk, objects, latest, staged, signal);
  for (const { key, restoreAs } of manifest.files) {
    const path = join(root, restoreAs);
    await makeDirectoryDurably(disk, dirname(path));
    await disk.rename(join(staged, key), path);
    await disk.syncDirectory(dirname(path));
  }
  const checkpoints = backends.checkpoints(join(root, CHECKPOINT_FILE));
  await checkpoints.commit(records).finally(() => checkpoints.close());
  await disk.remove(staged);
}
