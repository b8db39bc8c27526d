import type { Difference } from './results.js';

const hasFields = (value: unknown): value is Record<string, unknown> | null | undefined =>
  value === undefined || typeof value === 'object';

/** The plain values that differ between two JSON values. */
export function differences(before: unknown, after: unknown, path: readonly string[] = []): Difference[] {
  if (!hasFields(before) || !hasFields(after)) {
    const [old, next] = [before, after].map((value) => (value === '' ? null : (value ?? null)));
    return old === next ? [] : [{ field: path.join('.'), before: old, after: next }];
  }
  const own = (value: typeof before, key: string): unknown =>
    value && Object.hasOwn(value, key) ? value[key] : undefined;
  return [...new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})])].flatMap((key) =>
    differences(own(before, key), own(after, key), [...path, key]),
  );
}
