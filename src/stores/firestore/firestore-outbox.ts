import type { OutboxStore } from '../../engine/outbox/outbox-store.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
export function firestoreOutbox(_connection: FirestoreConnection): OutboxStore {
  throw new Error('PLACEHOLDER');
}
