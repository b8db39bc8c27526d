import { inSlices, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { HeadView } from '../head.js';
import type { StoreWith } from '../interfaces.js';
import type { LoggedBlock } from '../parts/logged-block.js';
import { recordOfPart } from '../parts/part.js';
import { inLayer, layoutOf, planFlush } from './layout.js';

function* blocksIn(head: HeadView): Sliced<LoggedBlock[]> {
  const blocks: LoggedBlock[] = [];
  for (const id of head.namespaceIds()) {
    for (const block of head.blocksOf(id)) blocks.push(block);
    yield;
  }
  return blocks;
}

/** Moves the whole head, through the last applied entry, into parts. Rows that arrive meanwhile stay. */
export async function flushHead(store: StoreWith<'env' | 'metastore' | 'parts' | 'budget'>): Promise<void> {
  const { host, signal, instruments } = store.env;
  const { writer } = store.parts;
  const { state, head, release } = store.metastore.pin();
  // The head is in memory, so no file needs keeping.
  release();
  const blocks = await inSlices(host.clock, blocksIn(head));
  if (blocks.length === 0) return;
  const stop = instruments.start('flush');
  const layout = layoutOf(store);
  const plans = await inSlices(host.clock, planFlush(blocks, layout));
  const parts = await writer.writeBlocks(plans, {
    job: 'flush',
    instruments,
    signal,
  });
  const records = await inSlices(
    host.clock,
    slicedMap(parts, (part) => inLayer(state.appliedIndex, recordOfPart(part), layout)),
  );
  await store.metastore.commitEdit({
    kind: 'flush',
    time: host.clock.now(),
    after: state.flushedThrough,
    through: state.appliedIndex,
    parts: records,
  });
  stop();
}
