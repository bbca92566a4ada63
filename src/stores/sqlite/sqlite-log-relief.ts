import type { SqliteConnection } from './sqlite-connection.ts';

/** SQLite's own threshold for a checkpoint, in pages, and the one that holds while the thread makes them. */
const USUAL_LOG = 1000;
const LONG_LOG = 8000;
/** About as many writes as fill the usual log, and the milliseconds within which they count as a rush. */
const WRITES = 300;
const RUSH = 50;

/**
 * In a rush of writes, a third of the event loop's time would go into checkpoints, mostly waiting for the disk.
 * A thread then makes them just as often. Gives the function to call after each commit.
 */
export function logRelief(connection: SqliteConnection): (writes: number) => void {
  let counted = 0;
  let since = 0;
  let rushing = false;
  let checkpoint: Promise<unknown> | undefined;

  return (writes) => {
    counted += writes;
    if (counted < WRITES || checkpoint || connection.borrowed || connection.db.memory) return;
    const now = performance.now();
    const wasRushing = rushing;
    rushing = now - since < RUSH;
    [counted, since] = [0, now];
    if (rushing !== wasRushing) connection.value(`PRAGMA wal_autocheckpoint = ${rushing ? LONG_LOG : USUAL_LOG}`);
    if (!rushing) return;
    checkpoint = connection.checkpointAside().then(() => {
      checkpoint = undefined;
    });
  };
}
