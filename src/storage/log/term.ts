import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock, Host } from '../../base/host/host.js';
import { pause } from '../../base/host/pause.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import { inSlices } from '../../base/jobs/slices.js';
import type { JetStream } from './jet-stream.js';
import { THE_LOG } from './log.js';
import { encodeFrame, FRAME_VERSION, type Frame, TERM_BYTES } from './stream-frame.js';
import { cutGroup } from './stream-group.js';
import type { Position } from './stream-reader.js';

export const BEAT_MS = 1000;
/** No node claims sooner than this after a message has reached it. */
export const SILENCE_MS = 3000;
/** So for this long after sending one, a leader knows that it still leads, if clocks run at about the same rate. */
const LEASE_MS = 2000;
/** NATS takes up to 9 s to elect a leader of its own. */
const PUBLISH_MS_MAX = 15_000;
const FAREWELL_MS_MAX = 1000;
const RETRY_MS = 50;
/** For a replica of NATS to take the lead that another has given up. */
const HANDOVER_MS = 500;
/** For a frame's header and URL. */
const FRAME_BYTES = 1024;
const NOTHING = Buffer.alloc(0);

/**
 * One node's time as the stream's only writer. Each message is stored only right after the one before it, so once another
 * node's claim is there, nothing more of this term can be.
 */
export class Term {
  readonly id: string;
  readonly url: string;
  /** Resolves once `failure` is set. */
  readonly ended: Promise<void>;
  readonly #stream: JetStream;
  readonly #clock: Clock;
  readonly #turn = new Semaphore(1);
  #position: Position;
  #failure: TallyhouseError | undefined;
  #onEnded = (): void => {};
  #cancelBeat = (): void => {};
  /** On both clocks, since the steady one may stand still while the machine sleeps. */
  #lastSent = { micros: Number.NEGATIVE_INFINITY, ms: 0 };
  /** How much this term has added to the stream. */
  #bytes = 0;
  #isStillLast = async (): Promise<boolean> => true;

  /** Undefined if the stream has moved on from `position`, or cannot be reached. */
  static async claim(
    host: Host,
    stream: JetStream,
    position: Position,
    url: string,
  ): Promise<Term | undefined> {
    const term = new Term(host, stream, position, url);
    await term.#publish('claim', { patienceMs: SILENCE_MS }).catch(() => {});
    return term.failure === undefined ? term : undefined;
  }

  private constructor({ clock, random }: Host, stream: JetStream, position: Position, url: string) {
    this.id = random.bytes(TERM_BYTES).toString('hex');
    this.url = url;
    this.ended = new Promise((resolve) => {
      this.#onEnded = resolve;
    });
    this.#stream = stream;
    this.#clock = clock;
    this.#position = position;
  }

  /** The last message that is known to be stored. */
  get seq(): number {
    return this.#position.seq;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get failure(): TallyhouseError | undefined {
    return this.#failure;
  }

  append(firstIndex: number, entries: readonly Buffer[]): Promise<void> {
    return this.#turn.run(async () => {
      const { nextIndex } = this.#position;
      if (firstIndex !== nextIndex) throw new Error(`Entry ${nextIndex} is next, not ${firstIndex}`);
      const cutting = cutGroup(entries, this.#stream.messageBytesMax - FRAME_BYTES);
      const payloads = await inSlices(this.#clock, cutting, THE_LOG);
      // Never pipelined: if a rival's claim took the first piece's place, the second piece would be accepted right behind it.
      for (const [piece, payload] of payloads.entries())
        await this.#publish('piece', { payload, piece, pieces: payloads.length });
      this.#position = { seq: this.seq, nextIndex: nextIndex + entries.length, priorTerm: this.id };
    });
  }

  /** Fails unless no other node had claimed at the time of the call. */
  async confirm(): Promise<void> {
    if (!this.#hasLease) await this.#turn.run(async () => this.#hasLease || this.#publish('beat'));
    if (this.#failure !== undefined) throw this.#failure;
  }

  /** Fails unless the stream still ends with this term's last message. */
  beat(): Promise<void> {
    return this.#turn.run(() => this.#publish('beat'));
  }

  /**
   * The stream fences a deposed leader only while it has the claim that deposed it. So after a silence in which another
   * node could have claimed, a message is sent, and counts as stored, only if `isStillLast` says that none has.
   */
  checkAfterSilence(isStillLast: () => Promise<boolean>): void {
    this.#isStillLast = isStillLast;
  }

  /** Lets another node claim at once. */
  async resign(): Promise<void> {
    const wasLeading = this.#failure === undefined;
    this.end('it stopped leading');
    await this.#turn.run(async () => {
      const farewell = this.#frame('farewell', {});
      if (wasLeading) await this.#store(farewell, FAREWELL_MS_MAX).catch(() => {});
    });
  }

  end(reason: string): TallyhouseError {
    const advice = 'A write that was under way may or may not be stored; send it again under the same key.';
    this.#failure ??= new TallyhouseError('unavailable', `This node lost the lead: ${reason}. ${advice}`);
    this.#cancelBeat();
    this.#onEnded();
    return this.#failure;
  }

  get #hasLease(): boolean {
    const { micros, ms } = this.#lastSent;
    return Math.max((this.#clock.micros() - micros) / 1000, this.#clock.now() - ms) < LEASE_MS;
  }

  #frame(kind: Frame['kind'], { piece = 0, pieces = 0, payload = NOTHING }: Partial<Frame>): Buffer {
    const { nextIndex: index, priorTerm } = this.#position;
    return encodeFrame({
      version: FRAME_VERSION,
      kind,
      term: this.id,
      url: this.url,
      index,
      priorTerm,
      piece,
      pieces,
      payload,
    });
  }

  async #publish(kind: Frame['kind'], rest: Partial<Frame> & { patienceMs?: number } = {}): Promise<void> {
    if (this.#failure !== undefined) throw this.#failure;
    this.#cancelBeat();
    await this.#store(this.#frame(kind, rest), rest.patienceMs ?? PUBLISH_MS_MAX).catch((error: unknown) => {
      throw this.end(messageOf(error).replace(/^The/, 'the').replace(/\.$/, ''));
    });
    const beat = (): void => void this.beat().catch(() => {});
    if (this.#failure === undefined) this.#cancelBeat = this.#clock.after(BEAT_MS, beat);
  }

  /** An attempt whose answer was lost may have been stored, so a refusal is checked against what is there. */
  async #store(message: Buffer, patienceMs: number): Promise<void> {
    const stream = this.#stream;
    const clock = this.#clock;
    const seq = this.seq + 1;
    const sent = { micros: clock.micros(), ms: clock.now() };
    const wasEnded = this.#failure !== undefined;
    for (;;) {
      const outcome = await this.#checkedAttempt(message, seq).catch((error: Error) => error);
      if (outcome === true) break;
      if (outcome === false) throw new Error('another node has taken it');
      const isOver =
        clock.micros() - sent.micros > 1000 * patienceMs || (this.#failure !== undefined && !wasEnded);
      if (isOver) throw outcome;
      await pause(clock, RETRY_MS);
    }
    this.#position = { ...this.#position, seq };
    this.#lastSent = sent;
    this.#bytes += message.length;
    stream.tell('appended', String(seq));
  }

  async #checkedAttempt(message: Buffer, seq: number): Promise<boolean> {
    const mayLead = (): boolean | Promise<boolean> => this.#hasLease || this.#isStillLast();
    return (await mayLead()) && (await this.#attempt(message, seq)) && (await mayLead());
  }

  async #attempt(message: Buffer, seq: number): Promise<boolean> {
    const stream = this.#stream;
    if (await stream.append(message, seq - 1)) return true;
    const stored = await stream.get(seq);
    if (stored !== undefined) return stored.equals(message);
    const extent = await stream.extent();
    if (extent !== undefined && extent.firstSeq > seq) return false;
    if (extent !== undefined && extent.lastSeq < seq - 1 && (await stream.askForAnotherLeader()))
      await pause(this.#clock, HANDOVER_MS);
    throw new Error(`the stream ${stream.name} does not end at message ${seq - 1}`);
  }
}
