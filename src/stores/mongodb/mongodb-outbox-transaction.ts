import { randomUUID } from 'node:crypto';
import type { ClientSession } from 'mongodb';
import pRetry from 'p-retry';
import { PATIENCE } from '../../engine/outbox/queue-view.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { serverCode } from './mongodb-errors.ts';
import { OUTBOX } from './mongodb-outbox-queue.ts';

/** A write conflict, and a transaction that the server has ended. Neither has written anything. */
const LOST_RACE = new Set<unknown>([112, 251]);
const OPTIONS = {
  readPreference: 'primary',
  readConcern: { level: 'snapshot' },
  writeConcern: { w: 'majority', wtimeoutMS: 10_000 },
} as const;
const QUICKLY = { writeConcern: { w: 1 } };
const NOTES = { _id: { $gt: 'txn.', $lt: 'txn/' } };

async function attempt<T>(connection: MongodbConnection, work: (session: ClientSession) => Promise<T>): Promise<T> {
  const session = connection.client.startSession();
  const _id = `txn.${randomUUID()}`;
  try {
    await connection.on(OUTBOX, (notes) => notes.insertOne({ _id, session: session.id }, QUICKLY));
    session.startTransaction(OPTIONS);
    const result = await work(session);
    await connection.call(() => session.commitTransaction());
    return result;
  } finally {
    // The note goes first: once ended, the session may serve the application.
    await connection.on(OUTBOX, (notes) => notes.deleteOne({ _id }, QUICKLY)).catch(() => undefined);
    await connection.call(() => session.endSession()).catch(() => undefined);
  }
}

/**
 * Runs `work` in a transaction, again if it loses a race.
 *
 * The server keeps the transaction of a killed process open for a minute, and its documents locked. So each of ours is
 * noted while it runs, and one that is still noted after blocking this for some seconds is ended. If its process is
 * alive after all, it tries again.
 */
export function inTransaction<T>(
  connection: MongodbConnection,
  work: (session: ClientSession) => Promise<T>,
): Promise<T> {
  const firstSeen = new Map<unknown, number>();
  async function endAbandoned(): Promise<void> {
    for (const { _id, session } of await connection.on(OUTBOX, (notes) => notes.find(NOTES).toArray())) {
      const seen = firstSeen.get(_id) ?? performance.now();
      firstSeen.set(_id, seen);
      if (performance.now() - seen < PATIENCE) continue;
      await connection.call(() => connection.database('admin').command({ killSessions: [session] }));
      await connection.on(OUTBOX, (notes) => notes.deleteOne({ _id }));
    }
  }
  return pRetry(() => attempt(connection, work), {
    retries: 25,
    minTimeout: 5,
    maxTimeout: 400,
    randomize: true,
    async shouldRetry({ error }) {
      if (!LOST_RACE.has(serverCode(error))) return false;
      await endAbandoned().catch(() => undefined);
      return true;
    },
  });
}
