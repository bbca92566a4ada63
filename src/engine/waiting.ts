import { setTimeout } from 'node:timers/promises';
import pRetry from 'p-retry';
import { type ShelflifeError, toShelflifeError } from '../policy/error.ts';

const LONGEST_TIMER = 2 ** 31 - 1;

/** Waits, or stops waiting on `signal`. Never rejects. */
export async function rest(ms: number, signal: AbortSignal): Promise<void> {
  if (ms > 0) await setTimeout(Math.min(ms, LONGEST_TIMER), undefined, { signal }).catch(() => undefined);
}

/** Stops waiting for work that is safe to abandon, such as a count, and rejects with the signal's reason. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

export interface Patience {
  /** No attempt starts later than this many milliseconds after the first. */
  readonly within: number;
  readonly signal: AbortSignal;
  retrying?(error: ShelflifeError): void;
}

/** Tries again after a transient error, with jittered back-off. */
export function retry<T>(attempt: () => Promise<T>, { within, signal, retrying }: Patience): Promise<T> {
  const translated = (): Promise<T> =>
    attempt().catch((error: unknown) => {
      throw error === signal.reason ? error : toShelflifeError(error);
    });
  return pRetry(translated, {
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 50,
    maxTimeout: 3000,
    randomize: true,
    maxRetryTime: within,
    signal,
    shouldRetry: ({ error }) => {
      const failure = toShelflifeError(error);
      if (failure.transient) retrying?.(failure);
      return failure.transient;
    },
  });
}

/** A sleep that others can cut short. A ring that comes between two sleeps ends the next one at once. */
export class Alarm {
  #rung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  async sleep(ms: number): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = globalThis.setTimeout(resolve, this.#rung ? 0 : Math.min(Math.ceil(ms), LONGEST_TIMER));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.#rung = false;
    this.#wake = undefined;
  }
}
