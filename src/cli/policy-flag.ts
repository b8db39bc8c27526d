/** Given to `--default-retention` or `--disk-budget`, it clears the policy. */
export const NO_POLICY = 'none';

/** The flag's value as the library takes it: undefined keeps the store's policy, and null clears it. */
export function parsePolicy(text: string | undefined): string | null | undefined {
  return text === NO_POLICY ? null : text;
}
