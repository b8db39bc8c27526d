/** The one place where an engine's message becomes a user's. It may quote paths, and SQL that is not theirs. */
import type { EngineError } from '../../base/engine/engine-error.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, printable } from '../../base/errors/wording.js';
import { findFunction } from '../sql/functions.js';
import { SqlError } from '../sql/sql-error.js';
import type { Query } from '../sql/syntax.js';
import { descendantsOf, type SyntaxNode } from '../sql/walk.js';

/** Failures of the machine or of the files, which are no fault of the query and none of its business. */
const FAULT_OF_THE_STORE =
  /FILE|STAT$|PARQUET|CHECKSUM|CORRUPT|INCORRECT_DATA|DECOMPRESS|SPACE|CANNOT_(READ_ALL|OPEN|WRITE|SCHEDULE|ALLOCATE)|LOGICAL|STD_EXC|POCO|^UNKNOWN(_EXCEPTION)?$/;

const UNREACHABLE = /S3_ERROR|NETWORK|SOCKET|CONNECTION/;

/** From here on, a message quotes the statement that the engine saw. */
const QUOTED_STATEMENT =
  /[.:,]?\s*\(?\b(in scope|while (executing|processing|reading|converting)|in query|failed at position|expected one of|in file\/uri|stack trace)\b.*/is;

const STORE_DETAIL =
  /\.parquet|file\(|\bs3(Cluster)?\(|scratch\/|\/dev\/fd|_namespace_id|_block_|\bSELECT\b.*\bFROM\b/is;
const REASON_LENGTH_MAX = 500;

export function isFaultOfTheStore(error: EngineError): boolean {
  const isInAPart =
    /in file\/uri [^)]*\.parquet/.test(error.message) && error.codeName !== 'MEMORY_LIMIT_EXCEEDED';
  return (
    isInAPart ||
    UNREACHABLE.test(error.codeName) ||
    (FAULT_OF_THE_STORE.test(error.codeName) && !isAboutAValue(error))
  );
}

export function explainEngineError(
  error: EngineError,
  query: Query | undefined,
  memoryBytesMax: number,
): SqlError | TallyhouseError {
  const { codeName } = error;
  if (codeName === 'MEMORY_LIMIT_EXCEEDED') {
    const message = `The query needs more than its ${byteSize(memoryBytesMax)} of memory.`;
    return new TallyhouseError('query-memory', message, {}, error);
  }
  if (UNREACHABLE.test(codeName))
    return new TallyhouseError(
      'unavailable',
      `The engine could not read the bucket (${codeName}). Try again.`,
      {},
      error,
    );
  if (isFaultOfTheStore(error)) {
    return new TallyhouseError('internal', `The query failed inside the store (${codeName}).`, {}, error);
  }
  const reason = error.message
    .slice(0, 10 * REASON_LENGTH_MAX)
    .replace(/^(Code: \d+\. DB::\w+: )+/, '')
    .replace(QUOTED_STATEMENT, '')
    .replace(/\s*\([A-Z_\d]+\)\s*$/, '')
    .replace(/__table\d+\./g, '')
    .replace(/[.:\s]+$/, '');
  const safeReason = reason === '' || STORE_DETAIL.test(reason) ? 'The engine cannot run this query' : reason;
  const message = `${printable(safeReason.slice(0, REASON_LENGTH_MAX))} (${codeName}).`;
  const at = query && findPlace(safeReason, error.message, query);
  if (at === undefined) return new TallyhouseError('invalid-sql', message, { reason: message }, error);
  return new SqlError(message, at, undefined, error);
}

/** Functions that decode their argument fail with the same codes as a file that cannot be decoded. */
function isAboutAValue({ message, codeName }: EngineError): boolean {
  const isDecoding = codeName === 'INCORRECT_DATA' || codeName === 'CANNOT_READ_ALL_DATA';
  return (
    isDecoding &&
    /while executing 'FUNCTION|In scope/.test(message) &&
    !/file\/uri|While executing (File|Parquet)/.test(message)
  );
}

/** Where the function or column that the message names stands, if the query has it only once. */
function findPlace(reason: string, message: string, query: Query): number | undefined {
  const column = /^Column '?(?:[^' ]*\.)?([^' .]+)'? is not under/.exec(reason)?.[1];
  const name = (/[Ff]unction (?:with name )?['`]?(\w+)/.exec(reason) ??
    /while executing 'FUNCTION (\w+)/.exec(message))?.[1];
  const isMeant = (node: SyntaxNode): boolean =>
    column === undefined
      ? node.kind === 'call' && name !== undefined && findFunction(node.name)?.name === name
      : node.kind === 'identifier' && node.parts.at(-1) === column;
  const places = new Set([...descendantsOf(query)].filter(isMeant).map((node) => node.at));
  return places.size === 1 ? [...places][0] : undefined;
}
