import type { Firestore } from 'firebase-admin/firestore';
import type { Store } from '../../engine/store.ts';
import { connect } from './firestore-connection.ts';
import { firestoreStore } from './firestore-store.ts';

/**
 * Cloud Firestore as a store, on your own instance, which shelflife never terminates.
 *
 * @example shelflife({ store: firestore(getFirestore()), policies: { codes: { expireAt: 'expiresAt' } } })
 */
export function firestore(instance: Firestore): Store {
  return firestoreStore(connect(instance));
}
