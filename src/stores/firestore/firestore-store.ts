import type { Store } from '../../engine/store.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { dialect } from './firestore-dialect.ts';
import { firestoreState, STATE_COLLECTION } from './firestore-state.ts';
import { firestoreSweeper, STEPS_IN_FLIGHT } from './firestore-sweeper.ts';
import { firestoreTable } from './firestore-table.ts';
import { guardFirestore } from './guard/firestore-guard.ts';

export function firestoreStore(connection: FirestoreConnection): Store {
  return {
    dialect,
    tuning: { stepTime: 1000, firstStep: 125, largestStep: 500, concurrency: STEPS_IN_FLIGHT, slots: 8, billed: true },
    label: connection.label,
    state: firestoreState(connection),

    async now() {
      // Even the read of a document that does not exist is stamped with the server's time.
      const { readTime } = await connection.call(() => connection.db.doc(`${STATE_COLLECTION}/%clock`).get());
      return readTime.toMillis();
    },

    sweeper: (policy) => firestoreSweeper(connection, policy),
    table: (policy) => firestoreTable(connection, policy),
    guard: (handle, core) => guardFirestore(connection, handle, core),
    outbox: async () => (await import('./firestore-outbox.ts')).firestoreOutbox(connection),
    inspector: async () => (await import('./firestore-inspector.ts')).firestoreInspector(connection),
    usage: connection.usage,
    close: async () => undefined,
  };
}
