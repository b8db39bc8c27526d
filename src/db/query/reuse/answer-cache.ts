import type { Output } from '../../../base/engine/output.js';
import type { Sliced } from '../../../base/jobs/slices.js';
import type { Metastore } from '../../../storage/interfaces.js';
import type { ActiveQuery } from '../active-query.js';
import { FairCache } from './fair-cache.js';
import type { AnswerKey } from './keys.js';
import { type Derived, dropOutdated } from './origin.js';

const ANSWERS_BYTES_MAX = 32 * 1024 * 1024;
/** A larger answer is not kept, since a kept one is sent at once, however slow its reader is. */
const ANSWER_BYTES_MAX = 512 * 1024;
/** What an answer costs in memory beside its bytes, and for each section that it was computed from. */
const ENTRY_BYTES = 512;
const SECTION_BYTES = 16;

interface Answer extends Derived {
  /** One character for each byte. Unlike a small Buffer, it keeps no other memory alive. */
  readonly body: string;
}

/** Whole answers, in memory, exactly as they were sent. */
export class AnswerCache {
  readonly #metastore: Pick<Metastore, 'applied'>;
  readonly #answers = new FairCache<Answer>(() => ANSWERS_BYTES_MAX);

  constructor(metastore: Pick<Metastore, 'applied'>) {
    this.#metastore = metastore;
  }

  get isEmpty(): boolean {
    return this.#answers.isEmpty;
  }

  find(tenant: string, { digest }: AnswerKey): Buffer | undefined {
    const answer = this.#answers.get(tenant, digest);
    return answer && Buffer.from(answer.body, 'latin1');
  }

  /** Hands on what `produce` writes, and keeps it if it ends well. The caller holds the snapshot meanwhile. */
  async record(
    { actor, signal }: ActiveQuery,
    { digest, origin }: AnswerKey,
    output: Output,
    produce: (output: Output) => Promise<void>,
  ): Promise<void> {
    let body: string | undefined = '';
    await produce((piece) => {
      const fits = body !== undefined && body.length + piece.length <= ANSWER_BYTES_MAX;
      body = fits ? body + piece.toString('latin1') : undefined;
      return output(piece);
    });
    signal.throwIfAborted();
    // A purge waits for the parts of a snapshot, but not for its head, so it may have passed already.
    if (body === undefined || origin.headSeq <= this.#metastore.applied.flushedThrough) return;
    const bytes = ENTRY_BYTES + SECTION_BYTES * origin.sections.length + body.length;
    this.#answers.set(actor.tenant, digest, { body, origin, bytes });
  }

  dropOutdated(): Sliced {
    return dropOutdated(this.#answers, this.#metastore.applied);
  }
}
