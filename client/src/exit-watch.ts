// Tells clients that their Node process is exiting or their page is hidden. Any of these globals may be absent.

interface Globals {
  readonly process?: Partial<Record<'on' | 'off', (event: 'exit', listener: () => void) => void>>;
  readonly navigator?: { readonly userAgent?: string };
  readonly document?: EventTarget & { readonly visibilityState: string };
}

export interface ExitWatcher {
  /** The process ends now, and nothing asynchronous will run. */
  readonly onExit: () => void;
  /** The page is hidden, and the browser may close it with no further event. */
  readonly onHidden: () => void;
}

const globals = globalThis as Globals;
/** The clients that hold unsent rows. They share one listener, since Node warns of a leak at the eleventh. */
const watchers = new Set<ExitWatcher>();

export const isPageHidden = (): boolean => globals.document?.visibilityState === 'hidden';

export const isInWorker = (): boolean => globals.navigator?.userAgent === 'Cloudflare-Workers';

function onExit(): void {
  for (const watcher of [...watchers]) watcher.onExit();
}

function onVisibilityChange(): void {
  if (isPageHidden()) for (const watcher of [...watchers]) watcher.onHidden();
}

export function watch(watcher: ExitWatcher): void {
  if (watchers.size === 0) {
    globals.process?.on?.('exit', onExit);
    globals.document?.addEventListener('visibilitychange', onVisibilityChange);
  }
  watchers.add(watcher);
}

export function unwatch(watcher: ExitWatcher): void {
  if (!watchers.delete(watcher) || watchers.size > 0) return;
  globals.process?.off?.('exit', onExit);
  globals.document?.removeEventListener('visibilitychange', onVisibilityChange);
}
