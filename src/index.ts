/** The package's entry. */

export * from './api/index.js';
