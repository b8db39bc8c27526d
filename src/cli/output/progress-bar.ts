import { constants } from 'node:os';

const STEPS = 1000;
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** Runs a long transfer under a bar, which is drawn on standard error and only on a terminal. */
export async function withProgressBar<T>(
  work: (show: (phase: string, share: number) => void) => Promise<T>,
): Promise<T> {
  // Few commands draw a bar, and the others should not wait for this to load.
  const { default: progress } = await import('cli-progress');
  const bar = new progress.SingleBar(
    { format: '{phase} {bar} {percentage}%', clearOnComplete: true, linewrap: true },
    progress.Presets.shades_classic,
  );
  let isStarted = false;
  // A signal's default action would skip the exit handlers that remove temporary files.
  const exit = (signal: (typeof SIGNALS)[number]): void => {
    bar.stop();
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of SIGNALS) process.once(signal, exit);
  try {
    return await work((phase, share) => {
      if (!isStarted) bar.start(STEPS, 0, { phase });
      isStarted = true;
      bar.update(share * STEPS, { phase });
    });
  } finally {
    for (const signal of SIGNALS) process.off(signal, exit);
    bar.stop();
  }
}
