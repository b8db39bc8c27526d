import type { Format } from '../reader.js';
import type { Encoding, Signal } from './signals.js';

const loadEncoding = async (isJson: boolean): Promise<Encoding> =>
  isJson
    ? (await import('./json-encoding.js')).JSON_ENCODING
    : (await import('./protobuf-encoding.js')).PROTOBUF_ENCODING;

/** Its readers are loaded on first use, and only by the decoding threads. */
export const otlpFormat = (signal: Signal, isJson: boolean): Format => ({
  ...(isJson ? { encoding: 'utf-8', cost: 2 } : { magic: [], cost: 8 }),
  async load() {
    const [{ addOtlp }, encoding] = await Promise.all([import('./otlp-rows.js'), loadEncoding(isJson)]);
    return { addBody: (bytes, builder) => addOtlp(bytes, builder, signal, encoding) };
  },
});
