export const PALETTE_SIZE = 8;

export const paletteColor = (at: number): string => `var(--series-${(at % PALETTE_SIZE) + 1})`;
