import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** An HTTP server on the loopback interface, for one test. `answer` gets each request's body, its response, and itself. */
export async function listenWith(answer) {
  const server = createServer(async (request, response) => answer(await text(request), response, request));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Sends blanks until the client leaves. */
export function answerWithoutEnd(response) {
  const chunk = Buffer.alloc(2 ** 20, ' ');
  response.on('drain', () => response.write(chunk)).write(chunk);
}
