// The last moments of a Node process, a page and a Worker. None of these globals is needed.

interface Surroundings {
  readonly process?: Partial<Record<'on' | 'off', (event: 'exit', listener: () => void) => void>>;
  readonly navigator?: { readonly userAgent?: string };
  readonly document?: EventTarget & { readonly visibilityState: string };
}

export interface Watcher {
  /** The process ends now, and nothing asynchronous will run. */
  readonly onExit: () => void;
  /** The page may be closed without another word. */
  readonly onHidden: () => void;
}

const surroundings = globalThis as Surroundings;
/** Only clients that hold rows. They share one listener, since Node warns of a leak at the eleventh. */
const watchers = new Set<Watcher>();

export const isPageHidden = (): boolean => surroundings.document?.visibilityState === 'hidden';

export const isInWorker = (): boolean => surroundings.navigator?.userAgent === 'Cloudflare-Workers';

function onExit(): void {
  for (const watcher of [...watchers]) watcher.onExit();
}

function onVisibilityChange(): void {
  if (isPageHidden()) for (const watcher of [...watchers]) watcher.onHidden();
}

export function watch(watcher: Watcher): void {
  if (watchers.size === 0) {
    surroundings.process?.on?.('exit', onExit);
    surroundings.document?.addEventListener('visibilitychange', onVisibilityChange);
  }
  watchers.add(watcher);
}

export function unwatch(watcher: Watcher): void {
  if (!watchers.delete(watcher) || watchers.size > 0) return;
  surroundings.process?.off?.('exit', onExit);
  surroundings.document?.removeEventListener('visibilitychange', onVisibilityChange);
}
