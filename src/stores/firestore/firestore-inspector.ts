import type { Inspector } from '../../doctor/inspector.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
export function firestoreInspector(_connection: FirestoreConnection): Inspector {
  throw new Error('PLACEHOLDER');
}
