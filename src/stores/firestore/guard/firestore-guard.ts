import type { Core } from '../../../engine/core.ts';
import type { FirestoreConnection } from '../firestore-connection.ts';
export function guardFirestore(_connection: FirestoreConnection, _handle: unknown, _core: Core): unknown {
  throw new Error('PLACEHOLDER');
}
