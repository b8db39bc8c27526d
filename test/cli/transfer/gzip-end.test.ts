import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readBytes } from '../../../src/formats/files/input.js';
import { failureOf, tempDirectory } from '../../support/store.js';

function unzip(...pieces) {
  const path = join(tempDirectory(), 'rows.gz');
  const bytes = Buffer.concat(pieces);
  writeFileSync(path, bytes);
  return text(readBytes({ name: 'rows.gz', path, bytes: bytes.length, isGzipped: true }));
}

test.each([1, 512, 200_000])(
  '%i zeros may end a gzipped file, but no member may hide behind them',
  async (zeros) => {
    const start = [gzipSync('a\n'), gzipSync('b\n'), Buffer.alloc(zeros)];
    expect(await unzip(...start)).toBe('a\nb\n');
    expect((await failureOf(unzip(...start, gzipSync('c\n')))).message).toContain('gzip data is damaged');
  },
);
