import { setImmediate } from 'node:timers';
import type { Database } from 'firebase-admin/database';
import { admitAwkwardKey } from './rtdb-awkward-key.ts';

interface Insides {
  readonly _delegate: {
    readonly _repo: { readonly persistentConnection_: { onDataMessage_(message: unknown): void } };
  };
}

/**
 * Hands the database's messages to an instance of shelflife's own, each in a task of its own. The SDK puts a change
 * into its listeners' cache at once, but the answer to a `get` only after a promise. Out of one packet, the older
 * answer would overwrite the newer change, and the listener would stay wrong.
 */
export class Inbox {
  /** How many messages the SDK has been given. */
  delivered = 0;

  /** The instance must not have connected yet. */
  constructor(database: Database) {
    const connection = (database as unknown as Insides)._delegate._repo.persistentConnection_;
    const receive = connection.onDataMessage_.bind(connection);
    const deliver = (message: unknown): void => {
      this.delivered++;
      admitAwkwardKey(message);
      receive(message);
    };
    connection.onDataMessage_ = (message) => void setImmediate(deliver, message);
  }
}
