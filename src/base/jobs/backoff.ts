/** The pause after so many failures in a row: none before the first, then `firstMs`, doubling up to `longestMs`. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return failures === 0 ? 0 : Math.min(firstMs * 2 ** (failures - 1), longestMs);
}
