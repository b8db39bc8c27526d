import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

/** In a terminal's cells. The library takes a tenth of a second to load, so plain text does without it. */
export function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : require('string-width').default(text);
}
