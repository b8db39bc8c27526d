import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandInput,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { codeOf, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Host } from '../host/host.js';
import { pause } from '../host/pause.js';
import type { BucketPlace, ObjectAccess, ObjectStore } from './object-store.js';

const CONNECT_MS_MAX = 3000;
/** A connection that carries nothing for so long is given up. */
const SILENCE_MS_MAX = 20_000;
const RETRY_MS_MIN = 100;
const RETRY_MS_MAX = 2000;
const REMOVALS_AT_ONCE = 16;
/** Refusals that pass: a timeout, a conditional write that met another, throttling. */
const PASSING_STATUSES = [408, 409, 429];
const RANGE_NOT_SATISFIABLE = 416;
const NOT_IMPLEMENTED = 501;

/** The answer stopped midway. */
class CutShort extends Error {}

function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode;
}

function mayPass(error: unknown): boolean {
  if (error instanceof CutShort) return true;
  if (!(error instanceof Error) || !('$metadata' in error)) return false;
  const status = statusOf(error) ?? 500;
  if (status === NOT_IMPLEMENTED) return false;
  return (
    status >= 500 || PASSING_STATUSES.includes(status) || /^Request(Timeout|TimeTooSkewed)$/.test(error.name)
  );
}

/** A missing bucket is a mistake of the set-up, and says nothing of one object. */
function unlessMissing(error: unknown): undefined {
  if (statusOf(error) !== 404 || (error as Error).name === 'NoSuchBucket') throw error;
}

/** S3, or anything that speaks its protocol. Credentials, region and endpoint come from where the AWS SDK finds them. */
export class S3Objects implements ObjectStore {
  readonly url: string;
  readonly #place: BucketPlace;
  readonly #host: Host;
  readonly #patienceMs: number;
  readonly #client: S3Client;
  #baseUrl: string | undefined;

  static async open(host: Host, place: BucketPlace, patienceMs: number): Promise<S3Objects> {
    // It warns of its own later versions, which this package does not take.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const { config } = new S3Client();
    const region = await config.region().catch(() => 'us-east-1');
    const endpoint = await (
      config as { serviceConfiguredEndpoint?: () => Promise<string | undefined> }
    ).serviceConfiguredEndpoint?.();
    const client = new S3Client({
      region,
      followRegionRedirects: true,
      maxAttempts: 1,
      // Other servers seldom have a host name for each bucket.
      forcePathStyle: Boolean(endpoint ?? process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
      // Every reader checks its own checksum.
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_MS_MAX, socketTimeout: SILENCE_MS_MAX },
    });
    return new S3Objects(host, place, patienceMs, client);
  }

  private constructor(host: Host, place: BucketPlace, patienceMs: number, client: S3Client) {
    this.url = place.url;
    this.#place = place;
    this.#host = host;
    this.#patienceMs = patienceMs;
    this.#client = client;
  }

  async put(key: string, bytes: Buffer, abortSignal?: AbortSignal): Promise<void> {
    const command = new PutObjectCommand({ ...this.#at(key), Body: bytes });
    await this.#patiently(abortSignal, () => this.#client.send(command, { abortSignal }));
  }

  async putIfAbsent(key: string, bytes: Buffer): Promise<void> {
    const command = new PutObjectCommand({ ...this.#at(key), Body: bytes, IfNoneMatch: '*' });
    const isUnsupported = await this.#patiently(undefined, () =>
      this.#client.send(command).then(
        () => false,
        (error: unknown) =>
          statusOf(error) === NOT_IMPLEMENTED || (statusOf(error) !== 412 && Promise.reject(error)),
      ),
    );
    // Some servers, such as Backblaze's, have no conditional writes.
    if (isUnsupported && (await this.sizeOf(key)) === undefined) await this.put(key, bytes);
  }

  read<T>(
    key: string,
    consume: (chunks: AsyncIterable<Buffer>) => Promise<T>,
    abortSignal?: AbortSignal,
  ): Promise<T | undefined> {
    return this.#patiently(abortSignal, () => this.#get(this.#at(key), consume, abortSignal));
  }

  readRange(key: string, start: number, length: number, abortSignal?: AbortSignal): Promise<Buffer> {
    const input = { ...this.#at(key), Range: `bytes=${start}-${start + length - 1}` };
    return this.#patiently(abortSignal, async () => {
      const bytes = await this.#get(input, buffer, abortSignal).catch((error: unknown) => {
        if (statusOf(error) !== RANGE_NOT_SATISFIABLE) throw error;
      });
      return bytes ?? Buffer.alloc(0);
    });
  }

  sizeOf(key: string, abortSignal?: AbortSignal): Promise<number | undefined> {
    return this.#patiently(abortSignal, async () => {
      const command = new HeadObjectCommand(this.#at(key));
      return (await this.#client.send(command, { abortSignal }).catch(unlessMissing))?.ContentLength;
    });
  }

  async *list(folder: string, abortSignal?: AbortSignal): AsyncGenerator<string> {
    const { bucket: Bucket, prefix } = this.#place;
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ Bucket, Prefix: `${prefix}${folder}/`, ContinuationToken });
      const page = await this.#patiently(abortSignal, () => this.#client.send(command, { abortSignal }));
      for (const { Key = '' } of page.Contents ?? []) yield Key.slice(prefix.length);
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken !== undefined);
  }

  /** One by one, since not every server takes the request that removes many. */
  async remove(keys: readonly string[], abortSignal?: AbortSignal): Promise<void> {
    const removeOne = (key: string): Promise<unknown> =>
      this.#patiently(abortSignal, () =>
        this.#client.send(new DeleteObjectCommand(this.#at(key)), { abortSignal }).catch(unlessMissing),
      );
    for (let start = 0; start < keys.length; start += REMOVALS_AT_ONCE)
      await Promise.all(keys.slice(start, start + REMOVALS_AT_ONCE).map(removeOne));
  }

  async access(signal?: AbortSignal): Promise<ObjectAccess> {
    this.#baseUrl ??= await this.#findBaseUrl(signal);
    const { accessKeyId, secretAccessKey, sessionToken } = await this.#patiently(signal, () =>
      this.#client.config.credentials(),
    );
    return { baseUrl: this.#baseUrl, accessKeyId, secretAccessKey, sessionToken };
  }

  close(): void {
    this.#client.destroy();
  }

  #at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#place.bucket, Key: this.#place.prefix + key };
  }

  async #get<T>(
    input: GetObjectCommandInput,
    consume: (chunks: AsyncIterable<Buffer>) => Promise<T>,
    abortSignal: AbortSignal | undefined,
  ): Promise<T | undefined> {
    const answer = await this.#client.send(new GetObjectCommand(input), { abortSignal }).catch(unlessMissing);
    const body = answer?.Body as Readable | undefined;
    return body && consume(this.#watched(body)).finally(() => body.destroy());
  }

  /** Many settings and redirects decide where a request goes, so one is sent and watched. */
  async #findBaseUrl(abortSignal: AbortSignal | undefined): Promise<string> {
    let url = '';
    const command = new HeadObjectCommand(this.#at('-'));
    command.middlewareStack.add(
      (next) => (call) => {
        const { protocol, hostname, port, path } = call.request as Record<string, string | undefined>;
        url = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}`;
        return next(call);
      },
      { step: 'deserialize' },
    );
    await this.#patiently(abortSignal, () =>
      this.#client.send(command, { abortSignal }).catch(unlessMissing),
    );
    return url.slice(0, -1);
  }

  /** Tells the failures of the connection from those of whoever takes the chunks. */
  async *#watched(body: Readable): AsyncGenerator<Buffer> {
    const chunks: AsyncIterator<Buffer> = body[Symbol.asyncIterator]();
    for (;;) {
      const cancel = this.#host.clock.after(SILENCE_MS_MAX, () => body.destroy(new Error('it fell silent')));
      const { done, value } = await chunks
        .next()
        .catch((error: unknown) => Promise.reject(new CutShort(messageOf(error))))
        .finally(cancel);
      if (done) return;
      yield value;
    }
  }

  /** The SDK's own retries would give up within a second, and would not try a body again. */
  async #patiently<T>(signal: AbortSignal | undefined, attempt: () => Promise<T>): Promise<T> {
    const { clock } = this.#host;
    const deadline = clock.micros() + 1000 * this.#patienceMs;
    for (let retryMs = RETRY_MS_MIN; ; retryMs = Math.min(2 * retryMs, RETRY_MS_MAX)) {
      try {
        return await attempt();
      } catch (error) {
        signal?.throwIfAborted();
        if (!mayPass(error) || clock.micros() + 1000 * retryMs > deadline) throw this.#explained(error);
      }
      await pause(clock, retryMs, signal);
    }
  }

  #explained(error: unknown): unknown {
    if (!(error instanceof Error)) return error;
    if (error.name === 'CredentialsProviderError') {
      const advice = 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.';
      return new TallyhouseError(
        'unavailable',
        `There are no credentials for ${this.url}. ${advice}`,
        {},
        error,
      );
    }
    if (!(error instanceof CutShort || '$metadata' in error)) return error;
    const status = statusOf(error);
    const reason =
      status === undefined
        ? `cannot be reached: ${error.message || codeOf(error)}`
        : `answered ${status} ${error.name}: ${error.message}`;
    return new TallyhouseError('unavailable', `${this.url} ${reason.replace(/\.$/, '')}.`, {}, error);
  }
}
