/** What other features may use of attach. */

export { type Expiry, expireAttachedDays, listExpiries } from './expire.js';
