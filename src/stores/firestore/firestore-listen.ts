import type { Query, QuerySnapshot } from 'firebase-admin/firestore';
import type { ShelflifeError } from '../../policy/error.ts';
import { type FirestoreConnection, PATIENCE } from './firestore-connection.ts';
import { translate } from './firestore-errors.ts';
import { STATUS } from './firestore-wire.ts';

/** `onSnapshot` that gives its first snapshot or fails within seconds. After `failed` there are no more calls. */
export function listen(
  { label }: FirestoreConnection,
  query: Query,
  changed: (snapshot: QuerySnapshot) => void,
  failed: (error: ShelflifeError) => void,
): () => void {
  const fail = (error: Error): void => {
    stop();
    failed(translate(error, label));
  };
  const silence = Object.assign(new Error('A listener got no answer.'), { code: STATUS.DEADLINE_EXCEEDED });
  const timer = setTimeout(fail, PATIENCE, silence);
  const unsubscribe = query.onSnapshot((snapshot) => {
    clearTimeout(timer);
    changed(snapshot);
  }, fail);
  const stop = (): void => {
    clearTimeout(timer);
    unsubscribe();
  };
  return stop;
}
