// The container's health check. It exits with 0 if the server whose URL is in TALLYHOUSE_URL_FILE answers /healthz.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';

try {
  const url = new URL('/healthz', readFileSync(process.env.TALLYHOUSE_URL_FILE, 'utf8').trim());
  const { get } = await import(url.protocol === 'https:' ? 'node:https' : 'node:http');
  // The certificate is for the server's public name, and the request carries no secret.
  const [{ statusCode }] = await once(get(url, { rejectUnauthorized: false }), 'response');
  console.log(`${url} answers ${statusCode}.`);
  process.exit(statusCode === 200 ? 0 : 1);
} catch (error) {
  console.log(`The server is not ready: ${error.message}`);
  process.exit(1);
}
