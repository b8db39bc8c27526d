/**
 * The address holds what a page shows, such as a query's SQL. So each entry of the browser's history is stamped with
 * the sign-in that made it, and leads any other sign-in to the overview.
 */

import type { AroundNavHandler } from 'wouter';
import { announceChange, setToken, signInId, takeTokenFromLink } from './api/credentials.js';

export const BASE_PATH = '/console';

/** Proxies commonly refuse a request line of over 8 KiB. */
const SENT_LENGTH_MAX = 8000;
/** Chromium drops an address of over 2 MiB. */
export const ADDRESS_LENGTH_MAX = 2_000_000;

/** The options of the page, encoded. They follow `?`, or `#?` if they are too long to be sent to a server. */
export const currentOptions = (): string =>
  location.hash.startsWith('#?') ? location.hash.slice(1) : location.search;

export const keepingLongOptionsLocal: AroundNavHandler = (navigate, to, options) =>
  navigate(to.length > SENT_LENGTH_MAX ? to.replace('?', '#?') : to, options);

const goToOverview = (): void => history.replaceState(null, '', `${BASE_PATH}/`);

/** An entry without a stamp is new, or is a link that was opened before signing in. */
function checkStamp(): void {
  const stamp: unknown = history.state?.signIn;
  const signIn = signInId();
  if (stamp === undefined && signIn !== null) history.replaceState({ signIn }, '');
  else if (stamp !== undefined && stamp !== signIn) goToOverview();
}

function signInFromLink(): void {
  const token = takeTokenFromLink();
  if (token !== null) setToken(token);
}

/** Must run before React renders, so that these listeners come before the router's. */
export function guardAddress(): void {
  signInFromLink();
  checkStamp();
  for (const event of ['pushState', 'replaceState', 'popstate', 'storage'])
    addEventListener(event, checkStamp);
  // If only the end of the address changes, the rest is stamped for whoever was signed in, and so is left behind.
  addEventListener('hashchange', signInFromLink);
  // A page that Back brings out of the browser's cache has missed what happened meanwhile.
  addEventListener('pageshow', announceChange);
}
