/** The checks of `open`'s options, so that the CLI can refuse a bad one by the name of its flag or variable. */

export { STORAGE_OPTIONS } from '../features/retention/storage-policy.js';
export { parseBucketUrl } from '../storage/bucket/object-store.js';
export { parseBudget } from '../storage/disk/disk-budget.js';
export { parseStreamAddress } from '../storage/log/stream-address.js';
export { DEFAULT_SETTINGS, resolveSettings } from '../storage/settings.js';
