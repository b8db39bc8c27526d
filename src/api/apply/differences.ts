import type { Difference } from './results.js';

const hasFields = (value: unknown): value is Record<string, unknown> | null | undefined =>
  value === undefined || typeof value === 'object';

const nullIfEmpty = (value: unknown): unknown => (value === '' ? null : (value ?? null));

/** The plain values that differ between two JSON values. */
export function differences(before: unknown, after: unknown, path: readonly string[] = []): Difference[] {
  if (!hasFields(before) || !hasFields(after)) {
    const old = nullIfEmpty(before);
    const next = nullIfEmpty(after);
    return old === next ? [] : [{ field: path.join('.'), before: old, after: next }];
  }
  const fieldOf = (value: typeof before, key: string): unknown =>
    value && Object.hasOwn(value, key) ? value[key] : undefined;
  return [...new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})])].flatMap((key) =>
    differences(fieldOf(before, key), fieldOf(after, key), [...path, key]),
  );
}
