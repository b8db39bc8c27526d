import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Extent, JetStream } from './jet-stream.js';
import { decodeFrame, type Frame } from './stream-frame.js';
import { joinGroup } from './stream-group.js';

/** How far a node has come. */
export interface Position {
  /** The last message that it has taken. */
  readonly seq: number;
  readonly nextIndex: number;
  /** The term of the entry before that one. */
  readonly priorTerm: string;
}

/** The stream no longer has the node's next entry, so the node must start from the backup. */
export class Trimmed extends Error {}

/** NATS has lost the node's next message, and has later ones. A backup from after that message would help too. */
export class Hole extends Trimmed {
  constructor(streamName: string, seq: number) {
    super(`NATS has lost message ${seq} of the stream ${streamName}`);
  }
}

/** The last group or beat that starts at `index` or before it. Undefined if the stream starts later. It steps over holes. */
export async function findStart(
  stream: JetStream,
  { firstSeq, lastSeq }: Extent,
  index: number,
): Promise<{ readonly seq: number; readonly index: number } | undefined> {
  let found: { seq: number; index: number } | undefined;
  let low = firstSeq;
  let high = lastSeq;
  while (low <= high) {
    const middle = Math.floor((low + high) / 2);
    const next = await stream.getFrom(middle);
    const frame = next && decodeFrame(next.message, next.seq);
    if (next === undefined || frame === undefined || frame.index > index) high = middle - 1;
    else {
      found = { seq: next.seq - frame.piece, index: frame.index };
      low = next.seq + 1;
    }
  }
  return found;
}

export function diverged({ nextIndex }: Pick<Position, 'nextIndex'>): TallyhouseError {
  return new TallyhouseError(
    'conflict',
    `This node has entries up to ${nextIndex - 1}, and the stream lacks some of them, so NATS has lost messages. ` +
      'To keep them, delete the stream and start this node with --reseed. To give them up, empty its data directory.',
  );
}

/** Turns the stream's messages, in order, into the entries that a node lacks. */
export class StreamReader {
  #position: Position;
  #payloads: Buffer[] = [];
  /** How many entries of the last message's group the node had already. */
  #heldEntries = 0;

  constructor(position: Position) {
    this.#position = position;
  }

  get position(): Position {
    return this.#position;
  }

  /** Whether it has read only the first pieces of a group whose entries the node has. */
  get isWithinOwnGroup(): boolean {
    return this.#payloads.length > 0 && this.#heldEntries > 0;
  }

  /** Takes the message after `position.seq`. The entries are those from the old `nextIndex` on. */
  take(message: Buffer): { readonly frame: Frame; readonly entries: readonly Buffer[] } {
    const { nextIndex, priorTerm } = this.#position;
    const seq = this.#position.seq + 1;
    const frame = decodeFrame(message, seq);
    // A crash may have left a node with the first entries of a group.
    const held = nextIndex - frame.index;
    const fits =
      held === 0
        ? frame.priorTerm === priorTerm
        : held > 0 && frame.kind === 'piece' && frame.term === priorTerm;
    if (frame.piece === 0) this.#payloads = [];
    if (!fits || frame.piece !== this.#payloads.length) throw diverged(this.#position);
    this.#position = { seq, nextIndex, priorTerm };
    this.#heldEntries = held;
    if (frame.kind !== 'piece' || this.#payloads.push(frame.payload) < frame.pieces)
      return { frame, entries: [] };
    const group = joinGroup(this.#payloads.splice(0), frame.version);
    if (group.length < held) throw diverged(this.#position);
    this.#position = { seq, nextIndex: frame.index + group.length, priorTerm: frame.term };
    return { frame, entries: group.slice(held) };
  }
}
