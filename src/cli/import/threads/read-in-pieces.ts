/** One pass over a file, with its plain lines read on threads. All comes out in the file's order. */
import { free } from '../../../base/host/memory.js';
import { inFile } from '../../../formats/files/refusal.js';
import type { LinePass, OnProgress, Place, Source, TableRow } from '../../../formats/reader.js';
import { lastCharacterStart } from '../../../formats/utf8-transcoder.js';
import { cutPieces } from './cut-pieces.js';
import type { PieceThreads } from './piece-threads.js';
import type { PieceReply, ResultOf, Task } from './piece-worker.js';

/** A thread lists the namespaces of each piece anew, so a piece should have several rows for each. */
const PIECE_BYTES = 4 * 1024 * 1024;
/** Until threads can take over, pieces are small. A file of one such piece starts no thread. */
const FIRST_PIECE_BYTES = 1024 * 1024;
/** The usual reader is given about so much at a time, since it makes objects for all of it. */
const STEP_BYTES = 64 * 1024;
const PIECES_PER_THREAD = 2;
const NEWLINE = 0x0a;

/** Plain rows next to each other, which a thread has read. */
export interface PlainRun<Result> {
  readonly piece: Buffer;
  readonly result: Result;
  /** Which of the piece's plain rows they are, from 0. */
  readonly from: number;
  readonly to: number;
  /** Of the first. */
  readonly place: Place;
}

type Reading<T extends Task> = readonly TableRow[] | PlainRun<ResultOf<T>>;

/** `makeTask` is asked for each piece. While it gives none, the usual reader has every line. */
export async function* readInPieces<T extends Task>(
  source: Source,
  threads: PieceThreads,
  makeTask: () => T | undefined,
  onProgress: OnProgress,
): AsyncGenerator<Reading<T>> {
  const { name, lines } = source;
  if (lines === undefined) return yield* source.read(onProgress);
  const pass = lines.newPass();
  const replies: Promise<PieceReply<T>>[] = [];
  const wantedBytes = (): number => (replies.length > 0 ? PIECE_BYTES : FIRST_PIECE_BYTES);

  async function* takeReplies(left: number): AsyncGenerator<Reading<T>> {
    while (replies.length > left) {
      const reply = await (replies.shift() as Promise<PieceReply<T>>);
      yield* readReply(name, pass, reply);
      // Encoded rows need their text until they are stored.
      if (!('data' in reply.result)) free([new Uint8Array(reply.piece)]);
    }
  }

  for await (const piece of cutPieces(lines.chunks(onProgress), wantedBytes)) {
    const mayBePlain = piece.at(-1) === NEWLINE && (replies.length > 0 || pass.isBetweenRows());
    const task = mayBePlain ? makeTask() : undefined;
    if (task === undefined) {
      yield* takeReplies(0);
      yield* readAsUsual(name, pass, piece);
      continue;
    }
    const reply = threads.run(piece.buffer as ArrayBuffer, task);
    // A failure is thrown when its turn comes. Until then, it must not count as unhandled.
    reply.catch(() => {});
    replies.push(reply);
    yield* takeReplies(PIECES_PER_THREAD * threads.count);
  }
  yield* takeReplies(0);
  yield inFile(name, () => pass.read(Buffer.alloc(0), true));
}

function* readAsUsual(name: string, pass: LinePass, bytes: Buffer): Generator<readonly TableRow[]> {
  for (let start = 0; start < bytes.length; ) {
    const most = bytes.subarray(start, start + STEP_BYTES);
    const isLast = start + most.length === bytes.length;
    // A copy, since the reader may keep the start of a line for longer than the piece lives.
    const step = Buffer.from(isLast ? most : most.subarray(0, lastCharacterStart(most)));
    yield inFile(name, () => pass.read(step, false));
    start += step.length;
  }
}

function* readReply<T extends Task>(
  name: string,
  pass: LinePass,
  reply: PieceReply<T>,
): Generator<Reading<T>> {
  const piece = Buffer.from(reply.piece);
  const { result } = reply;
  // The thread took the piece to start with a row, but a cell in quotes may run on from the piece before.
  if (!pass.isBetweenRows()) return yield* readAsUsual(name, pass, piece);
  let start = 0;
  let from = 0;
  for (const { end, rows } of result.runs) {
    if (rows === 0) yield* readAsUsual(name, pass, piece.subarray(start, end));
    else if (pass.isBetweenRows()) yield { piece, result, from, to: from + rows, place: pass.skip(rows) };
    else throw new Error(`A thread and the usual reader disagree on where a row of ${name} ends.`);
    start = end;
    from += rows;
  }
}
