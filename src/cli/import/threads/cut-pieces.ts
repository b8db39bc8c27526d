import { free } from '../../../base/host/memory.js';

const NEWLINE = 0x0a;

/**
 * Joins chunks into pieces of about `wantedBytes()`, each in memory of its own, and frees the chunks. A piece ends with a
 * line feed, unless its last chunk has none.
 */
export async function* cutPieces(
  chunks: AsyncIterable<Buffer>,
  wantedBytes: () => number,
): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const chunk of chunks) {
    if (chunk.length === 0) continue;
    held.push(chunk);
    heldBytes += chunk.length;
    if (heldBytes < wantedBytes()) continue;
    const rest = Buffer.from(chunk.subarray(chunk.lastIndexOf(NEWLINE) + 1 || chunk.length));
    yield join(held, heldBytes - rest.length);
    held = [rest];
    heldBytes = rest.length;
  }
  if (heldBytes > 0) yield join(held, heldBytes);
}

function join(chunks: readonly Buffer[], length: number): Buffer {
  const joined = Buffer.allocUnsafeSlow(length);
  let at = 0;
  for (const chunk of chunks) at += chunk.copy(joined, at);
  free(chunks);
  return joined;
}
