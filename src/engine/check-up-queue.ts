import pLimit from 'p-limit';
import { rest } from './waiting.ts';

/** With two places, one slow check-up does not stop the others. */
const AT_ONCE = 2;
/** After a check-up, its place stays empty this many times as long as it took. */
const REST = 9;
const LONGEST_REST = 1000;

export type CheckUpQueue = (checkUp: () => Promise<void>, signal: AbortSignal) => Promise<void>;

/** Spreads check-ups out: hundreds of them back to back would take the database's time from the deletes. */
export function checkUpQueue(): CheckUpQueue {
  const places = pLimit(AT_ONCE);
  return (checkUp, signal) =>
    places(async () => {
      const started = performance.now();
      await checkUp();
      await rest(Math.min(REST * (performance.now() - started), LONGEST_REST), signal);
    });
}
