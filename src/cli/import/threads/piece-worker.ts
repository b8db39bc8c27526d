/** A thread that reads pieces of a file. It keeps nothing from one to the next. */
import { parentPort } from 'node:worker_threads';
import { type EncodedPiece, type EncodeTask, encodePiece } from './encode-piece.js';
import { type SurveyedPiece, type SurveyTask, surveyPiece } from './survey-piece.js';

export type Task = SurveyTask | EncodeTask;
export type ResultOf<T extends Task> = T extends SurveyTask ? SurveyedPiece : EncodedPiece;

/** The piece's memory goes to the thread and comes back. */
export interface PieceRequest {
  readonly piece: ArrayBuffer;
  readonly task: Task;
}

export interface PieceReply<T extends Task> {
  readonly piece: ArrayBuffer;
  readonly result: ResultOf<T>;
}

parentPort?.on('message', ({ piece, task }: PieceRequest) => {
  const bytes = Buffer.from(piece);
  const result = task.kind === 'survey' ? surveyPiece(bytes, task) : encodePiece(bytes, task);
  const lists = Object.values(result).filter((value) => ArrayBuffer.isView(value));
  parentPort?.postMessage({ piece, result }, [piece, ...lists.map(({ buffer }) => buffer as ArrayBuffer)]);
});
