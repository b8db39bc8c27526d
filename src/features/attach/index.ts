/** What other features may use of attach. */

export { expireAttachedDays } from './expire.js';
