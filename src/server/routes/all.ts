import type { Route } from '../route.js';
import { EVENT_ROUTES } from './events.js';
import { OPERATION_ROUTES } from './operations.js';
import { QUERY_ROUTE } from './sql.js';

export const ROUTES: readonly Route[] = [...EVENT_ROUTES, QUERY_ROUTE, ...OPERATION_ROUTES];
