// Web events with the skew of real ones. A seed always gives the same rows.
const COUNTRIES =
  'US DE GB FR IN BR JP CA AU NL ES IT SE PL MX KR SG CH ZA AR TR ID NG NO IE DK FI PT NZ CL'.split(' ');
const METHODS = ['GET', 'GET', 'GET', 'GET', 'GET', 'GET', 'POST', 'POST', 'PUT', 'DELETE'];
const STATUSES = ['200', '200', '200', '200', '200', '200', '200', '304', '404', '500'];
const KINDS = ['users', 'orders', 'search', 'products', 'images', 'invoices', 'teams', 'files'];
const PATHS = Array.from({ length: 2000 }, (_, n) => `/v1/${KINDS[n % KINDS.length]}/${n * 37}`);
const CUSTOMERS = Array.from({ length: 1000 }, (_, n) => `customer-${n}`);

export const ROW_STRUCTURE =
  'namespace String, timestamp Int64, index1 String, blob1 String, blob2 String, blob3 String, blob4 String, ' +
  'double1 Float64, double2 Float64';

export function randomSource(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const once = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
    return ((twice ^ (twice >>> 15)) >>> 0) / 2 ** 32;
  };
}

export const tenant = (n) => `t${n}`;

/** A customer, a path, a country, a method, a status, bytes and milliseconds. */
export function webEvent(random, namespace, timestamp) {
  const even = (items) => items[Math.floor(random() * items.length)];
  const skewed = (items) => items[Math.floor((items.length + 1) ** random()) - 1];
  return {
    namespace,
    timestamp,
    index1: skewed(CUSTOMERS),
    blob1: skewed(PATHS),
    blob2: skewed(COUNTRIES),
    blob3: even(METHODS),
    blob4: even(STATUSES),
    double1: Math.floor(200 * 500 ** random()),
    double2: Math.floor(1000 ** random()),
  };
}
