import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { didYouMean } from '../../base/errors/wording.js';

/** A fault at an offset of the SQL text. `locate` turns it into the error that users see. */
export class SqlError extends Error {
  override readonly name = 'SqlError';
  readonly at: number;
  readonly suggestion: string | undefined;

  constructor(reason: string, at: number, suggestion?: string, cause?: unknown) {
    super(reason, { cause });
    this.at = at;
    this.suggestion = suggestion;
  }

  locate(sql: string): TallyhouseError {
    const lines = sql.slice(0, this.at).split(/\r\n?|\n/);
    const line = lines.length;
    const column = [...(lines.at(-1) ?? '')].length + 1;
    const { message: reason, suggestion } = this;
    const message = `Line ${line}, column ${column}: ${reason}${didYouMean(suggestion)}`;
    return new TallyhouseError('invalid-sql', message, { line, column, reason, suggestion }, this.cause);
  }
}
