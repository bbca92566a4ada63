import { randomUUID } from 'node:crypto';
import type { DataSnapshot } from 'firebase-admin/database';
import type { RtdbConnection } from './rtdb-connection.ts';
import { digest, join, OWN } from './rtdb-keys.ts';
import type { Session } from './rtdb-session.ts';

/** One record that this process alone works on, kept up to date by a listener. */
export interface Hold {
  readonly connection: RtdbConnection;
  readonly session: Session;
  readonly path: string;
  live(): DataSnapshot;
  /** The record as it last was while it bore the mark of a claim. */
  lastMarked(): DataSnapshot | undefined;
}

/**
 * Runs `work` unless another process is at the record. The server frees the lock when the socket closes, and a
 * session has only one socket, so no write of a dead or frozen holder can arrive over it later.
 */
export async function holding<T>(
  connection: RtdbConnection,
  path: string,
  work: (hold: Hold) => Promise<T>,
): Promise<T | undefined> {
  const session = await connection.session();
  const [lock, me] = [`${OWN}/locks/${digest(path)}`, randomUUID()];
  let stop: (() => void) | undefined;
  let latest: DataSnapshot | Error;
  let marked: DataSnapshot | undefined;
  const note = (heard: DataSnapshot | Error): void => {
    latest = heard;
    if (!(heard instanceof Error) && heard.hasChild(OWN)) marked = heard;
  };
  const live = (): DataSnapshot => {
    if (latest instanceof Error) throw latest;
    return latest;
  };
  await session.run(join(lock, me), (mine) => mine.onDisconnect().remove());
  try {
    const before = await session.transact(lock, (holder) => (holder ? undefined : { [me]: 1 }));
    if (before === undefined) return undefined;
    stop = await session.listen(path, (record) => record, note, note);
    return await work({ connection, session, path, live, lastMarked: () => marked });
  } finally {
    stop?.();
    await session.run(join(lock, me), (mine) => mine.remove().then(() => mine.onDisconnect().cancel()));
  }
}
