import { setImmediate, setTimeout } from 'node:timers/promises';
import type { SqliteConnection } from './sqlite-connection.ts';

/** After this many milliseconds in a transaction, background work stops and commits. */
export const TURN = 8;

/** SQLite's busy handler sleeps for these times, one after the other. */
const BUSY_SLEEPS = [1, 2, 5, 10, 15, 20, 25];

/** How long the lock must stay free for every writer that began to wait while it was held to wake and take it. */
function gapAfter(held: number): number {
  let waited = 0;
  for (const sleep of BUSY_SLEEPS) {
    waited += sleep;
    if (waited >= held) return sleep + 1;
  }
  return 51;
}

const freeUntil = new WeakMap<SqliteConnection, number>();

/** Waits out the gap that the last background write left for other writers. */
export async function awaitGap(connection: SqliteConnection): Promise<void> {
  const left = (): number => (freeUntil.get(connection) ?? 0) - performance.now();
  while (left() > 0) await (left() < 1 ? setImmediate() : setTimeout(left()));
}

/** A transaction of background work. SQLite has no queue for its lock, so these leave gaps between them. */
export async function writeInTurn<T>(connection: SqliteConnection, work: () => T): Promise<T> {
  await awaitGap(connection);
  return connection.whenFree(() => {
    const started = performance.now();
    const result = connection.transact(work);
    const ended = performance.now();
    freeUntil.set(connection, ended + gapAfter(ended - started));
    return result;
  });
}
