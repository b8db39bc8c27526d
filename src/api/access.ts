/** What a caller may do, for the server's own checks: before it reads a body, and in other products' routes. */

export {
  type Actor,
  isUntrusted,
  mayRead,
  mayWrite,
  requireAdmin,
  requireManager,
} from '../db/access/actor.js';
